"""Fit the expectation on training rows that may hold faults."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.rows import Floats, Ints, Mask, Rows
from . import robust
from .bands import widened
from .calendar import Calendar
from .cycles import Cycles
from .forecasters import Sample, fit_fallbacks, fit_forecasters
from .joint import Joint
from .model import Expectation, observe, standardised
from .outside import Outside
from .profiles import detrended
from .records import MEMORY, Given
from .sensors import fit_sensors, start_sensors
from .tails import RARITY

_CONSTANT_PATIENCE = 0.2


class Prior(NamedTuple):
    """An earlier fit that a new one takes over from, in the same units."""

    expectation: Expectation
    knows_more: bool
    """Whether it saw rows that are gone. What took many rows to learn is then kept."""
    holds_levels: bool = False
    """Whether its steady channels must stay so, lest a creep be learnt."""


def fit_expectation(
    series: Sequence[Rows], steps: Ints, prior: Prior | None, company: int
) -> Expectation:
    """Fit on series whose `steps` from row to row are laid end to end.

    Each channel is judged with its `company`: all the others, or those of its own series where
    several lie side by side.
    """
    readings = np.concatenate([rows.values.T for rows in series], 1).copy(order="C")
    clock, times = series[0].clock, [rows.times for rows in series if rows.times is not None]
    earlier = prior and prior.expectation
    location, scale = (earlier.location, earlier.scale) if earlier else _units(readings)
    longer = earlier if prior and prior.knows_more else None
    values = standardised(readings, location, scale)
    sensors = fit_sensors(values, company)
    given, _ = observe(values, sensors, start_sensors(1, len(values))[0])
    moving = np.where(given[Given.STUCK] > 1, np.nan, values)

    calendar, rival_noise = None, np.full(len(values), np.inf)
    if clock.unit == "date" and all(rows.clock.counts_like(clock) for rows in series):
        known = longer.calendar if longer and isinstance(longer.calendar, Calendar) else None
        calendar, given[Given.PROFILE] = Calendar.fit(moving, np.concatenate(times), clock, known)
        left = (moving - given[Given.PROFILE])[calendar.follows]
        level_free = detrended(left, np.cumsum(steps, dtype=float), 1)
        rival_noise[calendar.follows] = robust.spread(level_free)
    cycles = Cycles.fit(_evenly_spaced(moving, steps), rival_noise)
    tracked = given.copy()
    cycles.track(tracked, steps, *(part[0] for part in cycles.start(1)))
    cycles = cycles.only(np.isnan(tracked[Given.PROFILE, cycles.channels]).mean(1) < 0.4)
    given[:, cycles.channels] = tracked[:, cycles.channels]
    if calendar:
        calendar.follows[cycles.channels] = False
        calendar = calendar if calendar.follows.any() else None

    sample = Sample.of(given, steps, RARITY / company**0.5)
    if prior and prior.holds_levels:
        sample.steady[:] = ~prior.expectation.forecasters["wanders"][:, 0]
    own = fit_forecasters(sample)
    if longer:
        _keep_rare_routine(own.forecasters, sensors, longer)
    _watch_constants(own.forecasters, sensors["pace"] == 0)
    outside = None
    if outer := [rows.forecasts.T for rows in series if rows.forecasts is not None]:
        forecasts = standardised(np.concatenate(outer, 1).copy(order="C"), location, scale)
        outside = Outside.fit(sample, own, forecasts)
    joint = Joint.fit(sample, own, company) if company > 1 else None
    forecasters = np.stack([own.forecasters] * 2, 1)
    forecasters["swings"][:, 0] = own.forecasters["wanders"]
    optimism = cycles.cycles["optimism"]
    forecasters[cycles.channels, 0] = widened(forecasters[cycles.channels, 0], optimism)
    # Slow errors differ from cycle to cycle, so faint limits rest on few, and are widened twice.
    forecasters["shift_limits"][cycles.channels, 0] *= optimism[:, None]
    forecasters["usual_energy"][cycles.channels, 0] *= optimism**2
    seasonal, is_brief = (given[Given.PROFILE] != 0).any(1), np.zeros(len(values), dtype=bool)
    # A fallback must have seen many whole cycles, and more rows only cost time.
    is_brief[cycles.channels] = robust.OFTEN * cycles.cycles["period"] <= robust.ENOUGH
    for chosen, rows in (
        (seasonal & is_brief, robust.ENOUGH),
        (seasonal & ~is_brief, robust.RECENT),
    ):
        if chosen.any():
            plain = given[:, chosen, -rows:]
            plain[Given.READING][own.masked[chosen, -rows:]] = np.nan
            plain[Given.PROFILE], plain[Given.BLUR] = 0, plain[Given.ROUNDING]
            forecasters[chosen, 1] = fit_fallbacks(Sample.of(plain, steps[-rows:], sample.rarity))
    return Expectation(location, scale, sensors, calendar, cycles, forecasters, joint, outside)


def _keep_rare_routine(models: np.ndarray, sensors: np.ndarray, longer: Expectation) -> None:
    """Go on allowing the jumps, rests and silences that were routine over more rows than these."""
    before = longer.forecasters[:, 0]
    unseen = (models["routine_sizes"][..., 1] == 0) & (before["routine_sizes"][..., 1] > 0)
    ends = before["routine_ends"] + (before["level"] - models["level"])[:, None, None]
    models["routine_sizes"][unseen] = before["routine_sizes"][unseen]
    models["routine_ends"][unseen] = ends[unseen]
    has_jumps = unseen.any(1)
    models["range"][has_jumps] = np.maximum(models["range"], before["range"])[has_jumps]
    for name in ("longest_rest", "longest_repeat", "longest_silence"):
        sensors[name] = np.maximum(sensors[name], longer.sensors[name])


def _watch_constants(models: np.ndarray, constant: Mask) -> None:
    """Expect a constant to stay where it is. Having no scale, a modest move is flagged briefly."""
    models["weights"][constant], models["range"][constant] = np.eye(MEMORY)[0], np.inf
    models["wanders"][constant], models["widest"][constant] = True, 1
    models["patience"][constant] = _CONSTANT_PATIENCE
    models["first_band"][constant] = 0


def _units(readings: Floats) -> tuple[Floats, Floats]:
    """Return the median and a spread. A constant channel has only its value to go by."""
    location = robust.median(readings)[:, None]
    distances = np.abs(readings - location)
    scale = robust.median(np.where(distances > 1e-14 * np.abs(location), distances, np.nan))[
        :, None
    ]
    return location, np.where(scale > 0, scale, np.where(location != 0, np.abs(location), 1))


def _evenly_spaced(values: Floats, steps: Ints) -> Floats:
    """Return the longest series, with NaN for the rows that it skips, unless those are most."""
    edges = np.r_[np.flatnonzero(steps == 0), len(steps)]
    longest = int(np.diff(edges).argmax())
    rows = slice(edges[longest], edges[longest + 1])
    places = np.cumsum(steps[rows])
    if places[-1] > 3 * len(places):
        return values[:, rows]
    spaced = np.full((len(values), places[-1] + 1), np.nan)
    spaced[:, places] = values[:, rows]
    return spaced
