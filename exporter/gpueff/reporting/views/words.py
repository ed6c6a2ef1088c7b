"""The phrases that a report has in common in the terminal and in HTML."""

from __future__ import annotations

from gpueff.analysis.actions import Action
from gpueff.analysis.evidence import as_percent
from gpueff.formats import pmon, recording, saved_pages, screens
from gpueff.formats.exports import headers as exports
from gpueff.formats.stamps import show_time
from gpueff.formats.tables.headers import DCGMI, QUERY, SMI_DMON, TRACE
from gpueff.model import MEBIBYTE, UNATTRIBUTED
from gpueff.reporting.jobs import JobReport
from gpueff.reporting.report import GpuReport, LogReport, Missing, Verdict
from gpueff.text import counted, some
from gpueff.views.wording import amount, gibibytes, span

_KINDS = {
    QUERY: "nvidia-smi CSV",
    SMI_DMON: "nvidia-smi dmon",
    DCGMI: "dcgmi dmon",
    TRACE: "trace",
    recording.FORMAT: "recording",
    saved_pages.FORMAT: "dcgm-exporter page",
    screens.FORMAT: "nvidia-smi screens",
    pmon.FORMAT: "nvidia-smi pmon",
    exports.JSON: "Prometheus query",
    exports.LONG: "CSV of samples",
    exports.WIDE: "CSV of series",
    exports.BY_GPU: "CSV with columns for each GPU",
}
_MOST_HOLDERS = 4
# A smaller share of the time, or of the memory, gets no words of its own.
_WORTH_EXPLAINING = 0.05


def log_summary(report: LogReport) -> str:
    facts = report.facts
    parts = [_KINDS.get(facts.format, facts.format), span(report.seconds)]
    if facts.clock in ("date", "day"):
        start, end = time_range(report)
        parts.append(start if start == end else f"{start} to {end.removeprefix(start[:-8])}")
    if facts.segments > 1:
        parts.append(f"{facts.segments} segments")
    if report.gap_seconds:
        parts.append(f"{span(report.gap_seconds)} of gaps left out")
    return ", ".join(parts)


def time_range(report: LogReport) -> tuple[str, str]:
    clock = report.facts.clock
    if clock is None or clock == "relative" or report.start is None or report.end is None:
        return "0 s", span(report.seconds)
    return show_time(report.start, clock), show_time(report.end, clock)


def run_summary(report: LogReport) -> list[str]:
    """The recorded command, and the host."""
    facts, host = report.facts, report.host
    lines = []
    if facts.wall_seconds:
        took = f"took {span(facts.wall_seconds)}"
        if facts.run.get("around") == "block":
            lines.append(f"The block {took}{', and raised' * bool(facts.exit_code)}.")
        else:
            lines.append(f"The command {took}, and exited {facts.exit_code}.")
    if {"cpus", "busy_cpus", "io_wait_cpus"} <= host.keys():
        swap = host.get("swap_bytes_per_second")
        swapping = "" if swap is None else f", swap {swap / MEBIBYTE:.0f} MiB/s"
        lines.append(
            f"Host: {host['busy_cpus']:.1f} of {host['cpus']:g} CPUs busy, "
            f"{host['io_wait_cpus']:.1f} waiting for I/O{swapping}."
        )
    return lines


def job_title(job: JobReport) -> str:
    labels = job.labels
    gpus = job.name_of(rank.name for rank in job.ranks)
    if labels["workload"] == UNATTRIBUTED.workload:
        return f"The {'command' if job.of_command else 'job'} on {gpus}"
    owner = labels.get("team") or labels.get("namespace") or labels.get("user")
    number = labels.get("hpc_job", labels["workload"])
    about = ", ".join(filter(None, (owner, f"job {number}" * (number != labels["workload"]))))
    return f"{labels['workload']}{about and f' ({about})'} on {gpus}"


def job_totals(job: JobReport) -> str:
    """Its peak memory, the time that it held and what that cost."""
    rank = job.fullest
    peak, total = rank.peak_memory_bytes, rank.gpu.memory_total_bytes
    said = []
    if peak is not None and total:
        share = as_percent(rank.memory_share)
        if (rank.card_memory_share or 0.0) - peak / total >= _WORTH_EXPLAINING:
            share += f"; the card reached {as_percent(rank.card_memory_share)}"
        said.append(f"Peak memory {gibibytes(peak)} of {gibibytes(total)} GiB ({share}).")
    elif peak is not None:
        said.append(f"Peak memory {gibibytes(peak)} GiB.")
    held = f"Held {gpu_time(job.gpu_hours)}"
    return " ".join([*said, f"{held}, for {cost}." if (cost := job_cost(job)) else f"{held}."])


def job_cost(job: JobReport) -> str:
    return "" if job.cost is None else f"{amount(job.cost)} {job.currency}".rstrip()


def work_share(job: JobReport) -> float:
    return max(0.0, 1 - sum(job.verdict.losses.shares().values()))


def gpu_time(hours: float) -> str:
    if hours >= 1:
        return f"{amount(hours)} GPU-h"
    return f"{hours * 60:.0f} GPU-min" if hours >= 1 / 30 else f"{hours * 3600:.0f} GPU-s"


def own_actions(job: JobReport) -> list[Action]:
    """Without what stands above them: the job's labels, and each cause's share of its time."""
    actions = [action.copy() for action in job.actions]
    for action in actions:
        action["labels"] = {}
        if action["basis"] == "measured":
            action["evidence"] = action["evidence"].partition(". ")[2]
    return actions


def job_caveat(job: JobReport) -> str:
    if job.absent and not job.hung:
        return f"The command never reached a GPU in {job.absent_names}."
    if job.labels["workload"] == UNATTRIBUTED.workload and not job.of_command:
        assumed = "The log names no job, so its GPUs in use count as one; --gpu picks among them."
        return assumed if len(job.ranks) > 1 else ""
    if job.shared:
        return "It shares its GPU, so its figures are its part of the card's, without a speed-up."
    return ""


def gpu_details(gpu: GpuReport) -> str:
    return " ".join(filter(None, (gpu.device.model, gpu.device.mig_profile)))


def holders_sentence(gpu: GpuReport) -> str:
    names = []
    for holder, _ in gpu.holders:
        owner = holder.team or holder.namespace or holder.user
        names.append(f"{holder.workload} ({owner})" if owner else holder.workload)
    return f"Held by {some(list(dict.fromkeys(names)), _MOST_HOLDERS)}." if names else ""


def least_allocation(gpu: GpuReport) -> str:
    least = gpu.least_allocation
    return f"It ran an application at least {as_percent(least)} of the time." if least else ""


def explained(gpu: GpuReport, verdict: Verdict) -> bool:
    whole_card = gpu.timeline is None
    return verdict is gpu.verdicts[0] or (verdict.share >= _WORTH_EXPLAINING and not whole_card)


def missing_sentence(missing: Missing) -> str:
    return f"Not measured: {', '.join(missing.signals)}. {missing.advice}"


def skipped_lines(report: LogReport) -> list[str]:
    """A count, and then the first few."""
    count = report.facts.skipped_lines
    if not count:
        return []
    examples = report.facts.skipped_examples
    heading = f"Skipped {counted(count, 'line')}{', such as' * (count > len(examples))}:"
    return [heading, *(f"line {e.line} ({e.reason}): {e.text}" for e in examples)]
