"""Keep NumPy's threads and torch's from competing for the same cores."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limit = threading.Lock(), ExitStack()
_users: list[None] = []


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
