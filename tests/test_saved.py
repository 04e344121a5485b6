"""Models saved by earlier releases must open and score. Never replace these files.

When the format changes, `python -m tests.saved.make` adds a folder for the new version.
"""

import inspect
import pickle
from pkgutil import resolve_name
from unittest.mock import ANY

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyod_fold.saving import FORMAT_VERSION, encoding, schema

from .saved.make import SAVED, scores_of


def saved(version):
    return pytest.mark.parametrize(
        "path", sorted(SAVED.glob(f"format-{version}/*.pickle")), ids=lambda path: path.stem
    )


def then_and_now(path):
    model, record = pickle.loads(path.read_bytes()), np.load(path.parent / "scores.npz")
    return record[path.stem], scores_of(path.stem, model, record["data"])


@saved(2)
def test_a_saved_model_opens_and_scores_as_it_did(path):
    then, now = then_and_now(path)
    assert_allclose(now, then, atol=1e-4 * then.max())


@saved(1)
def test_a_format_1_model_moves_only_as_the_changelog_says(path):
    """The fault is in rows 400 to 420, a reading is missing at 480, and a constant moves at 520."""
    then, now = then_and_now(path)
    rows = np.arange(600 - len(then), 600)
    assert now.shape == then.shape
    if "paper" in path.stem:
        assert_allclose(now[rows < 500], then[rows < 500], atol=1e-4 * then.max())
        return
    detector = pickle.loads(path.with_stem(path.stem.removeprefix("stream-")).read_bytes())
    threshold = np.array(detector.threshold_)
    quiet = (then < 0.85 * threshold).T & (rows < 470)
    assert quiet.any() or "stream" in path.stem
    gaps = np.abs(now - then).T[quiet]
    if path.stem.removeprefix("stream-") in ("module", "network", "pipeline"):
        # These backbones see surprise in the constant channel, which had a weight of its own.
        assert np.median(gaps) < 0.01 * threshold
    else:
        assert (gaps < 1e-4 * then.max()).all()
    flags = (now > threshold).reshape(len(rows), -1).any(axis=1)
    assert flags[(rows >= 405) & (rows < 420)].all()
    assert flags[rows == 520]
    assert not flags[(rows > 30) & (rows < 350)].any()


def test_the_current_format_has_saved_models():
    assert len(list(SAVED.glob(f"format-{FORMAT_VERSION}/*.pickle"))) >= 3


@pytest.mark.parametrize("record", schema.RECORDS.values(), ids=schema.RECORDS)
def test_the_schema_names_every_field(record):
    cls = resolve_name(record.path)
    names = cls.names if isinstance(cls, np.dtype) else inspect.signature(cls).parameters
    assert sorted(record.attributes.values()) == sorted(names)


def test_a_renamed_field_keeps_its_saved_name():
    mixture = (
        pickle.loads((SAVED / "format-1/SpectralCyFA.pickle").read_bytes())
        ._model.terms[0]
        .view.mixtures[0]
    )
    assert encoding.encode(mixture)["fields"]["spectra"] == {"kind": "log_spectra", "fields": ANY}
    assert mixture.spectra_of.bands.ndim == 2
