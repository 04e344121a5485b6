"""Find the series of a fleet that can be fitted and scored together."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sized
from contextlib import suppress
from itertools import batched
from typing import Any

from .. import parameters
from ..core.fleets.abreast import run_abreast
from ..fold import FOLD
from ..monitoring.fitted import Fitted
from ..monitoring.report import Report
from ..monitoring.rules import read_rules
from ..reading import Table

_LONGEST = 8192  # Rows. Calls cost a longer series little, and it may get a nonlinear backbone.
_READINGS, _MOST = 1 << 17, 64  # In one batch, which then stays in the cache.
_FREE = {"time_column", "window_size", "adaptation", "random_state", "verbose"}


def can_batch(detector: Any) -> bool:
    """Tell whether a detector treats channels one by one, as `FOLD()` does on a CPU."""
    if type(detector) is not FOLD:
        return False
    given, usual = detector.get_params(deep=False), FOLD().get_params(deep=False)
    return given.pop("device") in ("auto", "cpu") and all(
        type(value) is type(usual[name]) and value == usual[name]
        for name, value in given.items()
        if name not in _FREE
    )


def batches(series: Mapping[Hashable, Any]) -> Iterator[dict[Hashable, Any]]:
    """Yield groups of short series of one length, the same whatever the number of workers."""
    by_length = defaultdict(list)
    for name, data in series.items():
        with suppress(TypeError):  # A lone number in an array has no length.
            if isinstance(data, Sized) and 0 < len(data) <= _LONGEST:
                by_length[len(data)].append(name)
    for length, names in by_length.items():
        for some in batched(names, min(_MOST, _READINGS // length), strict=False):
            if len(some) > 1:
                yield {name: series[name] for name in some}


def reports(
    detector: FOLD,
    batch: Mapping[Hashable, Any],
    train_length: int | None,
    rules: Mapping[str, Any],
) -> Iterator[tuple[Hashable, Report]]:
    """Yield the reports of those series that have one channel, and times in common with others."""
    parameters.check(detector.get_params(deep=False), detector._rules)
    alike: dict[Hashable, dict[Hashable, Table]] = defaultdict(dict)
    for name, data in batch.items():
        with suppress(ValueError):  # Scored alone, it will say what is wrong.
            table, *more = detector._read_training(data)
            rows = table.rows
            if not more and rows.width == 1 and len(rows) <= _LONGEST:
                detector._read_training(table.between(0, train_length))
                times = len(rows) if rows.times is None else rows.times.tobytes()
                alike[rows.clock, times][name] = table
    for tables in alike.values():
        if len(tables) == 1:
            continue
        training = [next(iter(tables.values())).between(0, train_length)]
        recipe, settings = detector._recipe(training), detector._settings(training)
        runs = run_abreast(recipe, [each.rows for each in tables.values()], train_length, settings)
        for (name, table), run in zip(tables.items(), runs, strict=True):
            model = run.model
            model.intake.spacing.check(table.rows)
            own = read_rules(rules, table.layout.names, model.intake.spacing)
            fitted = Fitted([model], [run.threshold], [None], table.layout, verbose=False)
            yield name, Report.with_alarms(table, fitted, run.tracker(own))
