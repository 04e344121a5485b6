"""A window's swing, extremes and roughness, which repeat even where its shape does not."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data.paa import paa
from ..data.rows import Ints, Singles
from ..data.windows import Windows
from ..kernels import vectorised

_FEATURES, _PARTS = 9, 4


def window_features(windows: Windows) -> Tensor:
    """Return (series, channels, windows, features), none of them negative."""
    values = windows.block.values
    if not values.is_cpu:
        return by_reductions(windows.values)
    features = np.empty((*values.shape[:2], len(windows), _FEATURES), np.float32)
    _by_scans(values.contiguous().numpy(), windows.starts, windows.length, features)
    return torch.from_numpy(features)


def by_reductions(values: Tensor) -> Tensor:
    """Describe the last axis. A CPU takes four times as long over this as over the scans."""
    centred, steps = values - values.mean(-1, keepdim=True), values.diff()
    bends = steps.diff().abs_()
    roughness = paa(steps.abs_(), _PARTS)
    features = [
        centred.square().mean(-1).sqrt_(),
        paa(centred, _PARTS).square().mean(-1).sqrt_(),
        centred.amax(-1).clamp_(min=0),
        centred.amin(-1).neg_().clamp_(min=0),
        roughness.mean(-1),
        roughness.amin(-1),
        steps.amax(-1),
        bends.mean(-1),
        bends.amax(-1),
    ]
    return torch.stack(features, -1)


@vectorised
def _by_scans(values: Singles, starts: Ints, length: int, features: Singles) -> None:
    for series in range(values.shape[0]):
        for channel in range(values.shape[1]):
            for number, start in enumerate(starts):
                window = values[series, channel, start : start + length]
                own = features[series, channel, number]
                own[0], own[1], own[2], own[3] = _swing(window)
                own[4], own[5] = _roughness(window)
                own[6], own[7], own[8] = _jolts(window)


@vectorised
def _swing(window: Singles) -> tuple[Any, ...]:
    """Return the spread of the readings and of their parts' means, and their reach up and down."""
    mean, width = _mean(window), len(window) // _PARTS
    squares = slow = np.float32(0)
    above = below = np.int32(0)
    for row in range(len(window)):
        distance = window[row] - mean
        squares += distance**2
        above, below = _higher(above, distance), _higher(below, -distance)
    for part in range(_PARTS):
        stop = len(window) - part * width
        slow += (_mean(window[stop - width : stop]) - mean) ** 2
    return np.sqrt(squares / len(window)), np.sqrt(slow / _PARTS), _size(above), _size(below)


@vectorised
def _roughness(window: Singles) -> tuple[Any, ...]:
    """Return the mean size of the steps, over all parts and in the calmest."""
    width = (len(window) - 1) // _PARTS
    total = least = np.float32(0)
    for part in range(_PARTS):
        rows, steps = window[len(window) - 1 - (part + 1) * width :], np.float32(0)
        for row in range(width):
            steps += abs(rows[row + 1] - rows[row])
        total, least = total + steps, least if part and least < steps else steps
    return total / (_PARTS * width), least / width


@vectorised
def _jolts(window: Singles) -> tuple[Any, ...]:
    """Return the largest step, and the mean and the largest change of slope."""
    steepest, sharpest = _higher(np.int32(0), abs(window[-1] - window[-2])), np.int32(0)
    bends = np.float32(0)
    for row in range(len(window) - 2):
        step = window[row + 1] - window[row]
        bend = abs(window[row + 2] - window[row + 1] - step)
        steepest, sharpest = _higher(steepest, abs(step)), _higher(sharpest, bend)
        bends += bend
    return _size(steepest), bends / (len(window) - 2), _size(sharpest)


@vectorised
def _mean(values: Singles) -> Any:
    total = np.float32(0)
    for row in range(len(values)):
        total += values[row]
    return total / np.float32(len(values))


@vectorised
def _higher(bits: Any, value: Any) -> Any:
    """Sizes keep their order as integers, and only those get a SIMD maximum."""
    return np.int32(max(bits, np.float32(value).view(np.int32)))


@vectorised
def _size(bits: Any) -> Any:
    return np.int32(bits).view(np.float32)
