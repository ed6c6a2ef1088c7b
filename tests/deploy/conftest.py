import contextlib
from types import SimpleNamespace

import pytest
import yaml

from gpueff.config.values import Address
from gpueff.serving.http import HttpServer, Response
from gpueff.serving.web_config import open_gate
from tests.deploy.clients import in_process
from tests.deploy.pki import issue


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pki")
    ca, other_ca = issue(directory, "ca"), issue(directory, "other-ca")
    server = issue(directory, "server", ca)
    names = "DNS:prometheus,IP:2001:db8::1,URI:spiffe://test/prometheus,email:ops@example.com"
    tls = {"cert_file": server.cert, "key_file": server.key}
    return SimpleNamespace(
        ca=ca,
        other_ca=other_ca,
        server=server,
        client=issue(directory, "client", ca, names),
        bystander=issue(directory, "bystander", ca, "DNS:bystander"),
        stranger=issue(directory, "stranger", other_ca, names),
        tls=tls,
        mutual=tls | {"client_auth_type": "RequireAndVerifyClientCert", "client_ca_file": ca.cert},
    )


@pytest.fixture
def web_config(tmp_path):
    """Writes the test's web config file, again if called again."""

    def write(**sections):
        draft = tmp_path / "web.draft"
        draft.write_text(yaml.safe_dump(sections))
        return draft.replace(tmp_path / "web.yaml")

    return write


@pytest.fixture
def guarded(web_config):
    """Starts the real HTTP server behind a web config, in this process, and gives its port."""
    routes = {
        "/metrics": lambda _: Response(200, b"data\n"),
        "/health": lambda _: Response(200, b"OK"),
    }

    def start(**sections):
        server = HttpServer(Address("127.0.0.1", 0), routes, open_gate(web_config(**sections)))
        return stack.enter_context(in_process(server))

    with contextlib.ExitStack() as stack:
        yield start
