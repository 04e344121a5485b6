"""Run Darts and Lightning without leaving a mark on the process."""

import logging
import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

_LOCK = threading.RLock()
_ANNOUNCERS = ("pytorch_lightning.utilities.rank_zero", "lightning_fabric.utilities.rank_zero")


@contextmanager
def isolated(seed: int = 0) -> Iterator[None]:
    """Lend Darts the global generators, seeded, and keep Lightning from announcing the hardware.

    Darts sets NumPy's in every regression model's constructor and `predict`, and never restores
    it. Threads take turns, or one would restore what another had borrowed.
    """
    with _LOCK, ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))  # noqa: NPY002
        restore.callback(torch.set_rng_state, torch.get_rng_state())  # Darts restores the GPUs'.
        random.seed(seed)
        np.random.seed(seed % 2**32)  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        for logger in map(logging.getLogger, _ANNOUNCERS):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.WARNING)
        yield
