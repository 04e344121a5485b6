"""The view of a nonlinear backbone, which counts as far as it beats the linear one on unseen rows.

A chaotic signal never repeats, so its analogs are all far off. Yet its next rows follow a law.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from .. import statistics
from ..backbones.kernel import Basis, regress
from ..backbones.linear import Linear
from ..data.windows import Windows
from ..expectation.robust import FINEST
from ..stress.term import Grid, Term, Weight
from ..training import Training
from .cross_fit import CrossFit

_WINDOWS, _TRIAL_WINDOWS = 6144, 384
_FEWEST_ROWS = 12_000  # Fewer show too little of a chaotic signal, whose rarer turns are flagged.
_LEAST_SKILL = 1.5  # The log of the errors' ratio. Less than this helped in no family.
_ASTRAY = 2.7  # The error over the horizon, in errors of one row. A random walk's is 2.1.
_STEP, _FORECASTS = 4, 4  # The rows between the forecasts in one window, and their number.
_AT_ONCE = 2048


@dataclass(frozen=True)
class ForecastError:
    """How far do the next rows stray from a nonlinear forecast?"""

    channels: Tensor
    """Those in which it has skill."""
    context: int
    basis: Basis
    weights: list[Tensor]
    whitening: Tensor
    cross_fit: CrossFit

    def measure(self, windows: Windows) -> Tensor:
        """Return the mean size of the whitened errors of the forecasts within each window."""
        length, starts = self.context + self.whitening.shape[-1], windows.starts
        at = range(starts[0], starts[-1] + windows.length - length + 1, _STEP)
        sizes = Windows(windows.block, length, at).map(self._sizes, _AT_ONCE)
        means = sizes.unfold(-1, _FORECASTS, 1).mean(-1)
        return windows.in_all_channels(means[..., (starts - starts[0]) // _STEP], self.channels)

    def _sizes(self, windows: Windows) -> Tensor:
        contexts, targets = windows.values[:, self.channels].double().split(self.context, -1)
        features = self.basis(contexts)
        errors = [(targets - features @ each) @ self.whitening for each in self.weights]
        # In states that training seldom reached, the two halves disagree and both are unsure.
        variance = 1 + (errors[0] - errors[1]).square().mean(-1)
        sizes = [(each.square().mean(-1) / variance).sqrt().float() for each in errors]
        return self.cross_fit.combine(windows, sizes)


def nonlinear_terms(training: Training, linear: Linear, window: int, weight: float) -> list[Term]:
    """Return the term, with as much of the `weight` as it earns, if any channel has skill."""
    context, length = linear.context, linear.context + linear.horizon
    longest = length + _STEP * (_FORECASTS - 1)
    if longest > window or len(training.block) < _FEWEST_ROWS:
        return []
    channels = _unexplained(training, linear)
    if not len(channels):
        return []
    sample = training.sample(length, _WINDOWS)
    cross_fit, _ = CrossFit.split(sample)
    in_second = torch.from_numpy(cross_fit.in_second).to(training.device)
    (windows, usable), signals = sample, training.block.values
    fits = [
        _fit(windows.over(signals[:, [n]]).double(), usable[:, [n]], in_second, context)
        for n in channels.tolist()
    ]
    skills = torch.stack([skill for skill, _ in fits]) - _LEAST_SKILL
    if not (kept := skills > 0).any():
        return []
    chosen = (parts for (_, parts), keeps in zip(fits, kept, strict=True) if keeps)
    projection, centres, *weights, whitening = (torch.cat(p, 1) for p in zip(*chosen, strict=True))
    basis = Basis(projection, centres)
    view = ForecastError(channels[kept], context, basis, weights, whitening, cross_fit)
    earned = weight * min(float(skills[kept].mean()), 1)
    return [Term(view, Grid(longest, 2 * _STEP, context), Weight(earned))]


def _unexplained(training: Training, linear: Linear) -> Tensor:
    """Return the channels in which it is worth trying: linear forecasts soon go astray there."""
    windows, usable = training.sample(linear.context + linear.horizon, _TRIAL_WINDOWS)
    contexts, targets = windows.values.split(linear.context, -1)
    errors = targets - linear.forecast(contexts, windows)
    energy = statistics.mean(errors.square(), usable)[0, :, 0]
    return (energy.mean(-1) > _ASTRAY**2 * (energy[:, 0] + FINEST**2)).nonzero()[:, 0]


def _fit(
    values: Tensor, usable: Tensor, in_second: Tensor, context: int
) -> tuple[Tensor, list[Tensor]]:
    """Fit one channel on each half of its windows. Return its held-out skill, and its parts."""
    contexts, targets = values.split(context, -1)
    basis = Basis.fit(contexts)
    features = basis(contexts)

    def held_out(inputs: Tensor) -> tuple[list[Tensor], Tensor]:
        halves = (~in_second, in_second)
        weights = [regress(inputs[..., h, :], targets[..., h, :], usable[..., h]) for h in halves]
        errors = targets - torch.where(in_second[:, None], inputs @ weights[0], inputs @ weights[1])
        return weights, statistics.ridge(statistics.Moments.of(errors, usable).mean, FINEST**2)

    (weights, covariance), (_, linear) = held_out(features), held_out(features[..., : context + 1])
    skill = (linear[0, 0].trace() / covariance[0, 0].trace()).log() / 2
    whitening = torch.linalg.cholesky(covariance).inverse().mT
    return skill, [basis.projection, basis.centres, *weights, whitening]
