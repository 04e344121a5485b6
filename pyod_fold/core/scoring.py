"""Score whole series: short ones together in a batch, and long ones a chunk at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .ambient import plain_torch
from .data.batch import Batch
from .data.rows import Floats, Rows
from .engine import State, step
from .expectation.evidence import Evidence
from .model import Model
from .output import Output
from .progress import progress
from .threads import one_ahead

_LEAD_IN, _SEAM = 2048, 16


@plain_torch()
def outputs(model: Model, series: Sequence[Rows], verbose: bool = False) -> list[Output]:
    """Return the whole output of each series."""
    pieces: list[list[Output]] = [[] for _ in series]
    for group, output in _run(model, series, verbose):
        for place, number in enumerate(group):
            pieces[number].append(output.series(place))
    return [Output.join(each) for each in pieces]


@plain_torch()
def scores(model: Model, series: Sequence[Rows], verbose: bool = False) -> list[Floats]:
    """Return the scores of each series, holding no more of its output than a chunk."""
    pieces: list[list[Floats]] = [[] for _ in series]
    for group, output in _run(model, series, verbose):
        for number, own, length in zip(group, output.scores, output.lengths, strict=True):
            pieces[number].append(own[:length])
    return [np.concatenate(each) for each in pieces]


def follows_on(model: Model, earlier: Rows, later: Rows) -> bool:
    """Tell whether rows carry on a series: by their times, or else by showing no seam."""
    if earlier.clock != later.clock:
        return False
    if earlier.times is not None and later.times is not None:
        return bool(later.times[0] >= earlier.times[-1])
    rows = replace(later[:_SEAM], forecasts=None).following(earlier[-_LEAD_IN:])
    seam = Batch.of([rows], model.device)
    _, block = model.intake.advance(
        model.intake.expectation.start(1), seam, model.intake.blank(1, 1)
    )
    return not (block.evidence[0, Evidence.PLAIN, :, -len(later[:_SEAM]) :] > 1).any()


def _run(model: Model, series: Sequence[Rows], verbose: bool) -> Iterator[tuple[list[int], Output]]:
    groups = list(_groups(model, series))
    steps = (
        (group, step) for group in groups for step in _steps(model, [series[n] for n in group])
    )
    count = sum(-(-len(series[group[0]]) // model.chunk) for group in groups)
    return iter(progress(steps, "Scoring", verbose and count > 1, count))


def _steps(model: Model, group: list[Rows]) -> Iterator[Output]:
    state, batches = State.start(model, len(group)), _batches(model, group)
    if (
        model.intake.is_light and len(group[0]) > model.chunk
    ):  # So long a series is alone in its group.
        batches = one_ahead(model.intake.judged(batches))
    for batch in batches:
        state, output = step(state, batch)
        yield output


def _batches(model: Model, group: list[Rows]) -> Iterator[Batch]:
    read = [None] * len(group)
    for first in range(0, len(group[0]), model.chunk):
        chunks = [rows[first : first + model.chunk] for rows in group]
        chunks, read = map(list, zip(*map(model.foreseen, chunks, read, strict=True), strict=True))
        yield Batch.of(chunks, model.device, ends=first + model.chunk >= len(group[0]))


def _groups(model: Model, series: Sequence[Rows]) -> Iterator[list[int]]:
    """Group series on one clock, longest first, as many as fit in a chunk."""
    by_clock = defaultdict(list)
    for number in sorted(range(len(series)), key=lambda number: -len(series[number])):
        clock = series[number].clock
        by_clock[clock.unit, clock.ticks, str(clock.zone)].append(number)
    for numbers in by_clock.values():
        while numbers:
            size = max(1, model.chunk // (len(series[numbers[0]]) + model.history))
            yield numbers[:size]
            del numbers[:size]
