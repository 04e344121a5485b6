"""Judge every detector on every series, and tabulate the results."""

import time
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score

from ..core.data.rows import Mask
from ..core.progress import progress
from ..hosts import is_darts
from ..metrics import alarm_quality, vus_pr, vus_window
from ..reading import Table, is_many, read_training
from ..reading.fleets import is_dict_of_series
from .runs import Outcome, run

MEASURES = ["vus_pr", "auc_pr", "f1", "false_alarms", "caught", "seconds", "lookahead"]


@dataclass(frozen=True)
class _Case:
    table: Table
    original: Any
    labels: Mask | None
    train_length: int | None
    window: int | None


def compare(
    detectors: Any,
    data: Any,
    labels: Any = None,
    train_length: int | Sequence[int] | None = None,
    *,
    window: int | Sequence[int] | None = None,
    time_column: Any = None,
    per_series: bool = False,
    plot: bool = False,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Fit a copy of each detector on the first rows of each series, and judge it on the whole.

    Parameters
    ----------
    detectors : list or dict
        PyOD detectors, Darts scorers and Darts anomaly models. A dict names them.
    data, labels : one series, or a list or dict of them
        Labels are 0 or 1 for each row, and never reach a detector. Without them, only the times
        and the plot are given.
    train_length : int or one per series, optional
        By default, detectors are fitted on the whole series.
    window : int or one per series, optional
        The buffer for VUS-PR. By default, `metrics.vus_window` of each series.
    time_column : column name or list of names, optional
        The clock, for every detector. By default, the one that any of the detectors names.
    per_series : bool
        Whether to return a row for each detector and series, in place of each detector's means.
    plot : bool
        Whether to draw every detector's scores under the signal, in a figure for each series.
    n_jobs : int, optional
        joblib's number of workers. Times are fairest with one.

    Returns
    -------
    DataFrame
        `vus_pr` and `auc_pr` over all rows; point-wise `f1`, `false_alarms` and `caught` over the
        rows after training, at each detector's own threshold; `seconds` to fit and score;
        `lookahead`, where a detector states it; and `error` for a detector that failed.

    Examples
    --------
    >>> from pyod_fold import FOLD
    >>> signal, labels = np.sin(np.arange(3000) / 8), np.zeros(3000)
    >>> signal[2000:2040], labels[2000:2040] = 0, 1
    >>> float(compare([FOLD()], signal, labels, train_length=1000).loc["FOLD", "caught"])
    1.0
    """
    named = _named(detectors)
    if time_column is None:
        time_column = _time_column(named.values())
    cases = dict(_cases(data, labels, train_length, window, time_column))
    pairs = [(name, key) for key in cases for name in named]
    runs = Parallel(n_jobs, return_as="generator")(
        delayed(_run)(named[name], cases[key], plot) for name, key in pairs
    )
    results = dict(zip(pairs, progress(runs, "Comparing", verbose, len(pairs)), strict=True))
    if plot:
        from ..monitoring.plots import plot_scores

        for key, case in cases.items():
            scores = {name: results[name, key].pop("scores", None) for name in named}
            drawn = {name: values for name, values in scores.items() if values is not None}
            plot_scores(case.table, drawn, case.labels)

    index = pd.MultiIndex.from_tuples(pairs, names=["detector", "series"])
    table = pd.DataFrame(list(results.values()), index, [*MEASURES, "error"])
    return table if per_series else _means(table, len(cases))


def _named(detectors: Any) -> dict[str, Any]:
    if isinstance(detectors, Mapping):
        return dict(detectors)
    named: dict[str, Any] = {}
    for detector in detectors if isinstance(detectors, Sequence) else [detectors]:
        name = type(detector).__name__
        named[f"{name} ({len(named) + 1})" if name in named else name] = detector
    return named


def _time_column(detectors: Iterable[Any]) -> Any:
    """Return the clock that the detectors name. They must all be judged on the same rows."""
    # A Darts scorer keeps its parameters in a detector.
    names = [getattr(getattr(each, "detector", each), "time_column", None) for each in detectors]
    first, *others = [name for name in names if name is not None] or [None]
    if any(other != first for other in others):
        raise ValueError(
            f"The detectors name different clocks: {[first, *others]}. "
            "Pass the one to use as compare's time_column."
        )
    return first


def _cases(
    data: Any, labels: Any, train_length: Any, window: Any, time_column: Any
) -> Iterator[tuple[Hashable, _Case]]:
    if not is_dict_of_series(data, time_column):
        data, labels = (dict(enumerate(data)), labels) if is_many(data) else ({0: data}, [labels])

    def each(name: str, given: Any) -> list[Any]:
        if isinstance(given, Mapping):
            return [given[key] for key in data]
        listed = list(given) if hasattr(given, "__len__") else [given] * len(data)
        if len(listed) != len(data):
            raise ValueError(f"Got {len(data)} series but {len(listed)} {name}. Pass one for each.")
        return listed

    settings = each("labels", labels), each("train_length", train_length), each("window", window)
    for (key, series), marks, length, buffer in zip(data.items(), *settings, strict=True):
        try:
            (table,) = read_training(series, time_column)
        except ValueError as error:
            raise ValueError(f"Series {key!r}: {error}") from error
        if length is not None and not (int(length) == length and 0 < length <= len(table.rows)):
            raise ValueError(
                f"train_length must be from 1 to {len(table.rows)} rows; got {length}."
            )
        anomalous = None if marks is None else _labels(marks, table)
        yield key, _Case(table, series, anomalous, length and int(length), buffer)


def _labels(given: Any, table: Table) -> Mask:
    rows = len(table.rows if table.index is None else table.index)
    marks = np.ravel(given.values() if is_darts(given) else given)
    if len(marks) != rows:
        raise ValueError(f"Got {len(marks)} labels for {rows} rows. Pass one for each row.")
    marks = marks if table.order is None else marks[table.order]
    if not (known := np.isin(marks, (0, 1))).all():
        raise ValueError(f"labels must be 0 or 1; found {marks[~known][0]}.")
    return marks == 1


def _run(detector: Any, case: _Case, keeps_scores: bool) -> dict[str, Any]:
    length = case.train_length or len(case.table.rows)
    try:
        started = time.perf_counter()
        outcome = run(detector, case.table, case.original, length)
        result: dict[str, Any] = {
            "seconds": time.perf_counter() - started,
            "lookahead": outcome.lookahead,
        }
        if keeps_scores:
            result["scores"] = outcome.scores
        if case.labels is not None:
            result |= _judge(outcome, case.labels, case, length)
    except Exception as error:  # One detector's failure must not stop the rest.
        return {"error": f"{type(error).__name__}: {error}"}
    return result


def _judge(outcome: Outcome, labels: Mask, case: _Case, length: int) -> dict[str, float]:
    judged = slice(length if length < len(labels) else 0, None)
    result = alarm_quality(labels[judged], outcome.flags[judged])._asdict()
    if labels.any():
        # Rows that a detector leaves unscored, such as its first window, rank last.
        scores = np.nan_to_num(outcome.scores, nan=np.nanmin(outcome.scores))
        window = vus_window(case.table.rows.values) if case.window is None else case.window
        result["vus_pr"] = vus_pr(labels, scores, window)
        result["auc_pr"] = average_precision_score(labels, scores)
    return result


def _means(table: pd.DataFrame, series: int) -> pd.DataFrame:
    groups = table.groupby("detector", sort=False)
    means = groups[MEASURES].mean()
    means["error"] = groups["error"].first()
    if series > 1:
        failed = groups["error"].count()
        for name in failed.index[failed > 0]:
            means.loc[name, "error"] = (
                f"{failed[name]} of {series} left out: {means['error'][name]}"
            )
    return means
