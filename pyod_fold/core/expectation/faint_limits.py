"""Set the limits of faint evidence, from a run of the filter over the training rows."""

import numpy as np
from scipy.special import ndtri

from ..data.rows import Floats, Mask
from . import robust
from .faint import MOST_ENERGY
from .records import LOCAL_SPAN, Found
from .tails import BULK, CLEAR, small_sample_factor, tail_limits

_UNSET = 1e6  # The limit with which that run is made.
_SUSPECT = 6000  # A lean is suspect once it is this many times as likely as one at the limit.
_MARGIN = 1.25  # From 1.2 to 1.3 it hardly matters.
_FEW_ROWS = 150  # After this many, a channel may well prove twice as noisy.
# In Gaussian noise:
_SHIFT_SPREAD = 0.15  # That of the lean.
_LIMIT = 6.5  # That of single errors.
_HIGH_ENERGY = 1.2  # The upper quartile of the mean squared error over a local span.
_ODDS_SCALE, _ODDS_OFFSET = 1.5, 3.0  # The CUSUM passes h in about exp(-h - 3) of rows.


def prepare_faint_evidence(models: np.ndarray, deviations: Floats) -> None:
    """Set what a burst must exceed, from errors in standard deviations, and as yet no limits."""
    energy = robust.mean(robust.blocks(np.minimum(deviations**2, MOST_ENERGY), LOCAL_SPAN))
    uneven = np.maximum(robust.quantiles(energy, 0.75)[0] / _HIGH_ENERGY, 1)
    # Large errors that are common and within the band, as at a second level, are no burst.
    within = np.where(np.abs(deviations) < models["limits"].max(1)[:, None], deviations, np.nan)
    usual = np.maximum(uneven**1.5, 3 * robust.quantiles(within**2, 0.9)[0] / MOST_ENERGY)
    models["usual_energy"] = usual * (1 + _FEW_ROWS / (robust.count(deviations) + 2))
    models["shift_limits"], models["noise_limit"] = _UNSET, _UNSET
    models["usual_shift"] = np.inf


def limit_faint_evidence(models: np.ndarray, found: Floats, skipped: Mask, rarity: float) -> None:
    """Set the limits of the shift and the noise, from what a run without any `found`."""
    # Neighbouring values are nearly the same, so a few of them will do.
    rows = slice(
        min(2 * LOCAL_SPAN, skipped.shape[1] // 2), None, 1 + 3 * (skipped.shape[1] > robust.ENOUGH)
    )
    skipped, memory = skipped[:, rows], 2 * LOCAL_SPAN // rows.step
    shift, noise = np.where(skipped, np.nan, _UNSET * found[[Found.SHIFT, Found.NOISE]][..., rows])

    spread = np.maximum(robust.spread(shift), _SHIFT_SPREAD)
    often = np.c_[robust.often_reached(-shift), robust.often_reached(shift)]
    common = np.abs(robust.quantiles(shift, 0.04, 0.96).T)
    usual = CLEAR * np.maximum(often, common).max(1)
    models["usual_shift"] = np.maximum(-ndtri(_SUSPECT * rarity) * spread, usual)
    start = np.maximum(BULK * spread[:, None], np.maximum(often, CLEAR * common))
    limits = tail_limits(shift, skipped, spread, start, rarity)
    models["shift_limits"] = _MARGIN * limits * small_sample_factor(shift, memory)

    gaussian = -np.log(rarity) - _ODDS_OFFSET
    start = np.maximum(CLEAR * robust.often_reached(noise), gaussian / 2)[:, None].repeat(2, 1)
    limits = tail_limits(noise, skipped, np.full(len(noise), _ODDS_SCALE), start, rarity)
    # In a heavy tail large errors meet by chance, more often than a short sample shows.
    heaviness = np.sqrt(np.maximum(models["limits"].max(1) / _LIMIT, 1))
    models["noise_limit"] = np.maximum(gaussian * heaviness, limits[:, 1])
