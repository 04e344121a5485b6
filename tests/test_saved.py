"""Models saved by earlier releases must open and score. Never replace these files.

When the format changes, `python -m tests.saved.make` adds a folder for the new version.
"""

import dataclasses
import pickle
from pkgutil import resolve_name
from unittest.mock import ANY

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyod_fold.saving import FORMAT_VERSION, encoding, schema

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


@pytest.mark.parametrize("record", schema.RECORDS.values(), ids=schema.RECORDS)
def test_the_schema_names_every_field(record):
    cls = resolve_name(record.path)
    names = getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
    assert sorted(record.attributes.values()) == sorted(names)


def test_a_renamed_field_keeps_its_saved_name():
    mixture = (
        pickle.loads((SAVED / "format-1/SpectralCyFA.pickle").read_bytes())
        ._model.terms[0]
        .view.mixtures[0]
    )
    assert encoding.encode(mixture)["fields"]["spectra"] == {"kind": "log_spectra", "fields": ANY}
    assert mixture.spectra_of.bands.ndim == 2
