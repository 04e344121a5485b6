"""Flags on recordings from services and plants, at each detector's own threshold."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import pyod_fold
from pyod_fold.metrics import alarm_quality

from .datasets import recordings


def judged(kind: type, folder: Path, family: str) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Yield each recording's labels and flags after training, and the F1 of a fit on all rows."""
    for data, labels, length in recordings(folder, family):
        flags = kind(verbose=False).fit(data[:length]).predict(data)
        whole = alarm_quality(labels, kind(verbose=False).fit(data).labels_).f1
        yield labels[length:], flags[length:], whole


def figures(kind: type, folder: Path, family: str) -> dict[str, float]:
    """Return means over the recordings with a fault after training, and figures over all rows."""
    runs = list(judged(kind, folder, family))
    each = [(*alarm_quality(labels, flags), whole) for labels, flags, whole in runs if labels.any()]
    means = pd.DataFrame(each, columns=["f1", "false alarms", "caught", "f1, fitted whole"]).mean()
    labels, flags = (np.concatenate([run[part] for run in runs]) for part in (0, 1))
    pooled = alarm_quality(labels, flags)
    rows = {"pooled f1": pooled.f1, "pooled false alarms": pooled.false_alarms}
    return means.to_dict() | rows | {"pooled recall": flags[labels].mean()}


def main() -> None:
    """Print a row for each family of recordings."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds FAMILY_NAME.npz files")
    parser.add_argument("--families", nargs="+", default=["Cloud", "TEP", "SKAB"])
    parser.add_argument("--detector", default="FOLD")
    given = parser.parse_args()
    kind = getattr(pyod_fold, given.detector)
    table = {family: figures(kind, given.folder, family) for family in given.families}
    print(pd.DataFrame(table).round(3))


if __name__ == "__main__":
    main()
