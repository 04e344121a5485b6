"""One engine over batches: each series gets what it gets alone, wherever the others stand."""

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries, models
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.synthetic import waves
from pyod_fold import FOLD, CyFA, SpectralCyFA
from pyod_fold.core import scoring
from pyod_fold.core.data.batch import Batch
from pyod_fold.core.data.clock import Clock
from pyod_fold.core.engine import State, step
from pyod_fold.core.output import Output
from pyod_fold.reading import read_training

LENGTHS = (900, 20, 333, 700)
MAKERS = {
    "FOLD": FOLD,
    "causal": lambda: FOLD(lookahead=0, adaptation=100),
    "CyFA": CyFA,
    "SpectralCyFA": SpectralCyFA,
    "paper": lambda: FOLD.paper(solver="exact"),
}


def troubled(rows, seed):
    """A series with a fault, missing readings, an outage and a constant that moves."""
    times = pd.date_range("2024", periods=rows + 40, freq="min") + pd.Timedelta(days=seed)
    values = np.c_[waves(rows, 2, seed=seed), np.arange(rows) > rows * 0.9]
    values[rows // 2 : rows // 2 + 9, 0] += 4
    values[rows // 3 : rows // 3 + 5, 1] = np.nan
    return pd.DataFrame(values, times.delete(slice(rows * 2 // 3, rows * 2 // 3 + 40)))


@pytest.fixture(params=MAKERS.values(), ids=MAKERS, scope="module")
def model(request):
    return request.param().fit(troubled(900, 0)[:280])._model


@pytest.fixture(scope="module")
def series():
    return [read_training(troubled(rows, seed))[0].rows for seed, rows in enumerate(LENGTHS)]


@given(st.lists(st.lists(st.integers(0, 900), min_size=3, max_size=3), min_size=4, max_size=4))
def test_series_at_different_places_get_what_they_get_alone(model, series, cuts):
    edges = np.c_[np.zeros(4, int), np.sort(cuts), np.full(4, 900)]
    state, outputs = State.start(model, len(series)), []
    for turn in range(4):
        pieces = [rows[own[turn] : own[turn + 1]] for rows, own in zip(series, edges, strict=True)]
        state, output = step(state, Batch.of(pieces, model.device, ends=turn == 3))
        outputs.append(output)
    for number, rows in enumerate(series):
        together = Output.join([output.series(number) for output in outputs])
        (alone,) = scoring.outputs(model, [rows])
        assert_array_equal(together.times[0], rows.times)
        assert_allclose(together.risk, alone.risk, rtol=1e-4, atol=1e-4)


def test_a_step_changes_neither_its_state_nor_its_batch(model, series):
    state, _ = step(State.start(model), Batch.of([series[0][:400]], model.device))
    batch = Batch.of([series[0][400:]], model.device)
    first, second = step(state, batch)[1], step(state, batch)[1]
    assert len(first) > 400
    assert torch.equal(first.risk, second.risk)


def test_a_darts_backbone_reads_each_series_own_covariates():
    frames = [troubled(rows, seed)[: rows // 2] for seed, rows in enumerate((900, 500))]
    extras = [TimeSeries(f.index, np.roll(f[0].to_numpy(), -1)) for f in frames]
    backbone = models.LinearRegressionModel(4, lags_past_covariates=2)
    detector = FOLD(backbone, covariates={"past": extras[0]}).fit(frames[0][:200])
    together = detector.set_params(covariates={"past": extras}).decision_function(frames)
    alone = [
        detector.set_params(covariates={"past": extra}).decision_function(frame)
        for frame, extra in zip(frames, extras, strict=True)
    ]
    assert_allclose(together, np.concatenate(alone), atol=1e-4)


@pytest.mark.parametrize(
    ("index", "clock"),
    [
        (pd.RangeIndex(3), Clock("row")),
        (pd.Index([0.5, 1, 2], name="time"), Clock("number", 10**6)),
        (pd.Index(10**17 + np.arange(3) * 10**9, name="time"), Clock("number", 1)),
        (pd.to_timedelta([0, 1, 2], "s"), Clock("duration", 10**6)),
        (pd.date_range("1970", periods=3, freq="ms"), Clock("date", 10**6)),
    ],
)
def test_the_clock_has_a_unit(index, clock):
    assert read_training(pd.Series([1.0, 2, 3], index))[0].rows.clock == clock


def test_the_clock_has_a_zone():
    index = pd.date_range("2024", periods=3, tz="Asia/Tokyo")
    assert str(read_training(pd.Series([1.0, 2, 3], index))[0].rows.clock.zone) == "Asia/Tokyo"


def test_an_outage_is_not_judged_in_another_clocks_unit():
    values = waves(900)[:, 0]
    detector = FOLD().fit(pd.Series(values, pd.date_range("2024", periods=900, freq="ms")))
    counted = pd.Series(values, pd.Index(np.arange(900), name="time"))
    assert_array_equal(detector.decision_function(counted), detector.decision_function(values))


def test_threads_change_no_score():
    values, threads = waves(30_000, 10), torch.get_num_threads()
    values[:, :3] = np.random.default_rng(0).normal(size=(len(values), 3))
    values[[500, 20_000], 4], values[9000:9030, 5] = 20, np.nan
    scores = []
    try:
        for count in (1, 2):
            torch.set_num_threads(count)
            scores.append(FOLD().fit(values[:7000]).decision_function(values))
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_allclose(*scores, rtol=1e-4, atol=1e-5)
