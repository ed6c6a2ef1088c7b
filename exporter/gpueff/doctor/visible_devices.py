"""Checks what CUDA will make of CUDA_VISIBLE_DEVICES, without opening a CUDA context."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from gpueff.doctor.examination import Examination
from gpueff.doctor.results import Level, Result, device_ids
from gpueff.model import Device

_VARIABLE = "CUDA_VISIBLE_DEVICES"


def visible_devices(seen: Examination) -> Iterator[Result]:
    value = seen.host.environment.get(_VARIABLE)
    devices = [account.device for account in seen.accounts]
    if not devices:
        return
    if value is None:
        yield Result(Level.OK, f"{_VARIABLE} is not set, and hides no GPU.")
        return
    said = f'{_VARIABLE}="{value}"'
    entries = [entry.strip() for entry in value.rstrip(", ").split(",")]
    chosen: list[Device] = []
    for entry in entries:
        # CUDA stops at the first entry that names nothing.
        if (device := _named(entry, devices)) is None:
            break
        chosen.append(device)
    cards = device_ids(device for device in devices if device.mig is None)
    fix = f"Unset it, or name GPUs by UUID (nvidia-smi -L) or as {','.join(cards)}."
    if seen.host.in_container or "SLURM_JOB_ID" in seen.host.environment:
        fix += " A container or Slurm job counts its own GPUs from 0."
    names = ", ".join(device_ids(chosen))
    down = [a.device for a in seen.accounts if a.device in chosen and not a.reading.up]
    if not chosen:
        yield Result(Level.FAILURE, f"{said} hides every GPU from CUDA.", fix)
    elif len(set(entries[: len(chosen)])) < len(chosen):
        yield Result(Level.FAILURE, f"{said} names a GPU twice, which CUDA refuses.", fix)
    elif down:
        message = f"{said} names a GPU that does not answer."
        yield Result(Level.FAILURE, message, "Choose another.", tuple(down))
    elif entries[len(chosen) :] not in ([], ["-1"]):
        stop = f'CUDA stops at "{entries[len(chosen)]}", which names no single GPU'
        yield Result(Level.WARNING, f"{said}: {stop}, and sees only GPU {names}.", fix)
    elif entries[0].isdecimal() and _order_differs(seen, devices):
        yield Result(
            Level.WARNING,
            f"{said} counts the fastest GPU first, and these differ, so it may not mean GPU "
            f"{names} of nvidia-smi.",
            "Set CUDA_DEVICE_ORDER=PCI_BUS_ID, or name GPUs by UUID.",
        )
    else:
        yield Result(Level.OK, f"{said} gives CUDA GPU {names}.")


def _named(entry: str, devices: Sequence[Device]) -> Device | None:
    cards = [device for device in devices if device.mig is None]
    if number := re.match(r"\+?[0-9]{1,9}", entry):
        # As with strtoul, what follows the digits is ignored.
        found = cards[int(number[0]) : int(number[0]) + 1]
    elif older := re.fullmatch(r"MIG-(GPU-[^/]+)/([0-9]{1,9})/[0-9]+", entry):
        found = [d for d in devices if d.uuid.startswith(older[1]) and d.mig == int(older[2])]
    elif entry.startswith("MIG-"):
        found = [d for d in devices if any(uuid.startswith(entry) for uuid in d.mig_uuids)]
    else:
        found = [card for card in cards if entry.startswith("GPU-") and card.uuid.startswith(entry)]
    return found[0] if len(found) == 1 else None


def _order_differs(seen: Examination, devices: Sequence[Device]) -> bool:
    by_bus = seen.host.environment.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    return not by_bus and len({device.model for device in devices if device.model}) > 1
