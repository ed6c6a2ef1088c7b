"""One fake card: its health, MIG instances and faults."""

import math
import uuid
from collections.abc import Sequence

from . import layout
from .shared import SharedState, call_ids, clear
from .workload import Workload

# Slices -> (eighths of the card's memory, the GPU-instance ids that such instances get).
_PROFILES = {
    1: (1, range(7, 14)),
    2: (2, range(3, 6)),
    3: (4, (1, 2)),
    4: (4, (1, 2)),
    7: (8, (0,)),
}


def made_up_uuid(prefix: str, seed: str) -> str:
    return f"{prefix}-{uuid.uuid5(uuid.NAMESPACE_OID, seed)}"


class MigInstance(Workload):
    """A GPU instance with one compute instance (id 0). Don't use it after a re-slicing."""

    def __init__(self, shared: SharedState, device: layout.Device, now: float, index: int) -> None:
        super().__init__(shared, device, now)
        self.id: int = device.instance_id
        self.slices: int = device.slices
        self.index = index  # for nvmlDeviceGetMigDeviceHandleByIndex


class Gpu(Workload):
    """A card. Whatever its model name, it has an H100's limits until `health` changes them."""

    def __init__(self, shared: SharedState, index: int, now: float) -> None:
        self._card = shared.state.cards[index]
        super().__init__(shared, self._card.whole, now)
        self.index = index
        self.minor: int = self._card.minor
        self._write_health({**layout.HEALTHY, "numa_node": index // 4, "pcie_switch": index // 2})

    def health(self, **values: float | None) -> None:
        """Change values named in `layout.HEALTHY`; the others stay. None is NOT_SUPPORTED.

        `power_limit_w` also sets `enforced_power_limit_w` unless that is given.
        """
        if unknown := values.keys() - layout.HEALTHY.keys():
            raise TypeError(f"unknown values {sorted(unknown)}; there are {list(layout.HEALTHY)}")
        if "power_limit_w" in values:
            values.setdefault("enforced_power_limit_w", values["power_limit_w"])
        with self._shared.change():
            self._write_health(values)

    def xid(self, code: int, instance: MigInstance | None = None) -> None:
        """Send an XID to the event sets that are registered now, even if the card fails."""
        card = self._card
        with self._shared.change():
            card.xids[card.xid_count % len(card.xids)] = (code, instance.id if instance else -1)
            card.xid_count += 1

    def mig(self, slices: Sequence[int] | None) -> list[MigInstance]:
        """Slice the card afresh: `[]` is MIG with no instance, None turns MIG off.

        An instance's handle index is that of its first slice, which leaves holes. Old handles
        give INVALID_ARGUMENT. The card lists its instances' processes and memory too; its power,
        clocks and own GPM samples still come from its own `set` or `replay`.
        """
        card, sizes, instances = self._card, slices or [], []
        if sum(sizes) > len(card.instances) or not set(sizes) <= _PROFILES.keys():
            raise ValueError(f"a card cannot be sliced into {slices}")
        gigabytes = math.ceil(card.health.memory_total_mib / 1024) if sizes else 0
        with self._shared.change() as now:
            card.mig_enabled = slices is not None
            card.slicing += 1
            for device in card.instances:
                device.slices = 0
            for position, size in enumerate(sizes):
                index = sum(sizes[:position])
                device = card.instances[index]
                device.slices = size
                device.memory_eighths, ids = _PROFILES[size]
                device.instance_id = min(set(ids) - {instance.id for instance in instances})
                profile = f"{size}g.{math.ceil(gigabytes * device.memory_eighths / 8)}gb"
                device.name = f"{self.name} MIG {profile}".encode()
                device.uuid = made_up_uuid("MIG", f"{self.uuid} {card.slicing} {index}").encode()
                instances.append(MigInstance(self._shared, device, now, index))
        return instances

    def fail(self, code: int, call: str | None = None) -> None:
        """Return an NVML code from every call on this card and its instances, or from one.

        Faults add up until `heal`. A name without `_vN` means all its versions.
        nvmlEventSetWait belongs to no card, so it is hit only when named.
        """
        for fault in self._faults(call):
            fault.code = code

    def hang(self, call: str | None = None) -> None:
        """Block every call on this card, or the named one, until `heal`."""
        for fault in self._faults(call):
            fault.hang = True

    def delay(self, seconds: float, call: str | None = None) -> None:
        """Make every call on this card, or the named one, sleep first."""
        for fault in self._faults(call):
            fault.delay = seconds

    def fail_metric(self, metric_id: int, code: int) -> None:
        """Give one GPM metric its own `nvmlReturn`, while nvmlGpmMetricsGet succeeds."""
        self._card.metric_codes[metric_id] = code

    def heal(self) -> None:
        """End all of this card's failures, hangs and delays."""
        with self._shared.change():
            for faults in (self._card.every_call, self._card.faults, self._card.metric_codes):
                clear(faults)

    def _faults(self, call: str | None) -> list[layout.Fault]:
        return [self._card.faults[i] for i in call_ids(call)] if call else [self._card.every_call]

    def _write_health(self, values: dict[str, float | None]) -> None:
        for name, value in values.items():
            setattr(self._card.health, name, math.nan if value is None else value)

    def _restart_counters(self, now: float) -> None:
        super()._restart_counters(now)
        health = self._card.health
        health.ecc_corrected_earlier += health.ecc_corrected
        health.ecc_uncorrected_earlier += health.ecc_uncorrected
        supported = [name for name in layout.VOLATILE if not math.isnan(getattr(health, name))]
        self._write_health(dict.fromkeys(supported, 0))
