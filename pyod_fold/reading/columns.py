"""Find a frame's channels by name, and read them as numbers."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ..core.data.rows import Floats

_UNNAMED = re.compile(r"Unnamed: \d+")
_DURATION = r"-?\d+ days? \+?\d+:"  # As pandas writes one to CSV.


def without_leftovers(frame: pd.DataFrame, keeping: Sequence[Hashable] = ()) -> pd.DataFrame:
    """Drop what saving to CSV leaves behind: row numbers, and an empty column at the end."""
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"Column {name!r} appears more than once. Give each column its own name.")
    unnamed = [name for name in frame.columns if _UNNAMED.fullmatch(str(name))]
    leftovers = [n for n in unnamed if n not in keeping and _numbers_rows(frame[n].dropna())]
    return frame.drop(columns=leftovers) if leftovers else frame


def as_spelt(found: Sequence[Hashable], wanted: Sequence[Hashable]) -> list[Hashable]:
    """Return the wanted names as they were found. Letter case and padding may differ."""
    present, exact = set(found), set(wanted)
    spare = {_plain(name): name for name in found if name not in exact}
    return [name if name in present else spare.get(_plain(name), name) for name in wanted]


def match(
    found: Sequence[Hashable], wanted: Sequence[Hashable], ignores_extra: bool = False
) -> list[Hashable]:
    """Return the found names in the wanted order, or say how the two differ."""
    matched = as_spelt(found, wanted)
    present, used = set(found), set(matched)
    missing = [name for name in matched if name not in present]
    extra = [] if ignores_extra else [name for name in found if name not in used]
    problems = []
    if missing:
        problems.append(f"Columns {missing} were there in training but are missing: add them.")
    if extra:
        problems.append(f"Columns {extra} were not there in training: drop them, or fit again.")
    if problems:
        raise ValueError(" ".join(problems))
    return matched


def numbers(frame: pd.DataFrame) -> Floats:
    """Return the columns as float64, with durations in seconds and NaN for blanks."""
    others = [
        name
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True)
        if dtype.kind not in "biuf"
    ]
    if others:
        frame = frame.copy(deep=False)
        for name in others:
            column = frame[name]
            is_duration = column.dtype.kind == "m"
            frame[name] = column.dt.total_seconds() if is_duration else _from_text(column)
    return frame.to_numpy(float, na_value=np.nan)


def _from_text(column: pd.Series) -> pd.Series:
    text = column.astype("string").str.normalize("NFKC").str.strip().str.lower()
    text = text.str.replace("\N{MINUS SIGN}", "-")
    text = text.replace({"true": "1", "false": "0"}).mask(text.isin(["", "nan"]))
    unread = pd.to_numeric(text, errors="coerce").isna() & text.notna()
    if not unread.any():
        return text.astype("Float64")
    if text.dropna().str.match(_DURATION).all():
        return pd.to_timedelta(text).dt.total_seconds()
    value = column[unread.to_numpy(bool)].iloc[0]
    remedy = "Drop or encode the column, or replace such values with NaN."
    if ";" in str(column.name) or "\t" in str(column.name):
        remedy = "It looks like several columns in one: pass the right sep= to pandas.read_csv."
    elif re.fullmatch(r"[-+]?[\d. ]+,[\d.,]+", str(value).strip()):
        remedy = "Pass decimal=',' or thousands=',' to pandas.read_csv, whichever the comma means."
    elif unread.sum() == text.count() and text.nunique() > 1:
        remedy += f" If it names several series, use score_fleet(..., id_column={column.name!r})."
    raise ValueError(f"Column {column.name!r} is not numeric: it holds {value!r}. {remedy}")


def _numbers_rows(column: pd.Series) -> bool:
    counts = column.dtype.kind in "iuf" and (column % 1 == 0).all() and column.is_unique
    return column.empty or bool(counts)


def _plain(name: Hashable) -> str:
    return str(name).strip(" \ufeff").casefold()


def position(name: Hashable, names: list[Hashable], argument: str) -> int:
    """Return the place of the channel that an `argument` names."""
    if name in names:
        return names.index(name)
    alike = [place for place, each in enumerate(names) if _plain(each) == _plain(name)]
    if len(alike) != 1:
        raise ValueError(
            f"{argument} names {name!r}, which is not among the channels {names[:20]}."
        )
    return alike[0]
