"""A user's model says what is expected, alone as a backbone or in an anomaly model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries, models
from darts.ad import ForecastingAnomalyModel
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.synthetic import heat_demand
from darts_fold import CyFAScorer, FOLDScorer
from pyod_fold import FOLD

ROWS, TRAIN = 3000, 1500
TIMES = pd.date_range("2024", periods=ROWS, freq="h")
HOLIDAYS = TimeSeries(TIMES, 1.0 * np.isin(np.arange(ROWS) // 24, (16, 33, 50, 70)))
FAULTS = [2000, *range(2300, 2340), *range(2707, 2730)]


def demand(extra=0.0, is_faulty=True):
    """A daily cycle with a spike, an offset and a stuck sensor."""
    noise = np.random.default_rng(0).normal(0, 2, ROWS)
    values = 100 + 20 * np.sin(np.arange(ROWS) * np.pi / 12) + noise + extra
    if is_faulty:
        values[2000] += 30
        values[2300:2340] -= 30
        values[2700:2730] = values[2700]
    return TimeSeries(TIMES, values, components=["demand"])


def alone(model, series, **covariates):
    scorer = FOLDScorer(model).fit(series[:TRAIN], **covariates)
    return scorer, lambda **given: (scorer.score(series, **given), given)


def in_pipeline(model, series, scorer=FOLDScorer, **covariates):
    pipeline = ForecastingAnomalyModel(model, scorer := scorer())
    pipeline.fit(series[:TRAIN], allow_model_training=True, **covariates)

    def score(**given):
        scores, forecasts = pipeline.score(series, return_model_prediction=True, **given)
        return scores, {"pred_series": forecasts}

    return scorer, score


def flagged(scorer, scores):
    rows = TIMES.get_indexer(scores.time_index)
    return rows[scores.values()[:, 0] > scorer.threshold_].tolist()


def assert_flags_the_faults(rows):
    assert set(FAULTS) <= set(rows) <= {*FAULTS, *range(2700, 2707)}


@pytest.mark.parametrize("use", [alone, in_pipeline])
def test_the_models_forecast_is_what_is_expected_in_the_users_units(use):
    series = demand(is_faulty=False)
    model = models.LinearRegressionModel(24).fit(series[:TRAIN])
    scorer, score = use(model, series)
    wanted = model.historical_forecasts(series, retrain=False).to_dataframe()
    value, low, high = scorer.expected(series, **score()[1])
    assert_allclose(value.loc[wanted.index], wanted, rtol=1e-6)
    assert ((high - low)[-1000:].demand.between(20, 35)).all()


@pytest.mark.parametrize("use", [alone, in_pipeline])
def test_a_foreseen_jump_is_excused_and_faults_leave_no_echo(use):
    series = demand(60 * HOLIDAYS.values()[:, 0])
    model = models.LinearRegressionModel(24, lags_future_covariates=(24, 1))
    scorer, score = use(model, series, future_covariates=HOLIDAYS)
    scores, given = score(future_covariates=HOLIDAYS)
    assert_flags_the_faults(flagged(scorer, scores))
    spike = scorer.alarms(series, **given).iloc[0]
    assert (spike.actual, spike.kind) == (series.values()[2000, 0], "high")
    assert spike.expected == pytest.approx(spike.actual - 30, abs=8)

    assert set(range(70 * 24, 71 * 24)) <= set(
        flagged(scorer, score(future_covariates=0 * HOLIDAYS)[0])
    )
    one_more = HOLIDAYS.with_values(
        np.maximum(HOLIDAYS.values()[:, 0], np.arange(ROWS) // 24 == 65)
    )
    assert 65 * 24 in flagged(scorer, score(future_covariates=one_more)[0])


@pytest.mark.parametrize("use", [alone, in_pipeline, lambda *both: in_pipeline(*both, CyFAScorer)])
@pytest.mark.parametrize("growth", [0, 0.02])
@pytest.mark.parametrize(
    "make",
    [
        lambda: models.RandomForestModel(12, n_estimators=8, random_state=0),
        lambda: models.SKLearnModel(12, model=KNeighborsRegressor(1)),
        lambda: models.SKLearnModel(12, model=KNeighborsRegressor(2)),
    ],
    ids=["forest", "nearest neighbour", "two neighbours"],
)
def test_a_model_that_memorises_its_training_rows_flags_no_others(use, growth, make):
    scorer, score = use(make(), demand(growth * np.arange(ROWS)))
    assert_flags_the_faults(flagged(scorer, score()[0]))


def test_covariates_find_faults_that_are_small_beside_their_effect():
    heat, weather, labels = heat_demand(3000)
    model = models.LinearRegressionModel(lags_future_covariates=(6, 1))
    covariates = {"future": TimeSeries.from_dataframe(weather)}
    flags = FOLD(model, covariates=covariates).fit(heat[:1500]).predict(heat)
    assert flags[labels].mean() > 0.9
    assert flags[~labels].mean() < 0.005
    assert FOLD().fit(heat[:1500]).predict(heat)[labels].mean() < 0.2


def test_a_monitor_with_a_backbone_tells_the_batchs_alarms():
    frame = demand(60 * HOLIDAYS.values()[:, 0]).to_dataframe()
    model = models.LinearRegressionModel(24, lags_future_covariates=(24, 1))
    detector = FOLD(model, covariates={"future": HOLIDAYS}).fit(frame[:TRAIN])
    tables = []
    for learn in (False, True):
        monitor = detector.monitor(learn=learn)
        for rows in np.split(np.arange(ROWS), [5, 30, 31, 1679, 1680, 1681, 2000, 2001]):
            monitor.update(frame.iloc[rows])
            monitor = pickle.loads(pickle.dumps(monitor))
        tables.append(monitor.alarms[["raised_at", "end", "kind"]])
    for table in tables:
        spike, offset, stuck = TIMES.get_indexer(table.raised_at)
        assert (spike, offset) == (2000, 2300)
        assert 2700 < stuck <= 2707
    assert_frame_equal(tables[0], detector.alarms(frame)[list(tables[0])])


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize("uses_backbone", [False, True])
def test_a_pipeline_scores_the_newest_rows_alone(rows, uses_backbone):
    series, model = demand()[:2001], models.LinearRegressionModel(24)
    scorer = FOLDScorer(model if uses_backbone else "linear")
    pipeline = ForecastingAnomalyModel(model, scorer).fit(series[:TRAIN], allow_model_training=True)
    scores = pipeline.score(series, start=-rows, start_format="position")
    assert len(scores) == rows
    assert flagged(scorer, scores) == [2000]


def test_a_backbone_that_cannot_be_run_in_a_pipeline_is_named():
    model = models.LinearRegressionModel(24, lags_future_covariates=[0])
    with pytest.warns(UserWarning, match="keeps its covariates from its scorers"):
        in_pipeline(model, demand(), lambda: FOLDScorer(model), future_covariates=HOLIDAYS)


@pytest.mark.parametrize("first", [0, 500, 1_735_689_600_000])
@pytest.mark.parametrize("step", [1, 1000])
def test_a_detector_places_covariates_by_a_time_series_integer_index(first, step):
    index = pd.RangeIndex(first, first + step * ROWS, step)
    holidays = TimeSeries(index, HOLIDAYS.values())
    series = TimeSeries(index, demand(60 * HOLIDAYS.values()[:, 0]).values())
    model = models.LinearRegressionModel(24, lags_future_covariates=(24, 1))
    detector = FOLD(model, covariates={"future": holidays}).fit(series[100:TRAIN])
    assert_flags_the_faults(1600 + np.flatnonzero(detector.predict(series[1600:])))
    stream = detector.stream()
    live = np.r_[stream.update(series[1600:1690]), stream.update(series[1690:]), stream.flush()]
    assert_allclose(live, detector.decision_function(series[1600:]), atol=1e-3)


def test_components_scored_apart_reach_the_backbone_in_its_own_order():
    first = demand(is_faulty=False)
    series = first.stack((first * 0.01).with_columns_renamed("demand", "price"))
    model = models.LinearRegressionModel({"demand": 24, "price": 2}).fit(series[:TRAIN])
    scorer = FOLDScorer(model, component_wise=True).fit(series[["price", "demand"]][:TRAIN])
    wanted = model.predict(1, series[:-1]).to_dataframe()
    assert_allclose(scorer.expected(series).value[-1:][list(wanted)], wanted, rtol=1e-5)


def test_a_fault_echoes_neither_in_another_component_nor_after_its_end():
    noise = np.random.default_rng(0).normal(0, 0.1, (ROWS, 2))
    data = pd.DataFrame(np.sin(np.arange(ROWS) * np.pi / 12)[:, None] + noise, TIMES)
    data.iloc[1700, 1] += 10
    data.iloc[2400:2440, 1] += 8
    detector = FOLD(models.LinearRegressionModel(24)).fit(data[:TRAIN])
    assert np.flatnonzero(detector.predict(data)).tolist() == [1700, *range(2400, 2440)]
    assert detector.alarms(data).channels.tolist() == [[1], [1]]


def test_gaps_hide_no_fault_that_only_the_backbone_sees():
    heat, weather, labels = heat_demand(3000)
    model = models.LinearRegressionModel(lags_future_covariates=(6, 1))
    detector = FOLD(model, covariates={"future": TimeSeries.from_dataframe(weather)})
    gaps = np.random.default_rng(0).random(len(heat)) < 0.03
    assert detector.fit(heat[:1500]).predict(heat.mask(gaps))[labels & ~gaps].mean() > 0.9


def test_covariates_may_come_a_stretch_at_a_time():
    series = demand(60 * HOLIDAYS.values()[:, 0])
    model = models.LinearRegressionModel(24, lags_future_covariates=(24, 1))
    scorer = FOLDScorer(model).fit(series[:TRAIN], future_covariates=HOLIDAYS[:TRAIN])
    monitor = scorer.monitor(series[:TRAIN], future_covariates=HOLIDAYS[:TRAIN])
    for first in range(TRAIN, 2200, 100):
        monitor.update(series[first : first + 100], future_covariates=HOLIDAYS[first : first + 100])
    assert monitor.alarms.raised_at.tolist() == [TIMES[2000]]

    whole = FOLDScorer(model).fit(series[:1900], future_covariates=HOLIDAYS)
    scorer.partial_fit(series[TRAIN:1900], future_covariates=HOLIDAYS[TRAIN:1900])
    for each in (whole, scorer):
        each.set_threshold(false_alarms=0.01, data=series[:1900], future_covariates=HOLIDAYS)
    assert scorer.threshold_ == pytest.approx(whole.threshold_)


def test_a_pipeline_whose_context_takes_up_most_of_the_rows():
    series, model = demand()[1700:2020], models.LinearRegressionModel(168).fit(demand()[:TRAIN])
    pipeline = ForecastingAnomalyModel(model, scorer := FOLDScorer(model))
    with pytest.warns(UserWarning, match="Only 152 rows have a forecast"):
        pipeline.fit(series)
    assert flagged(scorer, pipeline.score(series)) == [2000]
