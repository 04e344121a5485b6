"""The view that sees offsets and drift, which the others leave out."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..state import saved_as
from ..stress import Term
from ..training import Training
from ..windows import Windows


@saved_as("level")
@dataclass(frozen=True)
class Level:
    """How far is this window's mean from the training mean?"""

    moving: Tensor
    """Per channel, 1 or, if it was constant and so has no scale for a level, 0."""

    def measure(self, windows: Windows) -> Tensor:
        """Return the distance in standard deviations."""
        return windows.values.mean(-1).abs_().mul_(self.moving)


def level_terms(training: Training, window: int, weight: float, drive: float = 1.0) -> list[Term]:
    """Watch single readings, which needs no complete window, and short and longer means."""
    moving = torch.from_numpy(~training.standardiser.constant).to(training.block.values)
    view = Level(moving[:, None])
    lengths = sorted({min(length, window // 8 * 8) for length in (1, 16, 128)})
    strides = [min(length, max(4, length // 8)) for length in lengths]
    return [
        Term(view, length, stride, length, weight=weight, drive=drive)
        for length, stride in zip(lengths, strides, strict=True)
    ]
