"""Find plain faults in training data, so that they are neither learnt nor hide one another.

Real series have heavy tails and rare modes, and those are normal. A fault is what lies beyond a
clear gap in an otherwise steady channel and, unlike a heartbeat or a nightly job, keeps no
schedule.
"""

import numpy as np
import torch
from scipy.ndimage import binary_dilation, maximum_filter1d
from torch import Tensor

from ..kernels import ascending
from ..statistics import autocorrelation
from .block import Block
from .paa import centred_paa, paa
from .rows import Mask
from .windows import Windows

_LENGTH = 32
_STRIDE = 16
_FEWEST_ROWS = 256
_REFERENCES = 96
_COMPANY = 5  # References that must resemble a window. Faults of one kind are rarer than that.
_CUTS = 3.0 * 1.5 ** np.arange(12)  # In interquartile ranges from the median.
_FAR_OUT = 10
_ABSURD = 300  # Further out than any tail: a sentinel value or a glitch.
GAP = 0.25  # The most that lies between the bulk and a cut, as a share of what lies beyond.
MOST_FAULTY = 0.125  # Of the rows. They reach into about three times that share of windows.
_MOST_WANDER = 0.04
_ROUTINE_EPISODES = 5


def suspect_rows(block: Block) -> Tensor:
    """Mark the (1, channels, rows) that look faulty."""
    if len(block) < _FEWEST_ROWS:
        return torch.zeros_like(block.missing)
    suspect = np.zeros(block.missing.shape[1:], dtype=bool)
    windows = Windows(block, _LENGTH, range(0, len(block) - _LENGTH + 1, _STRIDE))
    picks = np.random.default_rng(0).permutation(len(windows))[:_REFERENCES]
    references = centred_paa(windows[picks], 16)
    traits = windows.map(lambda batch: _traits(batch, references))[0].cpu().numpy()
    incomplete = windows.incomplete(block.times.new_tensor(_LENGTH // 2))

    # A channel that mostly holds its value shows states, and a rare state is no fault.
    moves = ((block.differences > 0).sum(-1) > (~block.missing).sum(-1) / 2)[0].cpu()
    for channel in np.flatnonzero(moves):
        readings = block.values[0, channel].cpu().numpy()
        excess = _excess(readings[:, None], floor=1e-12)
        rows = _beyond_gap(excess, episode=1, apart=_LENGTH, most=MOST_FAULTY)
        judged = np.ones(len(windows), dtype=bool)
        if incomplete is not None:
            judged = ~incomplete[0, channel].cpu().numpy()
        if judged.any():
            odd = _beyond_gap(
                _excess(traits[channel, judged], floor=0.02),
                episode=5,
                apart=2,
                most=3 * MOST_FAULTY,
            )
            rows[windows.starts[judged][binary_dilation(odd)][:, None] + np.arange(_LENGTH)] = True
        is_plain = rows.any() and rows.mean() < 5 * MOST_FAULTY and _is_steady(readings[~rows])
        absurd = excess > _ABSURD
        suspect[channel] = rows if is_plain else absurd & (absurd.mean() < MOST_FAULTY / 4)
    return torch.from_numpy(suspect)[None].to(block.values.device)


def _traits(windows: Windows, references: Tensor) -> Tensor:
    """Describe windows in ways that no copy of a fault can make look usual."""
    loneliness = ascending(torch.cdist(centred_paa(windows, 16), references), -1)[..., _COMPANY] / 4
    bends = windows.over(windows.block.second_differences, _LENGTH - 2)
    stillness = (paa(bends, 2).amin(-1) + 0.01).log() / 2
    level = windows.values.mean(-1)
    return torch.stack([loneliness, level, stillness, bends.mean(-1), bends.amax(-1) / 2], -1)


def _excess(traits: np.ndarray, floor: float) -> np.ndarray:
    """Return how far out each entry of (entries, traits) lies, on its most unusual trait."""
    low, middle, high = np.quantile(traits, (0.25, 0.5, 0.75), axis=0)
    excess: np.ndarray = (np.abs(traits - middle) / (high - low + floor)).max(1)
    return excess * (high > low).any()


def _beyond_gap(excess: np.ndarray, episode: int, apart: int, most: float) -> Mask:
    """Mark what lies beyond a gap among the peaks, each the highest of `episode` entries."""
    is_peak = (excess > _CUTS[0] / 1.5) & (excess == maximum_filter1d(excess, episode))
    peaks = np.sort(excess[is_peak])
    above = len(peaks) - np.searchsorted(peaks, _CUTS, side="right")
    between = np.r_[len(peaks) - above[0], above[0] - above[1:]]
    # One or two peaks leave a gap by chance, unless they are very far out.
    clear = (between < GAP * above) & (above >= np.where(_CUTS < _FAR_OUT, 3, 1))
    beyond: Mask = excess > (_CUTS[clear.argmax()] if clear.any() else np.inf)
    if beyond.mean() > most or _is_routine(excess, np.flatnonzero(beyond), apart):
        beyond[:] = False
    return beyond


def _is_steady(readings: np.ndarray) -> bool:
    levels = [part.mean() for part in np.array_split(readings, 8)]
    return bool(np.var(levels) <= _MOST_WANDER * readings.var())


def _is_routine(excess: np.ndarray, marked: np.ndarray, apart: int) -> bool:
    """Tell whether episodes, more than `apart` from each other, recur evenly and alike."""
    onsets = marked[np.diff(marked, prepend=-np.inf) > apart]
    if len(onsets) < _ROUTINE_EPISODES:
        return False
    if _spread(np.diff(onsets)) < 0.25 and _spread(np.maximum.reduceat(excess, onsets)) < 0.5:
        return True
    # Several episodes to a cycle are unevenly spaced, but their pattern repeats.
    pattern = np.zeros(len(excess))
    pattern[marked] = excess[marked]
    echoes = autocorrelation(pattern[None])
    return bool(echoes[np.argmax(echoes < 0) :].max() > echoes[0] / 2)


def _spread(sizes: np.ndarray) -> float:
    low, middle, high = np.quantile(sizes, (0.25, 0.5, 0.75))
    return float((high - low) / middle)
