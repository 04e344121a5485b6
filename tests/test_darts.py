import pickle

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries, concatenate
from darts.ad import (
    FilteringAnomalyModel,
    ForecastingAnomalyModel,
    NormScorer,
    OrAggregator,
    PyODScorer,
    QuantileDetector,
)
from darts.models import LinearRegressionModel, MovingAverageFilter
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import darts_fold
from benchmarks.synthetic import waves
from darts_fold import FOLDScorer
from pyod_fold import FOLD

NAMES = ["a", "b", "c"]


@pytest.fixture(
    params=[pd.RangeIndex(10, 5010, 2), pd.date_range("2020", periods=2500, freq="h")],
    ids=["range", "dates"],
)
def series(request, faulty):
    return TimeSeries(request.param, faulty, components=NAMES)


@pytest.fixture
def labels(series):
    return TimeSeries(series.time_index, 1.0 * (abs(np.arange(2500) - 1219.5) < 20))


@pytest.fixture
def make(kind):
    return getattr(darts_fold, f"{kind.__name__}Scorer")


def test_alone(make, series, labels):
    scorer = clone(make()).fit(series[:900])
    scores = scorer.score(series)
    assert scores.time_index.equals(series.time_index)
    assert scorer.window == 1  # Darts would widen the labels by any other.
    assert scorer.eval_metric(labels, series) > 0.97
    flags = scorer.to_detector().detect(scores).values()[:, 0]
    assert_array_equal(flags, scorer.detectors_[0].predict(series.values()))
    assert scorer.alarms(series)["channels"].tolist() == [["b"]]
    assert_allclose(scorer.explain(series).sum(axis=1), scores.values()[:, 0], atol=1e-12)
    scorer.show_anomalies(series, labels)
    scorer.plot(series)
    assert len(pyplot.get_fignums()) == 2


def test_a_quantile_detector_fitted_on_training_scores_spares_new_rows(make):
    series = TimeSeries.from_values(waves(16_000))
    scorer = make().fit(series[:8000])
    detector = QuantileDetector(high_quantile=0.99).fit(scorer.score(series[:8000]))
    assert detector.detect(scorer.score(series[8000:])).values().mean() < 0.08


def test_component_wise_scores_each_apart_under_its_name(series):
    scorer = FOLDScorer(component_wise=True).fit(series[:900])
    scores = scorer.score(series[["c", "a", "b"]])
    assert list(scores.components) == NAMES
    assert scores["b"] == FOLDScorer().fit(series["b"][:900]).score(series["b"])
    flags = scorer.to_detector().detect(scores)
    assert flags.values()[1220].tolist() == [0, 1, 0]
    assert OrAggregator().predict(flags).values()[1220] == 1
    assert scorer.alarms(series)["channels"].tolist() == [["b"]]


@pytest.mark.parametrize("uses_backbone", [False, True])
@pytest.mark.parametrize("component_wise", [False, True])
def test_in_a_forecasting_model_beside_another_scorer(
    series, labels, uses_backbone, component_wise
):
    model = LinearRegressionModel(lags=24)
    ours = FOLDScorer(model if uses_backbone else "linear", component_wise=component_wise)
    pipeline = ForecastingAnomalyModel(model, [ours, NormScorer()])
    pipeline.fit([series[:500], series[500:1000]], allow_model_training=True)

    scores, theirs = pipeline.score(series, start=0.4)
    assert scores.time_index.equals(theirs.time_index)
    assert scores.width == (3 if component_wise else 1)
    assert abs(scores.values().max(axis=1).argmax() + len(series) - len(scores) - 1220) < 60
    assert [len(each[0]) for each in pipeline.score([series[:700], series])] == [676, 2476]
    assert pickle.loads(pickle.dumps(pipeline)).score(series, start=0.4)[0] == scores
    if not component_wise:
        assert pipeline.eval_metric(labels, series)["FOLDScorer_w=1"] > 0.97
        pipeline.show_anomalies(series, anomalies=labels)


def test_in_a_filtering_model(make, series, labels):
    pipeline = FilteringAnomalyModel(MovingAverageFilter(9), make()).fit(
        series[:900], allow_model_training=False
    )
    assert abs(pipeline.score(series).values().argmax() - 1220) < 80


@pytest.mark.parametrize("backbone", ["none", "the model, with covariates", "another"])
def test_a_predicted_jump_raises_no_alarm_and_an_unpredicted_one_does(backbone):
    days = np.zeros(4000)
    for start in (400, 1100, 3000):
        days[start : start + 24] = 1
    holidays, values = TimeSeries.from_values(days), waves(4000)[:, 0] + 5 * days
    series = TimeSeries.from_values(values)
    model = LinearRegressionModel(lags=12, lags_future_covariates=(12, 1))
    model.fit([series[:2000]] * 2, future_covariates=[holidays] * 2)
    scorer = {
        "none": FOLDScorer(),
        "the model, with covariates": FOLDScorer(model, covariates={"future": holidays}),
        "another": FOLDScorer(LinearRegressionModel(lags=12).fit(series[:2000])),
    }[backbone]
    pipeline = ForecastingAnomalyModel(model, scorer).fit(series[:2000], future_covariates=holidays)

    def is_flagged(calendar):
        scores = pipeline.score(series, future_covariates=calendar, start=2200)
        return scorer.to_detector().detect(scores).values().any()

    assert not is_flagged(holidays)
    assert is_flagged(holidays * 0)


def test_stochastic_series_are_scored_by_their_median(series):
    samples = concatenate([series - 1, series, series + 9], axis="sample")
    assert FOLDScorer().fit(samples[:900]).score(samples) == FOLDScorer().fit(series[:900]).score(
        series
    )


def test_darts_own_pyod_scorer(series):
    scorer = PyODScorer(FOLD(), window=1).fit(series[:900])
    untimed = TimeSeries.from_values(series.values())  # It passes on the values alone.
    assert_array_equal(
        scorer.score(series).values(), FOLDScorer().fit(untimed[:900]).score(untimed).values()
    )


def test_the_threshold_moves(series, labels):
    scorer = FOLDScorer().fit(series[:900])
    assert scorer.set_threshold(2.5).to_detector().high_threshold == [2.5]
    reference = FOLD().fit(series[:900])
    reference.set_threshold(data=series, labels=labels.values()[:, 0])
    assert scorer.set_threshold(data=series, labels=labels).threshold_ == reference.threshold_


def test_components_that_all_have_other_names_are_matched_by_position(series):
    scorer = FOLDScorer().fit(series[:900])
    assert scorer.score(series.with_columns_renamed(NAMES, list("xyz"))) == scorer.score(series)
    with pytest.raises(ValueError, match=r"\['c'\].*missing"):
        scorer.score(series.with_columns_renamed("c", "z"))


def test_darts_window_is_the_longest_window(make, series):
    scorer = make(window=48).fit(series[:900])
    assert (scorer.detectors_[0].window_size_, scorer.window) == (48, 1)
    assert make(window=1).get_params() == make().get_params()


def test_parameters_are_set_for_the_next_fit(series):
    scorer = FOLDScorer().fit(series[:900])
    before = scorer.score(series)
    assert scorer.set_params(window=64, component_wise=True).score(series) == before
    wanted = FOLDScorer(window_size=64, component_wise=True).fit(series[:900]).score(series)
    assert scorer.fit(series[:900]).score(series) == wanted
    with pytest.raises(ValueError, match="Invalid parameter"):
        scorer.set_params(depth=3)


def test_misuse_is_named(series):
    with pytest.raises(ValueError, match="not been fitted"):
        FOLDScorer().score(series)
    scorer = FOLDScorer().fit(series[:900])
    with pytest.raises(ValueError, match=r"\['c'\].*missing"):
        scorer.score(series[["a", "b"]])
    with pytest.raises(ValueError, match="fitted without predictions"):
        scorer.score_from_prediction(series, series)
    with pytest.raises(ValueError, match="2 series but 1 pred_series"):
        scorer.fit_from_prediction([series, series], series)
