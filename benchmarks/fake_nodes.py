"""Nodes of 8 busy GPUs on the tests' fake NVML library, for the footprint benchmark."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import running

_RECORDINGS = ("train_big", "train_starved", "train_unfused", "decode_b1")


class FakeNode(NamedTuple):
    env: Mapping[str, str]
    arguments: Sequence[str] = ()


def _cards(folder: Path) -> tuple[Any, list[Any]]:
    from tests.fakes.nvml import FakeNvml

    folder.mkdir()
    driver = FakeNvml(folder)
    return driver, [driver.add_gpu() for _ in range(8)]


def _load(stack: ExitStack, folder: Path, devices: Sequence[Any], holders: int) -> None:
    """Real processes, each with a name of its own, stand for the holders."""
    numbers = itertools.count()
    for device, recording in zip(devices, itertools.cycle(_RECORDINGS), strict=False):
        device.replay(recording)
        pids = []
        for _ in range(holders):
            program = folder / f"job-{next(numbers)}"
            program.symlink_to(shutil.which("sleep") or "/bin/sleep")
            pids.append(stack.enter_context(running([str(program), "3600"])).pid)
        device.processes([(pid, 1000, 90 // holders) for pid in pids])


def usual(stack: ExitStack, folder: Path, holders: int = 1) -> FakeNode:
    driver, cards = _cards(folder)
    _load(stack, folder, cards, holders)
    return FakeNode(driver.env)


def sliced(stack: ExitStack, folder: Path) -> FakeNode:
    driver, cards = _cards(folder)
    _load(stack, folder, [instance for card in cards for instance in card.mig([1] * 7)], 1)
    return FakeNode(driver.env)


SCALING: dict[str, Callable[[ExitStack, Path], FakeNode]] = {
    "8 GPUs, 8 holders": usual,
    "56 MIG instances": sliced,
    "80 holders": lambda stack, folder: usual(stack, folder, holders=10),
}
