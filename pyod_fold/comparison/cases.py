"""Read each series of a comparison once, with its labels and its protocol."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from ..core.data.rows import Mask
from ..metrics import vus_window
from ..parameters import is_number
from ..reading import Table, read_training
from .alignment import aligned


@dataclass(frozen=True)
class Case:
    """One series, as every detector gets it."""

    table: Table
    original: Any
    """The series as the user gave it."""
    train_length: int


@dataclass(frozen=True)
class Truth:
    """What scores are judged by. It stays apart from `Case`, so that no detector can see it."""

    labels: Mask
    window: int


def for_each(keys: Sequence[Hashable], given: Any, what: str) -> dict[Hashable, Any]:
    """Return one value for each series: by name, or in order if `keys` is a range."""
    if isinstance(given, pd.Series) and given.index.nlevels == 1:
        # A column of a table of series has row numbers, and a list of series has no names.
        is_numbered = given.index.dtype.kind in "iu" and not any(map(is_number, keys))
        if is_numbered or isinstance(keys, range):
            given = given.tolist()
    if isinstance(given, Mapping | pd.Series | pd.DataFrame):
        if missing := [key for key in keys if key not in given]:
            raise ValueError(f"Series {missing[0]!r} has no entry in {what}. Pass one for each.")
        return {key: given[key] for key in keys}
    listed = list(given) if is_list_like(given) else [given] * len(keys)
    if len(listed) != len(keys):
        raise ValueError(f"Got {len(keys)} series but {len(listed)} {what}. Pass one for each.")
    return dict(zip(keys, listed, strict=True))


def read_case(series: Any, train_length: Any, time_column: Any) -> Case:
    """Read one series."""
    (table,) = read_training(series, time_column)
    rows = len(table.rows)
    length = rows if train_length is None else train_length
    if not (is_number(length) and 0 < length <= rows and int(length) == length):
        raise ValueError(f"train_length must be from 1 to {rows} rows; got {length!r}.")
    return Case(table, series, int(length))


def read_truth(labels: Any, window: Any, table: Table) -> Truth:
    """Read the labels of one series."""
    matrix = aligned(labels, table, "labels")
    if matrix.shape[1] != 1:
        raise ValueError(f"labels must be one column, but are {matrix.shape[1]}. Pass just that.")
    marks = matrix[:, 0]
    if (missing := np.isnan(marks)).any():
        raise ValueError(
            f"{missing.sum()} of {len(marks)} rows have no label, the first at "
            f"{table.row_names[missing.argmax()]}. Label them, with 0 if they are normal, or drop "
            "them from the data. Labels with an index are matched by it, and an array by position."
        )
    if not (known := np.isin(marks, (0, 1))).all():
        raise ValueError(f"labels must be 0 or 1; found {marks[~known][0]:g}.")
    names = list(labels.columns) if hasattr(labels, "columns") else [getattr(labels, "name", None)]
    for name, channel in zip(table.layout.names, table.rows.values.T, strict=True):
        # Unnamed columns are called 0 or "0", and may equal the labels by design, in made-up data.
        if name in names and not str(name).isdigit() and np.array_equal(channel, marks):
            raise ValueError(f"The data holds the labels, as column {name!r}. Drop it.")
    return Truth(marks == 1, vus_window(table.rows.values) if window is None else window)
