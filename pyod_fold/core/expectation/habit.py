"""Limits that widen while a forecaster keeps being wrong, as when a daily pattern changes shape."""

import math

from ..kernels import compiled
from .excuses import MODEST, NEAR
from .memory import Record
from .robust import APART

_SPELL = 64  # The most rows that one spell counts for.
_FREE = 4 * _SPELL  # The rows of spells that widen nothing. As many again widen by a factor of e.
_MOST = 3 * _FREE
_FORGOTTEN = 1500  # Rows within the trained band, over a day of minutes, after which it comes back.
# The shares of rows in spells above which the band begins to widen, and below which it narrows.
_TOO_MANY, _FEW = 0.05, 0.01


@compiled
def note(state: Record, widening: float, sharp: float, far: float, faint: float) -> None:
    """Take in the size of a reading's evidence, over its limits. `far` is that from the level.

    A spell counts only once it is over, so a fault that goes on never widens the band.
    """
    state.lasting = max(0.0, state.lasting + (1.0 if faint > NEAR else -0.1))
    state.unneeded = 0 if max(sharp, faint) * widening > 1 else state.unneeded + 1
    healing = 1.0 if state.unneeded > _FORGOTTEN else _FEW if state.wear > _FREE else _TOO_MANY
    state.wear = max(0.0, state.wear - healing)
    if max(sharp, faint) > 1:
        state.spell, state.quiet = state.spell + 1, 0
        state.is_gross |= far * min(widening, MODEST) > MODEST
    elif state.spell and max(sharp, faint) < NEAR:
        state.quiet += 1
        if state.quiet == APART:
            # Brief wild readings and gross faults are faults however many.
            if state.spell > 2 and not state.is_gross:
                state.wear = min(state.wear + min(state.spell + APART // 2, _SPELL), _MOST)
            state.spell, state.is_gross = 0, False


@compiled
def leeway(state: Record) -> float:
    """Return how much wider the band is for the spells outside it that have come and gone."""
    return math.exp(state.wear / _FREE - 1) if state.wear > _FREE else 1.0


@compiled
def fatigue(state: Record, adaptation: int) -> float:
    """Return how much less faint evidence counts for having outlasted the adaptation time."""
    return state.lasting / adaptation if 0 < adaptation < state.lasting else 1.0
