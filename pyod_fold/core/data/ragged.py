"""Slicing for tensors of (series, ..., time) whose series stand at different positions.

A position that all series share, as a lone one does, is a plain integer and gives a plain slice.
"""

import numpy as np
import torch
from torch import Tensor

from .rows import Ints

type Positions = int | Ints


def shared(positions: Ints) -> Positions:
    """Return the one position at which all series stand, or else each one's own."""
    first = int(positions[0])
    return first if len(positions) == 1 or (positions == first).all() else positions


def most(positions: Positions) -> int:
    """Return the highest position."""
    return positions if isinstance(positions, int) else int(positions.max())


def least(positions: Positions) -> int:
    """Return the lowest position."""
    return positions if isinstance(positions, int) else int(positions.min())


def take(values: Tensor, firsts: Positions, width: int) -> Tensor:
    """Return `width` places from each series' own first one. Any out of range hold filler."""
    if isinstance(firsts, int):
        return values[..., firsts : firsts + width]
    return values.gather(-1, _index(firsts[:, None] + np.arange(width), values))


def extended(values: Tensor, lengths: Positions, width: int) -> Tensor:
    """Repeat each series' last value, up to `width` places."""
    if isinstance(lengths, int):
        last = values[..., lengths - 1 : lengths]
        return torch.cat([values[..., :lengths], last.expand(-1, -1, width - lengths)], -1)
    return values.gather(-1, _index(np.minimum(np.arange(width), lengths[:, None] - 1), values))


def add_at(target: Tensor, firsts: Positions, values: Tensor, factors: Tensor) -> None:
    """Add `values` times `factors` to `target`, from each series' own first place."""
    width = values.shape[-1]
    if isinstance(firsts, int):
        target[..., firsts : firsts + width].addcmul_(values, factors)
    else:
        places = firsts[:, None] + np.arange(width)
        target.scatter_add_(-1, _index(places, target), values * factors)


def zero_beyond(values: Tensor, lengths: Positions) -> Tensor:
    """Blank what lies past each series' length."""
    if least(lengths) >= values.shape[-1]:
        return values
    places = torch.arange(values.shape[-1], device=values.device)
    stops = lengths if isinstance(lengths, int) else per_series(lengths, values)
    return values.masked_fill(places >= stops, 0)


def per_series(values: np.ndarray, like: Tensor) -> Tensor:
    """Return (series,) or (series, time) host values as a tensor that broadcasts with `like`."""
    shape = len(values), *[1] * (like.ndim - 2), values.size // len(values)
    return torch.from_numpy(values.reshape(shape)).to(like.device)


def _index(places: Ints, like: Tensor) -> Tensor:
    return per_series(places, like).clamp(0, like.shape[-1] - 1).expand(*like.shape[:-1], -1)
