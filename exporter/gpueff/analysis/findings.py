"""What stands beside a state: trouble with the card, with its sharers or with its peers."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from statistics import median_high

from gpueff.analysis import states
from gpueff.analysis.accounts import Account, Finding
from gpueff.analysis.advice import in_lockstep
from gpueff.analysis.evidence import as_percent
from gpueff.analysis.hardware import classify_xid, fewest_lanes, uses_pcie
from gpueff.analysis.ledger import Ledger
from gpueff.analysis.thresholds import Thresholds
from gpueff.model import UNATTRIBUTED, Claim, DeviceKey, Health

FINDING_ADVICE = {
    "throttled": "Check cooling, airflow and the power supply.",
    "pcie_downgraded": "Unless its slot is wired so, reseat the card and check its riser.",
    "nvlink_degraded": "Collectives may be slow or fail. See nvidia-smi nvlink -s and dmesg; drain "
    "the node and reset the GPU if a link stays down.",
    "slow_driver": "Its readings are late or missing. See dmesg for an XID; a reset often helps.",
    "profiling_capped": "DCGM may be reading it too low, so its activity is withheld. Give the "
    "card instances of one size.",
    "hardware_error": "Drain the node and reset the GPU; replace it if the error returns.",
    "profiling_stuck": "SM, tensor and DRAM activity are withheld. If they come from DCGM, "
    "restart its host engine.",
    "contention": "Give the busiest holder a card of its own, or use MIG.",
    "idle_among_peers": "Look at this rank first: its peers may be waiting for it, or the job "
    "asked for more GPUs than it uses.",
    "behind_peers": "Check how work is divided, and whether this GPU waits for its input.",
    "ahead_of_peers": "Its peers may be waiting for it: check its clocks and its share of the "
    "work.",
}

RECENT_SECONDS = 3600.0
IDLE_STATES = (states.IDLE_NO_PROCESS, states.IDLE_WITH_PROCESS)


def current_findings(ledger: Ledger) -> dict[DeviceKey, list[Finding]]:
    """The findings that hold now, for each device of the last tick."""
    accounts = ledger.present()
    return findings_of(accounts, accounts, ledger.now, ledger.limits)


def findings_of(
    accounts: list[Account], node: list[Account], now: float, limits: Thresholds
) -> dict[DeviceKey, list[Finding]]:
    """For some of a node's devices, among which each has all its peers."""
    found = {account.device.key: own_findings(account, node, now, limits) for account in accounts}
    for peers in _workloads(accounts, limits):
        for account in peers:
            others = [peer for peer in peers if peer is not account]
            found[account.device.key].extend(out_of_step(account, others, limits))
    return found


def own_findings(
    account: Account, accounts: list[Account], now: float, limits: Thresholds
) -> list[Finding]:
    """All but those that compare its work with its peers'. `accounts` are the node's."""
    return [
        *_clocks_and_counters(account, limits),
        *_pcie(account, accounts, limits),
        *_nvlink(account, accounts, now),
        *_errors(account, now),
        *_contention(account, limits),
    ]


def _clocks_and_counters(account: Account, limits: Thresholds) -> Iterator[Finding]:
    if account.reading.capped:
        yield Finding("profiling_capped", "It shares its card with smaller MIG instances.")
    # Hardware slowdown flickers when the power state changes, so one reading is not enough.
    if account.trouble.seconds < limits.window_seconds / 2:
        return
    throttled, stuck, slow = account.trouble.means()
    if throttled is not None and throttled >= limits.throttled:
        slowed = f"Slowed by heat or a power brake {as_percent(throttled)} of the time."
        yield Finding("throttled", slowed)
    if stuck is not None and stuck >= limits.dominant:
        yield Finding("profiling_stuck", "The GPU is busy, and its profiling counters read zero.")
    if slow is not None and slow >= limits.dominant:
        yield Finding("slow_driver", "The driver takes over a second to read it.")


def _alike(account: Account, accounts: list[Account]) -> list[Health]:
    """Of the node's other cards of its model."""
    cards = (other for other in accounts if other is not account and other.device.mig is None)
    return [card.reading.health for card in cards if card.device.model == account.device.model]


def _pcie(account: Account, accounts: list[Account], limits: Thresholds) -> Iterator[Finding]:
    # An idle link slows down to save power, so it is judged only when read under load.
    model, health = account.device.model, account.reading.health
    if not account.reading.up or account.link_load < limits.dominant or not uses_pcie(model):
        return
    width, best_width = health.pcie_width, health.pcie_max_width
    generation, best_generation = health.pcie_generation, health.pcie_max_generation
    narrow = width and best_width and width < fewest_lanes(model, best_width)
    # Boards split 16 lanes between two slots; cards do not all work loose alike.
    if narrow and not (width == 8 and {h.pcie_width for h in _alike(account, accounts)} == {8}):
        yield Finding("pcie_downgraded", f"PCIe runs at x{width} of x{best_width} under load.")
    elif generation and best_generation and generation < best_generation:
        slow = f"PCIe runs at generation {generation} of {best_generation} under load."
        yield Finding("pcie_downgraded", slow)


def _nvlink(account: Account, accounts: list[Account], now: float) -> Iterator[Finding]:
    health, counts, faults = account.reading.health, account.health, []
    if health.nvlinks_down:
        faults.append(f"links that went down: {health.nvlinks_down}")
    elif up := health.nvlinks_up:
        # With none up, it may just have no bridge.
        most = max((other.nvlinks_up or 0 for other in _alike(account, accounts)), default=0)
        if up < most:
            faults.append(f"{up} links up, against {most} on others of its model")
    if now - counts.grew_at.get("nvlink_recovery_errors", -inf) < RECENT_SECONDS:
        faults.append("a link had to retrain in the last hour")
    for code, seen_at in counts.xid_seen_at.items():
        if classify_xid(code).kind == "nvlink" and now - seen_at < RECENT_SECONDS:
            faults.append(f"XID {code} in the last hour")
    if faults:
        yield Finding("nvlink_degraded", f"NVLink: {'; '.join(faults)}.")


def _errors(account: Account, now: float) -> Iterator[Finding]:
    health, serious = account.reading.health, account.health.last_serious_xid
    errors = []
    if serious is not None and now - serious[1] < RECENT_SECONDS:
        errors.append(f"XID {serious[0]} ({classify_xid(serious[0]).meaning})")
    if health.ecc_uncorrected:
        errors.append(f"uncorrected ECC errors since the driver loaded: {health.ecc_uncorrected}")
    if health.row_remap_failed:
        errors.append("a failed row remapping")
    elif health.row_remap_pending:
        errors.append("a row remapping that waits for a reset")
    if errors:
        yield Finding("hardware_error", f"Reported: {'; '.join(errors)}.")


def _contention(account: Account, limits: Thresholds) -> Iterator[Finding]:
    if len(account.current) < 2 or (account.mean.kernel or 0.0) < limits.contention_kernel:
        return
    # An even split says nothing about who runs.
    rivals = [
        holder
        for holder in account.current
        if holder.split == "process_shares" and holder.part >= limits.contention_share
    ]
    if len(rivals) > 1:
        busy = as_percent(account.mean.kernel)
        yield Finding(
            "contention", f"{len(rivals)} holders take turns on a GPU that is {busy} busy."
        )


def _workloads(accounts: list[Account], limits: Thresholds) -> list[list[Account]]:
    """Devices of one size that one workload has had to itself for a whole window."""
    groups: dict[tuple[object, ...], list[Account]] = {}
    for account in accounts:
        if len(account.current) != 1 or account.state is states.UNKNOWN:
            continue
        sole = account.current[0]
        if sole.last_seen - sole.first_seen < limits.window_seconds:
            continue
        if key := peer_key(account, sole.claim):
            groups.setdefault(key, []).append(account)
    return [group for group in groups.values() if len(group) > 1]


def peer_key(account: Account, sole: Claim) -> tuple[object, ...] | None:
    """The same for devices that should keep in step."""
    holder = sole.holder
    # Two processes of one name are not one job, and replicas of a server take turns.
    if holder == UNATTRIBUTED or not (sole.scheduled or holder.hpc_job or holder.pod):
        return None
    pod = "" if in_lockstep(holder.workload_class, holder.workload_kind) else holder.pod
    job = holder.workload, holder.namespace, holder.hpc_job, pod
    return (*job, account.device.model, account.share)


def out_of_step(account: Account, peers: list[Account], limits: Thresholds) -> Iterator[Finding]:
    working = [peer for peer in peers if peer.state not in IDLE_STATES]
    if account.state in IDLE_STATES:
        if working:
            yield Finding(
                "idle_among_peers", f"Idle, while {len(working)} of its peers run kernels."
            )
        return
    signal = "sm_active" if account.mean.sm_active is not None else "kernel"
    own = getattr(account.mean, signal)
    levels = [level for peer in working if (level := getattr(peer.mean, signal)) is not None]
    if own is None or not levels:
        return
    # The upper median: where there is no majority, it is the slower GPUs that are named.
    usual = median_high([own, *levels])
    if abs(usual - own) >= limits.peer_gap:
        what = "SMs are active" if signal == "sm_active" else "Kernels run"
        yield Finding(
            "behind_peers" if own < usual else "ahead_of_peers",
            f"{what} {as_percent(own)} of the time, against {as_percent(usual)} on its peers.",
        )
