"""The view that sees offsets and drift, which the others leave out."""

from dataclasses import dataclass

from torch import Tensor

from ..data.windows import Windows
from ..stress.term import COVERING, Grid, Term, Weight
from ..training import Training


@dataclass(frozen=True)
class Level:
    """How far is this window's mean from the training mean?"""

    steady: Tensor
    """Per channel, 1 or, if it wanders or is constant and so has no range of levels, 0."""

    def measure(self, windows: Windows) -> Tensor:
        """Return the distance in standard deviations."""
        return windows.values.mean(-1).abs_().mul_(self.steady)


def level_terms(training: Training, window: int, weight: Weight) -> list[Term]:
    """Watch single readings, and short and longer means."""
    wanders, scaler = (
        training.intake.expectation.forecasters["wanders"][:, 0],
        training.intake.scaler,
    )
    view = Level(training.block.values.new_tensor(~wanders)[:, None] * ~scaler.constant)
    lengths = sorted({min(length, window // COVERING * COVERING) for length in (16, 128)})
    means = [Term(view, Grid.overlapping(length, 4), weight) for length in lengths]
    return [Term(view, Grid(1, 1, 1), weight), *means]
