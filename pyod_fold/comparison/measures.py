"""Judge one detector's scores on one series."""

import numpy as np
from sklearn.metrics import average_precision_score

from ..core.data.rows import Floats, Mask
from ..metrics import alarm_quality, event_quality, vus_pr
from .cases import Truth
from .runs import Outcome

MEASURES = [
    *("vus_pr", "auc_pr", "f1", "false_alarms", "caught", "seconds", "lookahead"),
    *("test_vus_pr", "test_auc_pr", "event_recall", "event_precision", "delay"),
]
LOWER_IS_BETTER = {"false_alarms", "seconds", "lookahead", "delay"}
_CONTAMINATION = 0.1  # PyOD's default, for scores that come without a threshold.


def measure(outcome: Outcome, truth: Truth | None, train_length: int) -> dict[str, float]:
    """Return those of `MEASURES` that are defined."""
    if not (finite := np.isfinite(outcome.scores)).any():
        raise ValueError("No row has a finite score.")
    found = {"seconds": outcome.seconds, "lookahead": outcome.lookahead}
    if truth is None:
        return found
    # Rows that a detector leaves unscored, such as its first window, rank last.
    scores = np.nan_to_num(outcome.scores, nan=outcome.scores[finite].min())
    test = slice(train_length if train_length < len(scores) else 0, None)
    for prefix, rows in (("", slice(None)), ("test_", test)):
        if truth.labels[rows].any():
            found[f"{prefix}vus_pr"] = vus_pr(truth.labels[rows], scores[rows], truth.window)
            found[f"{prefix}auc_pr"] = average_precision_score(truth.labels[rows], scores[rows])
    flags = _cut(outcome.scores, train_length) if outcome.flags is None else outcome.flags
    if flags is not None:
        found |= alarm_quality(truth.labels[test], flags[test])._asdict()
        found |= event_quality(truth.labels[test], flags[test])._asdict()
    return found


def _cut(scores: Floats, train_length: int) -> Mask | None:
    """Flag scores that came without a threshold, unless no training row has one to go by."""
    if np.isin(scores[~np.isnan(scores)], (0, 1)).all():
        return scores == 1
    training = scores[:train_length][np.isfinite(scores[:train_length])]
    return scores > np.quantile(training, 1 - _CONTAMINATION) if len(training) else None
