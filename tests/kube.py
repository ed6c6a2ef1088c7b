"""A real kube-apiserver with its etcd, on loopback. Nothing in it ever runs a pod.

with Cluster(directory) as cluster:
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}})
    subprocess.run([program("helm"), "list"], env=os.environ | cluster.env)
"""

import json
import secrets
import ssl
import subprocess
import urllib.request
from pathlib import Path

from tests.support import eventually, free_port, program


class Cluster:
    """Has `url`, `ca` (a file), `token` (an admin's), `kubeconfig` (a file) and `env`."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca = self.directory / "certs" / "apiserver.crt"
        self.token = secrets.token_hex(16)
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self.env = {"KUBECONFIG": str(self.kubeconfig)}
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._processes = {}

    def __enter__(self):
        for name in ("etcd", "kube-apiserver", "kubectl", "openssl"):
            program(name)
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        key = [program("openssl"), "genrsa", "-out", "sa.key", "2048"]
        subprocess.run(key, cwd=self.directory, check=True, capture_output=True)
        try:
            self.start(
                "etcd",
                "--data-dir=etcd",
                f"--listen-client-urls={self._etcd_url}",
                f"--advertise-client-urls={self._etcd_url}",
                f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            )
            self.start_api_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in reversed(list(self._processes)):
            self.stop(name)

    def start(self, name, *arguments):
        """Run a program, such as kube-controller-manager, until the cluster ends."""
        with (self.directory / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                [program(name), *arguments], cwd=self.directory, stdout=log, stderr=log
            )

    def stop(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()

    def start_api_server(self):
        """Also after `stop("kube-apiserver")`: the address, keys and objects stay the same."""
        self.start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--service-cluster-ip-range=127.1.0.0/24",
            "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key",
            f"--service-account-issuer={self.url}",
        )
        eventually(self._ready, seconds=240)

    def write_kubeconfig(self, name, token):
        path = self.directory / f"{name}.kubeconfig"
        cluster = {"server": self.url, "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": "test", "user": name}}],
        }
        path.write_text(json.dumps(config))
        path.chmod(0o600)
        return path

    def kubectl(self, *arguments, stdin=None):
        """Its output; a failure fails the test."""
        where = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory / 'cache'}"]
        done = subprocess.run(
            [program("kubectl"), *where, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--validate=false", "-f", "-", stdin=json.dumps(listed))

    def _ready(self):
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = (self.directory / f"{name}.log").read_text()
                raise RuntimeError(f"{name} ended:\n{log[-2000:]}")
        request = urllib.request.Request(
            f"{self.url}/readyz", headers={"Authorization": f"Bearer {self.token}"}
        )
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca)),
        )
        with opener.open(request, timeout=10) as response:
            return response.status == 200
