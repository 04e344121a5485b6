"""Fit one detector of either host on the first rows of a series, and score every row."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from ..base import Detector
from ..core.data.rows import Floats, Mask
from ..hosts import darts_fold, is_darts
from ..reading import Table


class Outcome(NamedTuple):
    """What a detector made of one series, row by row in time order."""

    scores: Floats
    flags: Mask
    lookahead: float


def run(template: Any, table: Table, original: Any, length: int) -> Outcome:
    """Run a copy of `template`. `original` is the series as the user gave it."""
    if is_darts(template):
        return Outcome(*darts_fold("runs").run(template, table, original, length))
    detector = clone(template)
    data: Any = table.rows.values
    training = data[:length]
    if isinstance(detector, Detector):  # Ours use the timestamps too.
        data, training = table.head(len(data)), table.head(length)
    detector.fit(training)
    if length == len(table.rows):
        scores, flags = detector.decision_scores_, detector.labels_
    else:
        scores = detector.decision_function(data)
        has_thresholder = hasattr(detector.contamination, "eval")
        flags = detector.predict(data) if has_thresholder else scores > detector.threshold_
    return Outcome(np.asarray(scores, float), flags > 0, getattr(detector, "lookahead_", np.nan))
