"""Piecewise aggregate approximation (PAA): a window as the means of equal segments."""

from torch import Tensor

from .windows import Windows

SEGMENTS = 16
"""In the shape of a window."""


def paa(values: Tensor, segments: int) -> Tensor:
    """Average the last axis to at most `segments` equal parts, dropping the oldest rest."""
    width = values.shape[-1] // segments
    if width <= 1:
        return values[..., -segments:]
    parts = values[..., -segments * width :].unflatten(-1, (segments, width))
    # torch is slow to reduce a very short last axis.
    return sum(parts.unbind(-1)[1:], parts[..., 0]) / width if width <= 4 else parts.mean(-1)


def window_paa(windows: Windows, segments: int) -> Tensor:
    """Return `paa(windows.values, segments)`, averaging a row only once where windows overlap."""
    width, at = windows.length // segments, windows.at
    if not isinstance(at, range) or width < 2 or at.step % width or windows.length % segments:
        return paa(windows.values, segments)
    rows = windows.block.values[..., at.start : at[-1] + windows.length]
    return paa(rows, rows.shape[-1] // width).unfold(-1, segments, at.step // width)


def centred_paa(windows: Windows, segments: int) -> Tensor:
    """Return each window's segment means, less its level."""
    means = window_paa(windows, segments)
    return means - means.mean(-1, keepdim=True)
