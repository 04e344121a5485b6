import os
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from pyod.models.knn import KNN
from threadpoolctl import threadpool_info

from benchmarks.synthetic import waves
from pyod_fold import FOLD, score_fleet

SERIES = {f"pump {seed}": waves(900, seed=seed) for seed in range(8)}


class Fatal:
    """A series that kills the first worker to read it."""

    def __init__(self, values, marker):
        self.values, self.marker = values, marker

    def __array__(self, dtype=None, copy=None):
        if not Path(self.marker).exists():
            Path(self.marker).touch()
            os._exit(1)
        return self.values


class CountsThreads(KNN):
    def fit(self, X, y=None):
        self.threads_ = {
            torch.get_num_threads(),
            *(pool["num_threads"] for pool in threadpool_info()),
        }
        return super().fit(X)


def test_each_series_gets_its_own_detector():
    fleet = score_fleet(FOLD(), list(SERIES.values()), 400, keep_detectors=True, n_jobs=1)
    alone = FOLD().fit(SERIES["pump 3"][:400])
    assert_array_equal(fleet.scores[3], alone.decision_function(SERIES["pump 3"]))
    assert fleet.thresholds[3] == fleet.detectors[3].threshold_ == alone.threshold_


def test_work_runs_on_one_thread_and_the_setting_is_restored():
    torch.set_num_threads(2)
    try:
        fleet = score_fleet(CountsThreads(), SERIES, keep_detectors=True, n_jobs=1)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)
    assert fleet.detectors["pump 0"].threads_ == {1}


def test_a_dask_cluster_survives_a_killed_worker_and_a_bad_series(tmp_path):
    serial = score_fleet(FOLD(), SERIES, 400, n_jobs=1)
    marker = tmp_path / "killed"
    troubled = SERIES | {"pump 5": Fatal(SERIES["pump 5"], marker), "bad": np.full(900, np.inf)}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
        pytest.warns(UserWarning, match="1 series failed.*'bad'"),
    ):
        fleet = score_fleet(FOLD(), troubled, 400)
    assert marker.exists()
    assert "infinity" in fleet.errors["bad"]
    assert list(fleet.scores) == list(SERIES)
    for name, scores in serial.scores.items():
        assert_array_equal(fleet.scores[name], scores)
