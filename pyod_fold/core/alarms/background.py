"""The size that an event must have to stand out, in a series that keeps nearly raising alarms.

Faults stand apart from noise. Where near misses lead up to them, as in a heavy tail or among many
restless channels, a size that is often reached is the series' background.
"""

import numpy as np

from ..data.rows import Floats, Mask
from ..expectation.robust import OFTEN, RECENT
from ..kernels import compiled

_KEPT = 64
_SPAN = 64  # Rows that give one peak. An event that goes on for longer still gives one.
_MARGIN = 1.5  # An event must be this many times the size
_NEAR_MISSES = 3  # of all but the few nearest misses.
_GROSS = 8.0  # Times the limit. Such an event always stands out.

BACKGROUND = np.dtype(
    [
        ("peaks", "f8", _KEPT),  # The highest of late, over the limit,
        ("rows", "i8", _KEPT),  # and their rows.
        ("peak", "f8"),  # Of the rows since the last one.
        ("calm", "i8"),  # Rows within the limit.
        ("bar", "f8"),
    ]
)


@compiled
def within_background(states: np.ndarray, sizes: Floats, firm: Floats, first_row: int) -> Mask:
    """Take in (channels, rows) sizes over their limit, and mark those that do not stand out.

    One beyond the limit is an event only if it is `firm`.
    """
    state, marks = states[0], np.empty(sizes.shape, np.bool_)
    for place in range(sizes.shape[1]):
        row, size = first_row + place, 0.0
        for channel in range(len(sizes)):
            own = sizes[channel, place]
            marks[channel, place] = own < state.bar
            size = max(size, own) if own <= 1 or firm[channel, place] else size
        state.peak, state.calm = max(state.peak, size), (state.calm + 1) * (size <= 1)
        if row % _SPAN == 0 and state.calm >= _SPAN // 4:
            peaks = state.peaks[:]
            peaks *= row - state.rows[:] < RECENT
            least = peaks.argmin()
            if state.peak > peaks[least]:
                peaks[least], state.rows[least] = state.peak, row
            state.bar, state.peak = _bar(np.sort(peaks)), 0.0
    return marks


@compiled
def _bar(peaks: Floats) -> float:
    misses = peaks[peaks <= 1]
    near, beyond = (_MARGIN * misses > 1).sum(), _KEPT - len(misses)
    is_restless = near >= max(_NEAR_MISSES, min(beyond, len(misses)) / 2)
    often = min(peaks[-OFTEN], _GROSS) * (is_restless or len(misses) < _NEAR_MISSES)
    return max(often, _MARGIN * misses[-_NEAR_MISSES] if near >= _NEAR_MISSES else 0.0)
