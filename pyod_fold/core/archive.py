"""A bounded sample of the rows that a model has learnt from, so that it can learn more."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .data.rows import Floats, Ints, Mask, Rows
from .expectation import robust

_ROWS, _READINGS = 16_384, 1 << 20
_FEWEST_ROWS = 4096
_OLDER_STRETCHES = 4


@dataclass(frozen=True)
class Archive:
    """Stretches of rows, oldest first."""

    untimed: list[Rows]
    steps: list[bytes | None]
    """Each one's times as compressed differences, which mostly repeat."""
    is_whole: bool
    """Whether no row has been dropped."""

    @classmethod
    def of(cls, series: Sequence[Rows], flags: Sequence[Mask], is_whole: bool = True) -> Self:
        """Copy the newest rows, and the older stretches least like those and each other."""
        room = capacity(series[0].width)
        if sum(map(len, series)) <= room:
            return cls._holding(series, is_whole)
        size = room // (2 * _OLDER_STRETCHES)
        stretches = [
            (number, slice(max(0, stop - size), stop))
            for number, rows in enumerate(series)
            for stop in range((len(rows) - 1) % size + 1, len(rows) + 1, size)
        ]
        summaries = np.stack([_summary(series[n][own], flags[n][own]) for n, own in stretches])
        lengths = np.array([own.stop - own.start for _, own in stretches])
        kept = _most_varied(summaries, lengths, room)

        pieces: list[Rows] = []
        for place in np.flatnonzero(kept):
            number, own = stretches[place]
            follows = own.start > 0 and kept[place - 1]
            pieces.append(series[number][own].following(pieces.pop() if follows else None))
        return cls._holding(pieces, False)

    @classmethod
    def _holding(cls, series: Sequence[Rows], is_whole: bool) -> Self:
        untimed = [replace(rows, times=None).following(None) for rows in series]
        return cls(untimed, [_packed(rows.times) for rows in series], is_whole)

    @property
    def series(self) -> list[Rows]:
        """The stretches, with their times."""
        each = zip(self.untimed, self.steps, strict=True)
        return [replace(rows, times=_unpacked(steps)) for rows, steps in each]

    def __len__(self) -> int:
        return sum(map(len, self.untimed))


def capacity(channels: int) -> int:
    """Return the most rows that an archive holds."""
    return int(np.clip(_READINGS // channels, _FEWEST_ROWS, _ROWS))


def _packed(times: Ints | None) -> bytes | None:
    return None if times is None else zlib.compress(np.diff(times, prepend=0).astype("<i8"), 1)


def _unpacked(steps: bytes | None) -> Ints | None:
    return None if steps is None else np.frombuffer(zlib.decompress(steps), "<i8").cumsum()


def _summary(rows: Rows, flags: Mask) -> Floats:
    """Describe a stretch without its faults, which would make it stand out and be kept."""
    values = np.where(flags[:, None], np.nan, rows.values).T
    levels, pace = robust.quantiles(values, 0.1, 0.5, 0.9), robust.spread(np.diff(values))
    return np.r_[levels.ravel(), pace] * (np.nan if flags.mean() > 0.5 else 1)


def _most_varied(summaries: Floats, lengths: np.ndarray, room: int) -> Mask:
    """Mark the newest stretches, for half the room, and then others by farthest-point sampling."""
    scaled = summaries / (robust.spread((summaries - robust.median(summaries.T)).T) + 1e-300)
    order = list(np.flatnonzero(lengths[::-1].cumsum()[::-1] <= room // 2))
    kept, distances = np.zeros(len(lengths), dtype=bool), np.full(len(lengths), np.inf)
    distances[np.isnan(summaries[:, 0])] = -1
    while (
        lengths[kept].sum() + lengths[place := order.pop() if order else distances.argmax()] <= room
    ):
        kept[place] = True
        distances = np.fmin(distances, np.abs(scaled - scaled[place]).max(1))
        distances[place] = -np.inf
    return kept
