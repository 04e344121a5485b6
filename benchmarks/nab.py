"""Live alarms by the standard profile of the Numenta Anomaly Benchmark (Lavin and Ahmad, 2015)."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import pyod_fold

from .datasets import recordings
from .paging import raised_rows, spans

_FALSE_ALARM = 0.11  # Its cost, beside 1 for a miss and a gain of up to 1 for a hit.


def _weight(position: np.ndarray) -> np.ndarray:
    """Return the scaled sigmoid, where a labelled window runs from -1 to 0."""
    return np.where(position > 3, -1, np.tanh(-2.5 * position))


def tally(rows: np.ndarray, labels: np.ndarray, train_length: int) -> dict[str, float]:
    """Return the raw score of alarms on these rows, and the counts behind it."""
    windows, rows = spans(labels), np.unique(rows)
    firsts, lasts = windows[windows[:, 1] >= train_length].T
    earliest = np.append(rows, len(labels))[rows.searchsorted(firsts)]
    is_found = earliest <= lasts
    hits = _weight((earliest - lasts - 1) / (lasts + 1 - firsts)) / _weight(np.array(-1))

    false = rows[~labels[rows]]
    firsts, lasts = np.vstack([[-len(labels) - 1, -len(labels)], windows]).T
    before = lasts.searchsorted(false) - 1
    costs = _weight((false - lasts[before]) / (lasts - firsts)[before])
    raw = np.where(is_found, hits, -1).sum() + _FALSE_ALARM * costs.sum()
    return {"raw": raw, "windows": len(hits), "found": is_found.sum(), "false alarms": len(false)}


def main() -> None:
    """Print the score, from 0 for no alarms to 100 for one on each window's first row."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAB_NAME.npz files")
    parser.add_argument("--detector", default="FOLD")
    given = parser.parse_args()
    detector = getattr(pyod_fold, given.detector)(verbose=False)
    totals = pd.DataFrame(
        tally(raised_rows(detector, data, train_length), labels, train_length)
        for data, labels, train_length in recordings(given.folder, "NAB")
    ).sum()
    totals["score"] = 50 * (totals.pop("raw") / totals["windows"] + 1)
    print(totals.round(1).to_string())


if __name__ == "__main__":
    main()
