"""Turn whatever holds one series into a DataFrame or a matrix."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.sparse import issparse

ROW_LABEL = "Index"  # As `DataFrame.itertuples` calls it.
_SHORTEST_SERIES = 32


def is_many(data: Any) -> bool:
    """Tell a list of series from a list of rows."""
    if not isinstance(data, list | tuple) or not data:
        return False
    first = data[0]
    if not hasattr(first, "shape"):
        is_read = hasattr(type(first), "row_names")  # A `Table`.
        return is_read or is_dict_of_columns(first) or is_records(first)
    if not isinstance(first, np.ndarray | np.generic) or first.ndim != 1:
        return len(first.shape) > 0
    if first.size > len(data) or any(len(item) != first.size for item in data):
        return True
    if first.size >= _SHORTEST_SERIES:
        raise ValueError(
            f"A list of {len(data)} arrays of length {first.size} could be rows or series. For "
            "rows, pass numpy.stack(data). For series, give each the shape (rows, 1)."
        )
    return False


def is_dict_of_columns(data: Any) -> bool:
    """Tell {name: values} from a record, which is {name: value}."""
    return isinstance(data, Mapping) and is_list_like(next(iter(data.values()), None))


def is_record(row: Any) -> bool:
    """Tell whether this is one row, with its values by name."""
    is_named = hasattr(type(row), "_asdict") or isinstance(row, Mapping | pd.Series)
    return is_named and not is_dict_of_columns(row)


def is_records(data: Any) -> bool:
    """Tell whether this is a list of records."""
    return isinstance(data, list | tuple) and bool(data) and is_record(data[0])


def has_named_columns(data: Any) -> bool:
    """Tell whether `as_frame` takes this."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if isinstance(data, list | tuple):
        return is_records(data) and not is_many(data)
    return hasattr(data, "columns") or (isinstance(data, Mapping) and not issparse(data))


def as_frame(data: Any) -> pd.DataFrame:
    """Return a table of any library, a dict of columns or a list of records as a DataFrame."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "time_index"):  # A Darts TimeSeries.
        return pd.DataFrame(np.median(data.all_values(), axis=2), data.time_index, data.components)
    if hasattr(data, "column_names"):  # Arrow's `columns` are the values, not the names.
        return data.to_pandas()
    if hasattr(data, "columns"):
        return pd.DataFrame({name: np.asarray(data[name]) for name in data.columns})
    if is_records(data):
        # A dict's keys are all the user's own, even one called "Index".
        return from_records(data, list(data[0]) if isinstance(data[0], Mapping) else ())
    try:
        return pd.DataFrame(data)
    except ValueError as error:
        raise ValueError(
            f"A dict must hold one series, as columns of equal length ({error}). "
            "Pass several series as a list, or to score_fleet."
        ) from error


def from_records(records: Sequence[Any], channels: Sequence[Hashable] = ()) -> pd.DataFrame:
    """Return records as a DataFrame, with the row labels that they came with."""
    frame = pd.DataFrame([as_dict(row) for row in records])
    are_labelled = ROW_LABEL in frame and ROW_LABEL not in channels
    return frame.set_index(ROW_LABEL).rename_axis(None) if are_labelled else frame


def as_dict(row: Any) -> dict[Any, Any]:
    """Return a record's values by name."""
    if isinstance(row, pd.Series):
        return dict(zip(row.index.tolist(), row.tolist(), strict=True)) | (
            {ROW_LABEL: row.name} if isinstance(row.name, datetime) else {}
        )
    return dict(row if isinstance(row, Mapping) else row._asdict())


def as_matrix(data: Any) -> np.ndarray:
    """Return unnamed values in the shape (rows, columns)."""
    if issparse(data):
        raise TypeError("sparse matrices are not time series. Convert with .toarray() first.")
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    array = np.asarray(data)
    if array.ndim not in (1, 2):
        raise ValueError(
            f"Expected an array of shape (rows,) or (rows, channels), got {array.shape}. "
            "Pass several series as a list."
        )
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported. Pass real and imaginary parts as channels.")
    return array[:, None] if array.ndim == 1 else array
