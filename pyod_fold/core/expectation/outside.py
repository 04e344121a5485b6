"""A band around an outside forecast, such as a user's model makes, and how far to believe it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..data.rows import Floats, Ints, Mask
from . import robust
from .arbitration import Standing, arbitrate
from .filter import run_filter
from .forecasters import Fitted, Sample, fit_forecasters
from .records import Found, Given

_MODEST = 0.6, 0.85  # Of our error: a lead that is no clear one.
_POORER = 1.25  # Times our error.
_FEWEST_FORECASTS = 32
_OVERFITTED = 1.2  # The slope of our errors on its errors. See `_unseen_errors`.
_EXACT = 0.01  # Of our error.
_RECALLED = 0.005  # The share of readings from which hitting them exactly is no chance.
_NEW_ROWS = 1.3  # Times our error: what a model that memorises misses new rows by, at most.


@dataclass(frozen=True)
class Outside:
    """For each channel, a band around the outside forecast, and how far to believe it."""

    forecasters: np.ndarray
    standings: Ints
    tolerances: Floats
    """The ratio of its recent errors to ours from which it is the model that is failing."""
    is_honest: bool
    """Whether its errors in training are like those to come, so that windows can learn them."""

    @classmethod
    def fit(cls, sample: Sample, own: Fitted, forecasts: Floats) -> Self:
        """Fit on the rows that `own` was fitted on, with their standardised forecasts."""
        readings = sample.given[Given.READING]
        theirs = readings - forecasts
        ours = np.where(own.masked | np.isnan(theirs), np.nan, readings - own.found[Found.VALUE])
        memorised, unseen = _unseen_errors(ours, theirs)
        usual = robust.spread(ours) + robust.TINY
        # A modest lead is what overfitting gives too, and a few forecasts show nothing.
        is_modest = np.digitize(robust.spread(theirs) / usual, _MODEST) == 1
        are_few = robust.count(theirs) < np.maximum(_FEWEST_FORECASTS, robust.count(readings) / 2)
        unseen[is_modest | are_few] = _NEW_ROWS * ours[is_modest | are_few]
        doubted = memorised | is_modest | are_few

        honest = np.where(doubted[:, None] & ~np.isnan(ours), readings - unseen, forecasts)
        about = Sample.of(_about(honest, sample.given), sample.steps, sample.rarity)
        fitted, ratios = fit_forecasters(about), robust.spread(readings - honest) / usual
        standings = np.select(
            [ratios < _MODEST[0], ((ratios < _POORER) | is_modest) & ~(memorised | are_few)],
            [Standing.BETTER, Standing.EQUAL],
            Standing.POORER,
        )
        tolerances = np.maximum(_POORER * ratios, _MODEST[1])
        forecasters = np.stack([fitted.forecasters] * 2, 1)
        return cls(forecasters, standings, tolerances, not doubted.any())

    def weigh(
        self,
        forecasts: Floats,
        given: Floats,
        steps: Ints,
        found: Floats,
        health: Floats,
        filters: np.ndarray,
        states: np.ndarray,
        adaptation: int,
    ) -> None:
        """Replace what we `found` wherever the outside forecast is the one to believe."""
        about, theirs = _about(forecasts, given), np.empty_like(found)
        run_filter(
            about, steps, self.forecasters, filters, np.full(len(filters), adaptation), theirs
        )
        trust = self.standings, self.tolerances, self.is_honest
        arbitrate(about, steps, found, theirs, health, states, *trust)


def _about(forecasts: Floats, given: Floats) -> Floats:
    """Return the filter's input, with the forecasts as its profile."""
    about = given.copy()
    about[Given.READING][np.isnan(forecasts)] = np.nan
    about[Given.PROFILE], about[Given.BLUR] = forecasts, given[Given.ROUNDING]
    about[Given.STUCK] = 0
    return about


def _unseen_errors(ours: Floats, theirs: Floats) -> tuple[Mask, Floats]:
    """Mark the channels that a model memorised, and estimate its errors on rows that it has not.

    A better forecast leaves the noise and removes the rest, so our errors rise one for one with
    its errors. One that has seen the readings shrinks the noise too, so ours rise faster.
    """
    theirs = np.where(np.isnan(ours), np.nan, theirs)
    sizes = [robust.spread(each)[:, None] + robust.TINY for each in (ours, theirs)]
    first, second = (
        np.clip(e / size, -3, 3) for e, size in zip((ours, theirs), sizes, strict=True)
    )
    likeness, shrinking = robust.mean(first * second), (sizes[1] / sizes[0])[:, 0]
    # A small forest hits the readings that all its trees have seen, and misses the others widely.
    hits = (np.abs(theirs) < _EXACT**2 * np.minimum(sizes[1], np.abs(ours))).sum(1)
    is_exact = (shrinking < _EXACT) | (hits > 2 + _RECALLED * robust.count(ours))
    memorised = likeness - 2 / np.sqrt(robust.count(ours) + 1) > _OVERFITTED * shrinking
    shares = np.where(is_exact, _NEW_ROWS, np.minimum(2 * likeness, _NEW_ROWS))
    return memorised | is_exact, shares[:, None] * ours
