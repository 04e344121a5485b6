"""Refuse a table whose rows belong to several series, as in (id, time, value)."""

import re
from collections.abc import Hashable
from itertools import chain, combinations

import numpy as np
import pandas as pd

from ..core.data.rows import Ints, Mask
from .time_columns import Source

_ID_NAME = re.compile(r"(?i:(^|[ _])id)$|[a-z]I[dD]$")
# Beside a coarse stamp these tell rows apart too, but as the rest of their time.
_PART_OF_TIME = re.compile(
    r"(?<![a-z])(hour|hr|minute|(milli|micro)?sec(ond)?|ms|millis|day|month|period)s?(?![a-z])",
    re.I,
)
_FEWEST_ROWS = 8  # To an id. With fewer, any reading would tell apart the rows of one time.
_MOST_REPEATS = 0.05  # Of the rows: each series may have some repeated times of its own.
_MOST_PAIRED = 8  # Candidates tried in pairs, such as store and item.


def refuse_several_series(frame: pd.DataFrame, source: Source, timed: Mask, ticks: Ints) -> None:
    """Raise if some column or index level says which series each row belongs to.

    `ticks` are the times of the `timed` rows.
    """
    clock = [column.name for column in source.columns]
    if frame.index.nlevels > len(clock) and frame.index.nlevels > 1:
        for level, name in enumerate(frame.index.names):
            values = frame.index.get_level_values(level)
            is_time = any(values.equals(pd.Index(column)) for column in source.columns)
            if not is_time and any(n in frame.index.names for n in clock) and values.nunique() > 1:
                raise _several_series([level if name is None else name], values.unique())

    shares_times = not (ticks[1:] > ticks[:-1]).all() and 4 * len(pd.unique(ticks)) < 3 * len(ticks)
    names = [
        name
        for name in frame.columns
        if name not in source.not_channels and (shares_times or _ID_NAME.search(str(name).strip()))
    ]
    codes = {
        name: _codes(frame[name][timed]) for name in names if not _PART_OF_TIME.search(str(name))
    }
    labels = {name: each for name, each in codes.items() if each is not None}
    found = _telling_apart(labels, ticks) if shares_times else _taking_turns(labels, ticks)
    if found:
        raise _several_series(found, frame[found[0]].dropna().unique())


def _codes(column: pd.Series) -> Ints | None:
    """Return a code for each row, if the column's values could be the names of series."""
    if column.dtype.kind == "f" and (column % 1 > 0).any():
        return None
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return codes if 1 < len(values) <= len(codes) / _FEWEST_ROWS else None


def _telling_apart(labels: dict[Hashable, Ints], ticks: Ints) -> list[Hashable]:
    """Return the columns that have about one value for each of the rows that share a time."""
    times = pd.factorize(ticks)[0]
    most_values = 2 * np.bincount(times).max()
    few = [name for name, codes in labels.items() if codes.max() < most_values]
    for names in chain(combinations(few, 1), combinations(few[:_MOST_PAIRED], 2)):
        ids = pd.factorize(labels[names[0]] * most_values + labels[names[-1]])[0]
        repeats = 1 - len(pd.unique(ids * len(times) + times)) / len(times)
        if ids.max() < most_values and repeats <= _MOST_REPEATS:
            return list(names)
    return []


def _taking_turns(labels: dict[Hashable, Ints], ticks: Ints) -> list[Hashable]:
    """Return an id that keeps changing, as where sensors report at moments of their own.

    The id of a batch or a recipe in one series holds its value for many rows.
    """
    for name, codes in labels.items():
        if np.mean(np.diff(codes[ticks.argsort(kind="stable")]) != 0) > 1 / 3:
            return [name]
    return []


def _several_series(names: list[Hashable], values: pd.Index | np.ndarray) -> ValueError:
    name = names[0] if len(names) == 1 else names
    return ValueError(
        f"The data holds several series, told apart by {name!r} "
        f"({', '.join(map(str, values[:3]))}{', ...' * (len(values) > 3)}). For a detector each, "
        f"use score_fleet(..., id_column={name!r}). For one detector, pivot the series into "
        f"columns or pass them as a list. If it is one series after all, drop {name!r}."
    )
