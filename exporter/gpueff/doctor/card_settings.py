"""What the doctor asks of NVML beyond the daemon's readings: modes, limits and links."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import pynvml

from gpueff.model import Device
from gpueff.sources.guard import Guard, HungError
from gpueff.sources.nvml.calls import Calls, count
from gpueff.sources.nvml.health import watts

_RECOVERY_ACTION_FIELD = 230
_MOST_NVLINKS = 36


class CardSettings(NamedTuple):
    """None wherever the card does not say."""

    persistent: bool | None = None
    compute_prohibited: bool = False
    compute_exclusive: bool = False
    ecc_on: bool | None = None
    default_power_limit_watts: float | None = None
    # What the card could do in a better slot.
    own_pcie_generation: int | None = None
    pages_wait_for_retirement: bool = False
    recovery_action: int | None = None
    active_nvlinks: int = 0
    # The indices of the cards that it reaches without crossing to another NUMA node, and its own.
    neighbours: frozenset[int] | None = None


class DriverSettings(NamedTuple):
    library_version: str = ""
    cuda_version: str = ""
    cards: dict[int, CardSettings] = {}  # noqa: RUF012 (a NamedTuple's default, never changed)
    # By index, why a card that gave readings did not answer these questions.
    failures: dict[int, Exception] = {}  # noqa: RUF012


def read_driver_settings(cards: Sequence[Device], guard: Guard) -> DriverSettings:
    """Only ask about cards that have just answered."""
    try:
        library, cuda = guard.call("session", _open)
    except (pynvml.NVMLError, HungError) as error:
        return DriverSettings(failures={card.index: error for card in cards})
    answers = guard.run({card.index: partial(_read_card, card.index) for card in cards})
    sound = {index: each for index, each in answers.items() if isinstance(each, CardSettings)}
    near = guard.run({index: partial(_neighbours, index, list(sound)) for index in sound})
    for index, found in near.items():
        if isinstance(found, frozenset):
            sound[index] = sound[index]._replace(neighbours=found)
    if not guard.hung:
        with suppress(pynvml.NVMLError, HungError):
            guard.call("session", pynvml.nvmlShutdown)
    failures = {index: each for index, each in answers.items() if isinstance(each, Exception)}
    return DriverSettings(library, cuda, sound, failures)


def _open() -> tuple[str, str]:
    pynvml.nvmlInit()
    library = cuda = ""
    with suppress(pynvml.NVMLError):
        library = pynvml.nvmlSystemGetNVMLVersion()
        number = pynvml.nvmlSystemGetCudaDriverVersion()
        cuda = f"{number // 1000}.{number % 1000 // 10}"
    return library, cuda


def _read_card(index: int) -> CardSettings:
    ask = Calls(pynvml.nvmlDeviceGetHandleByIndex(index)).ask
    persistence, ecc = ask("nvmlDeviceGetPersistenceMode"), ask("nvmlDeviceGetEccMode")
    mode = ask("nvmlDeviceGetComputeMode")
    recovery = ask("nvmlDeviceGetFieldValues", [_RECOVERY_ACTION_FIELD])
    recovery_known = recovery is not None and recovery[0].nvmlReturn == pynvml.NVML_SUCCESS
    links = [ask("nvmlDeviceGetNvLinkState", link) for link in range(_MOST_NVLINKS)]
    return CardSettings(
        persistent=None if persistence is None else bool(persistence),
        compute_prohibited=mode == pynvml.NVML_COMPUTEMODE_PROHIBITED,
        compute_exclusive=mode == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS,
        ecc_on=None if ecc is None else bool(ecc[0]),
        default_power_limit_watts=watts(ask("nvmlDeviceGetPowerManagementDefaultLimit")),
        own_pcie_generation=count(ask("nvmlDeviceGetGpuMaxPcieLinkGeneration"), 16),
        pages_wait_for_retirement=ask("nvmlDeviceGetRetiredPagesPendingStatus") == 1,
        recovery_action=count(recovery[0].value.uiVal, 255) if recovery_known else None,
        active_nvlinks=links.count(pynvml.NVML_FEATURE_ENABLED),
    )


def _neighbours(index: int, indices: Sequence[int]) -> frozenset[int]:
    handle = pynvml.nvmlDeviceGetHandleByIndex
    return frozenset(
        other
        for other in indices
        if other == index
        or pynvml.nvmlDeviceGetTopologyCommonAncestor(handle(index), handle(other))
        < pynvml.NVML_TOPOLOGY_SYSTEM
    )
