"""Daily, weekly, monthly and yearly patterns, in local time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.clock import Clock
from ..data.rows import Floats, Ints, Mask
from . import robust
from .profiles import FEWEST_CYCLES, detrended, fit_profile, gain

DAY = 86_400
_MOST_DAILY_SLOTS = 1440
_WORTHWHILE = 0.1  # Of the variance that is left.
_YEAR = 365.25 * DAY
_THURSDAY, _SATURDAY = 3, 5  # Days since Monday. Time began on a Thursday.
_RIVALS = (
    (7 * DAY, DAY, ("day", "workday", "week")),
    (_YEAR / 12, _YEAR / 12, ("month",)),
    (_YEAR, _YEAR, ("months", "year")),
)
"""The longest and the shortest cycle among seasons of which a channel takes at most one."""
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])


@dataclass(frozen=True)
class Season:
    """One pattern, of shape (channels, slots). It is 0 in channels that do not follow it."""

    name: str
    means: Floats


@dataclass(frozen=True)
class Calendar:
    """The seasons that predicted held-out cycles."""

    clock: Clock
    daily_slots: int
    seasons: list[Season]
    follows: Mask
    """The channels that have a season."""
    growth: Floats
    """By what share each channel's seasons grow over the length of the training data."""
    middle: Any
    """Of the training times, as is the span: a number, or (channels, 1) if those differ."""
    span: Any

    @classmethod
    def fit(
        cls, values: Floats, times: Ints, clock: Clock, known: Calendar | None = None
    ) -> tuple[Self, Floats]:
        """Return the calendar, and what it expects of each training row without having seen it.

        One that is `known` from longer training is kept, and corrected where these rows differ.
        """
        seconds = local_seconds(times, clock)
        step = max(float(np.median(np.abs(np.diff(seconds)))), 1)
        daily_slots = int(np.clip(round(DAY / step), 1, _MOST_DAILY_SLOTS))
        span, held_out, seasons = float(np.ptp(seconds)) + step, np.zeros_like(values), []
        follows, wave = np.zeros(len(values), dtype=bool), np.zeros_like(values)
        middle = float(seconds.min()) + span / 2
        if known:
            daily_slots, follows = known.daily_slots, known.follows.copy()
            size = known._size(np.array([middle])) * follows[:, None]
            seasons = [Season(season.name, season.means * size) for season in known.seasons]
            held_out += known._sum(seconds) * size
            wave = detrended(values - held_out, seconds, span) + held_out
        for cycle, shortest, names in _RIVALS:
            cycle = cycle if span >= 2 * cycle else shortest
            if span < (FEWEST_CYCLES - 0.1) * shortest or step > cycle / 3:
                continue
            level_free = detrended(values - np.nan_to_num(held_out), seconds, cycle)
            chosen, best = _best_seasons(level_free, seconds, names, daily_slots)
            for season, takers in chosen:
                means = np.nan_to_num(season.means) if known else season.means
                means = means + sum(s.means for s in seasons if s.name == season.name)
                seasons = [
                    *(s for s in seasons if s.name != season.name),
                    Season(season.name, means),
                ]
                wave = np.where((takers & ~follows)[:, None], level_free, wave)
                follows |= takers
            held_out += best
        age = (seconds - middle) / span
        growth = _growth(wave, held_out, age)
        calendar = cls(clock, daily_slots, seasons, follows, growth, middle, span)
        return calendar, held_out * (1 + growth[:, None] * age)

    def at(self, times: Ints, clock: Clock) -> Floats:
        """Return (channels, rows). A channel's is NaN where training did not show such a time."""
        if not clock.counts_like(self.clock):
            return np.where(self.follows, np.nan, 0)[:, None].repeat(len(times), 1)
        if clock.zone is not None and self.clock.zone is not None:
            clock = self.clock  # The same instants, whatever zone they are written in.
        seconds = local_seconds(times, clock)
        return self._sum(seconds) * self._size(seconds) if self._grows else self._sum(seconds)

    @cached_property
    def _grows(self) -> bool:
        return bool(self.growth.any())

    def _sum(self, seconds: Floats) -> Any:
        return sum(s.means[:, _slots(s.name, seconds, self.daily_slots)[0]] for s in self.seasons)

    def _size(self, seconds: Floats) -> Floats:
        """Growth is carried on for as long again as it was seen."""
        age = np.minimum(np.maximum((seconds - self.middle) / self.span, -1.5), 1.5)
        return np.maximum(1 + self.growth[:, None] * age, 0)


@dataclass(frozen=True)
class Calendars:
    """Those of lone channels that lie side by side, each with one row at a time of its own."""

    groups: list[tuple[Ints, Calendar]]
    follows: Mask

    @classmethod
    def of(cls, calendars: Sequence[Any]) -> Self:
        """Join those that have the same seasons."""
        alike = defaultdict(list)
        for channel, each in enumerate(calendars):
            if each:
                names = tuple(season.name for season in each.seasons)
                alike[each.clock, each.daily_slots, names].append(channel)
        groups = [(np.array(own), _joined([calendars[n] for n in own])) for own in alike.values()]
        return cls(groups, np.array([each is not None for each in calendars]))

    def at(self, times: Ints, clock: Clock) -> Floats:
        """Return (channels, 1), for one time in each channel."""
        profile = np.zeros((len(times), 1))
        for channels, calendar in self.groups:
            distinct, places = np.unique(times[channels], return_inverse=True)
            profile[channels, 0] = calendar.at(distinct, clock)[np.arange(len(places)), places]
        return profile


def _joined(parts: list[Calendar]) -> Calendar:
    seasons = [
        Season(own[0].name, np.concatenate([season.means for season in own]))
        for own in zip(*(each.seasons for each in parts), strict=True)
    ]
    growth, middle, span = np.array([(*each.growth, each.middle, each.span) for each in parts]).T
    clock, slots, follows = parts[0].clock, parts[0].daily_slots, np.ones(len(parts), dtype=bool)
    return Calendar(clock, slots, seasons, follows, growth, middle[:, None], span[:, None])


def local_seconds(times: Ints, clock: Clock) -> Floats:
    """Return the time on the local clock, which is what schedules keep to."""
    if clock.zone is not None and len(times) == 1:  # A live row, for which pandas is slow.
        offset = datetime.fromtimestamp(times[0] // clock.ticks, clock.zone).utcoffset()
        return times / clock.ticks + (offset or timedelta()).total_seconds()
    if clock.zone is not None:
        instants = pd.DatetimeIndex(times.astype("datetime64[us]"), tz="UTC")
        times = instants.tz_convert(clock.zone).tz_localize(None).to_numpy().astype(np.int64)
    return times / clock.ticks


def _slots(name: str, seconds: Floats, daily: int) -> tuple[Ints, Ints, int]:
    """Return each row's slot and cycle in a season, and the number of slots."""
    # A quarter of a slot's grace suits stamps that jitter around the mark, or lie halfway.
    days, of_day = np.divmod(
        ((seconds * daily / DAY + 0.25 * (daily > 1)) // 1).astype(np.int64), daily
    )
    if name == "day":
        return of_day, days, daily
    weeks, weekday = np.divmod(days + _THURSDAY, 7)
    match name:
        case "workday":
            return of_day + daily * (weekday >= _SATURDAY), days, 2 * daily
        case "week":
            return of_day + daily * weekday, weeks, 7 * daily
    dates = days.astype("datetime64[D]")
    months, years = dates.astype("datetime64[M]"), dates.astype("datetime64[Y]")
    match name:
        case "month":
            return (dates - months).astype(np.int64), months.astype(np.int64), 31
        case "months":
            return (months - years).astype(np.int64), years.astype(np.int64), 12
    # By month and day, so that a leap year moves no holiday.
    of_year = _MONTH_STARTS[(months - years).astype(int)]
    return of_year + (dates - months).astype(np.int64), years.astype(np.int64), 365


def _best_seasons(
    values: Floats, seconds: Floats, names: tuple[str, ...], daily: int
) -> tuple[list[tuple[Season, Mask]], Floats]:
    """Give each channel the best of some seasons, or none. A finer one must beat a coarser."""
    best, choice, profiles = np.zeros_like(values), np.full(len(values), ""), {}
    for name in names:
        slots, cycles, size = _slots(name, seconds, daily)
        visits = np.bincount(np.unique(cycles * size + slots) % size, minlength=size)
        if size == 1 or np.mean(visits[slots] >= FEWEST_CYCLES) < 0.8:
            continue
        profiles[name] = fit_profile(values, slots, cycles, size, 2 if name == "workday" else 1)
        held_out = profiles[name].held_out
        period = len(slots) / (np.ptp(cycles) + 1) * (7 if name == "workday" else 1)
        wins = gain(values - best, values - held_out, period) > _WORTHWHILE
        best, choice = np.where(wins[:, None], held_out, best), np.where(wins, name, choice)
    takers = {name: choice == name for name in profiles if name in choice}
    return [
        (Season(name, np.where(takes[:, None], profiles[name].means, 0)), takes)
        for name, takes in takers.items()
    ], best


def _growth(values: Floats, season: Floats, age: Floats) -> Floats:
    """Regress what the season leaves on season times age, and keep a slope that is significant."""
    errors, feature = values - season, season * age
    reach = 3 * robust.spread(errors)[:, None]
    errors, energy = errors.clip(-reach, reach), np.nansum(feature**2, 1) + robust.TINY
    slope = np.nansum(errors * feature, 1) / energy
    # A sandwich estimate of its error, since noise is often largest where the season is.
    doubt = np.sqrt(np.nansum(((errors - slope[:, None] * feature) * feature) ** 2, 1)) / energy
    return np.where(np.abs(slope) > robust.SIGNIFICANT * doubt, slope, 0)
