"""Use the cores that torch is allowed, and keep the libraries' threads from competing for them."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

_lock, _limit = threading.Lock(), ExitStack()
_users: list[None] = []
_UNEVEN = 5  # Jobs of all sizes for each thread. Fewer, such as a network's, torch splits better.
_WORTHWHILE = 1 << 16  # Readings. With fewer, threads mostly wait for Python's lock.


@cache
def thread_pools() -> ThreadpoolController:
    """Return the controller of the native libraries' threads, which is slow to make."""
    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, since its idle ones spin and slow torch by a third.

    The limit is the whole process's, so the last caller to leave lifts it.
    """
    with _lock:
        if not _users:
            _limit.enter_context(thread_pools().limit(limits=1, user_api="blas"))
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _limit.close()


def side_by_side[Item, Result](
    job: Callable[[Item], Result], items: Sequence[Item], readings: int, are_even: bool = True
) -> Iterator[Result]:
    """Map a job over items, on torch's number of threads if it reads enough `readings` on a CPU.

    Our operations are too small for torch to split well, and most are NumPy's or Numba's.
    """
    threads = min(torch.get_num_threads(), len(items) if are_even else len(items) // _UNEVEN)
    if threads < 2 or readings < _WORTHWHILE:
        return map(job, items)
    with ThreadPoolExecutor(threads, initializer=_set_up_thread) as pool:
        return iter(list(pool.map(job, items)))


def one_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Make each item on another thread while the one before it is in use, if torch may use two."""
    if torch.get_num_threads() < 2:
        yield from items
        return
    with ThreadPoolExecutor(1, initializer=_set_up_thread) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _set_up_thread() -> None:
    torch.set_grad_enabled(False)
    torch.get_num_threads()  # Its first call in a thread would undo the limit.
    # In these the limit holds for this thread alone. In Microsoft's it would be the process's.
    thread_pools().select(prefix=["libgomp", "libiomp", "libomp"]).limit(limits=1)
