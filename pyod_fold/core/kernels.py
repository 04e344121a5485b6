"""Operations that NumPy or Numba does far faster than torch on a CPU."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from scipy.ndimage import maximum_filter1d
from torch import Tensor

from .data.rows import Ints


def compiled[Function: Callable[..., Any]](function: Function, **options: bool | str) -> Function:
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


def at_once(values: int, device: torch.device) -> int:
    """Scale a size that suits a CPU's cache. A GPU pays for each call, and has memory to spare."""
    return values if device.type == "cpu" else 32 * values


def ascending(values: Tensor, axis: int) -> Tensor:
    """Sort, with NaN last."""
    if values.is_cpu:
        return torch.from_numpy(np.sort(values.numpy(), axis))
    return values.sort(axis).values


def argmax(values: Tensor) -> Tensor:
    """Return the position of the highest value on the last axis."""
    return torch.from_numpy(values.numpy().argmax(-1)) if values.is_cpu else values.argmax(-1)


def products(left: Tensor, right: Tensor, out: Tensor) -> None:
    """Write stacked products of thin matrices. On one core NumPy is up to twice as fast."""
    if left.is_cpu and torch.get_num_threads() == 1:
        np.matmul(left.numpy(), right.numpy(), out=out.numpy())
    else:
        torch.bmm(left, right, out=out)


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
