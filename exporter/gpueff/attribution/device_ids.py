"""The names that schedulers give a GPU, turned into the device that they mean."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from gpueff.model import Device, DeviceKey

_REPLICA = re.compile(r"(.+?)(?:::|/vgpu)([0-9]+)")
_OLD_MIG_UUID = re.compile(r"MIG-(GPU-[^/]+)/([0-9]+)/[0-9]+")
_GPU_SHAPED = re.compile(r"GPU-|MIG-|nvidia[0-9]")

_Table = dict[str, DeviceKey | None]


class DeviceId(NamedTuple):
    device: str
    # Which replica of a time-sliced or MPS device it is; empty when it is not shared.
    replica: str = ""


def parse_device_id(text: str) -> DeviceId:
    """Takes off the replica's number: GPU-x::3, MIG-x::3, nvidia0/vgpu3, nvidia0/gi1/vgpu3."""
    shared = _REPLICA.fullmatch(text)
    return DeviceId(shared[1], shared[2]) if shared else DeviceId(text)


def is_gpu(resource: str, device_id: str, more_resources: Collection[str] = ()) -> bool:
    """Whether the kubelet means a GPU by this device."""
    if resource in more_resources or resource.startswith(("nvidia.com/gpu", "nvidia.com/mig-")):
        return True
    # GPUs can be renamed to anything under nvidia.com/, but network cards live there too.
    return resource.startswith("nvidia.com/") and _GPU_SHAPED.match(device_id) is not None


class DeviceIndex:
    """Looks up devices by name. An unknown name, or one that two devices bear, gives None.

    So does the name of a card in MIG mode: it does not say which instance is meant.
    """

    def __init__(self, devices: Iterable[Device], down: Iterable[Device] = ()) -> None:
        """A card that is `down` may be gone for good, and its numbers have passed to another."""
        self._by_id, self._by_file_name = _tables(down)
        by_id, by_file_name = _tables(devices)
        self._by_id |= by_id
        self._by_file_name |= by_file_name

    def resolve(self, device_id: str) -> DeviceKey | None:
        """The device that a device plugin's id, or a UUID, names."""
        name = parse_device_id(device_id).device
        if old := _OLD_MIG_UUID.fullmatch(name):
            name = f"{old[1]}.{old[2]}"
        return self._by_id.get(name)

    def resolve_file_name(self, name: str) -> DeviceKey | None:
        """The device that a job-mapping file is named after: 0, 0.1, GPU-x, GPU-x.1 or MIG-x."""
        return self._by_file_name.get(name) or self.resolve(name)


def _tables(devices: Iterable[Device]) -> tuple[_Table, _Table]:
    by_id: _Table = {}
    by_file_name: _Table = {}
    for device in devices:
        if device.mig is None and device.partitioned:
            continue
        dotted = "" if device.mig is None else f".{device.mig}"
        _enter(by_file_name, f"{device.index}{dotted}", device.key)
        _enter(by_id, f"{device.uuid}{dotted}", device.key)
        for uuid in device.mig_uuids:
            _enter(by_id, uuid, device.key)
        # nvidiaN is a device file: N is the minor number, which need not be the index.
        if device.minor is not None:
            instance = "" if device.mig is None else f"/gi{device.mig}"
            _enter(by_id, f"nvidia{device.minor}{instance}", device.key)
    return by_id, by_file_name


def _enter(table: _Table, name: str, key: DeviceKey) -> None:
    table[name] = key if table.get(name, key) == key else None
