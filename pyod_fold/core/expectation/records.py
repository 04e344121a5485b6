"""What the filter knows of each channel, and what it remembers, as records that Numba can read."""

from typing import NamedTuple

import numpy as np

LAGS = 8
SPANS = np.array([4.0, 16.0, 64.0, 256.0])
"""Of the exponential moving averages that a forecast reads beside its lags."""
MEMORY = LAGS + len(SPANS)
HORIZONS = 64
KNOTS = 8
LOCAL_SPAN = 16
"""The rows over which faint evidence is gathered."""
SAMPLES = 17
"""In the running median of the level."""
SMOOTH = 1.5
"""The most `decisive` of a forecaster that leaves no structure in its errors."""

FORECASTER = np.dtype(
    [
        ("level", "f8"),
        ("wanders", "?"),  # Whether it has no level to return to.
        ("is_tied", "?"),  # Whether other channels give it one all the same.
        ("swings", "?"),  # Whether the size of its profile wanders too.
        ("drift", "f8"),  # Per row.
        ("trend_gains", "f8", 2),  # The shares of an error by which its level and its slope move.
        ("sharpest_turn", "f8"),  # The most that its slope may come to differ from the drift.
        ("intercept", "f8"),
        ("weights", "f8", MEMORY),
        ("variances", "f8", HORIZONS),  # Of a forecast that many rows ahead, over that of one row.
        ("warm_up", "f8", HORIZONS),  # Likewise, of one made from only that many readings.
        ("knots", "f8", KNOTS),  # Expected values, and the standard deviation of errors at each.
        ("scales", "f8", KNOTS),
        # These pairs are for readings below and above, and in those standard deviations.
        ("limits", "f8", 2),  # Around the forecast.
        ("range", "f8", 2),  # Around the level.
        ("shift_limits", "f8", 2),  # For a lasting lean.
        ("usual_shift", "f8"),  # The size that it may reach by chance.
        ("level_spread", "f8"),  # The standard deviation about the level, in that of errors.
        ("usual_energy", "f8"),  # The squared error that a burst must exceed,
        ("noise_limit", "f8"),  # and the log odds from which it is one.
        ("usual", "f8", 2),  # The least and the most that it commonly reads, from the level.
        ("widest", "f8"),  # The most that the band grows to while readings are masked.
        ("first_band", "f8"),  # How far from the level a wandering series may begin.
        ("patience", "f8"),  # The share of the adaptation time for which a modest change is masked.
        ("caution", "f8"),  # By how much the limits were widened for clustered errors.
        ("decisive", "f8"),  # The error, over the band, from which it explains a window's surprise.
        ("routine_sizes", "f8", (2, 2)),  # On each side, the least and the most of a normal jump,
        ("routine_ends", "f8", (2, 2)),  # and the least and the most that it ends at.
    ]
)
FILTER_STATE = np.dtype(
    [
        ("has_profile", "?"),
        ("trusted", "i8"),  # Readings so far.
        ("age", "i8"),  # Those of them that the memory holds.
        ("horizon", "i8"),  # Rows since the last of them.
        ("masked", "i8"),  # Readings masked since then.
        ("blind", "i8"),  # Rows for which the sensor has been stuck or silent.
        ("settling", "i8"),  # Rows for which a routine jump may still be under way.
        ("changing", "i8"),  # Likewise for a change of mode in the channels that drive this one,
        ("calm", "i8"),  # and the rows of it in which the error has been small.
        ("memory", "f8", MEMORY),
        ("doubts", "f8", LAGS),  # The variance of each lag that is itself a forecast.
        ("base", "f8"),  # The last row's trained level and profile.
        ("home", "f8"),  # A slow moving average that outlasts restarts.
        ("offset", "f8"),  # From the trained level.
        ("slope", "f8"),  # From the trained drift.
        ("anchor", "f8"),  # The part of the offset that came in steps.
        ("swing", "f8"),  # By what share the profile has grown since training.
        ("tilt", "f8"),  # By what share the offset grows with each unit of the profile,
        ("moments", "f8", 4),  # the moving averages that give it,
        ("spell_moments", "f8", 4),  # and those of a spell of flags,
        ("spell_rows", "i8"),  # with its length.
        ("samples", "f8", SAMPLES),
        ("total", "f8", 2),  # Of the trusted and the masked readings since the last sample,
        ("gains", "f8", 2),  # of the offset's gains in their rows,
        ("summed", "i8", 2),  # and their numbers.
        ("jump", "f8"),  # The error with which a reading was last trusted again.
        ("leans", "f8", 2),  # The fold equation's risk of a lean down, and of one up,
        ("shift", "f8"),  # the size of the lean that they show,
        ("leaning", "i8"),  # and the rows in a row that were beyond its limit themselves.
        ("noise", "f8"),  # The log odds of a burst,
        ("odds", "f8"),  # the last reading's part in them,
        ("noisy", "i8"),  # and the rows since they were 0.
        ("lasting", "f8"),  # Rows for which faint evidence has gone on.
        ("spell", "i8"),  # Flagged rows since the last quiet stretch,
        ("quiet", "i8"),  # and quiet rows since the last flagged one.
        ("is_gross", "?"),  # Whether that spell went too far out ever to be normal.
        ("wear", "f8"),  # Rows in past spells.
        ("unneeded", "i8"),  # Rows since a reading was outside the trained band.
    ]
)


class _Given(NamedTuple):
    """The signals that the filter reads."""

    READING: int = 0
    PROFILE: int = 1  # NaN where it is unknown, which brings in the fallback forecaster.
    ROUNDING: int = 2  # The standard deviation that rounding adds to the errors,
    BLUR: int = 3  # and that with the doubt in the profile.
    DRIVE: int = 4  # What other channels add to the forecast. NaN suspends judgement.
    STUCK: int = 5  # The run of repeats, over its limit.
    CHANGING: int = 6  # 1 while the channels that drive this one change mode.


Given = _Given()


class _Found(NamedTuple):
    """The signals that the filter writes."""

    VALUE: int = 0
    LOW: int = 1
    HIGH: int = 2
    SHARP: int = 3  # The error over the band, with its sign. Beyond 1 the reading is masked.
    SHIFT: int = 4  # The faint evidence, over its limits.
    NOISE: int = 5
    ROUTINE: int = 6  # 1 for a jump that training showed to be normal.
    ERROR: int = 7  # Its size, over the band around the forecast.
    MASKED: int = 8  # For how many readings in a row.
    EXPLAINS: int = 9  # 1 if it accounts for the surprise of the windows that hold it.
    SINCE: int = 10  # For how many rows a faint fault has gone on, or 0.
    OFFSET: int = 11  # How far adaptation has moved a steady channel's level.
    JUMP: int = 12  # The error that the forecast gave way to in this row, or 0.
    LEAN: int = 13  # The size of the shift, over what chance gives.


Found = _Found()
