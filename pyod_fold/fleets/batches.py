"""Find the series of a fleet that can be fitted and scored together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sized
from contextlib import suppress
from functools import partial
from itertools import batched, chain
from typing import Any, NamedTuple

from sklearn.base import clone

from ..base import Detector
from ..core.fit import FEWEST_ROWS, MOST_LOOKAHEAD
from ..core.fleets.abreast import Abreast, by_window
from ..cyfa import SpectralCyFA
from ..fold import FOLD
from ..monitoring.report import Report
from ..monitoring.rules import read_rules
from ..reading import Table
from .series import Series
from .spreading import spread

_LONGEST = 8192  # Rows. Calls cost a longer series little, and it may get a nonlinear backbone.
_READINGS, _MOST = 1 << 17, 64  # In one batch, which then stays in the cache.
_WIDEST = 8  # Channels. A wider series is fitted as fast alone.
_FREE = {"time_column", "window_size", "adaptation", "contamination", "random_state", "verbose"}

type Results = dict[Hashable, Any]


class Entry(NamedTuple):
    """A series that has been read, with a detector of its own."""

    name: Hashable
    series: Series
    table: Table
    training: Table
    detector: Detector


class Together(NamedTuple):
    """Series that were fitted in one batch."""

    entries: list[Entry]
    abreast: Abreast

    def reports(self) -> Iterator[tuple[Entry, Report]]:
        """Score each series whole."""
        runs = self.abreast.run([entry.table.rows for entry in self.entries])
        for entry, run in zip(self.entries, runs, strict=True):
            table, spacing = entry.table, run.model.intake.spacing
            spacing.check(table.rows)
            rules = read_rules(entry.series.rules, table.layout.names, spacing)
            tracker = run.tracker(entry.detector.threshold_, rules)
            yield entry, Report.with_alarms(table, entry.detector._fitted(), tracker)


class Job(NamedTuple):
    """One piece of work, for a batch that has been fitted and for a series that has not."""

    together: Callable[[Together], Results]
    alone: Callable[[Any, Series], Any]
    keep: Callable[[Any], Any] = lambda result: result
    """Each series' result passes through it in this process, as soon as it comes."""

    def run(
        self, detector: Any, series: Mapping[Hashable, Series], n_jobs: int | None, verbose: bool
    ) -> tuple[Results, dict[Hashable, str]]:
        """Return each series' result, and why it failed for others."""

        def keep_each(results: Results) -> Results:
            return {name: self.keep(own) for name, own in results.items()}

        batches: Results = dict(enumerate(_of_one_length(series) if _can_batch(detector) else ()))
        work = partial(_do_batch, self.together)
        # The series of a batch that fails are tried again alone, which shows whose fault it was.
        done, _ = spread(work, detector, batches, n_jobs, verbose, "Batches", keep_each)
        results = {name: own for batch in done.values() for name, own in batch.items()}
        rest = {name: own for name, own in series.items() if name not in results}
        alone, errors = spread(self.alone, detector, rest, n_jobs, verbose, keep=self.keep)
        results |= alone
        return {name: results[name] for name in series if name in results}, errors


def _can_batch(detector: Any) -> bool:
    """Tell whether a detector can keep series apart, and runs on a CPU."""
    if type(detector) not in (FOLD, SpectralCyFA):
        return False
    given, usual = detector.get_params(deep=False), type(detector)().get_params(deep=False)
    return given.pop("device") in ("auto", "cpu") and all(
        type(value) is type(usual[name]) and value == usual[name]
        for name, value in given.items()
        if name not in _FREE
    )


def _of_one_length(series: Mapping[Hashable, Series]) -> Iterator[dict[Hashable, Series]]:
    """Yield batches of short series, the same whatever the number of workers."""
    by_length = defaultdict(list)
    for name, (data, *_) in series.items():
        with suppress(TypeError):  # A lone number in an array has no length.
            if isinstance(data, Sized) and FEWEST_ROWS <= len(data) <= _LONGEST:
                by_length[len(data)].append(name)
    for length, names in by_length.items():
        for some in batched(names, _room(length), strict=False):
            if len(some) > 1:
                yield {name: series[name] for name in some}


def _do_batch(
    work: Callable[[Together], Results], detector: Detector, batch: Mapping[Hashable, Series]
) -> Results:
    groups = (fitted for alike in _with_one_clock(detector, batch) for fitted in _fit(alike))
    return {name: result for fitted in groups for name, result in work(fitted).items()}


def _with_one_clock(detector: Detector, batch: Mapping[Hashable, Series]) -> list[list[Entry]]:
    """Read the series, and group those of few channels that share their width and their times."""
    groups = defaultdict(list)
    for name, series in batch.items():
        with suppress(ValueError):  # Fitted alone, it will say what is wrong.
            table, *more = detector._read_training(series.data)
            rows = table.rows
            if not more and rows.width <= _WIDEST and len(rows) <= _LONGEST:
                (training,) = detector._read_training(series.training(table))
                times = len(rows) if rows.times is None else rows.times.tobytes()
                groups[rows.clock, times, rows.width].append(
                    Entry(name, series, table, training, clone(detector))
                )
    sized = (
        batched(group, _room(*group[0].table.rows.values.shape), strict=False)
        for group in groups.values()
    )
    return [list(some) for some in chain.from_iterable(sized) if len(some) > 1]


def _room(rows: int, channels: int = 1) -> int:
    return min(_MOST, _READINGS // (rows * channels))


def _fit(alike: list[Entry]) -> Iterator[Together]:
    detector, tables = alike[0].detector, [alike[0].training]
    recipe, given = detector._recipe(tables), detector._settings(tables)
    if (given.window or 0) > MOST_LOOKAHEAD:
        return  # Such windows give up weight to the other terms, which would be the whole batch's.
    for settings, places in by_window(recipe, [entry.training.rows for entry in alike], given):
        entries = [alike[place] for place in places]
        abreast = Abreast.fit(recipe, [entry.training.rows for entry in entries], settings)
        for entry, learnt in zip(entries, abreast.parts, strict=True):
            entry.detector._adopt(learnt, [entry.training])
        yield Together(entries, abreast)
