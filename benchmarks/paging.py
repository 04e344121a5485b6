"""Live alarms as a pager gets them: how many faults are raised in time, and how few in vain."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import pyod_fold

from .datasets import Labelled, folder_parser, load

_APART = 50  # Runs of labels with fewer normal rows between them are one fault.
_IN_TIME = 16  # Rows before a fault's start, or after its end.
_NEAR = 100


def raised_rows(detector: Any, data: pd.DataFrame, train_length: int, **options: Any) -> np.ndarray:
    """Fit on the first rows, feed a monitor the rest, and return the rows that raised alarms."""
    history = data.iloc[:train_length]
    monitor = detector.fit(history).monitor(history, **options)
    monitor.update(data.iloc[train_length:])
    clock = np.maximum.accumulate(data.index.to_numpy())
    rows = clock.searchsorted(monitor.alarms["raised_at"].to_numpy(clock.dtype))
    return rows[rows >= train_length]


def spans(labels: np.ndarray, apart: int = 1) -> np.ndarray:
    """Return the first and last row of each fault."""
    faulty = np.flatnonzero(labels)
    begins = np.diff(faulty, prepend=-np.inf) > apart
    return np.column_stack([faulty[begins], faulty[np.roll(begins, -1)]])


def figures(detector: Any, one: Labelled, learn: bool) -> dict[str, Any]:
    """Return one series' shares of faults raised in time, and of alarms near a fault."""
    rows = raised_rows(detector, pd.DataFrame(one.values), one.train_length, learn=learn)
    faults = spans(one.labels, _APART)
    distances = np.maximum(faults[:, :1] - rows, rows - faults[:, 1:])
    in_time = (distances <= _IN_TIME).any(1)[faults[:, 1] >= one.train_length]
    return {
        "track": one.track,
        "family": one.family,
        "in time": pd.Series(in_time).mean(),
        "true": pd.Series((distances <= _NEAR).any(0)).mean(),
        "alarms": len(rows),
    }


def evaluate(detector: Any, series: list[Labelled], jobs: int, learn: bool) -> pd.DataFrame:
    """Return a row of figures for each series."""
    return pd.DataFrame(Parallel(jobs)(delayed(figures)(detector, one, learn) for one in series))


def main() -> None:
    """Print means over series, by family and by track."""
    parser = folder_parser(__doc__)
    parser.add_argument("--detector", default="FOLD")
    parser.add_argument("--frozen", action="store_true", help="with learn=False")
    options = parser.parse_args()
    detector = getattr(pyod_fold, options.detector)(verbose=False)
    results = evaluate(detector, load(options), options.jobs, not options.frozen)
    for by in (["track", "family"], ["track"]):
        print(results.groupby(by).mean(numeric_only=True).round(3), end="\n\n")


if __name__ == "__main__":
    main()
