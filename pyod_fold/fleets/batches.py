"""Find the series of a fleet that can be fitted and scored together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sized
from contextlib import suppress
from functools import partial
from itertools import batched
from typing import Any, NamedTuple

from sklearn.base import clone

from .. import parameters
from ..base import Detector
from ..core.fit import FEWEST_ROWS, MOST_LOOKAHEAD
from ..core.fleets.abreast import Abreast, by_window
from ..cyfa import SpectralCyFA
from ..fold import FOLD
from ..monitoring.report import Report
from ..monitoring.rules import read_rules
from ..reading import Table
from .spreading import spread

_LONGEST = 8192  # Rows. Calls cost a longer series little, and it may get a nonlinear backbone.
_READINGS, _MOST = 1 << 17, 64  # In one batch, which then stays in the cache.
_FREE = {"time_column", "window_size", "adaptation", "contamination", "random_state", "verbose"}

type Named = Mapping[Hashable, Any]


class Together(NamedTuple):
    """Series that were fitted in one batch."""

    tables: dict[Hashable, Table]
    detectors: dict[Hashable, Detector]
    abreast: Abreast

    def reports(self, rules: Mapping[str, Any]) -> Iterator[tuple[Hashable, Report]]:
        """Score each series whole."""
        runs = self.abreast.run([table.rows for table in self.tables.values()])
        for (name, table), run in zip(self.tables.items(), runs, strict=True):
            detector, spacing = self.detectors[name], run.model.intake.spacing
            spacing.check(table.rows)
            tracker = run.tracker(
                detector.threshold_, read_rules(rules, table.layout.names, spacing)
            )
            yield name, Report.with_alarms(table, detector._fitted(), tracker)


def spread_in_batches(
    batch_job: Callable[[Together, Named], Named],
    lone_job: Callable[[Any, Any], Any],
    detector: Any,
    series: Named,
    train_length: int | None,
    n_jobs: int | None,
    verbose: bool,
    keep: Callable[[Any], Any] = lambda result: result,
) -> tuple[dict[Hashable, Any], dict[Hashable, str]]:
    """Do as `spread` does, but give `batch_job` the series that can be fitted together."""

    def keep_each(results: Named) -> Named:
        return {name: keep(own) for name, own in results.items()}

    groups: Named = dict(enumerate(_batches(series) if _can_batch(detector) else ()))
    job = partial(_fit_batch, batch_job, train_length)
    # The series of a batch that fails are tried again alone, which shows whose fault it was.
    done, _ = spread(job, detector, groups, n_jobs, verbose, "Batches", keep_each)
    results = {name: own for batch in done.values() for name, own in batch.items()}
    rest = {name: data for name, data in series.items() if name not in results}
    alone, errors = spread(lone_job, detector, rest, n_jobs, verbose, keep=keep)
    results |= alone
    return {name: results[name] for name in series if name in results}, errors


def _can_batch(detector: Any) -> bool:
    """Tell whether a detector can treat channels one by one, and runs on a CPU."""
    if type(detector) not in (FOLD, SpectralCyFA):
        return False
    given, usual = detector.get_params(deep=False), type(detector)().get_params(deep=False)
    return given.pop("device") in ("auto", "cpu") and all(
        type(value) is type(usual[name]) and value == usual[name]
        for name, value in given.items()
        if name not in _FREE
    )


def _batches(series: Named) -> Iterator[Named]:
    """Yield groups of short series of one length, the same whatever the number of workers."""
    by_length = defaultdict(list)
    for name, data in series.items():
        with suppress(TypeError):  # A lone number in an array has no length.
            if isinstance(data, Sized) and FEWEST_ROWS <= len(data) <= _LONGEST:
                by_length[len(data)].append(name)
    for length, names in by_length.items():
        for some in batched(names, min(_MOST, _READINGS // length), strict=False):
            if len(some) > 1:
                yield {name: series[name] for name in some}


def _fit_batch(
    job: Callable[[Together, Named], Named],
    train_length: int | None,
    detector: Detector,
    batch: Named,
) -> Named:
    parameters.check(detector.get_params(deep=False), detector._rules)
    return {
        name: result
        for tables in _alike(detector, batch, train_length)
        for fitted in _fitted(detector, tables, train_length)
        for name, result in job(fitted, batch).items()
    }


def _fitted(
    detector: Detector, tables: dict[Hashable, Table], train_length: int | None
) -> Iterator[Together]:
    names, pasts = list(tables), [table.between(0, train_length) for table in tables.values()]
    recipe, given = detector._recipe(pasts[:1]), detector._settings(pasts[:1])
    # Longer windows give up weight to the other terms, which would be the whole batch's.
    if len(names) == 1 or (given.window or 0) > MOST_LOOKAHEAD:
        return
    for settings, places in by_window(recipe, [past.rows for past in pasts], given):
        abreast = Abreast.fit(recipe, [pasts[place].rows for place in places], settings)
        detectors = {
            names[place]: clone(detector)._adopt(learnt, [pasts[place]])
            for place, learnt in zip(places, abreast.parts, strict=True)
        }
        yield Together({name: tables[name] for name in detectors}, detectors, abreast)


def _alike(
    detector: Detector, batch: Named, train_length: int | None
) -> list[dict[Hashable, Table]]:
    """Group those series that have one channel by their times."""
    alike: dict[Hashable, dict[Hashable, Table]] = defaultdict(dict)
    for name, data in batch.items():
        with suppress(ValueError):  # Fitted alone, it will say what is wrong.
            table, *more = detector._read_training(data)
            rows = table.rows
            if not more and rows.width == 1 and len(rows) <= _LONGEST:
                detector._read_training(table.between(0, train_length))
                times = len(rows) if rows.times is None else rows.times.tobytes()
                alike[rows.clock, times][name] = table
    return list(alike.values())
