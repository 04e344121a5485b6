"""Operations that NumPy or Numba does far faster than torch on a CPU."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor

from .data.rows import Ints, Singles


def compiled[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile a sequential scan, and keep the result on disk if anywhere is writable."""
    options |= {"nogil": True, "error_model": "numpy", "forceinline": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        return numba.njit(**options)(function)


def in_place[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a scan that makes no arrays, nor calls anything that does.

    Numba then counts no references to each row's slices, which takes longer than the arithmetic.
    """
    return compiled(function, _nrt=False)


def vectorised[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `in_place` loops for SIMD, which may sum in any order and must meet no NaN."""
    return compiled(function, _nrt=False, fastmath={"contract", "reassoc", "nnan", "nsz"})


def at_once(values: int, device: torch.device) -> int:
    """Scale a size that suits a CPU's cache. A GPU pays for each call, and has memory to spare."""
    return values if device.type == "cpu" else 16 * values


def may_hold(marks: Tensor) -> bool:
    """Tell whether any value is set, to skip work if none is. A GPU works sooner than it tells."""
    return not marks.is_cpu or bool(marks.count_nonzero())


def ascending(values: Tensor, axis: int) -> Tensor:
    """Sort, with NaN last."""
    if values.is_cpu:
        return torch.from_numpy(np.sort(values.numpy(), axis))
    return values.sort(axis).values


def running_ranks(values: Tensor, size: int, ranks: tuple[int, ...]) -> Tensor:
    """Return, on a new second axis, some places in the order of each run of `size` values."""
    if not values.is_cpu:
        ordered = values.unfold(-1, size, 1).sort().values
        return torch.stack([ordered[..., rank] for rank in ranks], 1)
    series, channels, length = values.shape
    found = np.empty((series, len(ranks), channels, length - size + 1), np.float32)
    _slide(values.contiguous().numpy(), ascending(values[..., :size], -1).numpy(), ranks, found)
    return torch.from_numpy(found)


@in_place
def _slide(values: Singles, ordered: Singles, ranks: tuple[int, ...], found: Singles) -> None:
    """Keep each first run in order, while its oldest value makes way for the next."""
    size = ordered.shape[-1]
    for series, channel in np.ndindex(values.shape[:2]):
        row, run = values[series, channel], ordered[series, channel]
        for first in range(found.shape[-1]):
            if first:
                _exchange(run, row[first - 1], row[first + size - 1])
            for number, rank in enumerate(ranks):
                found[series, number, channel, first] = run[rank]


@in_place
def _exchange(run: Singles, old: float, new: float) -> None:
    place = 0
    for before in range(len(run) - 1):
        place += run[before] < old
    while place + 1 < len(run) and run[place + 1] < new:
        run[place], place = run[place + 1], place + 1
    while place and run[place - 1] > new:
        run[place], place = run[place - 1], place - 1
    run[place] = new


def repeated(values: Tensor, times: int) -> Tensor:
    """Repeat each value of the last axis."""
    if times == 1:
        return values
    if not values.is_cpu:
        return values.repeat_interleave(times, -1)
    return torch.from_numpy(values.numpy().repeat(times, -1))


def windows_at(signal: Tensor, starts: Ints, length: int) -> Tensor:
    """Copy windows out of the last axis. NumPy copies each whole, and torch value by value."""
    every = signal.unfold(-1, length, 1)
    if signal.is_cpu:
        return torch.from_numpy(np.ascontiguousarray(every.numpy()[..., starts, :]))
    return every[..., starts, :]


def running_max(values: Tensor, reach: int) -> Tensor:
    """Return the highest value within `reach` places on the last axis."""
    if values.is_cpu:
        return torch.from_numpy(maximum_filter1d(values.numpy(), 2 * reach + 1, mode="nearest"))
    return torch.nn.functional.max_pool1d(values, 2 * reach + 1, 1, reach)
