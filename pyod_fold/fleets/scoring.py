"""Fit and score each series of a fleet."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base import Detector
from ..core.data.rows import Floats
from ..core.data.runs import runs
from ..monitoring.alarm import Alarm
from ..monitoring.rules import check_rules
from ..parameters import check
from ..reading import Table, is_many, read_training
from ..reading.fleets import split
from .alarm import FleetAlarm, fleet_table
from .batches import Job, Results, Together
from .series import TRAIN_LENGTH, Series, by_series, checked, with_rules
from .spreading import warn_of


@dataclass
class Fleet:
    """Results by series name or position. A series that failed appears only in `errors`.

    Attributes
    ----------
    scores : dict
        One score per row, in the order given: a Series under the rows' timestamps or index, or an
        array where they have neither.
    thresholds, detectors : dict
        Each series' threshold and, with `keep_detectors`, its fitted detector.
    errors : dict
        Why a series failed.
    alarms : DataFrame
        The columns of a detector's `alarms`, after `series`. The most severe comes first.
    """

    scores: dict[Hashable, Any]
    thresholds: dict[Hashable, float]
    detectors: dict[Hashable, Any]
    errors: dict[Hashable, str]
    alarms: pd.DataFrame


class _Scored(NamedTuple):
    scores: Any
    threshold: float
    alarms: list[Alarm]
    detector: Any


def score_fleet(
    detector: Any,
    series: Any,
    train_length: int | str | None = None,
    *,
    id_column: Any = None,
    time_column: Any = None,
    keep_detectors: bool = False,
    n_jobs: int | None = None,
    verbose: bool = True,
    **rules: Any,
) -> Fleet:
    """Fit a clone of a PyOD detector on each series, and score that series.

    The work goes through joblib, so `joblib.parallel_config(backend="dask")` moves it to a
    cluster. Each series is computed on one thread, so results are the same on any backend.

    Parameters
    ----------
    series : dict, list, table or groupby
        Anything that the detector takes, by name or position. In a table without `id_column`,
        each column but the clock is a series.
    train_length : int or duration, optional
        Fit on this many first rows. By default, fit on the whole series.
    id_column : column name or list of names, optional
        For a long table: the column that says which series each row belongs to.
    time_column : column name or list of names, optional
        The clock. By default, the detector's.
    keep_detectors : bool
        Whether to return the fitted detectors, of up to a megabyte each.
    n_jobs : int, optional
        By default, what `joblib.parallel_config` says, or else every core.
    **rules
        Those of our detectors' `alarms`. A dict may be by series, in place of by channel.

    Examples
    --------
    >>> from pyod_fold import FOLD
    >>> north, south = np.random.default_rng(0).normal(size=(2, 900))
    >>> south[700] += 12
    >>> fleet = score_fleet(FOLD(), {"north": north, "south": south}, 400, n_jobs=1)
    >>> fleet.alarms[["series", "start", "kind"]].values.tolist()
    [['south', 700, 'high']]
    """
    check({"train_length": train_length}, {"train_length": TRAIN_LENGTH})
    check_rules(rules)
    if isinstance(detector, Detector):
        detector = checked(detector, time_column)
    elif rules:
        raise TypeError(f"The rules {list(rules)} need FOLD, CyFA or SpectralCyFA. Leave them out.")
    clock = getattr(detector, "time_column", None) if time_column is None else time_column
    series = split(series, id_column, clock)
    given = with_rules(series, by_series(rules, series), train_length)
    job = Job(partial(_score_together, keep_detectors), partial(_score, keep_detectors, clock))
    scored, errors = job.run(detector, given, n_jobs, verbose)
    warn_of(errors)

    found = [(name, alarm) for name, own in scored.items() for alarm in own.alarms]
    found.sort(key=lambda each: -each[1].severity)
    return Fleet(
        {name: own.scores for name, own in scored.items()},
        {name: own.threshold for name, own in scored.items()},
        {name: own.detector for name, own in scored.items() if keep_detectors},
        errors,
        fleet_table([FleetAlarm.in_series(a, name, id) for id, (name, a) in enumerate(found)]),
    )


def _score_together(keeps: bool, fitted: Together) -> Results:
    return {
        entry.name: _Scored(
            _timed(entry.series.data, [entry.table], [report.scores]),
            report.threshold,
            report.raised(),
            entry.detector if keeps else None,
        )
        for entry, report in fitted.reports()
    }


def _score(keeps: bool, clock: Any, detector: Any, series: Series) -> _Scored:
    data, rules, train_length = series
    # The whole series settles how its dates are spelt, where its first rows may not.
    if is_ours := isinstance(detector, Detector):
        tables = detector._read_training(data)
    else:
        tables = read_training(data, clock)
    training = [series.training(table) for table in tables]
    if is_ours:
        reports = detector.fit(training).reports(tables, **rules)
        scores = [report.scores for report in reports]
        alarms = [alarm for report in reports for alarm in report.raised()]
    else:
        detector.fit(np.concatenate([table.rows.values for table in training]))
        is_whole = train_length is None and len(tables) == 1
        scores = [
            detector.decision_scores_ if is_whole else detector.decision_function(table.rows.values)
            for table in tables
        ]
        alarms = [a for pair in zip(tables, scores, strict=True) for a in _runs(detector, *pair)]
    timed = _timed(data, tables, scores)
    return _Scored(timed, float(detector.threshold_), alarms, detector if keeps else None)


def _timed(data: Any, tables: list[Table], scores: list[Floats]) -> Any:
    restored = np.concatenate([t.restore(own) for t, own in zip(tables, scores, strict=True)])
    labels = None if is_many(data) else tables[0].given_names
    return restored if labels is None else pd.Series(restored, labels)


def _runs(detector: Any, table: Table, scores: Floats) -> list[Alarm]:
    """Tell another detector's runs of flags. Its scale is unknown, so its usual score is 0."""
    usual, names = np.median(detector.decision_scores_), table.row_names
    margin = max(detector.threshold_ - usual, np.finfo(float).tiny)
    firsts, stops = runs(scores > detector.threshold_)
    return [
        Alarm(
            id=0,
            start=names[first],
            end=names[stop - 1],
            raised_at=names[first],
            peak=(peak := float(scores[first:stop].max())),
            severity=float((peak - usual) / margin),
            channels=list(table.layout.names),
            kind="pattern",
            actual=np.nan,
            expected=np.nan,
            outcome="ongoing" if stop == len(scores) else "recovered",
            summary="flagged",
        )
        for first, stop in zip(firsts, stops, strict=True)
    ]
