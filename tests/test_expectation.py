"""The expectation's kernels, against slow twins and known answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from benchmarks.synthetic import waves
from pyod_fold import FOLD
from pyod_fold.core.expectation import robust
from pyod_fold.core.expectation.autoregression import horizon_variances, regress
from pyod_fold.core.expectation.filter import run_filter
from pyod_fold.core.expectation.forecasters import Sample, fit_forecasters
from pyod_fold.core.expectation.profiles import detrended, fit_profile
from pyod_fold.core.expectation.records import FILTER_STATE, LAGS, MEMORY, SPANS, Found, Given
from pyod_fold.core.expectation.tails import leave_out, tail_limits

from . import naive


def noise(rows, seed=0):
    return np.random.default_rng(seed).standard_normal((1, rows))


def filtered(values):
    signals = np.zeros((len(Given), *values.shape))
    signals[Given.READING] = values
    return fit_forecasters(Sample.of(signals, np.arange(values.shape[1]).clip(max=1), 1e-6))


def limits(values):
    return tail_limits(values, np.zeros(values.shape, bool), np.ones(1), np.full((1, 2), 4.0), 1e-6)


@given(st.lists(st.floats(-9, 9) | st.just(np.nan), max_size=30), st.floats(0, 1))
def test_quantiles_skip_nan(values, share):
    row = np.array([[0.5, *values]])
    assert_allclose(robust.quantiles(row, share)[0], np.nanquantile(row, share, 1), atol=1e-9)


@given(st.lists(st.floats(-9, 9) | st.just(np.nan), max_size=30))
def test_means_and_counts_skip_nan(values):
    rows = np.array([[0.5, *values], [*values, -2]])
    assert_allclose(robust.mean(rows), np.nanmean(rows, 1), atol=1e-9)
    assert robust.count(rows).tolist() == np.isfinite(rows).sum(1).tolist()


def test_a_row_joins_the_tail_only_with_its_neighbours():
    rng = np.random.default_rng(0)
    values, lone = rng.standard_t(4, (3, 400)), rng.random((3, 400)) < 0.5
    values[rng.random(values.shape) < 0.05] = np.nan
    reaches, joins = rng.uniform(3, 4, (2, 3, 2)), np.ones(values.shape, bool)
    reaches[0] += 1
    leave_out(values, lone, reaches, joins)
    for own, is_lone, wide, narrow, found in zip(values, lone, *reaches, joins, strict=True):
        assert found.tolist() == naive.tail_members(own, is_lone, wide, narrow, robust.APART // 2)


def test_a_trend_is_taken_out_across_gaps_and_up_to_both_ends():
    places = np.delete(np.arange(2000.0), np.s_[300:700])
    values = np.stack([0.01 * places, np.full(len(places), np.nan)])
    values[0, 900:950] = np.nan
    assert_allclose(detrended(values, places, 50), 0 * values, atol=1e-9)


def test_the_filter_forecasts_a_masked_reading_and_goes_on_from_the_forecast():
    values = lfilter([1], [1, -1.2, 0.5], noise(1500))
    values[0, 700] += 40
    (model,), _, found, masked = filtered(values)
    assert np.flatnonzero(masked).tolist() == [700]
    readings = np.where(masked, np.nan, values)[0] - model["level"]
    expected = naive.autoregression(readings, model["weights"], model["intercept"], LAGS, SPANS)
    assert_allclose(found[Found.VALUE, 0, 1:], model["level"] + expected[1:], atol=1e-9)


def test_the_regression_recovers_known_weights_and_takes_none_from_noise():
    values = np.r_[lfilter([1], [1, -0.8], noise(3000)), noise(3000, 1)]
    fit = regress(values, np.ones(values.shape, bool), np.zeros(2, bool), np.zeros((2, 0, 3000)))
    assert_allclose(fit.weights, [0.8 * np.eye(MEMORY)[0], np.zeros(MEMORY)], atol=0.03)


@pytest.mark.parametrize("weight", [0, 0.8, 1])
def test_forecast_variance_grows_as_in_an_autoregression(weight):
    (variances,) = horizon_variances(weight * np.eye(MEMORY)[:1])
    assert_allclose(variances, np.cumsum(float(weight) ** (2 * np.arange(len(variances)))))


def test_limits_follow_the_tail_and_ignore_faults_beyond_a_gap():
    values = noise(4000)
    assert_allclose(limits(values), 6.2, atol=0.5)
    assert limits(np.exp(0.6 * values) / 0.6 - 1 / 0.6)[0, 1] > 10
    values[0, ::50] += 15
    assert_allclose(limits(values), 6.2, atol=0.6)


def test_a_held_out_profile_has_not_seen_its_own_cycle():
    rows = np.arange(240)
    values = 5.0 * (rows % 24 == 7) + 0.1 * noise(240)
    values[0, 24:48] += 0.2
    profile = fit_profile(values, rows % 24, rows // 24, 24)
    assert profile.means[0, 7] == pytest.approx(5, abs=0.15)
    assert profile.held_out[0, 24:48].mean() < profile.means.mean() - 0.01


@pytest.mark.parametrize("period", [12, 50, 77.3])
def test_a_period_is_found_and_picked_up_anywhere(period):
    clean = np.sin(2 * np.pi * np.arange(4000) / period)
    values = clean + 0.1 * noise(4000)[0]
    detector = FOLD().fit(values[:2000])
    (found,) = detector._model.intake.expectation.cycles.cycles["period"]
    assert found == pytest.approx(period, rel=1e-3)
    assert np.std(detector.expected(values[2345:]).value[0][100:] - clean[2445:]) < 0.04


@pytest.mark.parametrize("rows", [200, 2000])
def test_a_budget_of_false_alarms_holds_on_new_rows(rows):
    shares = []
    for seed in range(9):
        values = waves(12_000, seed=seed)
        detector = FOLD().fit(values[:rows]).set_threshold(false_alarms=0.01)
        shares.append(detector.predict(values[rows:]).mean())
    assert 0.003 < np.median(shares) < 0.01 + 4 / rows


@pytest.mark.parametrize("weight", [1.0, 1.2])
def test_a_forecast_that_runs_away_under_a_fault_returns_to_the_level(weight):
    models, *_ = filtered(noise(1000))
    models["weights"][0, 0] = weight
    signals = np.zeros((len(Given), 1, 400))
    signals[Given.PROFILE] = np.nan
    signals[Given.READING, 0, 90:100] = 3
    signals[Given.READING, 0, 100:300] = -50
    found, steps = np.zeros((len(Found), 1, 400)), np.arange(400).clip(max=1)
    states, never = np.zeros(1, FILTER_STATE), np.zeros(1, int)
    run_filter(signals, steps, np.stack([models] * 2, 1), states, never, found)
    assert abs(found[Found.VALUE, 0, 299]) < 0.2
    assert np.flatnonzero(found[Found.MASKED, 0]).tolist() == list(range(100, 300))
