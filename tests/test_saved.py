"""Models saved by earlier releases must open and score. Never replace these files.

When the format changes, `python -m tests.test_saved` adds a folder for the new version.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.synthetic import waves
from darts_fold import FOLDScorer
from pyod_fold import FOLD, CyFA, SpectralCyFA
from pyod_fold.core.state import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


def frame(values):
    times = pd.date_range("2024", periods=len(values), freq="min")
    return pd.DataFrame(values, times, ["a", "b", "constant"])


def scores_of(model, values):
    detector = model.detectors_[0] if isinstance(model, FOLDScorer) else model
    return detector.decision_function(frame(values))


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.pickle")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_saved_model_opens_and_scores_as_it_did(path):
    model, record = pickle.loads(path.read_bytes()), np.load(path.parent / "scores.npz")
    tolerance = 1e-3 * model.threshold_
    assert_allclose(scores_of(model, record["data"]), record[path.stem], atol=tolerance)


def test_the_current_format_has_saved_models():
    assert len(list(SAVED.glob(f"format-{FORMAT_VERSION}/*.pickle"))) >= 3


if __name__ == "__main__":
    from darts import TimeSeries

    folder = SAVED / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True)
    wave = waves(600)
    data = np.c_[wave, waves(600, noise=0.02, seed=1) - waves(600, noise=0) - wave, np.ones(600)]
    data[400:420, 0] += 4
    data[480, 1], data[520:, 2] = np.nan, 2
    normal = frame(data[:160])
    models = {kind.__name__: kind().fit(normal) for kind in (FOLD, CyFA, SpectralCyFA)}
    models["paper"] = FOLD.paper().fit(normal)
    models["FOLDScorer"] = FOLDScorer().fit(TimeSeries.from_dataframe(normal))
    for name, model in models.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
    np.savez(folder / "scores.npz", data=data, **{n: scores_of(m, data) for n, m in models.items()})
