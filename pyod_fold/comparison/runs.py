"""Get a score for every row of a series from a detector of either host, a function or a table."""

import inspect
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

lazy import darts_fold.runs as darts_runs

from ..base import Detector
from ..core.data.rows import Floats, Mask
from ..hosts import is_darts
from ..reading import Table
from ..reading.containers import has_named_columns
from .alignment import aligned
from .cases import Case


class Outcome(NamedTuple):
    """What a detector made of one series, row by row in time order."""

    scores: Floats
    """NaN for rows that it left unscored."""
    flags: Mask | None
    """None if it has no threshold of its own."""
    fitted_on: str
    seconds: float = np.nan
    lookahead: float = np.nan


def is_precomputed(detector: Any) -> bool:
    """Tell scores, of one series or many, from something that computes them."""
    is_container = isinstance(detector, list | tuple | Mapping) or hasattr(detector, "shape")
    return is_container and not hasattr(detector, "fit")


def runner(detector: Any) -> Callable[[Case], Outcome]:
    """Return what runs a copy of `detector` on a series. It can be sent to another process."""
    if is_precomputed(detector):
        return partial(_read_scores, detector)
    if isinstance(detector, type):
        raise TypeError(f"Got the class {detector.__name__}. Pass {detector.__name__}().")
    if is_darts(detector):
        return partial(_run_darts, darts_runs.runner(detector))
    if hasattr(detector, "fit"):
        return partial(_run_pyod, detector)
    if callable(detector):
        return partial(_run_function, detector)
    raise TypeError(f"Expected a detector, a scorer, a function or scores; got {detector!r}.")


def _run_pyod(template: Any, case: Case) -> Outcome:
    started, detector = time.perf_counter(), clone(template)
    data: Any = case.table.rows.values
    training = data[: case.train_length]
    if isinstance(detector, Detector):  # Ours use the timestamps too.
        data, training = case.table.between(0, len(data)), case.table.between(0, case.train_length)
    detector.fit(training)
    if case.train_length == len(case.table.rows):
        scores, flags = detector.decision_scores_, detector.labels_
    elif (scores := _new_scores(detector, data)) is None:
        return _run_pyod(template, Case(case.table, case.original, len(case.table.rows)))
    else:
        has_thresholder = hasattr(getattr(detector, "contamination", None), "eval")
        flags = detector.predict(data) if has_thresholder else scores > detector.threshold_
    seconds, lookahead = time.perf_counter() - started, getattr(detector, "lookahead_", np.nan)
    scores = _per_row(scores, case.table.between(0, len(case.table.rows)))
    return Outcome(scores, np.ravel(flags) > 0, _fitted_on(case), seconds, lookahead)


def _new_scores(detector: Any, data: Any) -> Any:
    """Return None for a detector that only scores its training data. PyOD has no tag for those."""
    if hasattr(detector, "decision_function"):
        with suppress(NotImplementedError):
            return detector.decision_function(data)
    return None


def _run_darts(run: Callable[..., tuple[Floats, Mask | None, float]], case: Case) -> Outcome:
    started = time.perf_counter()
    scores, flags, lookahead = run(case.table, case.original, case.train_length)
    return Outcome(scores, flags, _fitted_on(case), time.perf_counter() - started, lookahead)


def _run_function(function: Callable[..., Any], case: Case) -> Outcome:
    rows = len(case.table.rows)
    lengths = [case.train_length, rows] if _takes_training(function) else [rows]
    arguments = [_first_rows(case, length) for length in lengths]
    started = time.perf_counter()
    returned = function(*arguments)
    seconds = time.perf_counter() - started
    if returned is None:
        raise ValueError("The function returned None. Return one score for each row.")
    fitted_on = _fitted_on(case) if len(arguments) == 2 else "all rows"
    return Outcome(_per_row(returned, case.table.between(0, rows)), None, fitted_on, seconds)


def _takes_training(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions have no signature.
        return False
    required = [each for each in parameters if each.default is each.empty]
    return sum(each.kind <= each.POSITIONAL_OR_KEYWORD for each in required) == 2


def _first_rows(case: Case, length: int) -> Any:
    """Return a copy of the first rows in time order, in the kind of container that they came in."""
    table, original = case.table, case.original
    if is_darts(original):
        return original[:length].copy()
    values = table.rows.values[:length].copy()
    if isinstance(original, pd.Series):
        return pd.Series(values[:, 0], table.row_names[:length], name=original.name)
    if has_named_columns(original):
        return pd.DataFrame(values, table.row_names[:length], table.layout.names)
    return values[:, 0] if np.ndim(original) == 1 else values


def _read_scores(scores: Any, case: Case) -> Outcome:
    return Outcome(_per_row(scores, case.table), None, "unknown")


def _per_row(scores: Any, table: Table) -> Floats:
    """Return each row's highest score, as there may be one for each channel."""
    return np.fmax.reduce(aligned(scores, table, "scores"), axis=1)


def _fitted_on(case: Case) -> str:
    return "all rows" if case.train_length == len(case.table.rows) else "training rows"
