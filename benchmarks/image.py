"""Runs the built image read-only and without capabilities, scrapes it, and prints its size.

Needs podman and runc, and `scripts/release image` first. It runs the demo, and then the image's
default command on the tests' fake NVML library.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import exporter, free_port, print_table, samples, total
from gpueff import __version__
from tests.fakes.nvml import FakeNvml

# The limits and runc are for hosts that allow podman's defaults no more than a sandbox does.
_RUN = (
    "podman", "--runtime=runc", "run", "--rm", "--pull=never", "--network=host",
    "--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024",
    "--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL", "--security-opt=no-new-privileges",
)  # fmt: skip


def check(name: str, gpus: int, image_and_options: Sequence[str], folder: Path) -> list[str]:
    port, pid_file = free_port(), folder / f"{gpus}.pid"
    command = [*_RUN, f"--pidfile={pid_file}", f"--env=GPUEFF_LISTEN=127.0.0.1:{port}"]
    with exporter([*command, *image_and_options], port) as started:
        deadline = time.monotonic() + 60
        while total(samples(started.page()), "gpueff_gpu_up") != gpus:
            if time.monotonic() > deadline:
                raise SystemExit(f"{name}: not {gpus} GPUs up")
            time.sleep(0.5)
        series = len(samples(started.page()))
        lines = Path(f"/proc/{pid_file.read_text().strip()}/status").read_text().splitlines()
    status = {line.split()[0]: line.split()[1] for line in lines if len(line.split()) > 1}
    uid, capabilities = int(status["Uid:"]), int(status["CapBnd:"], 16)
    if not uid or capabilities or started.process.returncode:
        raise SystemExit(f"{name}: {uid=}, {capabilities=}, exit {started.process.returncode}")
    return [name, str(gpus), str(series), str(uid), "none"]


def megabytes(image: str) -> tuple[float, float]:
    """Unpacked, and with gzip as a registry sends it."""
    archive = subprocess.run(
        ["podman", "save", "-q", image], capture_output=True, check=True
    ).stdout
    return len(archive) / 1e6, len(zlib.compress(archive)) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", default=f"localhost/gpueff:{__version__}")
    image = parser.parse_args().image
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        nvml = FakeNvml(folder)
        nvml.add_gpu().replay("train_big")
        state = Path(nvml.env["FAKE_NVML_STATE"])
        state.chmod(0o666)
        driver = [
            f"--volume={nvml.library.resolve()}:/driver/libnvidia-ml.so.1:ro",
            f"--volume={state}:/driver/state",
            "--env=LD_LIBRARY_PATH=/driver",
            "--env=FAKE_NVML_STATE=/driver/state",
        ]
        rows = [
            check("demo", 8, [image, "serve", "--demo"], folder),
            check("fake NVML", 1, [*driver, image], folder),
        ]
    print_table(["", "GPUs up", "Series", "uid", "Capabilities"], rows)
    print("\n{:.0f} MB unpacked, {:.0f} MB with gzip".format(*megabytes(image)))


if __name__ == "__main__":
    main()
