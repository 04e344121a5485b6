"""Cycle Feature Alignment: the distance from a window's code to a bank of normal prototypes."""

import math
from dataclasses import dataclass, field

import torch

from ..data.rows import Floats
from ..model import Model
from ..risk import Dynamics
from ..stress.term import Grid, Term, View, Weight
from ..threshold import margin_threshold, tail_threshold
from ..training import Sample, Training
from ..views.cycle import (
    STEPS,
    Autoencoder,
    Losses,
    PrototypeDistance,
    SegmentFeatures,
    train_autoencoder,
)
from ..views.level import level_terms
from ..views.relation import Relation


@dataclass(frozen=True)
class CyFADefaults:
    """The weights and sizes of `CyFA()`."""

    losses: Losses = field(default_factory=Losses)
    longest_window: int = 192
    smoothing: float = 0.9
    level: float = 0.07
    tail_probability: float = 1e-4
    least_threshold: float = 0.44


@dataclass(frozen=True)
class CyFARecipe:
    """The recipe for `CyFA`."""

    defaults: CyFADefaults = CyFADefaults()
    pretrained: None = None
    flags_plain_faults: bool = True
    gathers_leans: bool = True

    def window(self, training: Training) -> int:
        """Choose the longest window that the training rows support, between their faults."""
        window = min(self.defaults.longest_window, training.longest_window)
        while window >= 4 * STEPS and training.clean_share(window) < 0.5:
            window //= 2
        return _whole_steps(window)

    def terms(self, training: Training, window: int) -> list[Term]:
        """Train one network on long windows and on windows a quarter as long."""
        longest = _whole_steps(window)
        lengths = {longest, _whole_steps(max(longest // 4, min(longest, STEPS)))}
        relation = Relation.fit(training) if training.channels > 1 else None
        count = training.share_of(2048, 4)
        samples = [
            training.sample(length, count, max(1, length // 48)) for length in sorted(lengths)
        ]
        readers = [SegmentFeatures.fit(training, sample, relation) for sample in samples]
        inputs = [
            sample.windows.map(reader) for sample, reader in zip(samples, readers, strict=True)
        ]

        examples = [_usable(part, sample) for part, sample in zip(inputs, samples, strict=True)]
        network, prototypes = train_autoencoder(torch.cat(examples), training, self.defaults.losses)
        level = Weight(self.defaults.level)
        terms = level_terms(training, window, level)
        for sample, reader in zip(samples, readers, strict=True):
            length = sample.windows.length
            view = self.view(reader, network, prototypes, sample)
            terms.append(Term(view, Grid.overlapping(length, 2), Weight(1 / len(samples))))
        return terms

    def view(
        self,
        reader: SegmentFeatures,
        network: Autoencoder,
        prototypes: torch.Tensor,
        sample: Sample,
    ) -> View:
        """Return what scores a window."""
        return PrototypeDistance.fit(reader, network, prototypes, sample)

    def dynamics(self, window: int) -> Dynamics:
        """Smooth by an exponential moving average, which is the fold equation without its fold."""
        rate = -math.log(self.defaults.smoothing)
        return Dynamics(rate, 0.0, rate, "exact", adds_present=False)

    def threshold(self, model: Model, training: Training, scores: Floats) -> float:
        """Cut by peaks over threshold, within bounds that hold when the scores are few or tied."""
        # These scores are stress, where the margin is set for its square root.
        margin = margin_threshold(scores**0.5, model.channels, self.defaults.least_threshold) ** 2
        return min(
            max(tail_threshold(scores, self.defaults.tail_probability), margin), 1.5 * margin
        )


def _whole_steps(length: int) -> int:
    return length // STEPS * STEPS or length


def _usable(inputs: torch.Tensor, sample: Sample) -> torch.Tensor:
    return inputs[sample.usable] if sample.usable.sum() > 8 else inputs.flatten(0, 2)
