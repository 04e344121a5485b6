"""The view that sees offsets and drift, which the others leave out."""

from dataclasses import dataclass, replace

from torch import Tensor

from ..data.block import running_count
from ..data.training import Training
from ..data.windows import Windows
from ..stress.term import Grid, Term, Weight


@dataclass(frozen=True)
class Level:
    """How far is this window's mean from the training mean?"""

    moving: Tensor
    """Per channel, 1 or, if it was constant and so has no scale for a level, 0."""

    def measure(self, windows: Windows) -> Tensor:
        """Return the distance in standard deviations."""
        return windows.values.mean(-1).abs_().mul_(self.moving)


@dataclass(frozen=True)
class FirstMove:
    """Has a channel that was constant in training just moved, after a rest?"""

    constant: Tensor
    rest: int = 63

    def measure(self, windows: Windows) -> Tensor:
        """Return 1 or 0."""
        moved = self.constant & (windows.block.values != 0)
        first = windows.over(moved)[..., 0]
        if (so_far := running_count(moved)) is not None:
            first = first & (windows.count(so_far, -self.rest, 0) == 0)
        return first.float()


def level_terms(training: Training, window: int, weight: Weight) -> list[Term]:
    """Watch single readings, which needs no complete window, and short and longer means."""
    view = Level((~training.scaler.constant).float())
    lengths = sorted({min(length, window // 8 * 8) for length in (16, 128)})
    plain = replace(weight, near_gaps=None)
    means = [Term(view, Grid(length, max(4, length // 8), length), plain) for length in lengths]
    return [Term(view, Grid(1, 1, 1), weight), *means]
