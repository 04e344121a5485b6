"""Run tasks on whichever of joblib's backends is active."""

from collections.abc import Callable, Iterable

import torch
from joblib import Parallel, delayed, wrap_non_picklable_objects
from joblib.parallel import MultiprocessingBackend, get_active_backend
from threadpoolctl import threadpool_limits


def in_parallel[Result](
    tasks: Iterable[Callable[[], Result]], n_jobs: int | None
) -> Iterable[Result]:
    """Return each task's result, in order, and as it comes if the backend allows."""
    backend, _ = get_active_backend()
    if isinstance(backend, MultiprocessingBackend):
        # It uses plain pickle, which refuses lambdas.
        wrapped = (wrap_non_picklable_objects(task, keep_wrapper=False) for task in tasks)
        return Parallel(n_jobs, initializer=_use_one_thread)(delayed(task)() for task in wrapped)
    return_as = "generator" if backend.supports_return_generator else "list"
    return Parallel(n_jobs, return_as=return_as)(delayed(task)() for task in tasks)


def _use_one_thread() -> None:
    """Keep a forked worker from waiting for ever on OpenMP threads that only its parent has."""
    torch.set_num_threads(1)
    threadpool_limits(1)
