"""The kinds of chart that the dashboards use. Every size is (width, height) on Grafana's grid."""

from __future__ import annotations

from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

from grafana_foundation_sdk.builders import (
    bargauge,
    common,
    prometheus,
    stat,
    statetimeline,
    timeseries,
)
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import FieldColorModeId
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

from dashboards.generator.boards import style
from dashboards.generator.promql import by, chain, either, group, labelled

Panel = Any
Size = tuple[int, int]
# PromQL by legend.
Queries = Mapping[str, str]

DATASOURCE = options.DataSourceRef(type_val="prometheus", uid="${datasource}")


def base(
    panel: Panel, title: str, about: str, size: Size, queries: Queries, form: str = "range"
) -> Panel:
    panel.title(title).description(about).datasource(DATASOURCE).span(size[0]).height(size[1])
    for reference, (legend, expression) in zip(ascii_uppercase, queries.items(), strict=False):
        query = prometheus.Dataquery().datasource(DATASOURCE).ref_id(reference).expr(expression)
        query = query.range() if form == "range" else query.instant()
        if form == "table":
            query.format(PromQueryFormat.TABLE)
        else:
            query.legend_format(legend)
        panel.with_target(query)
    return panel


def _last_value() -> Any:
    return common.ReduceDataOptions().calcs(["lastNotNull"]).values(False)


def _coloured(panel: Panel, colours: Mapping[str, str] | None) -> Panel:
    for name, colour in (colours or {}).items():
        shown = style.properties(color=style.fixed(colour).build(), displayName=style.spaced(name))
        panel.override_by_name(name, shown)
    return panel


def _by_thresholds() -> Any:
    return FieldColor().mode(FieldColorModeId.THRESHOLDS)


def number(
    title: str,
    about: str,
    query: str | Queries,
    unit: str = style.SHARE,
    *,
    size: Size = (4, 4),
    levels: style.Levels | None = None,
    missing: str = style.NOT_MEASURED,
) -> Panel:
    several = not isinstance(query, str)
    queries = {title: query} if isinstance(query, str) else query
    heading = f"{title} (aim {levels.good:.0%}+)" if levels else title
    return (
        base(stat.Panel(), heading, about, size, queries, "instant")
        .unit(unit)
        .decimals(2 if unit == style.AMOUNT else 0)
        .no_value(missing)
        .color_scheme(_by_thresholds())
        .thresholds(style.judged(levels))
        .reduce_options(_last_value())
        .graph_mode(options.BigValueGraphMode.NONE)
        .color_mode(options.BigValueColorMode.VALUE)
        .text_mode(
            options.BigValueTextMode.VALUE_AND_NAME if several else options.BigValueTextMode.VALUE
        )
    )


def fault_count(title: str, about: str, query: str) -> Panel:
    panel = number(title, about, query, style.COUNT)
    return panel.thresholds(style.steps(style.NEUTRAL, (0, "green"), (0.5, "red")))


def bars(
    title: str,
    about: str,
    queries: Queries,
    unit: str,
    size: Size,
    colours: Mapping[str, str] | None = None,
    missing: str = style.NOT_MEASURED,
) -> Panel:
    panel = (
        base(bargauge.Panel(), title, about, size, queries, "instant")
        .unit(unit)
        .decimals(0 if unit == style.SHARE else 2)
        .min(0)
        .no_value(missing)
        .color_scheme(style.fixed("#6ed0e0"))
        .reduce_options(_last_value())
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .value_mode(options.BarGaugeValueMode.TEXT)
        .name_placement(options.BarGaugeNamePlacement.LEFT)
    )
    if colours is None:
        # Without a display name, a lone bar has no label.
        for reference, legend in zip(ascii_uppercase, queries, strict=False):
            panel.override_by_query(reference, style.properties(displayName=legend))
    return _coloured(panel.max(1) if unit == style.SHARE else panel, colours)


def _legend() -> Any:
    legend = common.VizLegendOptions().show_legend(True)
    return legend.display_mode(options.LegendDisplayMode.LIST).placement("bottom")


def lines(
    title: str,
    about: str,
    queries: Queries,
    unit: str = style.SHARE,
    size: Size = (12, 8),
    *,
    dashed: str = "",
    missing: str = style.NOT_MEASURED,
) -> Panel:
    """Gaps stay gaps. Series whose legend matches `dashed` are drawn as references."""
    panel = (
        base(timeseries.Panel(), title, about, size, queries)
        .unit(unit)
        .min(0)
        .no_value(missing)
        .span_nulls(False)
        .line_width(1)
        .color_scheme(FieldColor().mode(FieldColorModeId.PALETTE_CLASSIC))
        .legend(_legend())
        .tooltip(
            common.VizTooltipOptions()
            .mode(options.TooltipDisplayMode.MULTI)
            .sort(options.SortOrder.DESCENDING)
        )
    )
    if dashed:
        dashes = {"fill": "dash", "dash": [8, 8]}
        panel.override_by_regexp(dashed, style.properties(custom_lineStyle=dashes))
    return _by_the_minute(panel.axis_soft_max(1) if unit == style.SHARE else panel, queries)


def _by_the_minute(panel: Panel, queries: Queries) -> Panel:
    """A step shorter than the ledger's minute would find no sample."""
    if any("[$__interval]" in query for query in queries.values()):
        panel.interval("1m").max_data_points(400)
    return panel


def stack(
    title: str, about: str, queries: Queries, colours: Mapping[str, str], size: Size = (12, 8)
) -> Panel:
    panel = (
        lines(title, about, queries, style.COUNT, size)
        .decimals(1)
        .draw_style(options.GraphDrawStyle.BARS)
        .bar_width_factor(1)
        .line_width(0)
        .fill_opacity(90)
        .stacking(common.StackingConfig().mode(options.StackingMode.NORMAL))
    )
    return _coloured(panel, colours)


def state_timeline(title: str, about: str, seconds: str, size: Size) -> Panel:
    """`seconds` has the labels `device` and `state`. A timeline needs each state as a number."""
    codes = {name: code for code, name in enumerate(style.STATE_COLOURS, start=1)}
    numbered = either(*(labelled(f"vector({code})", "state", name) for name, code in codes.items()))
    longest = by("group", ("device", "state"), by("topk", ("device",), "1", seconds))
    query = by("max", ("device",), chain(longest, f"* on (state) group_left () {group(numbered)}"))
    queries = {"{{device}}": query}
    panel = (
        base(statetimeline.Panel(), title, about, size, queries)
        .mappings(
            style.mapping(
                {str(code): style.spaced(name) for name, code in codes.items()},
                {str(code): style.STATE_COLOURS[name] for name, code in codes.items()},
            )
        )
        .no_value(style.NOT_MEASURED)
        .color_scheme(style.fixed("transparent"))
        .merge_values(True)
        .show_value(options.VisibilityMode.AUTO)
        .fill_opacity(90)
        .line_width(0)
        .row_height(0.9)
        .per_page(16)
        .legend(_legend())
    )
    return _by_the_minute(panel, queries)
