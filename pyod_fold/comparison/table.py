"""Judge every detector on every series, and tabulate the results."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, overload

import pandas as pd

from ..core.data.rows import Floats
from ..core.progress import progress
from ..reading import is_many
from ..reading.fleets import is_dict_of_series
from ..workers import in_parallel
from .cases import Case, Truth, for_each, read_case, read_truth
from .measures import MEASURES, measure
from .names import named
from .results import Comparison
from .runs import Outcome, is_precomputed, runner
lazy from ..monitoring.plots import plot_scores

_Rows = int | Sequence[int] | Mapping[Any, int] | None


@overload
def compare(
    detectors: Any,
    data: Any,
    labels: Any = ...,
    train_length: _Rows = ...,
    *,
    window: _Rows = ...,
    time_column: Any = ...,
    per_series: bool = ...,
    details: Literal[True],
    plot: bool = ...,
    n_jobs: int | None = ...,
    verbose: bool = ...,
) -> Comparison: ...
@overload
def compare(
    detectors: Any,
    data: Any,
    labels: Any = ...,
    train_length: _Rows = ...,
    *,
    window: _Rows = ...,
    time_column: Any = ...,
    per_series: bool = ...,
    details: Literal[False] = ...,
    plot: bool = ...,
    n_jobs: int | None = ...,
    verbose: bool = ...,
) -> pd.DataFrame: ...
def compare(
    detectors: Any,
    data: Any,
    labels: Any = None,
    train_length: _Rows = None,
    *,
    window: _Rows = None,
    time_column: Any = None,
    per_series: bool = False,
    details: bool = False,
    plot: bool = False,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> pd.DataFrame | Comparison:
    """Fit a copy of each detector on the first rows of each series, and judge it on the whole.

    Parameters
    ----------
    detectors : list or dict
        PyOD detectors, Darts scorers, Darts anomaly models, functions `f(data)` or
        `f(training, data)` that return the scores of `data`, and scores computed beforehand,
        given as the labels are. A dict names them.
    data, labels : one series, or a list or dict of them
        Labels are 0 or 1 for each row, and never reach a detector. They are matched to the rows
        by time or index if they have one. Without labels, there are only times and scores.
    train_length : int or one per series, optional
        By default, detectors are fitted on the whole series.
    window : int or one per series, optional
        The buffer for VUS-PR. By default, `metrics.vus_window` of each series.
    time_column : column name or list of names, optional
        The clock, for every detector. By default, the one that any of the detectors names.
    per_series : bool
        Whether to return a row for each detector and series, in place of each detector's means.
    details : bool
        Whether to return a `Comparison`, which has both tables, the scores, ranks and intervals.
    plot : bool
        Whether to draw every detector's scores under the signal, in a figure for each series.
    n_jobs : int, optional
        joblib's number of workers. Times are fairest with one.

    Returns
    -------
    DataFrame, or Comparison with `details`
        `vus_pr` and `auc_pr` over all rows. Over the rows after training: `test_vus_pr` and
        `test_auc_pr` and, at each detector's own threshold, the measures of
        `metrics.alarm_quality` and `metrics.event_quality`. Then `seconds` to fit and score;
        `lookahead`, where a detector states it; the rows that it was `fitted_on`; and `error`
        if it failed. Means are over the same `n_series` for all, without those `left_out`.

    Examples
    --------
    >>> import numpy as np
    >>> from pyod_fold import FOLD
    >>> signal, labels = np.sin(np.arange(3000) / 8), np.zeros(3000)
    >>> signal[2000:2040], labels[2000:2040] = 0, 1
    >>> float(compare([FOLD()], signal, labels, train_length=1000).loc["FOLD", "caught"])
    1.0
    """
    by_name = named(detectors)
    if time_column is None:
        time_column = _time_column(by_name.values())
    is_dict = is_dict_of_series(data, time_column)
    is_single = not is_dict and not is_many(data)
    series = dict(data) if is_dict else dict(enumerate([data] if is_single else data))
    if not by_name or not series:
        raise ValueError(f"Got {len(by_name)} detectors and {len(series)} series. Pass some.")
    keys = list(series) if is_dict else range(len(series))

    def split(given: Any, what: str) -> dict[Hashable, Any]:
        return for_each(keys, [given] if is_single else given, what)

    protocol = for_each(keys, train_length, "train_length"), for_each(keys, window, "window")
    cases, truths = _read(series, split(labels, "labels"), *protocol, time_column)
    runners = {
        name: {key: runner(scores) for key, scores in split(each, f"scores of {name!r}").items()}
        if is_precomputed(each)
        else dict.fromkeys(series, runner(each))
        for name, each in by_name.items()
    }
    pairs = [(name, key) for key in series for name in by_name]
    tasks = (
        partial(_judge, runners[name][key], cases[key], truths.get(key), details or plot)
        for name, key in pairs
    )
    results = progress(in_parallel(tasks, n_jobs), "Comparing", verbose, len(pairs))

    rows = []
    scores: dict[Hashable, dict[Any, Floats]] = {key: {} for key in series}
    for (name, key), (row, scored) in zip(pairs, results, strict=True):
        rows.append(row)
        if scored is not None:
            scores[key][name] = scored
    if plot:
        for key, case in cases.items():
            plot_scores(case.table, scores[key], truths[key].labels if key in truths else None)

    index = pd.MultiIndex.from_tuples(pairs, names=["detector", "series"])
    frames = {key: pd.DataFrame(scores[key], case.table.row_names) for key, case in cases.items()}
    comparison = Comparison(
        pd.DataFrame(rows, index, [*MEASURES, "fitted_on", "error"]),
        frames[0] if is_single else frames,
    )
    if details:
        return comparison
    return comparison.per_series if per_series else comparison.table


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


def _read(
    series: dict[Hashable, Any],
    labels: dict[Hashable, Any],
    lengths: dict[Hashable, Any],
    windows: dict[Hashable, Any],
    time_column: Any,
) -> tuple[dict[Hashable, Case], dict[Hashable, Truth]]:
    cases, truths = {}, {}
    for key, one in series.items():
        try:
            cases[key] = read_case(one, lengths[key], time_column)
            if labels[key] is not None:
                truths[key] = read_truth(labels[key], windows[key], cases[key].table)
        except ValueError as error:
            raise ValueError(f"Series {key!r}: {error}") from error
    return cases, truths


def _judge(
    run: Callable[[Case], Outcome], case: Case, truth: Truth | None, keeps_scores: bool
) -> tuple[dict[str, Any], Floats | None]:
    try:
        outcome = run(case)
        row = {**measure(outcome, truth, case.train_length), "fitted_on": outcome.fitted_on}
    except Exception as error:  # One detector's failure must not stop the rest.
        return {"error": f"{type(error).__name__}: {error}"}, None
    return row, outcome.scores if keeps_scores else None
