"""False alarms, contaminated training and blame, on generated series."""

import argparse
from functools import partial

import numpy as np
import pandas as pd

from pyod_fold import FOLD, CyFA, SpectralCyFA

from .synthetic import FAULTS, contaminated, drifting, plant, waves, with_faults

_SEEDS = range(5)
_noise = partial(drifting, onset=0, rise=0, over=1)


def flagged_share(kind: type, values: np.ndarray | pd.DataFrame, train: int) -> float:
    """Return the share of normal rows flagged after training."""
    return float(kind().fit(values[:train]).predict(values)[train:].mean())


def recall(kind: type, share: float, seed: int) -> float:
    """Return the share of planted faults flagged, when `share` of the training rows are faulty."""
    values, faults = with_faults(30_000, seed=9)
    flags = kind().fit(contaminated(5000, share, seed)).predict(values)
    return float(np.mean([flags[rows].any() for rows in faults]))


def blamed_first(kind: type) -> float:
    """Return how often the one faulty channel of 20 has the largest part."""
    detector, rng, hits = kind().fit(waves(3000, 20)), np.random.default_rng(0), []
    for trial in range(120):
        values, channel = waves(1200, 20, seed=trial + 1), trial // len(FAULTS)
        rows = plant(values[:, channel], FAULTS[trial % len(FAULTS)], 600, rng)
        hits.append(detector.explain(values)[rows].sum().idxmax() == channel)
    return float(np.mean(hits))


def main() -> None:
    """Print means over five seeds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--healthy", help="SKAB's anomaly-free CSV, to train on its first 4,000 rows"
    )
    healthy, table = parser.parse_args().healthy, {}
    for kind in (FOLD, CyFA, SpectralCyFA):
        per_seed = [
            {
                "noise flagged": flagged_share(kind, _noise(22_000, seed=seed), 2000),
                "sine flagged": flagged_share(kind, waves(22_000, seed=seed), 2000),
                "recall, clean": recall(kind, 0, seed),
                "recall, 10% faulty": recall(kind, 0.1, seed),
            }
            for seed in _SEEDS
        ]
        table[kind.__name__] = {**pd.DataFrame(per_seed).mean(), "blamed first": blamed_first(kind)}
        if healthy:
            pump = pd.read_csv(healthy, sep=";")
            table[kind.__name__]["pump flagged"] = flagged_share(kind, pump, 4000)
    print(pd.DataFrame(table).round(4))


if __name__ == "__main__":
    main()
