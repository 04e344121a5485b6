"""Save a model of every kind in the current format, with its scores. Existing files are kept."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries, models
from torch import nn

from benchmarks.synthetic import waves
from darts_fold import FOLDScorer
from pyod_fold import FOLD, CyFA, FleetMonitor, Monitor, SpectralCyFA, Stream, monitor_fleet
from pyod_fold.saving import FORMAT_VERSION

SAVED = Path(__file__).parent
TRAINING_ROWS = 160
STREAMED_ROWS = 411
"""A saved stream stands here: inside a fault, and between two strides."""


def frame(values):
    times = pd.date_range("2024", periods=len(values), freq="min")
    return pd.DataFrame(values, times, ["a", "b", "constant"])


def series(values):
    return TimeSeries.from_dataframe(frame(values))


def forecasts(values):
    return series(np.nan_to_num(np.roll(values, 1, axis=0)))


def scores_of(name, model, values):
    if isinstance(model, Stream):
        return np.r_[model.update(frame(values)[STREAMED_ROWS:]), model.flush()]
    if isinstance(model, Monitor | FleetMonitor):
        model.update(frame(values)[STREAMED_ROWS:])
        return model.alarms.peak.to_numpy()
    if name.startswith("pipeline"):
        return model.score_from_prediction(series(values), forecasts(values)).values().squeeze()
    if isinstance(model, FOLDScorer):
        return model.score(series(values)).values().squeeze()
    return model.decision_function(frame(values))


def readings():
    wave = waves(600)
    data = np.c_[wave, waves(600, noise=0.02, seed=1) - waves(600, noise=0) - wave, np.ones(600)]
    data[400:420, 0] += 4
    data[480, 1], data[520:, 2] = np.nan, 2
    return data


def streamed(detector, data):
    stream, rows = detector.stream(), frame(data)
    stream.update(rows[: STREAMED_ROWS - 3])
    for row in range(STREAMED_ROWS - 3, STREAMED_ROWS):
        stream.update(rows[row : row + 1])
    return stream


def fitted_models(data):
    torch.manual_seed(0)
    values = data[:TRAINING_ROWS]
    normal, darts_normal = frame(values), series(values)
    layers = nn.Linear(36, 8), nn.Dropout(0.2), nn.Linear(8, 12)
    module = nn.Sequential(nn.Flatten(), *layers, nn.Unflatten(1, (4, 3)))
    season = TimeSeries(frame(data).index, np.cos(np.arange(len(data)) / 8))
    regression = models.LinearRegressionModel(
        6, lags_future_covariates=[0], add_encoders={"cyclic": {"future": ["minute"]}}
    ).fit(darts_normal, future_covariates=season)
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    network = models.TCNModel(
        12, 2, n_epochs=1, random_state=0, work_dir=".", model_name="tcn", pl_trainer_kwargs=quiet
    ).fit(darts_normal)
    plain = models.LinearRegressionModel(6).fit(darts_normal)

    found = {kind.__name__: kind().fit(normal) for kind in (FOLD, CyFA, SpectralCyFA)}
    found |= {
        "paper": FOLD.paper().fit(normal),
        "paper-linear": FOLD.paper(backbone="linear").fit(normal),
        "FOLDScorer": FOLDScorer().fit(darts_normal),
        "module": FOLD(module, window_size=12).fit(normal),
        "regression": FOLD(regression, covariates={"future": season}).fit(normal),
        "network": FOLD(network).fit(normal),
        "unfitted": FOLD(models.LinearRegressionModel(6)).fit(normal),
        "component-wise": FOLDScorer(plain, component_wise=True).fit(darts_normal),
        "pipeline": FOLDScorer(plain).fit_from_prediction(darts_normal, forecasts(values)),
    }
    live = ("FOLD", "CyFA", "SpectralCyFA", "paper", "module", "regression")
    for name in ("FOLD", "component-wise"):
        found[f"monitor-{name}"] = monitor = found[name].monitor()
        monitor.update(frame(data)[:STREAMED_ROWS])
    found["monitor-fleet"] = fleet = monitor_fleet(FOLD(), normal[["a", "constant"]], n_jobs=1)
    fleet.update(frame(data)[["a", "constant"]][TRAINING_ROWS:STREAMED_ROWS])
    fleet.remove("a")  # Its alarm stays, and both it and "b" are left joining.
    fleet.update(frame(data)[["a", "b"]][STREAMED_ROWS - 50 : STREAMED_ROWS])
    return found | {f"stream-{name}": streamed(found[name], data) for name in live}


if __name__ == "__main__":
    folder = SAVED / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    record = folder / "scores.npz"
    scores = dict(np.load(record)) if record.exists() else {"data": readings()}
    for name, model in fitted_models(scores["data"]).items():
        if name not in scores:
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(model))
            scores[name] = scores_of(name, model, scores["data"])
    np.savez_compressed(record, **scores)
