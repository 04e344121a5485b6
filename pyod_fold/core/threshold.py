"""Rules that turn scores into a threshold."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.stats import genpareto

from .data.rows import Floats
from .statistics import often_reached

_MARGIN = 2.2
_PER_CHANNEL = 0.25
_FEW_ROWS = 32
_FEWEST_EXCEEDING = 10
_TAIL_SAMPLE = 2000
_UNSEEN = 20  # About keeps a budget of 1% in noise and waves, from 200 training rows to 8,000.


def margin_threshold(scores: Floats, channels: int, least: float) -> float:
    """Stay well above the high training scores, and above `least` however calm they were.

    Scores are on one scale for all data, so `least` is too. It rises with the number of
    channels, as the chance does that one of them has an odd moment, and after a few rows.
    """
    usual, high = np.quantile(scores, (0.5, 0.99))
    high = min(high, often_reached(torch.from_numpy(scores), _FEW_ROWS).item())
    least *= (1 + _PER_CHANNEL * math.log(channels)) * (1 + _FEW_ROWS / len(scores))
    return float(max(usual + _MARGIN * (high - usual), least))


def peak_threshold(runs: list[Floats], window: int) -> float:
    """Apply the paper's rule: 1.05 times the 99th percentile of normal windows' peaks."""
    peaks = [np.maximum.reduceat(run, np.arange(0, len(run), window)) for run in runs]
    return 1.05 * float(np.quantile(np.concatenate(peaks), 0.99))


def tail_threshold(scores: Floats, probability: float) -> float:
    """Return what such scores exceed with this probability, by peaks over threshold if few do."""
    if probability * len(scores) >= _FEWEST_EXCEEDING:
        return float(np.quantile(scores, 1 - probability, method="higher"))
    start, highest = float(np.quantile(scores, 0.95)), float(scores.max())
    excess = np.sort(scores[scores > start] - start)
    if len(np.unique(excess)) < _FEWEST_EXCEEDING:
        return highest
    shape, _, _ = genpareto.fit(excess[:: -(-len(excess) // _TAIL_SAMPLE)], floc=0)
    # Neighbouring scores are alike, so the fit sees few real peaks: keep its shape moderate.
    shape = np.clip(shape, 0, 0.5)
    scale = excess.mean() * (1 - shape)
    fitted = start + genpareto.isf(
        min(1, probability * len(scores) / len(excess)), shape, scale=scale
    )
    return float(max(fitted, np.quantile(scores, 1 - probability, method="higher")))


def budget_threshold(training_scores: Floats, share: float) -> float:
    """Return what a `share` of new scores exceed. After short training they run higher."""
    return tail_threshold(training_scores, share) * (1 + _UNSEEN / math.sqrt(len(training_scores)))


def labelled_threshold(scores: Floats, labels: ArrayLike) -> float:
    """Return 0.9 times the threshold with the best point-wise F1, as a margin for new faults."""
    marks = np.ravel(labels)
    if len(marks) != len(scores) or set(np.unique(marks).tolist()) != {0, 1}:
        raise ValueError(
            f"labels must hold a 0 or 1 for each of the {len(scores)} rows of data, and both must "
            f"occur; got {len(marks)} labels with the values {np.unique(marks)[:5].tolist()}."
        )
    order = np.argsort(-scores)
    f1 = 2 * marks[order].cumsum() / (np.arange(1, len(marks) + 1) + marks.sum())
    f1[:-1][np.diff(scores[order]) == 0] = 0  # No threshold falls between tied scores.
    return 0.9 * float(scores[order[f1.argmax()]])
