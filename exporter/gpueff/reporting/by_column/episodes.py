"""A device's or a holder's Phases after each row."""

from __future__ import annotations

from bisect import bisect_right
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from gpueff.analysis.phases import Doing, Phases, Standing
from gpueff.analysis.thresholds import Thresholds
from gpueff.formats.blocks import Floats, Places, changes, running, spans

# Beside the values of Doing: a row without kernel time, and one that the phases are not told of.
BLIND, UNTOLD = -1, -2
DOINGS = {now.value: now for now in Doing}


class Course(NamedTuple):
    """What Phases is told of each row."""

    doing: Places
    kernel: Floats
    seconds: Floats
    times: Floats
    sent_bytes: Floats
    # Where new Phases start, their `seen_from_start`; elsewhere NaN.
    restarts: Floats


class Followed(NamedTuple):
    before: Phases
    course: Course
    after: Phases
    # After each row.
    standing: Standing


def follow(
    phases: Phases, course: Course, limits: Thresholds, like: Followed | None = None
) -> Followed:
    """`like` saves the work if it was the same, as a device's often is for its holder."""
    told = (course.doing != UNTOLD).argmax()
    if like and (course.restarts[told] >= 0 or vars(like.before) == vars(phases)):
        pairs = zip(like.course, course, strict=True)
        if all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
            return like._replace(after=copy(like.after))
    return Followed(phases, course, *_step_through(copy(phases), course, limits))


def _step_through(phases: Phases, course: Course, limits: Thresholds) -> tuple[Phases, Standing]:
    """The phases take a row at a time only where they may turn, and all else in one step."""
    elapsed = running(course.seconds)
    # Unlike an array, these give plain numbers.
    views: list[Any] = [np.ascontiguousarray(column).data for column in (*course, elapsed)]
    doing, kernel, seconds, times, sent, restarts, ends = views
    steps: list[float] = []
    stops, usual = [], []
    for start, end in spans(changes(course.doing) | ~np.isnan(course.restarts)):
        if restarts[start] >= 0:
            phases = Phases(seen_from_start=bool(restarts[start]))
        now = DOINGS.get(doing[start])
        while start < end:
            stop = end
            if now is not None and stop > start + 1:
                reach = ends[start] + phases.same_for(now, limits) - 1e-6
                stop = max(start + 1, bisect_right(ends, reach, start, end + 1) - 1)
            length = seconds[start] if stop == start + 1 else ends[stop] - ends[start]
            if now is None:
                if doing[start] == BLIND:
                    phases.skip(length)
            elif stop > start + 1 and now is Doing.WORK:
                phases.see_sending(now, sent[stop - 2])
                ticks = zip(kernel[start:stop], seconds[start:stop], strict=True)
                usual += phases.keep_working(ticks, limits)
                phases.see_sending(now, sent[stop - 1])
            else:
                phases.advance(now, kernel[start], length, times[stop - 1], limits)
                phases.see_sending(now, sent[start])
            steps += phases.standing()
            stops.append(start := stop)
            usual += steps[-1:] * (stop - len(usual))
    sizes = np.diff(stops, prepend=0)
    table = np.fromiter(steps, float, len(steps)).reshape(len(stops), -1)
    after = Standing(*np.repeat(table.T.copy(), sizes, axis=1))
    # A row within a step is short of the step's end by so much.
    short = np.repeat(elapsed[stops], sizes) - elapsed[1:]
    works = course.doing == Doing.WORK.value
    return phases, after._replace(
        rest_seconds=after.rest_seconds - short * (course.doing == Doing.NOTHING.value),
        work_seconds=after.work_seconds - short * works,
        usual_kernel=np.fromiter(usual, float, len(usual)),
    )
