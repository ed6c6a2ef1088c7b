"""The package works away from the checkout, installed the ways that the README gives."""

import os
import re
import shutil
import subprocess
import sys
import urllib.request

import pytest

from tests.support import ROOT, Samples, eventually, program


@pytest.fixture
def checkout(tmp_path):
    """A repository of the tracked files as they are now."""
    git, copy = program("git"), tmp_path / "checkout"
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    wanted = ["exporter", "scripts", "pyproject.toml", "README.md", "LICENSE", ".gitignore"]
    for name in subprocess.check_output(
        [git, "ls-files", *wanted], cwd=ROOT, text=True
    ).splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "test"]):
        subprocess.run([git, *command], cwd=copy, check=True)
    return copy


def serves_the_demo(command, folder):
    """Runs the command until the demo answers, and returns its log."""
    log = folder / "log"
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with log.open("w") as file:
        process = subprocess.Popen(
            [*command, "--listen", "127.0.0.1:0"], cwd=folder, env=env, stderr=file
        )
    try:
        url = eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+/", log.read_text()), 300)[0]

        def get(path):
            with urllib.request.urlopen(url + path, timeout=30) as response:
                return response.read().decode()

        page = eventually(lambda: (page := Samples(get("metrics"))).state(gpu=3) and page)
        assert page.state(gpu=3) == "stalled"
        assert page.value("gpueff_mfu_proxy_ratio", gpu=0) > 0.5
        assert "prefers-color-scheme" in get("")
    finally:
        process.kill()
        process.wait()
    return log.read_text()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere(checkout, tmp_path, source):
    target = f"git+file://{checkout}"
    if source == "wheel":
        build = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", checkout]
        subprocess.run(build, check=True)
        [target] = (tmp_path / "dist").iterdir()
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    subprocess.run([tmp_path / "env/bin/pip", "install", "--quiet", target], check=True)
    shutil.rmtree(checkout)
    assert "replaying" in serves_the_demo(
        [tmp_path / "env/bin/gpueff", "serve", "--demo"], tmp_path
    )


def test_scripts_run_sets_itself_up_and_falls_back_to_the_demo(checkout, tmp_path):
    if shutil.which("nvidia-smi"):
        pytest.skip("needs a machine without an NVIDIA driver")
    assert "No NVIDIA GPU" in serves_the_demo([checkout / "scripts/run"], tmp_path)
