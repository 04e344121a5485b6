"""A Darts backbone leaves the user's files, loggers and random numbers alone."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from darts import models
from numpy.testing import assert_array_equal, assert_equal
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger

from pyod_fold import FOLD

from .darts_models import BRIEF, QUIET, TRAIN, VALUES, backbone_of, moments_of

CALLS = []


class Spy(Callback):
    def setup(self, trainer, pl_module, stage):
        CALLS.append(stage)


def random_states():
    return np.random.get_state(), random.getstate(), torch.get_rng_state().numpy()  # noqa: NPY002


def test_global_generators_are_left_alone_by_any_number_of_threads():
    backbones = [
        models.LinearRegressionModel(3).fit(TRAIN),
        models.RandomForestModel(3, n_estimators=2),
        models.DLinearModel(8, 4, **BRIEF | {"random_state": None}),
    ]

    def scores(model):
        return FOLD(model, verbose=False).fit(VALUES[:150]).decision_function(VALUES[:200])

    np.random.random()  # noqa: NPY002
    before = random_states()
    alone = list(map(scores, backbones))
    assert_equal(random_states(), before)
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(scores, 2 * backbones)), 2 * alone)
    assert_equal(random_states(), before)


def test_scoring_does_not_even_borrow_numpys_generator(monkeypatch):
    """Another thread may be drawing from it."""
    members = [models.LinearRegressionModel(lags) for lags in (3, 5)]
    detector = FOLD(models.RegressionEnsembleModel(members, 20).fit(TRAIN)).fit(TRAIN)
    monkeypatch.delattr(np.random, "set_state")
    assert np.isfinite(detector.decision_function(VALUES)).all()


@pytest.mark.parametrize("in_ensemble", [False, True])
def test_nothing_is_written_logged_or_called(in_ensemble, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reports = {
        "logger": CSVLogger("logs"),
        "callbacks": [Spy(), ModelCheckpoint("own", monitor="train_loss")],
    }
    saving = {"model_name": "mine", "work_dir": ".", "save_checkpoints": True, "force_reset": True}

    def make():
        model = models.DLinearModel(8, 4, **BRIEF | saving | {"pl_trainer_kwargs": QUIET | reports})
        return models.RegressionEnsembleModel([model], 20) if in_ensemble else model

    def files():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    unfitted, fitted = make(), make().fit(TRAIN[:150])
    before = files()
    assert any(path.suffix == ".ckpt" for path in before)
    CALLS.clear()
    for model in (unfitted, fitted):
        detector = pickle.loads(pickle.dumps(FOLD(model, verbose=False).fit(TRAIN[:150])))
        backbone_of(detector).route = "public"
        moments_of(detector, TRAIN, [100])
    assert files() == before
    assert not CALLS
