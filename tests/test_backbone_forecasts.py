"""A Darts backbone forecasts what the model itself does."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries, models
from darts.utils import likelihood_models as laws
from darts.utils.likelihood_models.sklearn import GaussianLikelihood
from numpy.testing import assert_allclose, assert_array_equal
from pytorch_lightning.callbacks import EarlyStopping
from sklearn.linear_model import GammaRegressor
from sklearn.tree import ExtraTreeRegressor

from darts_fold import FOLDScorer
from darts_fold.likelihoods import moments
from pyod_fold import FOLD

from .darts_models import (
    BRIEF,
    ENCODERS,
    EXTRA,
    QUIET,
    SERIES,
    TRAIN,
    VALUES,
    assert_finds_the_fault,
    backbone_of,
    moments_of,
    predictions_of,
)

pytestmark = pytest.mark.filterwarnings("error:The backbone.*slower")

Linear, Naive, Stacked = (
    models.LinearRegressionModel,
    models.NaiveEnsembleModel,
    models.RegressionEnsembleModel,
)
STOPS = [30, 31, 500]
STATIC = pd.DataFrame({"size": [1, 20], "age": [3, 5]}, dtype="float32")
COUNTS = TimeSeries.from_values(np.random.default_rng(0).poisson(VALUES - 6).astype(np.float32))


def network(**options):
    return models.DLinearModel(8, 2, **BRIEF | options)


COMPOSITES = {
    "lags by component": lambda: Linear({"a": [-5, -1], "b": 3}, output_chunk_length=2),
    "one model for all steps": lambda: Linear(
        5, 3, output_chunk_length=3, multi_models=False, add_encoders={"cyclic": {"past": ["hour"]}}
    ),
    "networks": lambda: Naive([network(), models.NLinearModel(12, 3, **BRIEF)]),
    "unlike members": lambda: Naive(
        [
            Linear(4, 6, (2, 3), 2, add_encoders=ENCODERS),
            Linear(9, output_chunk_length=3, multi_models=False),
        ]
    ),
    "stacked": lambda: Stacked([network(), Linear(5)], 50),
    "nested": lambda: Naive([Stacked([Linear(2), Linear(9)], 50), Linear(5)]),
}


@pytest.mark.parametrize("make", COMPOSITES.values(), ids=COMPOSITES)
def test_composite_models_forecast_as_their_own_predict_does(make):
    series = SERIES.with_static_covariates(STATIC)
    model = make().fit(series[:200])
    (forecasts,) = moments_of(FOLD(model).fit(series[:200]), series, STOPS)
    assert_allclose(forecasts, predictions_of(model, series, STOPS), atol=2e-3)


def test_each_member_gets_the_covariates_that_it_takes():
    members = [Linear(3, 4), Linear(5, lags_future_covariates=[0]), Linear(2)]
    given = {"past_covariates": EXTRA, "future_covariates": EXTRA**2}
    model = Naive(members).fit(TRAIN, **given)
    (forecasts,) = moments_of(FOLD(model).fit(TRAIN), SERIES, STOPS)
    assert_allclose(forecasts, predictions_of(model, SERIES, STOPS, **given), atol=1e-4)


def test_a_conformal_model_forecasts_its_median():
    model = models.ConformalNaiveModel(Linear(5).fit(TRAIN), [0.1, 0.5, 0.9])
    (forecasts,) = moments_of(FOLD(model).fit(TRAIN), SERIES, STOPS)
    quantiles = predictions_of(model, SERIES, STOPS, predict_likelihood_parameters=True)
    assert_allclose(forecasts, quantiles[..., 1::3], atol=1e-4)


def test_a_probabilistic_member_gives_its_mean_by_any_route():
    members = [network(likelihood=laws.GaussianLikelihood()), Linear(5, output_chunk_length=2)]
    detector = FOLD(Naive(members).fit(TRAIN)).fit(TRAIN)
    means = predictions_of(members[0], SERIES, STOPS, predict_likelihood_parameters=True)[..., ::2]
    expected = (means + predictions_of(members[1], SERIES, STOPS)) / 2
    scores, stream = detector.decision_function(VALUES), detector.stream()
    live = np.hstack([*map(stream.update, np.array_split(VALUES, 5)), stream.flush()])
    assert_allclose(live, scores, atol=1e-3 * detector.threshold_)
    assert_array_equal(pickle.loads(pickle.dumps(detector)).decision_function(VALUES), scores)
    for route in ("members", "public"):
        backbone_of(detector).route = route
        assert_allclose(moments_of(detector, SERIES, STOPS)[0], expected, atol=1e-4)


def test_unfitted_members_are_seeded():
    members = [
        network(random_state=None, likelihood=laws.GaussianLikelihood()),
        models.SKLearnModel(4, model=ExtraTreeRegressor()),
    ]
    model = Stacked(members, 20)
    first, second = (FOLD(model, verbose=False).fit(TRAIN[:200]) for _ in range(2))
    assert_array_equal(first.decision_scores_, second.decision_scores_)


def test_fitted_members_of_an_unfitted_ensemble_keep_their_units_and_order():
    model = Stacked([Linear(n).fit(TRAIN) for n in (2, 9)], 50, train_forecasting_models=False)
    swapped = SERIES[["b", "a"]]
    (forecasts,) = moments_of(FOLD(model).fit(swapped[:400]), swapped, STOPS)
    assert_allclose(
        forecasts[..., ::-1], predictions_of(model.fit(TRAIN), SERIES, STOPS), atol=0.01
    )


def test_a_model_that_was_saved_clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    series = SERIES.with_static_covariates(STATIC)
    model = network(add_encoders=ENCODERS).fit(series[:400], past_covariates=EXTRA)
    model.save("model.pt", clean=True)
    loaded, files = models.DLinearModel.load("model.pt"), set(tmp_path.iterdir())
    detector = FOLD(loaded, covariates={"past": EXTRA}).fit(series[:400])
    (forecasts,) = moments_of(detector, series, STOPS)
    assert_allclose(forecasts, predictions_of(model, series, STOPS), atol=1e-4)
    assert set(tmp_path.iterdir()) == files
    with pytest.raises(ValueError, match="needs this series' static covariates"):
        FOLD(loaded, covariates={"past": EXTRA}).fit(series.to_dataframe())


def test_static_covariates_move_with_their_components():
    series = SERIES.with_static_covariates(STATIC)
    model, swapped = network().fit(series[:400]), series[["b", "a"]]
    expected = predictions_of(model, series, STOPS)
    reversed_columns = series.with_static_covariates(STATIC[["age", "size"]])
    detector = FOLD(model).fit(series[:400])
    for data in (swapped, reversed_columns):
        assert_allclose(moments_of(detector, data, STOPS)[0], expected, atol=1e-4)
    (forecasts,) = moments_of(FOLD(model).fit(swapped[:400]), series, STOPS)
    assert_allclose(forecasts[..., ::-1], expected, atol=1e-4)
    scorer = FOLDScorer(model).fit(series[:400])
    assert scorer.score(swapped) == scorer.score(series)


def test_a_series_is_forecast_with_its_own_static_covariates():
    first = SERIES.with_static_covariates(pd.Series({"size": 1.0}))
    second = (SERIES + 30).with_static_covariates(pd.Series({"size": 2.0}))
    model = Linear([-7]).fit([first[:400], second[:400]])
    detector = FOLD(model).fit(second[:400])
    for data, own in ((first, first), (second, second), (second.to_dataframe(), second)):
        (forecasts,) = moments_of(detector, data, STOPS)
        assert_allclose(forecasts, predictions_of(model, own, STOPS), atol=1e-3)
    with pytest.raises(ValueError, match="needs this series' static covariates"):
        FOLD(model).fit(second.to_dataframe())


@pytest.mark.parametrize("component_wise", [False, True])
def test_an_unfitted_model_may_have_lags_and_statics_by_component(component_wise):
    series = SERIES.with_static_covariates(STATIC)
    scorer = FOLDScorer(Linear({"a": 5, "b": 2}), component_wise=component_wise).fit(series[:400])
    assert_finds_the_fault(scorer.score(series).values()[:, 0], np.ravel(scorer.threshold_)[0])
    last = backbone_of(scorer.detectors_[-1]).model
    assert last.component_lags["target"]["b"] == [-2, -1]
    assert last.static_covariates.loc["b", "size"] == 20


def test_early_stopping_gets_a_validation_set():
    stopper = EarlyStopping("val_loss", min_delta=100, patience=1)
    model = network(n_epochs=50, pl_trainer_kwargs=QUIET | {"callbacks": [stopper]})
    epochs, step = [], torch.optim.Adam.step
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.optim.Adam, "step", lambda *a, **k: epochs.append(1) or step(*a, **k))
        FOLD(model, verbose=False).fit(TRAIN[:150])  # One batch an epoch.
    assert len(epochs) == 2
    assert stopper.wait_count == 0
    slowing = network(lr_scheduler_cls=torch.optim.lr_scheduler.ReduceLROnPlateau)
    assert np.isfinite(FOLD(slowing, verbose=False).fit(TRAIN[:150]).decision_scores_).all()


@pytest.mark.parametrize(
    "make",
    [
        lambda: Linear(3, likelihood="poisson"),
        lambda: network(likelihood=laws.NegativeBinomialLikelihood()),
    ],
    ids=["poisson", "negative binomial"],
)
def test_a_law_of_counts_is_trained_on_counts(make):
    mean, variance = moments_of(FOLD(make(), verbose=False).fit(COUNTS[:400]), COUNTS, STOPS)
    own = moments_of(FOLD(make().fit(COUNTS[:400])).fit(COUNTS[:400]), COUNTS, STOPS)
    assert_allclose([mean, variance], own, rtol=0.01)
    with pytest.raises(ValueError, match=r"law, for readings from 0 .* column '0'"):
        FOLD(make()).fit(COUNTS - 4)


def test_a_law_of_positive_readings_is_trained_whatever_their_scale():
    model, values = models.SKLearnModel(3, model=GammaRegressor(alpha=0)), VALUES.astype(float)
    small, large = (FOLD(model).fit(values[:400] * scale) for scale in (1, 1e9))
    assert_allclose(small.decision_scores_, large.decision_scores_, atol=1e-3)
    assert_allclose(moments_of(small, values, STOPS)[0][:, 0], values[STOPS], atol=0.6)


@pytest.mark.parametrize(
    "name",
    [
        "Gaussian",
        "Poisson",
        "NegativeBinomial",
        "Bernoulli",
        "Beta",
        "ContinuousBernoulli",
        "Dirichlet",
        "Exponential",
        "Gamma",
        "Geometric",
        "Gumbel",
        "HalfNormal",
        "Laplace",
        "LogNormal",
        "Weibull",
    ],
)
def test_moments_are_those_of_darts_own_samples(name):
    likelihood = getattr(laws, f"{name}Likelihood")()
    raw = torch.tensor([[0.3, -0.5], [1.0, -0.5]])[None, None, :, : likelihood.num_parameters]
    raw = raw.abs() if name == "Weibull" else raw  # Its tail would need too many samples.
    with torch.random.fork_rng():
        torch.manual_seed(0)
        samples = likelihood.sample(raw.expand(100_000, -1, -1, -1))
    mean, variance = moments(likelihood, likelihood.predict_likelihood_parameters(raw))
    assert_allclose(mean[0], samples.mean(0), rtol=0.03)
    assert_allclose(variance[0], samples.var(0), rtol=0.08)


def test_the_sigma_of_a_regression_model_is_a_variance():
    assert moments(GaussianLikelihood(1), torch.tensor([[[0.0, 9.0]]]))[1].item() == 9


def test_catboosts_variance_is_that_of_the_noise(tmp_path, monkeypatch):
    pytest.importorskip("catboost")
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).normal(0, 5, 600)
    options = {"iterations": 5, "thread_count": 1, "allow_writing_files": True}
    model = models.CatBoostModel(2, likelihood="gaussian", early_stopping_rounds=2, **options)
    _, variance = moments_of(FOLD(model, verbose=False).fit(noise), noise, STOPS)
    assert_allclose(variance, 25, rtol=0.3)
    assert not list(tmp_path.iterdir())


def test_a_gaussian_catboost_member_keeps_series_apart():
    pytest.importorskip("catboost")
    member = models.CatBoostModel(2, likelihood="gaussian", iterations=3, thread_count=1)
    model = Naive([member, Linear(3)]).fit(TRAIN)
    (forecasts,) = moments_of(FOLD(model).fit(TRAIN), SERIES, STOPS)
    assert_allclose(forecasts, predictions_of(model, SERIES, STOPS), atol=1e-4)
