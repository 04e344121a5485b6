"""The fold equation, dz/dt = alpha * S - beta * z**2 - gamma * z, and the system risk.

With the drive r = alpha * S held for one row, k = sqrt(gamma**2 / 4 + beta * r) and
h = tanh(k) / k, the row's exact step is

    z' = ((1 - h * gamma / 2) * z + h * r) / (h * beta * z + 1 + h * gamma / 2).

The two solvers differ only in how they find h, and share the scan.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
lazy from torchdiffeq import odeint

from .data.rows import Floats, Ints
from .kernels import compiled

_SATURATED = 20.0  # tanh(20) is 1 in float64.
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
        adaptive = self.solver == "adaptive" or (self.solver == "auto" and stress.is_cuda)
        h = _adaptive_step(k) if adaptive else k.tanh().div_(k)
        drive, path, last = (part.contiguous().cpu() for part in (drive, h, start.clone()))
        _scan(
            drive.numpy(), path.numpy(), last.numpy(), lengths, float(self.beta), float(self.gamma)
        )
        return path.to(stress.device), last.to(stress.device)


def system_risk(risk: Tensor) -> Tensor:
    """Combine the channels as a Euclidean norm: one stands out, and many add up."""
    return risk[:, 0] if risk.shape[1] == 1 else risk.square().sum(1).sqrt_()


def channel_parts(risk: Tensor) -> Tensor:
    """Split the system risk among the channels."""
    return risk.square().div_(system_risk(risk).clamp(min=_TINY)[:, None])


def _adaptive_step(k: Tensor) -> Tensor:
    """Solve dh/dtau = 1 - (k * h)**2 on [0, 1] for every row in one call."""
    # One large k would stall the whole batch, and beyond saturation h is simply 1 / k.
    tame = k.clamp(max=_SATURATED)
    solution: Tensor = odeint(
        lambda _, h: 1 - (tame * h) ** 2,
        torch.zeros_like(k),
        k.new_tensor([0, 1]),
        rtol=1e-7,
        atol=1e-9,
        options={"norm": lambda error: error.abs().max()},
    )
    return solution[1] * tame / k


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
