"""Pieces of the Go templates in which alerts name the holder and the likely cause."""

from __future__ import annotations

from collections.abc import Iterable

from dashboards.generator import series
from dashboards.generator.labels import CARD, NODE, WORKLOAD

PERCENT = "{{ $value | humanizePercentage }}"
GPU = "GPU {{ $labels.gpu }} of {{ $labels.node }}"
HOLDER = (
    "{{ $labels.workload }}"
    "{{ with $labels.hpc_job }} (job {{ . }}){{ end }}"
    "{{ with $labels.namespace }} in {{ . }}{{ end }}"
    "{{ with $labels.user }}, user {{ . }}{{ end }}"
    "{{ with $labels.team }}, team {{ . }}{{ end }}"
)
# A series that a template looked up.
ITS_GPU = (
    "GPU {{ .Labels.gpu }}{{ with .Labels.mig }} MIG {{ . }}{{ end }} of {{ .Labels.node }}"
    "{{ with .Labels.pod }} (pod {{ . }}){{ end }}"
)
ITS_PERCENT = "{{ .Value | humanizePercentage }}"


def matching(labels: Iterable[str]) -> str:
    """Sets $own to matchers for the alert's values of `labels`. %q keeps a name from being code."""
    names = list(labels)
    matchers = ",".join(f"{name}=%q" for name in names)
    values = " ".join(f"$labels.{name}" for name in names)
    return f'{{{{ $own := printf "{matchers}" {values} }}}}'


def each(query: str, text: str, order: str = "node") -> str:
    """`text` for each series of `query`, in which %s stands for $own."""
    return (
        f'{{{{ range printf `{query}` $own | query | sortByLabel "{order}" }}}}{text}{{{{ end }}}}'
    )


def of_workload(text: str) -> str:
    return matching(WORKLOAD) + text


def likely_cause(states: str = ".+") -> str:
    longest = f'topk(1, {series.WORKLOAD_STATE_SHARE}{{%s,state=~"{states}"}})'
    advised = f"{longest} * on (state) group_left (advice) topk by (state) (1, {series.ADVICE})"
    return each(
        advised,
        f" It is {{{{ .Labels.state }}}} {ITS_PERCENT} of the time. {{{{ .Labels.advice }}}}",
    )


GPU_COUNT = each(
    f"sum({series.WORKLOAD_GPUS}{{%s}})", " ({{ .Value }} GPU{{ if gt .Value 1.0 }}s{{ end }})"
)


def with_holders(text: str, *, of_node: bool = False) -> str:
    """Whoever held it lately: a fault often ends the job before the alert fires."""
    holders = (
        f"group by (workload, namespace, team) (last_over_time({series.HOLDER_INFO}{{%s}}[15m]))"
    )
    holder = " Held by {{ .Labels.workload }}{{ with .Labels.team }}, team {{ . }}{{ end }}."
    return matching(NODE if of_node else CARD) + text + each(holders, holder, "workload")
