"""The fold equation, dz/dt = alpha * S - beta * z**2 - gamma * z, and the system risk.

With the drive r = alpha * S held for one row, k = sqrt(gamma**2 / 4 + beta * r) and
h = tanh(k) / k, the row's exact step is

    z' = ((1 - h * gamma / 2) * z + h * r) / (h * beta * z + 1 + h * gamma / 2).

The two solvers differ only in how they find h, and share the scan.
"""

from dataclasses import dataclass

import numba
import numpy as np
import torch
from torch import Tensor

from .rows import Floats
from .state import saved_as

_SATURATED = 20.0  # tanh(20) is 1 in float64.
_TINY = 1e-150


@saved_as("dynamics")
@dataclass(frozen=True)
class Dynamics:
    """The coefficients of the fold equation, and how to solve it."""

    alpha: float
    beta: float
    gamma: float
    solver: str = "auto"
    adds_present: bool = True
    """Whether a row's risk holds its own stress beside what has built up: sqrt(S + z**2)."""

    def risks(self, stress: Tensor, start: Floats) -> tuple[Floats, Floats]:
        """Return each channel's risk in each row, and the last z.

        `stress` is (2, channels, rows): what counts at once, and what drives the equation.
        """
        # Negative stress would send z to minus infinity in finite time.
        present, driving = stress.double().clamp_(min=0)
        z = self.integrate(driving, start)
        risks = np.sqrt(present.cpu().numpy() + z * z) if self.adds_present else z
        return risks, z[:, -1].copy()

    def sudden_stress(self, risk: float) -> float:
        """Return a stress that takes the risk from 0 to at least `risk` within one row."""
        if self.adds_present or not self.alpha:
            return risk**2
        return (risk * (1 + self.gamma) + self.beta * risk**2) / self.alpha

    def integrate(self, stress: Tensor, start: Floats) -> Floats:
        """Return z after each row of `stress`, which is float64 and not negative."""
        drive = stress * self.alpha
        k = (drive * self.beta).add_(self.gamma**2 / 4).sqrt_().clamp_(min=_TINY)
        adaptive = self.solver == "adaptive" or (self.solver == "auto" and stress.is_cuda)
        h = _adaptive_step(k) if adaptive else k.tanh().div_(k)
        drives, steps = (part.contiguous().cpu().numpy() for part in (drive, h))
        _scan(drives, steps, start, float(self.beta), float(self.gamma))
        return steps


def system_risk(risks: Floats) -> Floats:
    """Combine (channels, rows) as a Euclidean norm: one channel stands out, and many add up."""
    return np.sqrt(np.einsum("ct,ct->t", risks, risks))


def channel_parts(risks: Floats) -> Floats:
    """Split the system risk among the channels, as (rows, channels)."""
    return (risks**2 / np.maximum(system_risk(risks), _TINY)).T


def _adaptive_step(k: Tensor) -> Tensor:
    """Solve dh/dtau = 1 - (k * h)**2 on [0, 1] for every row in one call."""
    from torchdiffeq import odeint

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


@numba.njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _scan(drive: Floats, steps: Floats, start: Floats, beta: float, gamma: float) -> None:
    """Overwrite each row's h with the risk after that row."""
    for channel in range(drive.shape[0]):
        z = start[channel]
        for row in range(drive.shape[1]):
            h = steps[channel, row]
            leak = h * gamma / 2
            z = ((1 - leak) * z + h * drive[channel, row]) / (h * beta * z + 1 + leak)
            if z < _TINY:  # A risk left to decay would turn denormal, and slow every step.
                z = 0.0
            steps[channel, row] = z
