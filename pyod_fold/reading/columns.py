"""Find a frame's channels by name, and read them as numbers."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from ..core.data.rows import Floats

_UNNAMED = re.compile(r"Unnamed: \d+")


def without_leftovers(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop what saving to CSV leaves behind: row numbers, and an empty column at the end."""
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"Column {name!r} appears more than once. Give each column its own name.")
    unnamed = [name for name in frame.columns if _UNNAMED.fullmatch(str(name))]
    leftovers = [name for name in unnamed if _numbers_rows(frame[name].dropna())]
    return frame.drop(columns=leftovers) if leftovers else frame


def match(found: Sequence[Hashable], wanted: Sequence[Hashable]) -> list[Hashable]:
    """Return the found names in the wanted order. Letter case and padding may differ."""
    spare = {_plain(name): name for name in found if name not in wanted}
    matched = [name if name in found else spare.get(_plain(name), name) for name in wanted]
    missing = [name for name in matched if name not in found]
    extra = [name for name in found if name not in matched]
    problems = []
    if missing:
        problems.append(f"Columns {missing} were there in training but are missing: add them.")
    if extra:
        problems.append(f"Columns {extra} were not there in training: drop them, or fit again.")
    if problems:
        raise ValueError(" ".join(problems))
    return matched


def numbers(frame: pd.DataFrame) -> Floats:
    """Return the columns as float64, with NaN for blanks."""
    others = [
        name
        for name, dtype in zip(frame.columns, frame.dtypes, strict=True)
        if dtype.kind not in "biuf"
    ]
    if others:
        frame = frame.copy(deep=False)
        for name in others:
            frame[name] = _from_text(frame[name])
    return frame.to_numpy(float, na_value=np.nan)


def _from_text(column: pd.Series) -> pd.Series:
    text = column.astype("string").str.normalize("NFKC").str.strip().str.lower()
    text = text.str.replace("\N{MINUS SIGN}", "-")
    text = text.replace({"true": "1", "false": "0"}).mask(text.isin(["", "nan"]))
    unread = pd.to_numeric(text, errors="coerce").isna() & text.notna()
    if not unread.any():
        return text.astype("Float64")
    value = column[unread.to_numpy(bool)].iloc[0]
    remedy = "Drop or encode the column, or replace such values with NaN."
    if ";" in str(column.name) or "\t" in str(column.name):
        remedy = "It looks like several columns in one: pass the right sep= to pandas.read_csv."
    elif re.fullmatch(r"[-+]?[\d. ]+,[\d.,]+", str(value).strip()):
        remedy = "Pass decimal=',' or thousands=',' to pandas.read_csv, whichever the comma means."
    raise ValueError(f"Column {column.name!r} is not numeric: it holds {value!r}. {remedy}")


def _numbers_rows(column: pd.Series) -> bool:
    counts = column.dtype.kind in "iuf" and (column % 1 == 0).all() and column.is_unique
    return column.empty or bool(counts)


def _plain(name: Hashable) -> str:
    return str(name).strip(" \ufeff").casefold()
