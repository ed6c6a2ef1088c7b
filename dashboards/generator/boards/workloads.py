"""Workloads: who wastes most and why, then one workload's GPUs side by side."""

from __future__ import annotations

from dashboards.generator import series
from dashboards.generator.boards import comparison, frame, style, tables
from dashboards.generator.boards.panels import Panel, lines, number, stack, state_timeline
from dashboards.generator.boards.queries import SCOPE, Totals, named_device
from dashboards.generator.boards.tables import Label, Number, table
from dashboards.generator.promql import by, call, chain, on, relabel, select
from dashboards.generator.series import HOLDER, WORKLOAD

_OWNERS = f'{SCOPE}, team=~"$team", namespace=~"$namespace"'
_CHOSEN = f'{_OWNERS}, workload="$workload", hpc_job=~"$hpc_job"'
_ALL = Totals(WORKLOAD, _OWNERS)
_ONE = Totals(WORKLOAD, _CHOSEN)
_GPUS = Totals(HOLDER, _CHOSEN, ("cluster", "node", "gpu", "mig"))
# A smaller loss is start-up and checkpoints, and its advice would mislead.
_WORTH_NAMING = 0.1


def _main_state(totals: Totals) -> str:
    """The largest loss, if one is worth naming, else the longest state; with its share."""
    keys = on(*totals.labels)
    held = f"/ {keys} group_left () {totals.of(totals.level.reserved)}"
    by_state = totals.per("state")
    losses = by_state.of(totals.level.state, 'group=~"wasted|could_be_faster"')
    largest = chain(by("topk", totals.labels, "1", losses), held, f">= {_WORTH_NAMING}")
    longest = chain(by("topk", totals.labels, "1", by_state.of(totals.level.state)), held)
    return chain(largest, f"or {keys} {longest}")


def _true_mfu() -> str:
    """Weighted by size, where several jobs have the name. Only those that count take part."""
    ratio, peak = (
        f"avg_over_time({select(name, _CHOSEN)}[$__interval])"
        for name in (series.WORKLOAD_TRUE_MFU, series.WORKLOAD_PEAK_FLOPS)
    )
    return chain(
        call("sum", chain(ratio, f"* {peak}")), f"/ {call('sum', chain(peak, f'and {ratio}'))}"
    )


def _answer() -> list[Panel]:
    each = _ALL.per("cluster", "team", "namespace", "user", "workload")
    advised = relabel(_main_state(each), "advice", "$1", "state", "(.*)")
    return [
        number(
            "Wasted GPU-hours",
            "Held and idle, or stalled, by the chosen teams in the range. It can all be reclaimed.",
            _ALL.hours("wasted"),
            style.AMOUNT,
            size=(6, 3),
        ),
        number(
            "Wasted money ($currency)",
            "Those hours at the exporter's prices. GPUs without a price are left out.",
            _ALL.money("wasted"),
            style.AMOUNT,
            size=(6, 3),
            missing="no prices set",
        ),
        number(
            "GPU-hours that could be faster",
            "Real work with a named limit, such as a slow data loader. Tuning saves a part of it.",
            _ALL.hours("could_be_faster"),
            style.AMOUNT,
            size=(6, 3),
        ),
        number(
            "Held GPU-hours",
            "All the time that the chosen teams held, to set the other figures against.",
            _ALL.held_hours(),
            style.AMOUNT,
            size=(6, 3),
        ),
        table(
            "Workloads, by wasted GPU-hours",
            "State is the largest loss if that takes a tenth of the workload's time, else its "
            "longest state. A dash means not measured. On a shared card, SM efficiency and MFU are "
            "shares of the whole card. Select a workload to see its GPUs below.",
            [
                tables.WORKLOAD,
                tables.TEAM,
                Label("Namespace", "namespace"),
                Label("User", "user"),
                tables.CLUSTER,
                Number("Wasted h", each.hours("wasted"), style.AMOUNT),
                Number("Wasted money", each.money("wasted"), style.AMOUNT),
                Number("Held h", each.held_hours(), style.AMOUNT),
                Number("SM efficiency", each.efficiency("sm_active"), levels=style.SM_EFFICIENCY),
                Number("MFU proxy", each.efficiency("mfu_proxy")),
                tables.STATE,
                Number("In that state", advised),
                tables.explained("Advice", "advice", style.STATE_ADVICE),
            ],
            (24, 11),
            ranked_by="Wasted h",
        ),
    ]


def _side_by_side(title: str, signal: str, about: str) -> Panel:
    query = named_device(_GPUS.stepwise.efficiency(signal), with_node=True)
    return lines(title, about, {"{{device}}": query})


def _one_workload() -> list[Panel]:
    in_state = named_device(_GPUS.stepwise.per("state").of(HOLDER.state), with_node=True)
    return [
        table(
            "Its GPUs",
            "Every GPU that it held in the range, on all nodes. In a job that runs in lockstep, "
            "the row that differs is the cause, and the others wait for it.",
            [
                tables.CLUSTER,
                tables.NODE,
                tables.GPU,
                tables.MIG,
                tables.STATE,
                Number("In that state", _main_state(_GPUS)),
                Number("Held h", _GPUS.held_hours(), style.AMOUNT),
                Number("Kernel", _GPUS.efficiency("kernel")),
                Number("SM efficiency", _GPUS.efficiency("sm_active"), levels=style.SM_EFFICIENCY),
                Number("DRAM", _GPUS.efficiency("dram_active")),
                Number("MFU proxy", _GPUS.efficiency("mfu_proxy")),
            ],
            (24, 8),
        ),
        state_timeline(
            "State of each GPU",
            "The longest state in each step. One idle row among stalled ones is the rank that the "
            "others wait for; a row that ends is a rank that left.",
            by("sum", ("device", "state"), in_state),
            (24, 9),
        ),
        _side_by_side(
            "SM activity of each GPU",
            "sm_active",
            "The lines of a healthy job lie on each other. One apart from the rest is a straggler.",
        ),
        _side_by_side(
            "Kernel time of each GPU",
            "kernel",
            "Low means gaps between kernels. High with low SM activity means waiting in a kernel.",
        ),
        stack(
            "Its GPUs by state",
            "The height is the number of GPUs held. Regular idle stripes are usually checkpoints.",
            {"{{state}}": _ONE.per("state").gpus()},
            style.STATE_COLOURS,
        ),
        lines(
            "MFU: proxy and true",
            f"True MFU shows if the job exports {series.JOB_MODEL_FLOPS}. The proxy counts all "
            "executed tensor work, so a gap between the two is recomputation or padding. For "
            "training, 35-45% is good.",
            {
                "MFU proxy": _ONE.stepwise.efficiency("mfu_proxy"),
                "True MFU": _true_mfu(),
                "Good for training": f"vector({style.TRAINING_MFU.good})",
            },
            dashed="Good .*",
        ),
    ]


def build() -> str:
    def values(matchers: str, label: str) -> str:
        return frame.values(select(WORKLOAD.reserved, matchers), label)

    return frame.dashboard(
        "workloads",
        "Workloads",
        "Who wastes most and why, then one workload's GPUs side by side.",
        "24h",
        [
            frame.many("team", "Team", values(SCOPE, "team")),
            frame.many("namespace", "Namespace", values(f'{SCOPE}, team=~"$team"', "namespace")),
            frame.one("workload", "Workload", values(_OWNERS, "workload")),
            frame.many(
                "hpc_job", "Slurm job", values(f'{_OWNERS}, workload="$workload"', "hpc_job")
            ),
            frame.currency(),
            frame.earlier(),
        ],
        {
            "": _answer(),
            "Workload $workload": _one_workload(),
            "Against an earlier period": comparison.panels(_ONE),
        },
    )
