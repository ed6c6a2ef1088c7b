"""One verdict for each job: what it lost, how much faster it could run, and what to do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpueff.analysis import causes, states
from gpueff.analysis.actions import Action, measured_actions, ranked
from gpueff.analysis.advice import TRAINING, class_of, in_lockstep, state_for
from gpueff.analysis.estimates import Usage, estimated_actions
from gpueff.analysis.jobs import JobVerdict, judge_job
from gpueff.analysis.losses import WORTH_ACTING_ON, Losses
from gpueff.analysis.states import STATES, State
from gpueff.formats import recording
from gpueff.model import Holder
from gpueff.reporting.gpu_names import name_gpus
from gpueff.reporting.holdings import Holding
from gpueff.reporting.ranks import Rank, absent_from, ranks_by_job
from gpueff.reporting.report import LogReport

# Memory is read once a tick, and the allocation that fails is never seen.
_NEARLY_FULL = 0.95
# A few samples catch each GPU at another point of a step, and foretell nothing.
FEWEST_SECONDS = 5.0
_TIMEOUT_SECONDS = 50.0
_MOSTLY = 0.5


class JobReport(NamedTuple):
    # What all of its holders have in common.
    labels: dict[str, str]
    workload_class: str
    ranks: list[Rank]
    # By the names of the ranks.
    verdict: JobVerdict
    # GPU-seconds by state, the longest first.
    states: dict[State, float]
    actions: list[Action]
    # The logs of its ranks that never reached a GPU.
    absent: tuple[LogReport, ...] = ()

    @property
    def of_command(self) -> bool:
        return any(holding.of_command for rank in self.ranks for holding in rank.holdings)

    @property
    def logs(self) -> list[LogReport]:
        return [*{id(rank.log): rank.log for rank in self.ranks}.values(), *self.absent]

    @property
    def absent_names(self) -> str:
        return ", ".join(
            f"rank {run['rank']} on {run['host']}" if {"rank", "host"} <= run.keys() else name
            for run, name in ((log.facts.run, log.facts.name) for log in self.absent)
        )

    @property
    def state(self) -> State:
        return next(iter(self.states))

    @property
    def seconds(self) -> float:
        """The longest that it held any one of its GPUs."""
        return max(rank.held_seconds / rank.gpu.device.share for rank in self.ranks)

    @property
    def gpu_hours(self) -> float:
        return sum(rank.held_seconds for rank in self.ranks) / 3600

    @property
    def cost(self) -> float | None:
        """None unless every GPU has a price."""
        if any(rank.gpu.price_per_hour is None for rank in self.ranks):
            return None
        return sum(r.held_seconds * (r.gpu.price_per_hour or 0.0) for r in self.ranks) / 3600

    @property
    def currency(self) -> str:
        return self.ranks[0].log.currency

    @property
    def fullest(self) -> Rank:
        """The GPU whose memory came closest to its end."""
        return max(
            self.ranks,
            key=lambda r: (r.memory_share or 0, r.peak_memory_bytes or 0, r.card_memory_share or 0),
        )

    @property
    def failed(self) -> bool:
        # From 128 on, a signal ended it.
        return self.of_command and any(0 < (log.facts.exit_code or 0) < 128 for log in self.logs)

    @property
    def shared(self) -> bool:
        return any(rank.shared for rank in self.ranks)

    @property
    def ends_stalled(self) -> bool:
        return any(holding.ends_stalled for rank in self.ranks for holding in rank.holdings)

    @property
    def hung(self) -> bool:
        """A wait that ended is no hang. A timeout that ends a long run is a small share of it."""
        if not self.ends_stalled:
            return False
        share = self.verdict.losses.shares().get(causes.STALL.name, 0.0)
        longest = max(rank.stalled_seconds for rank in self.ranks)
        # A run that ends well may end with one rank's evaluation.
        finished = self.of_command and all(log.facts.exit_code == 0 for log in self.logs)
        if finished and causes.STALL in self.verdict.odd_ranks.values():
            return share >= _MOSTLY
        return share >= WORTH_ACTING_ON or (self.failed and longest >= _TIMEOUT_SECONDS)

    @property
    def out_of_memory(self) -> Rank | None:
        """The GPU that was nearly full when the command failed. A hang has its own verdict."""
        rank = max(self.ranks, key=lambda rank: rank.card_memory_share or 0.0)
        full = (rank.card_memory_share or 0.0) >= _NEARLY_FULL
        return rank if self.failed and full and not self.hung else None

    def name_of(self, names: Iterable[str]) -> str:
        """Some of its ranks, as in GPU 0-4, 6."""
        chosen = set(names)
        return name_gpus((rank.place, rank.gpu) for rank in self.ranks if rank.name in chosen)


def find_jobs(logs: Sequence[LogReport]) -> list[JobReport]:
    """In the order of the logs, and within one the job with most to win back first."""
    places = {id(log): place for place, log in enumerate(logs)}
    jobs = [_judge(ranks, absent_from(ranks, logs)) for ranks in ranks_by_job(logs)]
    # What runs in those logs is others' work.
    absent = {id(log) for job in jobs for log in job.absent}
    return sorted(
        (job for job in jobs if id(job.logs[0]) not in absent),
        key=lambda job: (
            min(places[id(log)] for log in job.logs),
            -round(sum(job.verdict.losses.recoverable().values()), 3),
        ),
    )


def _judge(ranks: list[Rank], absent: tuple[LogReport, ...]) -> JobReport:
    holdings = [holding for rank in ranks for holding in rank.holdings]
    holder = max(holdings, key=lambda holding: holding.seconds.reserved).holder
    workload_class = class_of(holder)
    together = in_lockstep(workload_class, holder.workload_kind)
    verdict = judge_job({rank.name: rank.losses for rank in ranks}, in_lockstep=together)
    by_state = Counter[str]()
    for holding in holdings:
        by_state.update(holding.seconds.states)
    job = JobReport(
        _labels(holder, holdings, ranks[0].log),
        workload_class,
        ranks,
        verdict,
        {STATES[name]: seconds for name, seconds in by_state.most_common() if seconds},
        [],
        absent,
    )
    if job.shared:
        # Its gaps may be booked to idle sharers, or filled by working ones.
        verdict = verdict._replace(speedup=None)
        job = job._replace(verdict=verdict)
    if job.seconds < FEWEST_SECONDS:
        hung = {name: cause for name, cause in verdict.odd_ranks.items() if cause is causes.STALL}
        job = job._replace(verdict=verdict._replace(speedup=None, odd_ranks=hung))
    elif job.hung and not verdict.odd_ranks and together:
        job = job._replace(verdict=verdict._replace(odd_ranks=_odd_while_hung(ranks)))
    estimates = estimated_actions(job.labels, _usage(job, holdings))
    for estimate in estimates:
        if estimate["cause"] == "fusion" and not workload_class:
            fuse = state_for(states.MEMORY_BOUND, TRAINING).advice
            estimate["advice"] = f"{fuse} For a server, this state is normal: --class inference."
    return job._replace(actions=ranked([*_measured(job, holdings), *estimates]))


def _odd_while_hung(ranks: Sequence[Rank]) -> dict[str, causes.Cause]:
    longest = max(rank.stalled_seconds for rank in ranks)
    stalls = {r.name: Losses(longest, {causes.STALL.name: r.stalled_seconds}) for r in ranks}
    return judge_job(stalls).odd_ranks


def _labels(main: Holder, holdings: Sequence[Holding], log: LogReport) -> dict[str, str]:
    labels = {
        name: value
        for name, value in main._asdict().items()
        if value and (name == "workload" or all(getattr(h.holder, name) == value for h in holdings))
    }
    if any(holding.of_command for holding in holdings) and "job" in log.facts.run:
        labels.setdefault("hpc_job", log.facts.run["job"])
    return labels


def _price_per_hour(job: JobReport) -> float | None:
    return None if job.cost is None else job.cost / job.gpu_hours


def _measured(job: JobReport, holdings: Sequence[Holding]) -> list[Action]:
    losses, price = job.verdict.losses, _price_per_hour(job)
    evidence = {name: said for each in holdings for name, said in each.host_evidence.items()}
    odd = job.verdict.odd_ranks
    for cause in set(odd.values()):
        names = job.name_of(name for name in odd if odd[name] is cause)
        evidence[cause.name] = f"The others wait for {names}. {evidence.get(cause.name, '')}"
    # A straggler's own loss is a small part of the job's, and holds all of it up.
    matters = {cause.name for cause in odd.values()} | {
        name
        for name, seconds in losses.recoverable().items()
        if seconds >= WORTH_ACTING_ON * _working_or_held(losses, name)
    }
    if job.hung:
        matters.add(causes.STALL.name)
    # The first gaps of a job come before its cause can be told.
    explained = max(losses.lost.get(c.name, 0.0) for c in (*causes.HOST_CAUSES, causes.LAUNCHES))
    if explained > losses.lost.get(causes.GAPS.name, 0.0):
        matters.discard(causes.GAPS.name)
    actions = measured_actions(job.labels, job.workload_class, losses, evidence=evidence)
    for action in actions:
        action["cost"] = None if price is None else action["gpu_hours"] * price
        action["advice"] = _closer_advice(job, action["cause"]) or action["advice"]
    return [action for action in actions if action["cause"] in matters]


def _working_or_held(losses: Losses, cause: str) -> float:
    if cause in causes.SLOWING and losses.speedup():
        return losses.held - sum(losses.lost.get(name, 0.0) for name in causes.APART_FROM_WORK)
    return losses.held


def _closer_advice(job: JobReport, cause: str) -> str:
    """Where a report knows more than the cause alone."""
    if cause == causes.STALL.name:
        return _stall_advice(job)
    if cause == causes.CPUS_SATURATED.name and _crowded_out(job):
        return "Other processes take its CPUs: move them away, or reserve some (--cpus-per-task)."
    if cause != causes.GAPS.name:
        return ""
    advice = causes.GAPS.advice
    if job.state is states.STARVED:
        advice = state_for(states.STARVED, job.workload_class).advice
        if any(rank.gpu.sends_while_starved for rank in job.ranks):
            advice = (
                "Its data leaves for the host: look for checkpoints, offloading or .cpu() calls."
            )
    elif job.logs[0].facts.format == recording.FORMAT:
        advice = "Input, launches or short pauses: a few steps under torch.profiler tell which."
    if len(job.ranks) > 1:
        advice += " If one model is split over its GPUs, these may be bubbles, which stay."
    return advice


def _stall_advice(job: JobReport) -> str:
    odd = job.name_of(n for n, cause in job.verdict.odd_ranks.items() if cause is causes.STALL)
    if job.absent:
        return f"Read the output of {job.absent_names}, and check its CUDA_VISIBLE_DEVICES."
    if not job.states.get(states.STALLED):
        return "Find which sharer's kernel waits (nvidia-smi pmon, py-spy dump) before ending any."
    if odd and not job.hung:
        return f"Share out what runs only on {odd}, such as evaluation (py-spy dump shows it)."
    if odd:
        return (
            f"See where the process on {odd} waits (py-spy dump), and set a timeout "
            "in init_process_group."
        )
    return ""


def _crowded_out(job: JobReport) -> bool:
    """The command could have used the whole machine, and others took most of it."""
    host = job.logs[0].host
    if not job.of_command or not {"job_cpus", "busy_cpus", "cpus"} <= host.keys():
        return False
    unconfined = host.get("allowed_cpus", host["cpus"]) >= host["cpus"]
    return unconfined and host["job_cpus"] < host["busy_cpus"] / 2


def _usage(job: JobReport, holdings: Sequence[Holding]) -> Usage:
    def mean(signal: str) -> float | None:
        measured = sum(h.seconds.measured_reserved.get(signal, 0.0) for h in holdings)
        active = sum(h.seconds.active.get(signal, 0.0) for h in holdings)
        return active / measured if measured else None

    models = {"" if job.shared or h.device.mig is not None else h.device.model for h in holdings}
    return Usage(
        job.verdict.losses,
        {state.name: seconds for state, seconds in job.states.items()},
        job.workload_class,
        model=models.pop() if len(models) == 1 else "",
        peak_memory_bytes=job.fullest.peak_memory_bytes,
        sm_active=mean("sm_active"),
        tensor_active=mean("tensor_active"),
        gpus_per_replica=len(job.ranks),
        unused=tuple(rank.losses for rank in job.ranks if rank.name in job.verdict.unused),
        price_per_hour=_price_per_hour(job),
    )
