"""The fold equation, dz/dt = alpha * S - beta * z**2 - gamma * z, and the system risk.

With the drive r = alpha * S held for one row, k = sqrt(gamma**2 / 4 + beta * r) and
h = tanh(k) / k, the row's exact step is

    z' = ((1 - h * gamma / 2) * z + h * r) / (h * beta * z + 1 + h * gamma / 2).

The two solvers differ only in how they find h. With time counted in units of 1 / k, every row has
the same equation, du/ds = 1 - u**2 for u = k * h, so one adaptive solution serves them all.
"""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
lazy from torchdiffeq import odeint

from .data import ragged
from .data.rows import Floats, Ints
from .kernels import compiled

_SATURATED = 20.0  # tanh(20) is 1 in float64.
_KNOTS = 4096
_TINY = 1e-150


@dataclass(frozen=True)
class Dynamics:
    """The coefficients of the fold equation, and how to solve it."""

    alpha: float
    beta: float
    gamma: float
    solver: str = "auto"
    adds_present: bool = True
    """Whether a row's risk holds its own stress beside what has built up: sqrt(S + z**2)."""

    def risk(self, stress: Tensor, start: Tensor, lengths: Ints) -> tuple[Tensor, Tensor]:
        """Return each channel's risk in each row, and z after each series' last row.

        `stress` is (series, 2, channels, rows): what counts at once, and what drives the equation.
        """
        # Negative stress would send z to minus infinity in finite time.
        present, driving = stress.double().clamp_(min=0).unbind(1)
        z, last = self.integrate(driving, start, lengths)
        return (present.addcmul(z, z).sqrt_() if self.adds_present else z), last

    def integrate(self, stress: Tensor, start: Tensor, lengths: Ints) -> tuple[Tensor, Tensor]:
        """Return z after each row of `stress`, which is float64 and not negative, and the last."""
        if not self.alpha or not stress.shape[-1]:
            return torch.zeros_like(stress), start
        drive = stress * self.alpha
        k = (drive * self.beta).add_(self.gamma**2 / 4).sqrt_().clamp_(min=_TINY)
        adaptive = self.solver == "adaptive" or (self.solver == "auto" and not stress.is_cpu)
        h = _adaptive_tanh(k).div_(k) if adaptive else k.tanh().div_(k)
        if not stress.is_cpu:
            return in_parallel(drive, h, start, lengths, self.beta, self.gamma)
        drive, path, last = (part.contiguous() for part in (drive, h, start.clone()))
        _scan(
            drive.numpy(), path.numpy(), last.numpy(), lengths, float(self.beta), float(self.gamma)
        )
        return path, last


def system_risk(risk: Tensor) -> Tensor:
    """Combine the channels as a Euclidean norm: one stands out, and many add up."""
    return risk[:, 0] if risk.shape[1] == 1 else risk.square().sum(1).sqrt_()


def channel_parts(risk: Tensor) -> Tensor:
    """Split the system risk among the channels."""
    return risk.square().div_(system_risk(risk).clamp(min=_TINY)[:, None])


@cache
def _solution(device: torch.device) -> Tensor:
    """Solve du/ds = 1 - u**2 from 0, and return u at evenly spaced knots."""
    knots = torch.linspace(0, _SATURATED, _KNOTS + 1, dtype=torch.float64)
    solution: Tensor = odeint(lambda _, u: 1 - u**2, knots[0], knots, rtol=1e-12, atol=1e-15)
    return solution.to(device)


def _adaptive_tanh(k: Tensor) -> Tensor:
    """Return k * h from the adaptive solution, by cubic Hermite interpolation."""
    solution, width = _solution(k.device), _SATURATED / _KNOTS
    place = k.clamp(max=_SATURATED) / width
    knot = place.long().clamp_(max=_KNOTS - 1)
    low, high, share = solution[knot], solution[knot + 1], place - knot
    rise = high - low
    early, late = (width * (1 - each**2) - rise for each in (low, high))
    return low + share * (rise + (1 - share) * ((1 - share) * early - share * late))


def in_parallel(
    drive: Tensor, h: Tensor, start: Tensor, lengths: Ints, beta: float, gamma: float
) -> tuple[Tensor, Tensor]:
    """Return z after each row and after the last, in a number of calls that grows as log(rows)."""
    leak = h * (gamma / 2)
    steps = torch.stack([1 - leak, h * drive, h * beta]).div_(1 + leak)
    path = torch.cat([start[..., None], _composed(steps, start[..., None])], -1)
    return path[..., 1:], ragged.take(path, ragged.shared(lengths), 1)[..., 0].clone()


def _composed(steps: Tensor, start: Tensor) -> Tensor:
    """Apply the maps z' = (a * z + b) / (c * z + 1) in turn: in pairs, and then those between."""
    if not (rows := steps.shape[-1]):
        return steps[0]
    (a, b, c), (next_a, next_b, next_c) = steps[..., : rows - 1 : 2], steps[..., 1::2]
    parts = [(next_a * a).addcmul_(next_b, c), next_b.addcmul(next_a, b), c.addcmul(next_c, a)]
    path = torch.empty_like(steps[0])
    path[..., 1::2] = _composed(torch.stack(parts).div_((next_c * b).add_(1)), start)
    (a, b, c), before = steps[..., ::2], torch.cat([start, path[..., 1 : rows - 1 : 2]], -1)
    path[..., ::2] = b.addcmul(a, before).div_((c * before).add_(1))
    return path


@compiled
def fold_step(z: float, drive: float, h: float, beta: float, gamma: float) -> float:
    """Return z one row later."""
    leak = h * gamma / 2
    return ((1 - leak) * z + h * drive) / (h * beta * z + 1 + leak)


@compiled
def _scan(
    drive: Floats, steps: Floats, state: Floats, lengths: Ints, beta: float, gamma: float
) -> None:
    """Overwrite each row's h with z after that row, and `state` with the last z."""
    for series in range(drive.shape[0]):
        for channel in range(drive.shape[1]):
            z, drives, path = state[series, channel], drive[series, channel], steps[series, channel]
            for row in range(lengths[series]):
                z = fold_step(z, drives[row], path[row], beta, gamma)
                if z < _TINY:  # A risk left to decay would turn denormal, and slow every step.
                    z = 0.0
                path[row] = z
            state[series, channel] = z
