"""Colours, reference levels and value mappings: one for each thing, on every dashboard."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models import dashboard as models

from dashboards.generator.labels import UNREPORTED
from gpueff.analysis import states
from gpueff.analysis.states import STATES, Group

SHARE, COUNT, AMOUNT, TEXT = "percentunit", "none", "locale", "string"
NOT_MEASURED = "not measured"
NEUTRAL = "text"

_UNREPORTED_COLOUR = "#3d3d46"
STATE_COLOURS = {name: state.colour for name, state in STATES.items()} | {
    UNREPORTED: _UNREPORTED_COLOUR
}
# A group takes the colour of its commonest state. The order is that of the stacks, from below.
GROUP_COLOURS = {
    Group.EFFICIENT.value: states.COMPUTE_BOUND.colour,
    Group.COULD_BE_FASTER.value: states.STARVED.colour,
    Group.WASTED.value: states.IDLE_WITH_PROCESS.colour,
    Group.NOT_KNOWN.value: states.BUSY.colour,
    Group.FREE.value: states.FREE.colour,
    UNREPORTED: _UNREPORTED_COLOUR,
}


class Levels(NamedTuple):
    """Red below `poor`, green from `good`."""

    poor: float
    good: float


ALLOCATION = Levels(0.7, 0.9)
SM_EFFICIENCY = Levels(0.5, 0.8)
TRAINING_MFU = Levels(0.2, 0.35)


def spaced(name: str) -> str:
    return name.replace("_", " ")


def fixed(colour: str) -> Any:
    return FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color(colour)


def steps(base: str, *above: tuple[float, str]) -> Any:
    listed = [models.Threshold(value, colour) for value, colour in ((None, base), *above)]
    return ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(listed)


def judged(levels: Levels | None) -> Any:
    """The base colour is also that of "not measured", which must look neither good nor bad."""
    if levels is None:
        return steps(NEUTRAL)
    return steps(NEUTRAL, (0, "red"), (levels.poor, "orange"), (levels.good, "green"))


def mapping(texts: Mapping[str, str], colours: Mapping[str, str] | None = None) -> list[Any]:
    results = {
        value: models.ValueMappingResult(text=text, color=(colours or {}).get(value), index=index)
        for index, (value, text) in enumerate(texts.items())
    }
    return [models.ValueMap(options=results)]


def properties(**values: object) -> list[Any]:
    """For an override. `custom_width` stands for `custom.width`."""
    return [
        models.DynamicConfigValue(id_val=name.replace("custom_", "custom."), value=value)
        for name, value in values.items()
    ]


STATE_NAMES = mapping({name: spaced(name) for name in STATE_COLOURS}, STATE_COLOURS)
STATE_ADVICE = mapping({name: state.advice for name, state in STATES.items()})
