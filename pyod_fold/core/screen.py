"""Find plain faults in training data, so that they are neither learnt nor hide one another.

Real series have heavy tails, and a tail is normal. A fault is what lies beyond a clear gap in
the tail and, unlike a heartbeat or a nightly job, keeps no schedule.
"""

import numpy as np
import torch
from scipy.ndimage import binary_dilation, maximum_filter1d
from torch import Tensor

from .rows import Mask
from .windows import Block, Windows, pool

_LENGTH = 32
_STRIDE = 16
_FEWEST_ROWS = 256
_REFERENCES = 96
_COMPANY = 5  # References that must resemble a window. Faults of one kind are rarer than that.
_CUTS = 3.0 * 1.5 ** np.arange(40)  # In interquartile ranges from the median.
_FLOOR = 0.02
_GAP = 0.25  # The most that lies between the bulk and a cut, as a share of what lies beyond.
_FAR_OUT = 10
_ABSURD = 300  # Further out than any tail: a sentinel value or a glitch.
_MOST_FAULTY = 0.35
_ROUTINE_EPISODES = 5


def suspect_rows(block: Block) -> Mask:
    """Mark the (channels, rows) that look faulty."""
    suspect = np.zeros_like(block.missing)
    if len(block) < _FEWEST_ROWS:
        return suspect
    windows = Windows(block, _LENGTH, range(0, len(block) - _LENGTH + 1, _STRIDE))
    references = _outlines(
        windows[np.random.default_rng(0).permutation(len(windows))[:_REFERENCES]]
    )
    traits = windows.map(lambda batch: _traits(batch, references)).cpu().numpy()
    incomplete = windows.incomplete(np.full(len(suspect), _LENGTH // 2))

    # A channel that mostly holds its value shows states, and a rare state is no fault.
    moves = (block.steps > 0).sum(1).cpu().numpy() > (~block.missing).sum(1) / 2
    for channel in np.flatnonzero(moves):
        judged = slice(None) if incomplete is None else ~incomplete[channel]
        rows = _faulty(block.values[channel, :, None].cpu().numpy(), 1, _LENGTH)
        odd = _faulty(traits[channel, judged], 5, 2)
        for start in windows.starts[judged][binary_dilation(odd) if odd.any() else odd]:
            rows[start : start + _LENGTH] = True
        suspect[channel] = rows & (rows.mean() < 0.6)
    return suspect


def _outlines(windows: Windows) -> Tensor:
    segments = pool(windows.values, 16)
    return segments - segments.mean(-1, keepdim=True)


def _traits(windows: Windows, references: Tensor) -> Tensor:
    """Describe windows in ways that no copy of a fault can make look usual."""
    distances = np.sort(torch.cdist(_outlines(windows), references).cpu().numpy())
    loneliness = torch.from_numpy(distances[..., _COMPANY] / 4).to(references)
    bends = windows.over(windows.block.bends, 0, _LENGTH - 2)
    roughness = pool(bends, 2).amin(-1)
    return torch.stack(
        [loneliness, windows.values.mean(-1), (roughness + 0.01).log() / 2, bends.mean(-1)], -1
    )


def _faulty(traits: np.ndarray, episode: int, apart: int) -> Mask:
    """Mark the entries of (entries, traits) beyond a gap among the peaks of each `episode`."""
    nothing = np.zeros(len(traits), dtype=bool)
    if not len(traits):
        return nothing
    low, middle, high = np.quantile(traits, (0.25, 0.5, 0.75), axis=0)
    excess = (np.abs(traits - middle) / (high - low + _FLOOR)).max(1)
    peaks = np.sort(
        excess[(excess > _CUTS[0] / 1.5) & (excess == maximum_filter1d(excess, episode))]
    )
    above = len(peaks) - np.searchsorted(peaks, np.r_[0, _CUTS], side="right")
    between = np.r_[above[0] - above[1], above[1] - above[2:]]
    # One or two peaks leave a gap by chance, unless they are very far out.
    enough = np.where(_CUTS < _FAR_OUT, 3, 1)
    clear = (above[1:] >= enough) & ((between < _GAP * above[1:]) | (_CUTS > _ABSURD))
    if not clear.any():
        return nothing
    beyond: Mask = excess > _CUTS[clear.argmax()]
    if beyond.mean() > _MOST_FAULTY or _is_routine(excess, np.flatnonzero(beyond), apart):
        return nothing
    return beyond


def _is_routine(excess: np.ndarray, marked: np.ndarray, apart: int) -> bool:
    """Tell whether episodes, more than `apart` from each other, recur evenly and alike."""
    onsets = marked[np.diff(marked, prepend=-np.inf) > apart]
    if len(onsets) < _ROUTINE_EPISODES:
        return False
    if _are_alike(np.diff(onsets)) and _are_alike(np.maximum.reduceat(excess, onsets)):
        return True
    # Several episodes to a cycle are unevenly spaced, but their pattern repeats.
    pattern = np.zeros(len(excess))
    pattern[marked] = excess[marked]
    echoes = np.fft.irfft(np.abs(np.fft.rfft(pattern - pattern.mean(), 2 * len(pattern))) ** 2)
    return bool(echoes[np.argmax(echoes < 0) : len(pattern)].max() > echoes[0] / 2)


def _are_alike(sizes: np.ndarray) -> bool:
    low, middle, high = np.quantile(sizes, (0.25, 0.5, 0.75))
    return bool(high - low < middle / 2)
