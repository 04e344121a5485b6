"""One detector per series, over thousands of series."""

import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn.base import clone
from threadpoolctl import ThreadpoolController

from .base import Detector
from .core.data.rows import Floats
from .core.progress import progress
from .parameters import check, one_of, whole
from .reading import head, is_many, read_training
from .reading.fleets import split


@dataclass
class Fleet:
    """Results by series name or position. A series that failed appears only in `errors`."""

    scores: dict[Hashable, Floats] = field(default_factory=dict)
    thresholds: dict[Hashable, float] = field(default_factory=dict)
    detectors: dict[Hashable, Any] = field(default_factory=dict)
    errors: dict[Hashable, str] = field(default_factory=dict)


class _Scored(NamedTuple):
    scores: Floats
    threshold: float
    detector: Any


def score_fleet(
    detector: Any,
    series: Mapping[Hashable, Any] | Sequence[Any],
    train_length: int | None = None,
    *,
    id_column: Any = None,
    keep_detectors: bool = False,
    n_jobs: int | None = None,
    verbose: bool = True,
) -> Fleet:
    """Fit a clone of a PyOD detector on each series, and score that series.

    The work goes through joblib, so `joblib.parallel_config(backend="dask")` moves it to a
    cluster. Each series is computed on one thread, so results are the same on any backend.

    Parameters
    ----------
    series : dict, list or table
        Anything that the detector takes, by name or position. In a table, each column but the
        clock is a series. The detector's `time_column` names the clock.
    train_length : int, optional
        Fit on this many first rows. By default, fit on the whole series.
    id_column : column name or list of names, optional
        For a long table: the column that says which series each row belongs to.
    keep_detectors : bool
        Whether to return the fitted detectors, of about a megabyte each.
    n_jobs : int, optional
        By default, what `joblib.parallel_config` says, or else every core.

    Examples
    --------
    >>> from pyod_fold import FOLD
    >>> rng = np.random.default_rng(0)
    >>> fleet = score_fleet(FOLD(), {"a": rng.random(900), "b": rng.random(800)}, 400, n_jobs=1)
    >>> len(fleet.scores["b"])
    800
    """
    check({"train_length": train_length}, {"train_length": one_of(None) | whole(1)})
    named = split(series, id_column, getattr(detector, "time_column", None))
    parallel_jobs = n_jobs or get_active_backend()[1] or -1
    # Dask's backend hands nothing back before the end, and has a dashboard of its own.
    streams = get_active_backend()[0].supports_return_generator
    parallel = Parallel(parallel_jobs, return_as="generator" if streams else "list")
    template = clone(detector)
    if "verbose" in template.get_params(deep=False):
        template.set_params(verbose=False)
    # Dask would put each argument on one worker, and lose it with that worker. A task is resent.
    tasks = (
        partial(_score_one, template, one, train_length, keep_detectors) for one in named.values()
    )
    outcomes = parallel(delayed(task)() for task in tasks)

    fleet = Fleet()
    for name, outcome in zip(named, progress(outcomes, "Series", verbose, len(named)), strict=True):
        if isinstance(outcome, str):
            fleet.errors[name] = outcome
            continue
        fleet.scores[name], fleet.thresholds[name] = outcome.scores, outcome.threshold
        if keep_detectors:
            fleet.detectors[name] = outcome.detector
    if fleet.errors:
        name, error = next(iter(fleet.errors.items()))
        message = f"{len(fleet.errors)} series failed; see .errors. The first is {name!r}: {error}"
        warnings.warn(message, stacklevel=2)
    return fleet


def _score_one(template: Any, data: Any, train_length: int | None, keep: bool) -> _Scored | str:
    try:
        with _one_thread():
            detector = clone(template).fit(_training_rows(template, data, train_length))
            scores = detector.decision_function(data) if train_length else detector.decision_scores_
    except Exception as error:  # One bad series must spare the others.
        return f"{type(error).__name__}: {error}"
    return _Scored(np.asarray(scores), float(detector.threshold_), detector if keep else None)


def _training_rows(detector: Any, data: Any, length: int | None) -> Any:
    if length is None:
        return data
    if not isinstance(detector, Detector) or is_many(data):
        return head(data, length)
    # The whole series settles how its dates are spelt, where its first rows may not.
    return read_training(data, detector.time_column)[0].head(length)


@contextmanager
def _one_thread() -> Iterator[None]:
    """Leave the other cores to the other workers."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
