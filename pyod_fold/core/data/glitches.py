"""Mend training rows that are peppered with wild single readings.

With a glitch in nearly every window, none is left to learn from, so the readings are replaced.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from .rows import Floats, Rows
from .screen import GAP, MOST_FAULTY

_NEIGHBOURS = 7
_SURVEY = 1024
_FEWEST = 0.02  # Of the rows. Rarer glitches leave clean windows, and are simply left out.
_WILD = 10  # Times the upper quartile of the distances from the running median.


def without_glitches(rows: Rows) -> Rows:
    """Return mended rows, or the same object if nothing needs mending."""
    peppered = [channel for channel in range(rows.width) if _is_peppered(rows.values[:, channel])]
    if not peppered:
        return rows
    values = rows.values.copy()
    mended = [_mend(values[:, channel]) for channel in peppered]
    return replace(rows, values=values) if any(mended) else rows


def _is_peppered(readings: Floats) -> bool:
    if len(readings) < 256:
        return False
    places = np.linspace(0, len(readings) - _NEIGHBOURS, min(_SURVEY, len(readings))).astype(int)
    around = readings[places[:, None] + np.arange(_NEIGHBOURS)]
    excess = _excess(around[:, _NEIGHBOURS // 2] - np.sort(around)[:, _NEIGHBOURS // 2])
    wild = (excess > _WILD).mean()
    return bool(_FEWEST < wild < MOST_FAULTY and (excess > _WILD / 2).mean() < (1 + GAP) * wild)


def _mend(readings: Floats) -> bool:
    """Replace the glitches in place, and tell whether there were any."""
    excess = _excess(readings - median_filter(readings, _NEIGHBOURS))
    wild, tame = np.flatnonzero(excess > _WILD / 2), np.flatnonzero(excess <= _WILD / 2)
    # Glitches strike at random. A heartbeat's sharp readings come in runs, or on a schedule.
    pauses, rate = np.diff(wild), len(wild) / len(readings)
    in_runs = np.mean(pauses <= 2) > 3 * rate
    on_schedule = np.bincount(pauses).max() > 2 * rate * len(pauses) + 5
    if in_runs or on_schedule:
        return False
    # Plain interpolation would be smoother than real readings, so borrow noise from elsewhere.
    tame = tame[~np.isnan(readings[tame])]
    noise = np.diff(readings[tame], 2) / 6**0.5
    borrowed = np.random.default_rng(0).choice(noise, len(wild))
    readings[wild] = np.interp(wild, tame, readings[tame]) + borrowed
    return True


def _excess(distances: Floats) -> Floats:
    sizes = np.nan_to_num(np.abs(distances))
    usual = np.quantile(sizes, 0.75)
    return sizes / usual if usual else np.zeros_like(sizes)
