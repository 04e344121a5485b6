"""What the tests of Darts backbones share."""

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries

from benchmarks.synthetic import waves
from pyod_fold.core.data.block import Block
from pyod_fold.core.data.windows import Windows

TIMES = pd.date_range("2024", periods=900, freq="h")
VALUES = (10 + waves(900, 2)).astype(np.float32)
VALUES[700:720, 0] += 6
SERIES = TimeSeries(TIMES, VALUES, components=["a", "b"])
TRAIN = SERIES[:400]
EXTRA = TimeSeries(TIMES, waves(900, seed=3).astype(np.float32))
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
BRIEF = {"n_epochs": 1, "batch_size": 128, "random_state": 0, "pl_trainer_kwargs": QUIET}
ENCODERS = {"cyclic": {"future": ["hour"]}, "datetime_attribute": {"past": ["dayofweek"]}}


def backbone_of(detector):
    detector = getattr(detector, "detectors_", [detector])[0]
    return detector._model.terms[0].view.probe.backbone


def assert_finds_the_fault(scores, threshold):
    assert 660 < scores.argmax() < 760
    assert scores[710] > threshold > scores[:600].max()


def moments_of(detector, data, stops):
    """Return the forecasts from the rows before `stops`, and any variance, in the data's units.

    Each has the shape (stops, horizon, components).
    """
    backbone, rows = backbone_of(detector), detector._read(data)[0].rows
    values = torch.tensor(rows.values).T[None]
    times = torch.tensor(np.arange(len(rows)) if rows.times is None else rows.times)[None]
    signals = values, None, None, None, times, rows.clock, None, [rows.covariates]
    block = Block(np.array([0]), np.array([len(rows)]), *signals)
    shift = backbone.model.output_chunk_shift
    at = Windows(block, backbone.context, np.array(stops) + shift - backbone.context)
    return [each[0].permute(1, 2, 0).numpy() for each in backbone.moments(at.values, at)]


def predictions_of(model, series, stops, **options):
    horizon = model.output_chunk_length or 1
    return np.stack([model.predict(horizon, series[:stop], **options).values() for stop in stops])
