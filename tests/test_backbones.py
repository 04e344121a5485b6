import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries, models
from darts.ad import ForecastingAnomalyModel
from darts.models.forecasting.chronos2_model import _Chronos2Module
from darts.utils import likelihood_models as laws
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from benchmarks.synthetic import waves
from darts_fold import FOLDScorer
from darts_fold.backbone import prepare
from darts_fold.routes import ROUTES
from darts_fold.series import to_tables
from pyod_fold import FOLD
from pyod_fold.core.views.uncertainty import PredictiveDeviation

from .darts_models import (
    BRIEF,
    ENCODERS,
    EXTRA,
    QUIET,
    SERIES,
    TIMES,
    TRAIN,
    VALUES,
    assert_finds_the_fault,
    backbone_of,
)

pytestmark = pytest.mark.filterwarnings("error:The backbone.*slower")

STACKS = {"num_stacks": 1, "layer_widths": 8}

MODELS = {
    "DLinear": (lambda: models.DLinearModel(12, 2, **BRIEF), None),
    "NLinear": (
        lambda: models.NLinearModel(12, 1, use_reversible_instance_norm=True, **BRIEF),
        None,
    ),
    "TCN": (lambda: models.TCNModel(12, 2, **BRIEF), "dropout"),
    "TiDE": (lambda: models.TiDEModel(12, 2, hidden_size=8, **BRIEF), "dropout"),
    "NHiTS": (lambda: models.NHiTSModel(12, 2, **STACKS, **BRIEF), "dropout"),
    "NBEATS": (lambda: models.NBEATSModel(12, 2, **STACKS, **BRIEF), None),
    "TSMixer": (lambda: models.TSMixerModel(12, 2, hidden_size=8, **BRIEF), "dropout"),
    "TFT": (
        lambda: models.TFTModel(12, 2, hidden_size=4, add_relative_index=True, **BRIEF),
        "quantiles",
    ),
    "Transformer": (
        lambda: models.TransformerModel(
            12, 2, d_model=8, dim_feedforward=8, num_encoder_layers=1, num_decoder_layers=1, **BRIEF
        ),
        "dropout",
    ),
    "RNN": (lambda: models.RNNModel(12, "LSTM", **BRIEF), None),
    "BlockRNN": (lambda: models.BlockRNNModel(12, 2, **BRIEF), None),
    "Gaussian": (
        lambda: models.DLinearModel(12, 2, likelihood=laws.GaussianLikelihood(), **BRIEF),
        "likelihood",
    ),
    "Laplace": (
        lambda: models.DLinearModel(12, 2, likelihood=laws.LaplaceLikelihood(), **BRIEF),
        "likelihood",
    ),
    "shifted": (lambda: models.DLinearModel(12, 2, output_chunk_shift=3, **BRIEF), None),
    "linear": (lambda: models.LinearRegressionModel([-9, -2, -1], output_chunk_length=3), None),
    "quantile": (
        lambda: models.LinearRegressionModel(3, likelihood="quantile", quantiles=[0.1, 0.5, 0.9]),
        "quantiles",
    ),
    "forest": (lambda: models.RandomForestModel(12, n_estimators=5, random_state=0), None),
}


@pytest.mark.parametrize(("make", "uncertainty"), MODELS.values(), ids=MODELS)
def test_a_fitted_model_is_frozen_fast_and_saved(make, uncertainty):
    model = make().fit(TRAIN)
    network = model.model if isinstance(model.model, torch.nn.Module) else torch.nn.Identity()

    def state():
        return [m.training for m in network.modules()], [p.tolist() for p in network.parameters()]

    before = state()
    detector = FOLD(model).fit(VALUES[:400])
    scores = detector.decision_function(VALUES)
    assert state() == before
    assert_finds_the_fault(scores, detector.threshold_)
    assert backbone_of(detector).route != "public"
    assert backbone_of(detector).uncertainty == uncertainty
    terms = [term for term in detector._model.terms if isinstance(term.view, PredictiveDeviation)]
    assert [bool(term.calibration.location.any()) for term in terms] == [True] * bool(uncertainty)

    loaded, stream = pickle.loads(pickle.dumps(detector)), detector.stream()
    assert_array_equal(loaded.decision_function(VALUES), scores)
    assert_array_equal(clone(loaded).fit(VALUES[:400]).decision_scores_, detector.decision_scores_)
    live = np.hstack([*map(stream.update, np.array_split(VALUES, 5)), stream.flush()])
    assert_allclose(live, scores, atol=1e-3 * detector.threshold_)


def test_the_public_route_takes_over_where_the_fast_one_differs():
    relative = {"position": {"future": ["relative"]}}
    model = models.DLinearModel(12, 4, add_encoders=relative, **BRIEF).fit(TRAIN)
    with pytest.warns(UserWarning, match="slower, because .* gave other forecasts"):
        scorer = FOLDScorer(model).fit(TRAIN)
    assert backbone_of(scorer).route == "public"
    assert_finds_the_fault(scorer.score(SERIES).values()[:, 0], scorer.threshold_)


def test_a_fast_route_that_fails_is_reported(monkeypatch):
    monkeypatch.setitem(ROUTES, "tabular", lambda *_: {}["moved"])
    with pytest.warns(UserWarning, match=r"slower, because .* raised KeyError\('moved'\)"):
        backbone = prepared(models.LinearRegressionModel(3).fit(TRAIN), TRAIN)
    assert backbone.route == "public"


@pytest.mark.parametrize(("scale", "level"), [(1e-9, 0), (1, 1e9)], ids=["small", "high"])
def test_each_channel_is_checked_on_its_own_scale(scale, level, monkeypatch):
    series = TRAIN.with_values(VALUES[:400] * np.array([1e4, scale]) + [0, level])
    model, right = models.LinearRegressionModel(3).fit(series), ROUTES["tabular"]
    assert prepared(model, series).route == "tabular"
    error = torch.tensor([0, 0.01 * scale])
    monkeypatch.setitem(ROUTES, "tabular", lambda *given: right(*given) + error)
    with pytest.warns(UserWarning, match="gave other forecasts"):
        assert prepared(model, series).route == "public"


def prepared(model, series):
    (table,) = to_tables(series, None, list(series.components), {})
    return prepare(model, table, [table.rows], training=None).backbone


@pytest.mark.parametrize("name", ["DLinear", "linear"])
def test_a_copy_of_an_unfitted_model_is_trained_whatever_the_units(name):
    model, values = MODELS[name][0](), VALUES.astype(float)
    small, large = (FOLD(model, verbose=False).fit(values[:400] * scale) for scale in (1, 1e9))
    assert not model._fit_called
    assert_allclose(
        small.decision_function(values), large.decision_function(values * 1e9), atol=1e-3
    )
    assert_finds_the_fault(small.decision_function(values), small.threshold_)


def test_the_models_own_order_of_components_is_kept():
    model, frame = MODELS["linear"][0]().fit(TRAIN), SERIES.to_dataframe()
    straight, swapped = (FOLD(model).fit(frame[names][:400]) for names in (["a", "b"], ["b", "a"]))
    assert_allclose(swapped.decision_function(frame), straight.decision_function(frame), atol=1e-4)


WITH_COVARIATES = {
    "network": lambda **more: models.TiDEModel(12, 2, hidden_size=8, **more, **BRIEF),
    "tabular": lambda **more: models.LinearRegressionModel(4, 6, (2, 3), **more),
}


@pytest.mark.parametrize("route", WITH_COVARIATES)
@pytest.mark.parametrize("is_fitted", [True, False])
@pytest.mark.parametrize("encoders", [None, ENCODERS], ids=["plain", "encoders"])
def test_covariates(route, is_fitted, encoders):
    series = SERIES.with_static_covariates(
        pd.DataFrame({"size": [1, 2], "age": [3, 5]}, dtype="float32")
    )
    model = WITH_COVARIATES[route](add_encoders=encoders)
    given = {"past_covariates": EXTRA, "future_covariates": EXTRA**2}
    if is_fitted:
        model.fit([series[:400]] * 2, **{name: [each] * 2 for name, each in given.items()})
    scorer = FOLDScorer(model, verbose=False).fit(series[:400], **given)
    scores = scorer.score(series, **given).values()[:, 0]
    assert backbone_of(scorer.detectors_[0]).route == route
    assert_finds_the_fault(scores, scorer.threshold_)
    assert (
        scorer.score(series, **given | {"past_covariates": 50 * EXTRA}).values()[:, 0] != scores
    ).any()

    covariates = {"past": EXTRA, "future": EXTRA**2, "static": series.static_covariates}
    frame = series.to_dataframe()
    detector = FOLD(model, covariates=covariates, verbose=False).fit(frame[:400])
    assert_allclose(detector.decision_function(frame), scores, atol=1e-4)
    with pytest.raises(ValueError, match="past covariates run from"):
        scorer.score(series, **given | {"past_covariates": EXTRA[100:]})
    with pytest.raises(ValueError, match="future covariates run from"):
        scorer.score(series, past_covariates=EXTRA, future_covariates=EXTRA[:500])


def test_covariates_are_matched_by_name_and_may_have_gaps():
    both = TimeSeries(TIMES, waves(900, 2, seed=3), components=["p", "q"])
    scorer = FOLDScorer(models.LinearRegressionModel(4, 6).fit(TRAIN, past_covariates=both)).fit(
        TRAIN
    )
    assert scorer.score(SERIES, past_covariates=both[["q", "p"]]) == scorer.score(SERIES)
    gappy = both.with_values(np.where(np.arange(900)[:, None] == 500, np.nan, both.values()))
    assert_finds_the_fault(
        scorer.score(SERIES, past_covariates=gappy).values()[:, 0], scorer.threshold_
    )


def test_a_pipeline_can_move_on_to_later_covariates():
    model = models.LinearRegressionModel(12, lags_future_covariates=[-1, 0])
    pipeline = ForecastingAnomalyModel(model, FOLDScorer(model))
    pipeline.fit(TRAIN, future_covariates=EXTRA[:400], allow_model_training=True)
    assert (
        abs(pipeline.score(SERIES[400:], future_covariates=EXTRA[400:]).values().argmax() - 298)
        < 40
    )


def test_a_very_short_training_series_is_passed_over():
    scorer = FOLDScorer(models.LinearRegressionModel(12)).fit([TRAIN[:10], TRAIN])
    assert_finds_the_fault(scorer.score(SERIES).values()[:, 0], scorer.threshold_)


def test_missing_covariates_are_named():
    model = models.LinearRegressionModel(4, 6).fit([TRAIN] * 2, past_covariates=[EXTRA] * 2)
    with pytest.raises(ValueError, match="needs past covariates"):
        FOLDScorer(model).fit(TRAIN)


def test_encoders_need_no_covariates():
    model = models.LinearRegressionModel(4, 6, (2, 3), add_encoders=ENCODERS).fit(TRAIN)
    scorer = FOLDScorer(model).fit(TRAIN)
    assert_finds_the_fault(scorer.score(SERIES).values()[:, 0], scorer.threshold_)


def test_unusable_models_are_explained():
    with pytest.raises(ValueError, match=r"historical_forecasts.*fit_from_prediction"):
        FOLD(models.ARIMA()).fit(VALUES)
    mixed = models.NaiveEnsembleModel([models.LinearRegressionModel(3), models.NaiveDrift()])
    with pytest.raises(ValueError, match=r"NaiveDrift is local.*Leave it out"):
        FOLD(mixed).fit(VALUES)
    with pytest.raises(ValueError, match=r"classifier.*such as SKLearnModel"):
        FOLD(models.SKLearnClassifierModel(LogisticRegression(), 3)).fit(VALUES.round())
    model = MODELS["DLinear"][0]().fit(TRAIN)
    with pytest.raises(ValueError, match="lost its network"):
        FOLD(pickle.loads(pickle.dumps(model))).fit(VALUES)
    with pytest.raises(ValueError, match="fitted on 2 components"):
        FOLD(model).fit(VALUES[:, 0])


def test_zero_shot_chronos_spends_few_passes(tiny_chronos, monkeypatch):
    model = models.Chronos2Model(48, 32, local_dir=tiny_chronos, pl_trainer_kwargs=QUIET)
    detector = FOLD(model).fit(VALUES[:400])
    assert backbone_of(detector).uncertainty == "quantiles"

    passes, forward = [], _Chronos2Module.forward
    monkeypatch.setattr(
        _Chronos2Module, "forward", lambda s, x: passes.append(len(x.past_target)) or forward(s, x)
    )
    assert_finds_the_fault(detector.decision_function(VALUES), detector.threshold_)
    assert 0 < sum(passes) < len(VALUES) / 10

    stream, scores = detector.stream(), detector.decision_function(VALUES)
    live = np.hstack([*map(stream.update, np.array_split(VALUES, 7)), stream.flush()])
    assert_allclose(live, scores, atol=1e-3 * detector.threshold_)
