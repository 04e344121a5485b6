"""The view that sees offsets and drift, which the others leave out."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..rows import Mask
from ..state import saved_as
from ..stress import Term
from ..training import Training
from ..windows import Windows, running_count


@saved_as("level")
@dataclass(frozen=True)
class Level:
    """How far is this window's mean from the training mean?"""

    moving: Tensor
    """Per channel, 1 or, if it was constant and so has no scale for a level, 0."""

    def measure(self, windows: Windows) -> Tensor:
        """Return the distance in standard deviations."""
        return windows.values.mean(-1).abs_().mul_(self.moving)


@saved_as("first_move")
@dataclass(frozen=True)
class FirstMove:
    """Has a channel that was constant in training just moved, after a rest?"""

    constant: Mask

    def measure(self, windows: Windows) -> Tensor:
        """Return 1 or 0."""
        values = windows.block.values
        moved = self.constant[:, None] & (values != 0).cpu().numpy()
        first = moved[:, windows.starts]
        if (so_far := running_count(moved)) is not None:
            first &= ~windows.any_recently(so_far, skip=1)
        return torch.from_numpy(first).to(values)


def level_terms(
    training: Training, window: int, weight: float, near_gaps: float, drive: float = 1.0
) -> list[Term]:
    """Watch single readings, which needs no complete window, and short and longer means."""
    moving = torch.from_numpy(~training.standardiser.constant).to(training.block.values)
    single = Term(Level(moving[:, None]), 1, 1, 1, weight=weight, drive=drive)
    lengths = sorted({min(length, window // 8 * 8) for length in (16, 128)})
    means = [replace(single, length=n, stride=max(4, n // 8), span=n) for n in lengths]
    return [replace(single, weight_near_gaps=near_gaps), *means]
