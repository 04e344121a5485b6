"""Measures of ranking and alarm quality. VUS-PR is as the TSB-AD benchmark defines it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.signal import argrelmax, correlate

from .core.data.runs import runs

__all__ = ["AlarmQuality", "EventQuality", "alarm_quality", "event_quality", "vus_pr", "vus_window"]

_THRESHOLDS = 250


class AlarmQuality(NamedTuple):
    """How well flagged rows match labelled ones. A measure with no rows to judge is NaN."""

    f1: float
    """Point-wise F1, never point-adjusted."""
    false_alarms: float
    """Share of normal rows flagged."""
    caught: float
    """1 if any anomalous row is flagged, else 0."""


def alarm_quality(labels: ArrayLike, flags: ArrayLike) -> AlarmQuality:
    """Compare a detector's 0/1 flags with 0/1 labels, row by row.

    Examples
    --------
    >>> alarm_quality([0, 0, 1, 1], [0, 1, 1, 0])
    AlarmQuality(f1=0.5, false_alarms=0.5, caught=1.0)
    """
    anomalous, values = _checked(labels, flags)
    flagged = values > 0
    hits = int((flagged & anomalous).sum())
    false_alarms = np.nan if anomalous.all() else float(flagged[~anomalous].mean())
    if not anomalous.any():
        return AlarmQuality(np.nan, false_alarms, np.nan)
    f1 = 2 * hits / int(flagged.sum() + anomalous.sum())
    return AlarmQuality(f1, false_alarms, float(hits > 0))


class EventQuality(NamedTuple):
    """How well runs of flagged rows match events, which are runs of anomalous rows."""

    event_recall: float
    """Share of events with a flagged row."""
    event_precision: float
    """Share of runs of flags that touch an event, or 0 if nothing is flagged."""
    delay: float
    """Mean rows from an event's start to its first flag. A missed event counts its length."""


def event_quality(labels: ArrayLike, flags: ArrayLike) -> EventQuality:
    """Compare a detector's 0/1 flags with 0/1 labels, event by event. NaN without an event.

    Flagging every row is perfect by these measures, so report the false alarms beside them.

    Examples
    --------
    >>> event_quality([0, 1, 1, 1, 0, 0, 1, 1], [0, 0, 1, 0, 0, 1, 0, 0])
    EventQuality(event_recall=0.5, event_precision=0.5, delay=1.5)
    """
    anomalous, values = _checked(labels, flags)
    if not anomalous.any():
        return EventQuality(np.nan, np.nan, np.nan)
    flagged = values > 0
    delays, caught = _first_marks(anomalous, flagged)
    _, true = _first_marks(flagged, anomalous)
    precision = float(true.mean()) if len(true) else 0.0
    return EventQuality(float(caught.mean()), precision, float(delays.mean()))


def vus_pr(labels: ArrayLike, scores: ArrayLike, window: int) -> float:
    """Volume under the precision-recall surface.

    The mean, over buffer widths 0 to `window`, of an average precision that gives partial
    credit to flagged rows within half a buffer of an anomaly.

    Parameters
    ----------
    labels : array of shape (n_rows,)
        1 for anomalous rows, 0 for normal ones.
    scores : array of shape (n_rows,)
        Higher is more anomalous.
    window : int
        The widest buffer. `vus_window` gives the benchmark's choice.

    Examples
    --------
    >>> t = np.arange(1000)
    >>> round(vus_pr(t == 500, -abs(t - 503), window=10), 4)
    0.4432
    """
    anomalous, values = _checked(labels, scores)
    if not isinstance(window, int | np.integer) or window < 0:
        raise ValueError(f"window must be a whole number of rows, 0 or more; got {window!r}.")
    if not anomalous.any():
        raise ValueError("labels hold no anomaly, so VUS-PR is undefined.")

    ascending = np.sort(values)
    thresholds = ascending[::-1][np.linspace(0, len(values) - 1, _THRESHOLDS).astype(int)]
    flagged = len(values) - np.searchsorted(ascending, thresholds)

    def first_flagging(of: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.searchsorted(-thresholds, -of)

    def running_total(first: NDArray[np.intp], weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(first, weights, _THRESHOLDS).cumsum()

    starts, stops = runs(anomalous)
    rows, nearest, crowded = _buffer_rows(anomalous, starts, stops, window // 2)
    buffer_first = first_flagging(values[rows])
    hits = running_total(first_flagging(values[anomalous]))
    peaks = np.maximum.reduceat(np.where(anomalous, values, -np.inf), starts)

    areas = []
    for width in range(window + 1):
        half = width // 2
        # One weight is at least sqrt(1/2), so a row within reach of two edges is capped at 1.
        reached = nearest <= half
        weights = np.sqrt(1 - nearest[reached] / max(width, 1))
        weights[crowded[reached] <= half] = 1
        near = running_total(buffer_first[reached], weights)

        for edge in (starts - half, stops - 1 + half):
            peaks = np.maximum(peaks, values[edge.clip(0, len(values) - 1)])
        apart = np.flatnonzero(np.r_[True, starts[1:] - half >= stops[:-1] + half])
        found = running_total(first_flagging(np.maximum.reduceat(peaks, apart))) / len(apart)

        recall = np.minimum(1, (hits + near) / (hits[-1] + near / 2)) * found
        areas.append(np.diff(recall, prepend=0) @ ((hits + near) / flagged))
    return float(np.mean(areas))


def vus_window(values: ArrayLike) -> int:
    """Return the buffer that TSB-AD gives a series: its first channel's period, or 125."""
    signal = np.asarray(values, dtype=float)[:20_000]
    signal = np.nan_to_num(signal.reshape(len(signal), -1)[:, 0])
    signal = signal - signal.mean()
    autocorrelation = correlate(signal, signal)[len(signal) - 1 :][3:401]
    peaks = argrelmax(autocorrelation)[0]
    lag = 3 + int(peaks[autocorrelation[peaks].argmax()]) if len(peaks) else 0
    return lag if 6 <= lag <= 303 else 125


def _first_marks(
    spans: NDArray[np.bool_], marks: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return how many rows of each run in `spans` precede any mark, and whether it holds one."""
    starts, stops = runs(spans)
    places = np.append(np.flatnonzero(marks), len(marks))
    first = places[places.searchsorted(starts)]
    return np.minimum(first, stops) - starts, first < stops


def _buffer_rows(
    anomalous: NDArray[np.bool_], starts: NDArray[np.intp], stops: NDArray[np.intp], reach: int
) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]:
    """Return normal rows within `reach` of an anomaly, and steps to their two nearest ones."""
    edges = np.zeros(len(anomalous) + 1, dtype=np.int32)
    np.add.at(edges, (starts - reach).clip(min=0), 1)
    np.add.at(edges, (stops + reach).clip(max=len(anomalous)), -1)
    rows = np.flatnonzero((edges[:-1].cumsum() > 0) & ~anomalous)

    following = np.searchsorted(starts, rows)
    ends = np.r_[-np.inf, -np.inf, stops - 1]
    begins = np.r_[starts, np.inf, np.inf]
    before = [rows - ends[following + skip] for skip in (0, 1)]
    after = [begins[following + skip] - rows for skip in (0, 1)]
    nearest, second = np.sort(before + after, axis=0)[:2]
    return rows, nearest, second


def _checked(labels: ArrayLike, scores: ArrayLike) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    marks, values = np.ravel(labels), np.ravel(scores).astype(float)
    if len(marks) != len(values):
        raise ValueError(f"Got {len(marks)} labels but {len(values)} scores; pass one per row.")
    if not ((marks == 0) | (marks == 1)).all():
        raise ValueError(f"labels must be 0 or 1; found {marks[(marks != 0) & (marks != 1)][0]}.")
    if np.isnan(values).any():
        raise ValueError(f"scores hold NaN, first at row {np.isnan(values).argmax()}.")
    return marks == 1, values
