import os
from concurrent.futures import BrokenExecutor
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from pyod.models.knn import KNN
from threadpoolctl import threadpool_info

from benchmarks.synthetic import waves
from pyod_fold import FOLD, SpectralCyFA, score_fleet
from pyod_fold.fleets import batches, spreading

from .stores import DAYS, sales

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


@pytest.mark.parametrize(
    "given",
    [
        lambda long: (long, "store"),
        lambda long: (long.sample(frac=1, random_state=0).sort_values("store"), "STORE"),
        lambda long: (long.groupby("store"), None),
        lambda long: (long.set_index("day").groupby("store")["sales"], None),
        lambda long: (long.set_index(["store", "day"]).groupby(level=0), None),
        lambda long: (long.pivot(index="day", columns="store", values="sales"), None),
    ],
)
def test_a_table_gives_timed_scores_and_one_table_of_alarms_worst_first(given):
    table, id_column = given(sales())
    fleet = score_fleet(FOLD(), table, 300, id_column=id_column, n_jobs=1)
    assert fleet.alarms[["series", "start", "kind"]].values.tolist() == [
        ["south", DAYS[420], "low"],
        ["north", DAYS[400], "high"],
    ]
    north = sales().set_index("day").query("store == 'north'")["sales"]
    alone = FOLD().fit(north[:300])
    assert_allclose(fleet.scores["north"][DAYS], alone.decision_function(north), atol=1e-5)
    assert fleet.alarms.severity[1] == alone.alarms(north).severity[0]


def motley(rows):
    """Series that take different paths through a fit, some of them with a fault."""
    rng = np.random.default_rng(0)
    noise, riddled, gappy = rng.normal(size=(3, rows))
    riddled[rng.random(rows) < 0.05] += 30
    gappy[rows // 8 : rows // 8 + 5] = gappy[-40:-10] = np.nan
    series = {"noise": noise, "riddled": riddled, "gappy": gappy, "walk": noise.cumsum()}
    series |= {"wave": waves(rows)[:, 0], "flat": np.ones(rows), "counts": rng.poisson(0.2, rows)}
    series |= {"twin": series["wave"].copy(), "echo": np.roll(series["wave"], rows // 2)}
    series["wave"][-60:-30] *= 0.3
    series["flat"][-20] = 9
    return series | {"wide": waves(rows, 2), "blank": np.full(rows, np.nan)}


@pytest.mark.parametrize(("rows", "train_length"), [(1200, 600), (600, None), (70, 20)])
def test_series_in_a_batch_get_what_they_get_alone(rows, train_length, monkeypatch):
    series, fitted = motley(rows), []
    options = {"n_jobs": 1, "min_duration": 1}
    with pytest.warns(UserWarning, match="'blank'"), mock.patch.object(batches, "_MOST", 1):
        alone = score_fleet(FOLD(), series, train_length, **options)
    fit = FOLD.fit
    monkeypatch.setattr(FOLD, "fit", lambda self, X: fitted.append(X[0].rows.width) or fit(self, X))
    with pytest.warns(UserWarning, match="1 series failed"):
        together = score_fleet(FOLD(), series, train_length, **options)
    assert fitted == [2]
    assert (list(together.scores), together.errors) == (list(alone.scores), alone.errors)
    assert together.thresholds == pytest.approx(alone.thresholds, 1e-5)
    for name, scores in alone.scores.items():
        assert_allclose(together.scores[name], scores, atol=1e-4, err_msg=name)
    assert len(alone.alarms) > 1
    pd.testing.assert_frame_equal(together.alarms, alone.alarms, rtol=1e-4)


def plants(rows):
    """Series of three channels that take different paths through a fit, each with faults."""
    rng, lone = np.random.default_rng(1), motley(rows)
    noise, (wave, other) = rng.normal(size=(8, rows)), waves(rows, 2).T
    mode, blips = np.arange(rows) // 37 % 2, 1.0 * (rng.random((2, rows)) < 0.02)
    series = {
        "unrelated": [lone["walk"], lone["riddled"], lone["echo"]],
        "related": [wave, 2 * wave + 0.05 * noise[0], other * wave],
        "noisy": [noise[1], noise[1] + 0.2 * noise[2], lone["gappy"]],
        "modes": [9 * mode + noise[3] / 4, 5 * mode + noise[4] / 4, noise[5]],
        "switches": [mode, 1 - mode, blips[0]],
        "quiet": [lone["flat"], blips[1], lone["counts"]],
    }
    hours = pd.date_range("2025", periods=rows, freq="h")
    tables = {name: pd.DataFrame(np.c_[*own], hours, dtype=float) for name, own in series.items()}
    for table in tables.values():
        table.iloc[-90:-80, 1] += 3
    return tables


@pytest.mark.parametrize(("kind", "rows"), [(FOLD, 900), (FOLD, 180), (SpectralCyFA, 600)])
def test_series_of_several_channels_get_in_a_batch_what_they_get_alone(kind, rows):
    series, detector = plants(rows), kind(window_size=24 if kind is SpectralCyFA else "auto")
    with mock.patch.object(kind, "fit", side_effect=AssertionError):
        fleet = score_fleet(detector, series, rows // 2, keep_detectors=True, n_jobs=1)
    for name, table in series.items():
        kept, alone = fleet.detectors[name], detector.fit(table[: rows // 2])
        assert outline(kept.__getstate__()) == outline(alone.__getstate__()), name
        assert kept.threshold_ == pytest.approx(alone.threshold_, 1e-4), name
        for scores in (fleet.scores[name], kept.decision_function(table)):
            assert_allclose(scores, alone.decision_function(table), atol=2e-4, err_msg=name)
        raised = fleet.alarms[fleet.alarms.series == name].sort_values(["start", "raised_at"])
        assert raised.start.tolist() == sorted(alone.alarms(table).start), name


def outline(saved):
    """Return saved data with only the shape of each array, and the type of each number."""
    if isinstance(saved, dict):
        return {name: outline(part) for name, part in saved.items()}
    if isinstance(saved, list):
        return [outline(part) for part in saved]
    return saved if isinstance(saved, str) else np.shape(saved)


@pytest.mark.parametrize("kind", [FOLD, SpectralCyFA])
def test_a_detector_from_a_batch_is_the_one_fitted_alone(kind):
    series, hours = motley(900), pd.date_range("2025", periods=900, freq="h")
    noise = series["noise"]
    series |= {"days": noise + 6 * (hours.hour > 7), "weeks": noise + 9 * (hours.day_of_week > 4)}
    table = pd.DataFrame({n: x for n, x in series.items() if n not in ("wide", "blank")}, hours)[
        ::-1
    ]
    detector = kind(contamination=0.02, verbose=False)
    with mock.patch.object(kind, "fit", side_effect=AssertionError):
        fleet = score_fleet(detector, table, keep_detectors=True, n_jobs=1)
    for name in table:
        kept, alone = fleet.detectors[name], detector.fit(table[[name]])
        assert outline(kept.__getstate__()) == outline(alone.__getstate__()), name
        assert kept.threshold_ == pytest.approx(alone.threshold_, 1e-4)
        assert_allclose(kept.decision_scores_, alone.decision_scores_, atol=1e-4, err_msg=name)
        ours, theirs = (each.decision_function(table[[name]]) for each in (kept, alone))
        assert_allclose(ours, theirs, atol=1e-4, err_msg=name)


def test_a_very_long_window_gives_what_it_gives_alone():
    series = {"noise": np.random.default_rng(0).normal(size=4200), "wave": waves(4200)[:, 0]}
    fleet = score_fleet(FOLD(window_size=1024), series, n_jobs=1)
    alone = FOLD(window_size=1024).fit(series["wave"])
    assert_allclose(fleet.scores["wave"], alone.decision_scores_, atol=1e-4)


def test_rules_apply_to_every_series_and_are_checked_first():
    fleet = score_fleet(FOLD(), sales(), 300, id_column="store", n_jobs=1, direction="high")
    assert fleet.alarms.series.tolist() == ["north"]
    with pytest.raises(TypeError, match="Unknown rules"):
        score_fleet(FOLD(), sales(), id_colum="store")


def test_a_rule_may_be_by_series_and_training_may_be_a_duration():
    options = {"id_column": "store", "n_jobs": 1}
    plain = score_fleet(FOLD(), sales(), 300, **options)
    ruled = score_fleet(FOLD(), sales(), "300D", min_change={"north": 1e3}, **options)
    assert ruled.thresholds == plain.thresholds
    assert set(plain.alarms.series) - set(ruled.alarms.series) == {"north"}
    with pytest.raises(ValueError, match="'nort', which is not among the series"):
        score_fleet(FOLD(), sales(), min_change={"nort": 1, "south": 1}, **options)


def test_a_rule_that_could_be_by_series_or_by_channel_is_refused():
    with pytest.raises(ValueError, match="both a series and a channel"):
        score_fleet(FOLD(), [waves(300, 2), waves(300, 2)], min_change={1: 3})


def test_a_bad_parameter_is_refused_before_any_series_is_fitted():
    with pytest.raises(ValueError, match="window_size must be"):
        score_fleet(FOLD(window_size=3), SERIES)


def test_another_detector_takes_a_long_table_and_gives_alarms():
    fleet = score_fleet(KNN(contamination=0.004), sales(), 300, id_column="store", n_jobs=1)
    worst = fleet.alarms[["series", "start"]].values.tolist()[:2]
    assert worst == [["south", DAYS[420]], ["north", DAYS[400]]]
    assert fleet.scores["south"].idxmax() == DAYS[420]


def test_series_of_one_name_are_all_scored():
    wide = pd.DataFrame(waves(100, 4), columns=["a", "a", "a.1", "a"])
    assert list(score_fleet(KNN(), wide, n_jobs=1).scores) == ["a", "a.2", "a.1", "a.3"]


def test_a_killed_local_worker_loses_nothing(tmp_path):
    troubled = SERIES | {"pump 5": Fatal(SERIES["pump 5"], marker := tmp_path / "killed")}
    fleet = score_fleet(KNN(), troubled, 400, n_jobs=2)
    assert marker.exists()
    assert list(fleet.scores) == list(SERIES)


def test_a_series_that_kills_every_worker_is_singled_out(monkeypatch):
    def fragile(tasks, n_jobs):
        for task in tasks:  # It takes the task before it down too.
            if any(
                other.args[-1].data is SERIES["pump 5"] for other in tasks[tasks.index(task) :][:2]
            ):
                raise BrokenExecutor
            yield task()

    monkeypatch.setattr(spreading, "in_parallel", fragile)
    with pytest.warns(UserWarning, match="1 series failed.*'pump 5'.*worker died"):
        assert len(score_fleet(KNN(), SERIES, 400, n_jobs=2).scores) == 7


@pytest.mark.parametrize(("backend", "n_jobs"), [("sequential", 1), ("threading", 3)])
def test_work_runs_on_one_thread_and_the_setting_is_restored(backend, n_jobs):
    torch.set_num_threads(2)
    try:
        with joblib.parallel_config(backend):
            fleet = score_fleet(CountsThreads(), SERIES, keep_detectors=True, n_jobs=n_jobs)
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
