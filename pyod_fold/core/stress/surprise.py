"""Put every view's measures on one scale."""

from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

from ..statistics import quantiles

_EXTREME_SHARE = 0.2
_PLAUSIBLE = 1.5


@dataclass(frozen=True)
class Calibration:
    """The location of a view's measures in each channel, and the scale of their upper tail."""

    location: Tensor
    scale: Tensor

    @classmethod
    def fit(
        cls, measures: Tensor, usable: Tensor, floor: Tensor, independent: float, often: Tensor
    ) -> Self:
        """Learn from windows that the view has not memorised, `independent` of them disjoint.

        What stands far above the measure that is `often` reached may be a fault, and sets no scale.
        """
        median, high, top = quantiles(measures, usable, 0.5, 0.99, 1).split(1, -1)
        most = median + _PLAUSIBLE * (often - median).clamp(min=0)
        high, top = high.minimum(most), top.minimum(most)
        tail = (high - median) * (1 + 5 / independent)  # A few overlapping windows understate it.
        return cls(median, tail + _EXTREME_SHARE * (top - high) + floor)

    def at_least(self, other: Calibration) -> Self:
        """Return the wider of two calibrations."""
        location, scale = self.location.maximum(other.location), self.scale.maximum(other.scale)
        return replace(self, location=location, scale=scale)

    def surprise(self, measures: Tensor) -> Tensor:
        """Return about 0.3 at the edge of normal, and grow only slowly from there.

        Slow growth lets several views that agree outweigh one that is extreme.
        """
        excess = (measures - self.location).div_(self.scale).relu_()
        return excess.mul_(excess * 2).log1p_().square_().mul_(0.25)
