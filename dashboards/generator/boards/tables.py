"""Tables: one instant query for each column of numbers, merged on the labels that they share."""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

from grafana_foundation_sdk.builders import common
from grafana_foundation_sdk.builders import table as builders
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig

from dashboards.generator.boards import style
from dashboards.generator.boards.panels import Panel, Size, base


class Number(NamedTuple):
    title: str
    query: str
    unit: str = style.SHARE
    levels: style.Levels | None = None


class Label(NamedTuple):
    title: str
    label: str
    # Grafana's field properties, as style.properties gives them.
    look: Sequence[Any] = ()


def _link(title: str, dashboard: str, **variables: str) -> list[Any]:
    """`variables` gives the column from which each is set."""
    kept = "${__url_time_range}&${datasource:queryparam}&${job:queryparam}"
    cells = [
        f"var-{name}=${{__data.fields.{label}:percentencode}}" for name, label in variables.items()
    ]
    url = f"/d/gpueff-{dashboard}?{kept}&${{cluster:queryparam}}&{'&'.join(cells)}"
    return style.properties(links=[{"title": title, "url": url}])


CLUSTER = Label("Cluster", "cluster")
NODE = Label("Node", "node", _link("Open this node", "node", node="Node"))
GPU = Label("GPU", "gpu", style.properties(custom_width=60))
MIG = Label("MIG", "mig", style.properties(custom_width=60))
# A link takes the text that a cell shows, and a dash would be a team that does not exist.
TEAM = Label(
    "Team",
    "team",
    _link("This team's workloads", "workloads", team="Team") + style.properties(noValue=""),
)
WORKLOAD = Label(
    "Workload",
    "workload",
    _link("This workload's GPUs", "workloads", team="Team", workload="Workload"),
)
STATE = Label(
    "State",
    "state",
    style.properties(
        mappings=style.STATE_NAMES,
        color=style.fixed("transparent").build(),
        custom_cellOptions={"type": "color-background", "mode": "basic"},
    ),
)


def explained(title: str, label: str, mappings: list[Any]) -> Label:
    """A column that shows a sentence for each value of the label."""
    return Label(
        title, label, style.properties(mappings=mappings, custom_minWidth=380, custom_inspect=True)
    )


def _look(column: Number) -> list[Any]:
    look = style.properties(unit=column.unit, decimals=2 if column.unit == style.AMOUNT else 0)
    if column.levels:
        look += style.properties(
            thresholds=style.judged(column.levels).build(),
            color={"mode": "thresholds"},
            custom_cellOptions={"type": "color-text"},
        )
    return look


def table(
    title: str,
    about: str,
    columns: Sequence[Number | Label],
    size: Size,
    *,
    ranked_by: str = "",
    empty: str = "None",
) -> Panel:
    """A Number without a title only brings its labels."""
    numbers = [column for column in columns if isinstance(column, Number)]
    # Grafana names the value after its query only where a panel has several.
    values = iter([f"Value #{r}" for r in ascii_uppercase] if len(numbers) > 1 else ["Value"])
    fields = {c.label if isinstance(c, Label) else next(values): c for c in columns}
    organize = {
        "excludeByName": dict.fromkeys(
            ("Time", *(n for n, c in fields.items() if not c.title)), True
        ),
        "indexByName": {name: index for index, name in enumerate(fields)},
        "renameByName": {name: column.title for name, column in fields.items() if column.title},
    }
    queries = {str(index): column.query for index, column in enumerate(numbers)}
    panel = (
        base(builders.Panel(), title, about, size, queries, "table")
        .unit(style.TEXT)
        .no_value(empty)
        .filterable(True)
        .with_transformation(DataTransformerConfig(id_val="merge", options={}))
        .with_transformation(DataTransformerConfig(id_val="organize", options=organize))
    )
    # The panel's own "no value" is for a table with no rows.
    panel.override_by_regexp(".*", style.properties(noValue="–"))
    for column in columns:
        look = list(column.look) if isinstance(column, Label) else _look(column)
        if look and column.title:
            panel.override_by_name(column.title, look)
    if ranked_by:
        is_number = any(column.title == ranked_by for column in numbers)
        panel.sort_by([common.TableSortByFieldState().display_name(ranked_by).desc(is_number)])
    return panel
