"""What sets one detector apart from another."""

from typing import Protocol

from ..backbones.probe import Pretrained
from ..data.rows import Floats
from ..model import Model
from ..risk import Dynamics
from ..stress.term import Term
from ..training import Training


class Recipe(Protocol):
    """The choices that `fit` leaves to a method."""

    @property
    def pretrained(self) -> Pretrained | None:
        """The user's backbone, which needs the rows as the user gave them."""

    @property
    def flags_plain_faults(self) -> bool:
        """Whether the expectation's evidence joins the risk."""

    @property
    def gathers_leans(self) -> bool:
        """Whether that includes a lasting lean to one side."""

    def window(self, training: Training) -> int:
        """Choose the longest window."""

    def terms(self, training: Training, window: int) -> list[Term]:
        """Fit the views."""

    def dynamics(self, window: int) -> Dynamics:
        """Choose how stress builds up into risk."""

    def threshold(self, model: Model, training: Training, scores: Floats) -> float:
        """Choose a threshold without labels, from the training scores with faults left out."""
