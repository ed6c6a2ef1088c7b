"""Where the API server is, and how to prove who we are: a service account, or a kubeconfig."""

from __future__ import annotations

import base64
import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gpueff.config.yaml_file import read_yaml
from gpueff.errors import InputError

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_UNSUPPORTED = ("exec", "auth-provider", "username", "as", "proxy-url")


@dataclass(frozen=True)
class Access:
    """Files are read anew for each connection, since tokens and certificates are rotated."""

    url: str
    authority: Path | bytes | None = None
    token: Path | bytes | None = field(default=None, repr=False)
    certificate: Path | bytes | None = None
    key: Path | bytes | None = field(default=None, repr=False)
    server_name: str = ""
    verify: bool = True

    def headers(self) -> dict[str, str]:
        token = _content(self.token).decode("ascii", "replace").strip()
        # http.client would refuse it too, but with the token in its message.
        if not (token.isascii() and token.isprintable()):
            raise ValueError("the token is not one line of ASCII text")
        return {"Authorization": f"Bearer {token}"} if token else {}

    def tls(self) -> ssl.SSLContext:
        authority = _content(self.authority).decode("ascii", "ignore")
        context = ssl.create_default_context(cadata=authority or None)
        # Python 3.13's strictness refuses the CAs of many running clusters, which kubectl accepts.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not self.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.certificate:
            with _in_memory_file(_content(self.certificate) + b"\n" + _content(self.key)) as pair:
                context.load_cert_chain(pair, password="")
        return context


def in_cluster(account: Path = SERVICE_ACCOUNT) -> Access:
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    if not host:
        raise InputError("--kubernetes-api: this is not a pod; give --kubeconfig")
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    url = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    access = Access(url, authority=account / "ca.crt", token=account / "token")
    return _checked(access, "--kubernetes-api needs the pod's service account to be mounted")


def from_kubeconfig(path: Path) -> Access:
    config = read_yaml(path)
    try:
        if not isinstance(config, dict) or not config.get("current-context"):
            raise ValueError("it has no current-context")
        context = _entry(config, "context", config["current-context"])
        cluster = _entry(config, "cluster", context.get("cluster"))
        user = _entry(config, "user", context["user"]) if context.get("user") else {}
        for key in _UNSUPPORTED:
            if user.get(key) or cluster.get(key):
                raise ValueError(f"{key} is not supported; use a token or a client certificate")
        token = str(user.get("token") or "").encode()
        access = Access(
            str(cluster.get("server") or ""),
            authority=_data_or_file(cluster, "certificate-authority", path),
            token=path.parent / str(user["tokenFile"]) if user.get("tokenFile") else token,
            certificate=_data_or_file(user, "client-certificate", path),
            key=_data_or_file(user, "client-key", path),
            server_name=str(cluster.get("tls-server-name") or ""),
            verify=cluster.get("insecure-skip-tls-verify") is not True,
        )
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    return _checked(access, str(path))


def _entry(config: dict[str, Any], kind: str, name: object) -> dict[str, Any]:
    entries = config.get(f"{kind}s")
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and entry.get("name") == name:
            found = entry.get(kind) or {}
            if isinstance(found, dict):
                return found
    raise ValueError(f"it has no {kind} named {name!r}")


def _data_or_file(entry: dict[str, Any], key: str, kubeconfig: Path) -> Path | bytes | None:
    if data := entry.get(f"{key}-data"):
        try:
            return base64.b64decode(str(data))
        except ValueError:
            raise ValueError(f"{key}-data is not base64") from None
    return kubeconfig.parent / str(entry[key]) if entry.get(key) else None


def _checked(access: Access, where: str) -> Access:
    try:
        url = urlsplit(access.url)
        if url.scheme != "https" or not url.hostname or url.port == 0:
            raise ValueError(f"the server must be an https:// address, not {access.url!r}")
        access.headers()
        access.tls()
    except ssl.SSLError as error:
        raise InputError(f"{where}: a certificate or key is not valid PEM: {error}") from None
    except OSError as error:
        raise InputError(f"{where}: {error.filename}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    return access


def _content(source: Path | bytes | None) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source or b""


@contextmanager
def _in_memory_file(content: bytes) -> Iterator[str]:
    """ssl takes a client certificate only from a file, and the key must not reach a disk."""
    with os.fdopen(os.memfd_create("client-certificate"), "wb") as file:
        file.write(content)
        file.flush()
        yield f"/proc/self/fd/{file.fileno()}"
