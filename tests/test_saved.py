"""Models saved by earlier releases must open and score. Never replace these files.

When the format changes, `python -m tests.saved.make` adds a folder for the new version.
"""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyod_fold.core.state import FORMAT_VERSION

from .saved.make import SAVED, scores_of


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.pickle")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_saved_model_opens_and_scores_as_it_did(path):
    model, record = pickle.loads(path.read_bytes()), np.load(path.parent / "scores.npz")
    expected = record[path.stem]
    found = scores_of(path.stem, model, record["data"])
    assert_allclose(found, expected, atol=1e-4 * expected.max())


def test_the_current_format_has_saved_models():
    assert len(list(SAVED.glob(f"format-{FORMAT_VERSION}/*.pickle"))) >= 3
