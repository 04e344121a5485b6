"""Spread one job over a fleet's series, so that neither a bad series nor a dead worker stops it."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from joblib import effective_n_jobs
from joblib.parallel import get_active_backend
from sklearn.base import clone

from ..base import Detector
from ..core.progress import progress
from ..core.threads import thread_pools
from ..workers import in_parallel


class _Failure(NamedTuple):
    message: str


def spread(
    job: Callable[[Any, Any], Any],
    detector: Any,
    series: Mapping[Hashable, Any],
    n_jobs: int | None,
    verbose: bool,
    title: str = "Series",
    keep: Callable[[Any], Any] = lambda result: result,
) -> tuple[dict[Hashable, Any], dict[Hashable, str]]:
    """Return `job(a clone of the detector, data)` for each series, and why it failed for others.

    Each result passes through `keep` in this process, as soon as it comes.
    """
    n_jobs = n_jobs or get_active_backend()[1] or -1
    template = _template(detector, shares_machine=effective_n_jobs(n_jobs) > 1)
    # Dask would put each argument on one worker, and lose it with that worker. A task is resent.
    tasks = [partial(_attempt, job, template, data) for data in series.values()]
    with _one_thread():  # Threads would otherwise restore each other's setting, and not the user's.
        coming = progress(_surviving(tasks, n_jobs), title, verbose, len(tasks))
        outcomes: list[Any] = [
            each if isinstance(each, _Failure) else keep(each) for each in coming
        ]
    each = dict(zip(series, outcomes, strict=True))
    errors = {name: own.message for name, own in each.items() if isinstance(own, _Failure)}
    return {name: own for name, own in each.items() if name not in errors}, errors


def described(error: Exception) -> str:
    """Return an entry for `errors`."""
    return f"{type(error).__name__}: {error}"


def warn_of(errors: Mapping[Hashable, str], stacklevel: int = 3) -> None:
    """Name the first series that failed, if any did."""
    if errors:
        name, error = next(iter(errors.items()))
        message = f"{len(errors)} series failed; see .errors. The first is {name!r}: {error}"
        warnings.warn(message, stacklevel=stacklevel)


def _template(detector: Any, shares_machine: bool) -> Any:
    template = clone(detector)
    if "verbose" in template.get_params(deep=False):
        template.set_params(verbose=False)
    if shares_machine and isinstance(template, Detector) and template.device == "auto":
        template.set_params(device="cpu")  # Each worker would claim the one GPU.
    return template


def _surviving(tasks: Sequence[Callable[[], Any]], n_jobs: int, deaths: int = 0) -> Iterator[Any]:
    """Yield each task's result, in order. After a worker's second death, look for its killer."""
    done = 0
    try:
        for result in in_parallel(tasks, n_jobs):
            done += 1
            yield result
    except BrokenExecutor:
        left, deaths = tasks[done:], 1 if done else deaths + 1
        if deaths > 1 and len(left) == 1:
            yield _Failure("Its worker died again and again, perhaps for lack of memory.")
        elif deaths > 1:
            suspects = min(len(left) // 2, 2 * effective_n_jobs(n_jobs))
            yield from _surviving(left[:suspects], n_jobs, 1)
            yield from _surviving(left[suspects:], n_jobs, 1)
        else:
            yield from _surviving(left, n_jobs, deaths)


def _attempt(job: Callable[[Any, Any], Any], template: Any, data: Any) -> Any:
    try:
        with _one_thread():
            return job(clone(template), data)
    except Exception as error:  # One bad series must spare the others.
        return _Failure(described(error))


@contextmanager
def _one_thread() -> Iterator[None]:
    """Leave the other cores to the other workers."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with thread_pools().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)
