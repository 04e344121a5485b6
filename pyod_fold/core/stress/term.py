"""A term of the stress: a view, the windows that it reads, and its weight."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import torch
from torch import Tensor

from ..data.windows import Windows
from .surprise import Calibration

COVERING = 8
"""The windows that hold each row."""
_BRIEF = 32  # A window this short is never late by much.


class View(Protocol):
    """One way of being unusual."""

    def measure(self, windows: Windows) -> Tensor:
        """Return (series, channels, windows): higher is more unusual, NaN is no opinion."""


@dataclass(frozen=True)
class Grid:
    """The windows that a term reads, and the rows that they speak for.

    Window n has `length` rows and ends n strides into the series, so the result does not depend
    on how the rows arrive. It speaks for the `span` rows that end `lag` rows before it does.
    """

    length: int
    stride: int
    span: int
    lag: int = 0
    percentile: float | None = None
    """How a row pools the windows that speak for it: this percentile, or else their mean."""
    most_at_once: int | None = None
    """The most windows to measure between two reports of progress."""

    @classmethod
    def overlapping(cls, length: int, least_stride: int) -> Self:
        """Return windows that speak for all their rows, with each row in several of them."""
        return cls(length, max(least_stride, length // COVERING), length)

    @property
    def lookahead(self) -> int:
        """How many rows a window reads past the first row that it speaks for."""
        return self.span + self.lag - 1

    @property
    def first_window(self) -> int:
        """The first window that lies wholly within the series."""
        return (self.length - 1) // self.stride + 1

    def start_of(self, window: Any) -> Any:
        """Return a window's first row."""
        return window * self.stride - self.length


@dataclass(frozen=True)
class Weight:
    """How much a term counts."""

    present: float = 1.0
    """In the stress that counts at once."""
    drive: float = 1.0
    """How many times over it counts in the stress that builds up in the fold equation."""


@dataclass(frozen=True)
class Term:
    """What a recipe asks for. `calibrate` fits it."""

    view: View
    grid: Grid
    weight: Weight
    floor: float | None = 0.01
    """The least scale of its calibration. None leaves the measure as it is."""
    reference: Term | None = None
    """A term whose calibration is the narrowest that this one's may be."""
    defers: bool = False
    """Whether any plain fault explains its windows, since it sees no more than the forecast."""


def timely(terms: list[Term], lookahead: int) -> list[Term]:
    """Move weight from windows that outreach the look-ahead, and so speak late, to shorter ones."""
    weights = [term.weight.present for term in terms]
    kept = [
        weight * min(1, (lookahead + _BRIEF) / term.grid.span) ** 0.5
        for term, weight in zip(terms, weights, strict=True)
    ]
    return [
        replace(term, weight=replace(term.weight, present=weight * (sum(weights) / sum(kept))))
        for term, weight in zip(terms, kept, strict=True)
    ]


@dataclass(frozen=True)
class FittedTerm:
    """A term, with what training showed of its measures."""

    view: View
    grid: Grid
    weight: Weight
    calibration: Calibration | None
    tolerance: Tensor
    """How many of each channel's readings a window may lack."""
    defers: bool

    def measure(self, windows: Windows) -> Tensor:
        """Measure windows, with no opinion on incomplete ones."""
        measures, incomplete = self.view.measure(windows), windows.incomplete(self.tolerance)
        return measures if incomplete is None else measures.masked_fill(incomplete, torch.nan)
