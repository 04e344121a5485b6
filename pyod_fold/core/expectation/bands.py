"""Set each forecaster's limits from its training errors, so that all that is normal lies within."""

from typing import NamedTuple

import numpy as np

from ..data.rows import Floats, Ints, Mask
from . import robust
from .events import recurring_size, routine_jumps
from .faint_limits import prepare_faint_evidence
from .records import LOCAL_SPAN
from .scales import scale_curve
from .tails import BULK, CLEAR, small_sample_factor, tail_limits

_RARE = 0.002  # The share of readings on each side that do not count as common.
_MOST_CAUTION = 2.0
_STEEPLY = 8  # To explain windows, an error must exceed the band by roughness to this power.
_GROSS = 30.0  # Times the band. Such an error always does.


class Noise(NamedTuple):
    """What the limits of (channels, rows) allow for."""

    blur: Floats
    rounding: Floats
    lone: Mask
    rarity: float
    seasonal: Mask
    is_driven: bool

    def fit_limits(
        self,
        models: np.ndarray,
        errors: Floats,
        expected: Floats,
        readings: Floats,
        parameters: Ints,
    ) -> Floats:
        """Set the scale and the limits of errors, and return the scale in each row."""
        least = _least_scale(readings)
        if self.is_driven:  # Without rounding, its drivers give even a switch exactly.
            least[~self.rounding.any(1)] = robust.FINEST
        models["knots"], models["scales"] = scale_curve(errors, expected, least, self.seasonal)
        scale = self._scale_at(models, expected)
        if (
            self.seasonal.any()
            and (is_flat := self.seasonal & _fattens_the_tail(errors, scale)).any()
        ):
            flat = np.maximum(robust.spread(errors), least)
            models["scales"][is_flat] = flat[is_flat, None]
            scale = self._scale_at(models, expected)
        deviations = errors / scale
        start = np.maximum(BULK, CLEAR * robust.quantiles(np.abs(deviations), 0.85).T).repeat(2, 1)
        # Whatever the rounding, two of its steps may be within the noise.
        start = np.maximum(start, 2.2 * robust.STEP * robust.median(self.rounding / scale)[:, None])
        limits = tail_limits(deviations, self.lone, np.ones(len(models)), start, self.rarity)
        # A fit comes closer to its own rows than to new ones.
        rows = robust.count(errors) + 2
        optimism = np.sqrt((rows + parameters) / np.maximum(rows - parameters, 1))
        models["limits"], models["patience"] = limits * optimism[:, None], 1
        models["caution"] = models["decisive"] = 1
        prepare_faint_evidence(models, deviations)
        return scale

    def fit_routine(
        self, models: np.ndarray, deviations: Floats, errors: Floats, ends: Floats, fewest: Ints
    ) -> None:
        """Learn the jumps beyond those limits that are normal."""
        limits = models["limits"]
        beyond = (deviations < -limits[:, :1]) | (deviations > limits[:, 1:])
        jumps = beyond & ~self.lone
        # Among many lone readings, a few fall side by side.
        for channel in np.flatnonzero(jumps.sum(1) >= np.maximum(fewest, beyond.sum(1) / 5)):
            band = limits[channel].max() * np.median(models["scales"][channel])
            bounds = routine_jumps(
                errors[channel], ends[channel], jumps[channel], band, fewest[channel]
            )
            models["routine_sizes"][channel], models["routine_ends"][channel] = bounds

    def fit_range(
        self, models: np.ndarray, distances: Floats, profile: Floats, all_normal: Mask
    ) -> None:
        """Set how far a steady channel goes from its level, and a wandering one while masked."""
        scale = self._scale_at(models, profile + models["level"][:, None])
        values, typical = distances / scale, robust.median(scale)[:, None]
        low, high = robust.quantiles(values, robust.MOST_FAULTY, 1 - robust.MOST_FAULTY)
        spread = np.maximum(robust.spread(values), 1)
        bulk = BULK * np.minimum(spread, (high - low) / 1.68).clip(1)  # 1.68 in Gaussian noise.

        # The search begins with what is known to be normal: the bulk, and where jumps end.
        reached = np.c_[-np.fmin.reduce(values, 1), np.fmax.reduce(values, 1)]
        ends = np.c_[-models["routine_ends"][:, 0, 0], models["routine_ends"][:, 1, 1]] / typical
        known = np.where(all_normal[:, None], reached, np.fmin(reached, ends))
        start = np.fmax(np.maximum(np.c_[-low, high], bulk[:, None]), known)
        limits = tail_limits(values, self.lone, spread, start, self.rarity) * small_sample_factor(
            values, 1
        )
        # A cycle goes no further than it has, however large its spread.
        limits = np.where(
            all_normal[:, None], np.fmin(limits, 1.25 * reached + models["limits"]), limits
        )
        wanders = models["wanders"]
        models["level_spread"] = np.where(wanders, 1, spread)
        models["widest"] = np.where(
            wanders, np.maximum(limits.max(1) * typical[:, 0], BULK), np.inf
        )
        models["range"] = np.where(wanders[:, None], np.inf, np.maximum(limits, models["limits"]))

    def fit_usual(self, models: np.ndarray, distances: Floats) -> None:
        """Set the values that a channel commonly reads. If rounded, its next step is among them."""
        usual = (robust.quantiles(distances, _RARE, 1 - _RARE) * (models["drift"] == 0)).T
        step = robust.STEP * robust.median(self.rounding) * (usual[:, 0] < usual[:, 1])
        beyond, scale = 1.5 * step[:, None], models["scales"].max(1, keepdims=True)
        models["usual"] = usual + beyond * (-1, 1)
        models["range"] += (np.abs(models["usual"]) / scale - models["range"]).clip(
            0, beyond / scale
        )

    def _scale_at(self, models: np.ndarray, expected: Floats) -> Floats:
        scale = models["scales"][:, :1].repeat(expected.shape[1], 1)
        for channel in np.flatnonzero(np.ptp(models["scales"], axis=1)):
            curve = models["knots"][channel], models["scales"][channel]
            scale[channel] = np.interp(expected[channel], *curve)
        return np.sqrt(scale**2 + self.blur**2)


def admit_recurring(models: np.ndarray, sharp: Floats, lone: Mask) -> Mask:
    """Widen the bands over events that still stand out, but recur. Return the channels changed."""
    factors = np.ones((len(models), 2))
    for channel in np.flatnonzero(np.count_nonzero(np.abs(sharp) > 1, 1) > robust.OFTEN // 2):
        factors[channel] = [
            recurring_size(sign * sharp[channel], lone[channel]) for sign in (-1, 1)
        ]
    models["limits"] *= factors
    models["range"] *= factors
    return (factors != 1).any(1)


def allow_for_clustering(
    models: np.ndarray, errors: Floats, masked: Mask, readings: Floats
) -> Mask:
    """Widen the bands where large errors cluster, and return the channels changed.

    Such a channel, a heartbeat for one, has structure that the forecaster misses. Windows see more
    of it, so only a gross error overrules them.
    """
    sizes = np.where(masked | (errors == 0), np.nan, errors.clip(max=0.6))
    means = robust.blocks(sizes, LOCAL_SPAN).mean(-1)
    blocks = robust.count(means)
    is_known, by_chance = blocks >= robust.OFTEN, 1 / np.sqrt(blocks + 1)

    # By quantiles, which a burst among the training rows does not move.
    between = robust.spread(means - robust.median(means)[:, None]) ** 2 * LOCAL_SPAN
    within = robust.mean(np.diff(sizes) ** 2) / 2 + robust.TINY
    caution = (between / within / (1 + 6 * by_chance)).clip(1, _MOST_CAUTION)
    caution[~is_known | _holds(readings)] = 1
    models[:] = widened(models, caution)

    roughness = (
        _variance(means) * LOCAL_SPAN / (_variance(sizes) + robust.TINY) / (1 + 4 * by_chance)
    )
    models["decisive"] = np.where(is_known, roughness**_STEEPLY, 1).clip(1, _GROSS)
    models["caution"] = caution
    return caution > 1


def widened(models: np.ndarray, factors: Floats) -> np.ndarray:
    """Return forecasters with all their limits multiplied."""
    wider = models.copy()
    for name in ("limits", "range", "shift_limits"):
        wider[name] *= factors[..., None]
    wider["noise_limit"] *= factors
    return wider


def let_jump(models: np.ndarray, channels: Ints, readings: Floats) -> None:
    """Let some channels jump to any value in their usual range, and judge them by nothing else."""
    margin = models["limits"][channels].max(1) * models["scales"][channels].max(1)
    low, high = robust.quantiles(readings[channels], 0.005, 0.995) - models["level"][channels]
    models["routine_sizes"][channels], models["decisive"][channels] = (0, np.inf), 1
    models["routine_ends"][channels] = np.c_[low - margin, high + margin][:, None]
    models["shift_limits"][channels] = models["noise_limit"][channels] = np.inf


def _fattens_the_tail(errors: Floats, scale: Floats) -> Mask:
    """Mark where a scale that varies would widen the usual band, and not narrow it.

    Where readings mostly rest, as an error rate does at night, the rare moves dwarf the scale.
    """
    sizes = np.abs(robust.thinned(errors))
    relative = robust.thinned(scale) / robust.median(scale)[:, None]
    return robust.quantiles(sizes / relative, 0.99)[0] > CLEAR * robust.quantiles(sizes, 0.99)[0]


def _least_scale(readings: Floats) -> Floats:
    """Where readings mostly repeat, as a rain gauge's do, their few moves set the scale."""
    holds, least = _holds(readings), np.full(len(readings), robust.FINEST)
    changes = np.abs(np.diff(readings[holds]))
    moves = np.where(changes > 0, changes, np.nan)
    least[holds] = np.where(robust.count(moves) >= robust.OFTEN, robust.median(moves) / 2, 1e-12)
    return least


def _holds(readings: Floats) -> Mask:
    changes = np.diff(readings)
    return 2 * np.count_nonzero(changes == 0, 1) > robust.count(changes)


def _variance(values: Floats) -> Floats:
    return robust.mean((values - robust.mean(values)[:, None]) ** 2)
