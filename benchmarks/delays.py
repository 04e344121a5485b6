"""How soon faint, lasting changes are found at an equal rate of false alarms, and by what."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from pyod_fold import FOLD

from .datasets import recordings

Scorer = Callable[[np.ndarray], np.ndarray]

_ROWS_PER_FALSE_ALARM, _SEPARATE = 10_000, 200
_ONSET, _AFTER = 600, 1200
CHANGES = {"0.5 sd": 0.5, "1 sd": 1, "2 sd": 2, "ramp": np.arange(_AFTER) / 1000}
_ALLOWANCES = 0.125, 0.25, 0.5, 1  # Half of the shift that a CUSUM is tuned to.


def cusum(values: np.ndarray, allowance: float) -> np.ndarray:
    """Return Page's two-sided statistic, for unit noise about a known level of 0."""
    sums = np.cumsum([values - allowance, -values - allowance], axis=1)
    return (sums - np.minimum.accumulate(sums.clip(max=0), axis=1)).max(0)


def mean_delays(score: Scorer, seed: int, rows: int = 1_000_000, runs: int = 100) -> pd.Series:
    """Return the mean rows to the first flag, the first changed one included, in unit noise."""
    rng = np.random.default_rng(seed)
    peaks = score(rng.standard_normal(rows)).reshape(-1, _SEPARATE).max(1)
    threshold, found = np.sort(peaks)[-rows // _ROWS_PER_FALSE_ALARM], {}
    for name, change in CHANGES.items():
        changed = rng.standard_normal((runs, _ONSET + _AFTER))
        changed[:, _ONSET:] += change
        found[name] = np.mean([_first(score(each)[_ONSET:] > threshold) for each in changed])
    return pd.Series(found)


def causal_fold(seed: int, **parameters: float) -> Scorer:
    """Return the scoring of a strictly causal FOLD, which has learnt the noise from 4,000 rows."""
    noise = np.random.default_rng([seed, 1]).standard_normal(4000)
    return FOLD(lookahead=0, verbose=False, **parameters).fit(noise).decision_function


def tennessee_eastman(folder: Path, **parameters: float) -> pd.Series:
    """Return each run's delay, at the highest score that any row before a fault reaches."""
    runs = []
    for data, labels, train in recordings(folder, "TEP"):
        detector = FOLD(lookahead=0, verbose=False, **parameters).fit(data[:train])
        runs.append((detector.decision_function(data)[train:], labels[train:]))
    threshold = max(scores[~labels].max() for scores, labels in runs)
    names = (path.stem for path in sorted(folder.glob("TEP_*.npz")))
    each = zip(names, runs, strict=True)
    return pd.Series({name: _first(s[y] > threshold) for name, (s, y) in each if y.any()})


def biased_sensors(folder: Path, **parameters: float) -> pd.Series:
    """Return the median delay as each sensor of the fault-free run in turn reads too high."""
    data, _, train = next(run for run in recordings(folder, "TEP") if not run[1].any())
    detector, onset = FOLD(lookahead=0, verbose=False, **parameters).fit(data[:train]), train + 160
    threshold, found = detector.decision_function(data)[train:].max(), {}
    for size in (1, 2):
        delays = []
        for name, spread in data[:train].std().items():
            biased = data.copy()
            biased.loc[onset:, name] += size * spread
            delays.append(_first(detector.decision_function(biased)[onset:] > threshold))
        found[f"bias of {size} sd"] = np.median(delays)
    return pd.Series(found)


def _first(flags: np.ndarray) -> int:
    return int(np.argmax([*flags, True])) + 1


def main() -> None:
    """Print means over five seeds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="holds TEP_*.npz")
    folder, variants = parser.parse_args().folder, {"FOLD": {}, "no ODE": {"alpha": 0}}
    seeds = range(5)
    table = {
        name: sum(mean_delays(causal_fold(seed, **given), seed) for seed in seeds) / len(seeds)
        for name, given in variants.items()
    }
    tuned = [
        sum(mean_delays(partial(cusum, allowance=allowance), seed) for seed in seeds) / len(seeds)
        for allowance in _ALLOWANCES
    ]
    print(pd.DataFrame(table | {"tuned CUSUM": pd.DataFrame(tuned).min()}).round(1))
    for trial in (tennessee_eastman, biased_sensors) if folder else ():
        print(pd.DataFrame({n: trial(folder, **given) for n, given in variants.items()}))


if __name__ == "__main__":
    main()
