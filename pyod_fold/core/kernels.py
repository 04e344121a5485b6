"""Operations that NumPy or Numba does far faster than torch on a CPU."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor

from .data.rows import Ints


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
