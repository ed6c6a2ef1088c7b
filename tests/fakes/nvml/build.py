"""Compiles the library, once for each version of its source."""

import ctypes
import functools
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

from . import layout

SONAME = "libnvidia-ml.so.1"
_FLAGS = ["-shared", "-fPIC", "-O2", "-Wall", "-fvisibility=hidden", f"-Wl,-soname,{SONAME}"]
_C_TYPES = {ctypes.c_char: "char", ctypes.c_double: "double", ctypes.c_int64: "int64_t"}


def _member(name: str, kind: type) -> str:
    if issubclass(kind, ctypes.Array):
        return _member(f"{name}[{kind._length_}]", kind._type_)
    return f"{_C_TYPES.get(kind, kind.__name__)} {name};"


def state_header() -> str:
    """layout.py as C, so that the two sides cannot disagree."""
    lines = [f"#define {name} {value}" for name, value in layout.LIMITS.items()]
    lines.append(f"enum {{ {', '.join(name.upper() for name in layout.COLUMNS)} }};")
    lines.append(f"enum {{ {', '.join(f'ID_{name}' for name in layout.CALLS)} }};")
    for struct in layout.STRUCTS:
        name, members = struct.__name__, " ".join(_member(*field) for field in struct._fields_)
        lines.append(f"typedef struct {{ {members} }} {name};")
        lines.append(f'_Static_assert(sizeof({name}) == {ctypes.sizeof(struct)}, "{name}");')
    return "\n".join(lines) + "\n"


@functools.cache
def library() -> Path:
    """The compiled library, alone in a directory that suits LD_LIBRARY_PATH."""
    header = state_header()
    sources = [*layout.SOURCES, *sorted(Path(__file__).parent.glob("*.h"))]
    text = "".join([header, *_FLAGS, *(source.read_text() for source in sources)])
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    target = Path(tempfile.gettempdir(), f"gpueff-fake-nvml-{os.getuid()}-{digest}", SONAME)
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            Path(scratch, "state.h").write_text(header)
            built = Path(scratch, SONAME)
            command = [
                "cc",
                *_FLAGS,
                "-I",
                scratch,
                "-o",
                built,
                *layout.SOURCES,
                "-pthread",
                "-lm",
            ]
            subprocess.run(command, check=True)
            built.replace(target)  # atomic, so parallel builders do no harm
    return target
