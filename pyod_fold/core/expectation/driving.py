"""The scan that judges channels by their sources, and blames only the one that is at fault."""

from typing import NamedTuple

import numpy as np

from ..data.rows import Floats, Ints, Mask
from ..kernels import compiled, in_place
from .filter import run_filter
from .records import Found, Given

_FADING = 0.95  # Of a tied channel's blame in each row, as the errors that it caused fade.
_FOUND = len(Found)

DRIVER = np.dtype(
    [
        ("last", "f8"),  # Its reading in the row before, or NaN if that was not trusted.
        ("blame", "f8"),  # Its strongest evidence of late, over the limit.
        ("bias", "f8"),  # By how much it is known to read too high.
    ]
)


class Links(NamedTuple):
    """Which channels drive which. All parts have a first axis of driven channels."""

    channels: Ints
    sources: Ints
    is_exact: Mask
    """Whether the sources give a channel exactly, as a valve's "open" gives its "closed"."""
    balance: Floats
    """For a channel that is tied to its sources' modes, the weights that give its level."""


@compiled
def driven_inputs(given: Floats, found: Floats, links: Links) -> Floats:
    """Return the filter's input for the driven channels, as yet without their drive."""
    inputs = np.empty((len(given), len(links.channels), given.shape[2]))
    for own in range(len(links.channels)):
        for row in range(given.shape[2]):
            _prepare(given[:, :, row], found[:, :, row], links, own, inputs[:, own, row])
    return inputs


@compiled
def run_driven(
    given: Floats,
    steps: Ints,
    found: Floats,
    links: Links,
    weights: Floats,
    forecasters: np.ndarray,
    drivers: np.ndarray,
    filters: np.ndarray,
    adaptation: int,
) -> None:
    """Go a row at a time, since a bias that is found in one row is allowed for in the next."""
    inputs, joint = np.empty((len(given), len(filters), 1)), np.empty((_FOUND, len(filters), 1))
    adaptations = np.full(len(filters), adaptation)
    for row in range(len(steps)):
        if steps[row] == 0:
            for driver in drivers:
                driver.blame = driver.bias = 0.0
        now, own = given[:, :, row], found[:, :, row]
        _drive(now, own, links, weights, forecasters, drivers, steps[row] == 1, inputs[:, :, 0])
        run_filter(inputs, steps[row : row + 1], forecasters, filters, adaptations, joint)
        _blame(joint[:, :, 0], links, forecasters, drivers, filters)
        _merge(own, joint[:, :, 0], inputs[:, :, 0], links, forecasters, drivers, filters)


@in_place
def _trusted(given: Floats, found: Floats, channel: int) -> float:
    is_masked = abs(found[Found.SHARP, channel]) > 1 or given[Given.STUCK, channel] > 1
    return np.nan if is_masked else given[Given.READING, channel]


@in_place
def _prepare(given: Floats, found: Floats, links: Links, own: int, inputs: Floats) -> None:
    """Write one channel's `inputs`, from one row's (signals, channels)."""
    count, jumps, is_exact = links.sources.shape[1], 0, links.is_exact[own]
    for signal in range(len(given)):
        inputs[signal] = given[signal, links.channels[own]]
    inputs[Given.PROFILE] = 0
    inputs[Given.BLUR] = inputs[Given.ROUNDING] = inputs[Given.ROUNDING] * (not is_exact)
    for place in range(count):
        source = links.sources[own, place]
        level = _trusted(given, found, source)
        level = found[Found.VALUE, source] if np.isnan(level) else level
        inputs[Given.PROFILE] += links.balance[own, place] * level
        jumps += found[Found.ROUTINE, source] > 0 or found[Found.ERROR, source] > 0.5
    # One source that jumps may be faulty. Half of four, or most of fewer, change mode.
    inputs[Given.CHANGING] = jumps / count > 0.4 + 0.2 * (count < 4) and not is_exact


@in_place
def _drive(
    given: Floats,
    found: Floats,
    links: Links,
    weights: Floats,
    forecasters: np.ndarray,
    drivers: np.ndarray,
    follows_on: bool,
    inputs: Floats,
) -> None:
    """Write one row's `inputs`, with the sources' trusted readings weighed in."""
    count = links.sources.shape[1]
    for own in range(len(weights)):
        _prepare(given, found, links, own, inputs[:, own])
        drive, is_tied = 0.0, forecasters[own, 0].is_tied
        for place in range(count):
            source, lagged = links.sources[own, place], weights[own, count + place]
            last, bias = drivers[source].last if follows_on else np.nan, drivers[source].bias
            drive += weights[own, place] * (_trusted(given, found, source) - bias)
            drive += lagged * (last - bias) if lagged else 0.0
            inputs[Given.PROFILE, own] -= links.balance[own, place] * bias
        # Its profile follows a change of mode, and its drive has learnt only from noise.
        inputs[Given.DRIVE, own] = drive * (not (is_tied and inputs[Given.CHANGING, own]))
    for channel in range(len(drivers)):
        drivers[channel].last = _trusted(given, found, channel)


@in_place
def _blame(
    joint: Floats, links: Links, forecasters: np.ndarray, drivers: np.ndarray, filters: np.ndarray
) -> None:
    """Note how far out each channel is."""
    for own, channel in enumerate(links.channels):
        driver, seen = drivers[channel], joint[:, own]
        size = max(abs(seen[Found.SHARP]), abs(seen[Found.SHIFT]), seen[Found.NOISE])
        if forecasters[own, 0].is_tied:
            # The row in which a bias ends misleads the others as much as its first did.
            ended = abs(driver.bias - filters[own].offset) * (not filters[own].masked)
            reach = (seen[Found.HIGH] - seen[Found.LOW]) / 2
            size = max(size, _FADING * driver.blame, ended / reach if ended else 0.0)
        driver.blame = size


@in_place
def _merge(
    found: Floats,
    joint: Floats,
    inputs: Floats,
    links: Links,
    forecasters: np.ndarray,
    drivers: np.ndarray,
    filters: np.ndarray,
) -> None:
    """Take the joint forecast and the stronger evidence, unless a source is to blame.

    A tied channel that is itself to blame is noted as biased.
    """
    for own, channel in enumerate(links.channels):
        driver, is_tied = drivers[channel], forecasters[own, 0].is_tied
        is_mute = np.isnan(inputs[Given.DRIVE, own]) or abs(found[Found.SHARP, channel]) > 1
        # A fault spoils the forecasts that it drives too, so only the furthest out is blamed.
        for source in links.sources[own]:
            is_mute |= drivers[source].blame > max(driver.blame, 1)
        if is_mute and (links.is_exact[own] or is_tied):  # Windows would blame it too.
            found[Found.EXPLAINS, channel] = 1
        if is_tied:
            error = inputs[Given.READING, own] - joint[Found.VALUE, own]
            is_off = abs(joint[Found.SHARP, own]) > 1 and not is_mute
            driver.bias = filters[own].offset + (error if is_off else 0.0)
        for signal in range(0 if is_mute else len(found)):
            if signal < Found.SHARP or abs(joint[signal, own]) > abs(found[signal, channel]):
                found[signal, channel] = joint[signal, own]
