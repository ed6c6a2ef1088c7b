"""A fake `libdcgm`, steered from Python while another process uses it. It opens no socket.

    with FakeDcgm(directory).change() as dcgm:
        dcgm.add_gpu(0, uuid).values[1002] = 0.9
    subprocess.Popen(["gpueff", "serve", "--dcgm", dcgm.address], env=dcgm.env())

A value is served only while it is watched, and with the time of the request unless it is a `Raw`.
"""

import functools
import hashlib
import os
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

A100 = "NVIDIA A100-SXM4-40GB"
A100_PROFILING = (*range(1001, 1013), 1016)
_HERE = Path(__file__).parent
_IDLE = {67: 0, 100: 1410, 155: 60.0, 203: 0, 204: 0, 250: 40960, 251: 40339, 252: 0, 253: 621}


@functools.cache
def library(major: int) -> Path:
    """Compiling it checks the sizes and version words in abi.h."""
    text = b"".join((_HERE / name).read_bytes() for name in ("abi.h", "engine.c"))
    folder = f"gpueff-fake-dcgm-{os.getuid()}-{major}-{hashlib.sha256(text).hexdigest()[:16]}"
    target = Path(tempfile.gettempdir(), folder, f"libdcgm.so.{major}")
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        built = target.with_name(f"building-{os.getpid()}")
        flags = ["-shared", "-fPIC", "-O1", "-Wall"]
        subprocess.run(["cc", *flags, "-o", built, _HERE / "engine.c"], check=True)
        built.replace(target)
    return target


class Raw(NamedTuple):
    value: float | str
    status: int = 0
    # Seconds since the epoch; 0 for now.
    time: float = 0


@dataclass
class Instance:
    entity_id: int
    instance_id: int
    slices: int
    values: dict


@dataclass
class Gpu:
    values: dict
    profiling: tuple = A100_PROFILING
    instances: list = field(default_factory=list)
    # By field, the code with which a watch on it fails.
    refused: dict = field(default_factory=dict)
    # The code with which reading it fails.
    error: int = 0


class FakeDcgm:
    def __init__(self, directory, major=4):
        self._state, self._log = Path(directory, "dcgm.state"), Path(directory, "dcgm.log")
        self._library = library(major)
        self.address = "127.0.0.1:5555"
        self.running = True
        # Add 1 for a restart, which ends every connection.
        self.generation = 1
        self.gpus: dict[int, Gpu] = {}
        self.failing: dict[str, int] = {}
        self.hanging: set[str] = set()
        self._log.write_text("")
        self._write()

    def env(self, nvml=None):
        """With the fake NVML's, if that is to be there too."""
        other = nvml.env if nvml else {}
        folders = filter(None, (str(self._library.parent), other.get("LD_LIBRARY_PATH")))
        files = {"FAKE_DCGM_STATE": str(self._state), "FAKE_DCGM_LOG": str(self._log)}
        return other | files | {"LD_LIBRARY_PATH": ":".join(folders)}

    def add_gpu(self, gpu_id, uuid, model=A100, index=None, **options):
        names = {1: "550.90.07", 50: model, 52: gpu_id if index is None else index, 54: uuid, 69: 7}
        self.gpus[gpu_id] = Gpu(names | _IDLE | dict.fromkeys(A100_PROFILING, 0.0), **options)
        return self.gpus[gpu_id]

    @contextmanager
    def change(self):
        """The library sees everything that is set within, at once."""
        yield self
        self._write()

    @property
    def calls(self):
        """By function, and by lines such as `watch gpu=0 first=1001 period=1000000`."""
        return Counter(self._log.read_text().splitlines())

    def _write(self):
        lines = [f"running {self.running:d}", f"generation {self.generation}"]
        lines += [f"address {self.address} ", *(f"hang {name} " for name in self.hanging)]
        lines += [f"fail {name} {code}" for name, code in self.failing.items()]
        for number, gpu in self.gpus.items():
            lines += [f"gpu {number} {gpu.error}", *_values(1, number, gpu.values)]
            lines += [f"profiles {number} {each} " for each in gpu.profiling]
            lines += [f"refuse {number} {each} {code}" for each, code in gpu.refused.items()]
            for part in gpu.instances:
                lines += [f"instance {part.entity_id} {number} {part.instance_id} {part.slices}"]
                lines += _values(4, part.entity_id, part.values)
        fresh = self._state.with_suffix(".new")
        fresh.write_text("\n".join(["", *lines, ""]))
        fresh.replace(self._state)


def _values(group, entity, values):
    for number, given in values.items():
        value, status, time = given if isinstance(given, Raw) else Raw(given)
        kind = {int: "i", float: "d", str: "s"}[type(value)]
        yield f"value {group} {entity} {number} {kind} {status} {round(time * 1e6)} {value}"
