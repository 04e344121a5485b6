import pickle
from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from sklearn.base import clone
from torch import nn

from benchmarks.delays import causal_fold, cusum, mean_delays
from benchmarks.synthetic import drifting, mackey_glass, waves
from pyod_fold import FOLD
from pyod_fold.core.data.rows import Rows
from pyod_fold.core.data.windows import Windows
from pyod_fold.core.training import Training


class Forecaster(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.layers = nn.Sequential(nn.Linear(24, 16), nn.Dropout(dropout), nn.Linear(16, 4))

    def forward(self, windows):
        return self.layers(windows.mT).mT


@pytest.mark.parametrize("distance", ["mse", "mae", "cosine"])
def test_the_paper_recipe_is_a_preset_that_streams(distance, normal, faulty):
    detector = clone(FOLD.paper(distance=distance)).fit(normal)
    scores, stream = detector.decision_function(faulty), detector.stream()
    live = np.hstack([stream.update(faulty[:1001]), stream.update(faulty[1001:]), stream.flush()])
    assert_allclose(live, scores, atol=1e-3 * detector.threshold_)
    assert detector.labels_.mean() < 0.01
    if distance != "cosine":  # It cannot see size.
        assert (scores[1200:1240] > detector.threshold_).any()


@pytest.mark.parametrize("make", [FOLD, FOLD.paper])
def test_the_solvers_give_the_same_scores(make, normal, faulty):
    exact, adaptive = (make(solver=solver).fit(normal) for solver in ("exact", "adaptive"))
    assert_allclose(adaptive.decision_function(faulty), exact.decision_function(faulty), rtol=1e-5)


def prominence(detector, values, rows):
    """Return the highest score in `rows`, over the highest one well before them."""
    scores = detector.fit(waves(2000)).decision_function(values)
    return scores[rows].max() / scores[: rows.start - 600].max()


def test_sensitivity_lifts_a_spike_that_is_too_small_to_be_plain():
    values, rows = waves(3000, seed=1), slice(2000, 2001)
    values[rows] += 0.5
    without = prominence(FOLD(sensitivity_weight=0), values, rows)
    assert prominence(FOLD(), values, rows) > 1.5 * without


def test_uncertainty_finds_a_lull_that_is_easy_to_forecast():
    values, rows = waves(3000, seed=1), slice(2000, 2200)
    values[rows] = waves(3000, noise=0.03)[rows]
    assert (
        prominence(FOLD(), values, rows) > 2 > prominence(FOLD(uncertainty_weight=0), values, rows)
    )


@pytest.mark.parametrize("make", [FOLD, FOLD.paper])
def test_the_quadratic_term_ends_an_alarm_sooner(make):
    values = waves(4000, seed=1)
    values[1000:1040] += 4

    def lingering(detector):
        scores = detector.fit(waves(2000)).decision_function(values)
        return scores[1600:1800].mean() / scores.max()

    assert lingering(make()) < 0.5 * lingering(make(beta=0))


def test_the_papers_stress_is_the_weighted_sum_of_its_two_terms():
    def stress(delta, lambda_):
        detector = FOLD.paper(sensitivity_weight=delta, uncertainty_weight=lambda_).fit(waves(600))
        block = Training([Rows(waves(600))], False, 0, torch.device("cpu"), 0, False).block
        return detector._model.terms[0].view.measure(Windows(block, 64, range(0, 500, 7)))

    sensitivity, uncertainty = stress(1, 0), stress(0, 1)
    assert (sensitivity > 0).all()
    assert (uncertainty < 0).any()  # A blanked patch has nothing for dropout to drop.
    torch.testing.assert_close(stress(2, 30), 2 * sensitivity + 30 * uncertainty)


@pytest.mark.parametrize("make", [FOLD, FOLD.paper])
@pytest.mark.parametrize("dropout", [0, 0.2])
def test_a_torch_module_is_used_frozen(make, dropout, normal, faulty):
    module = Forecaster(dropout)
    weights = module.layers[0].weight.clone()
    detector = make(backbone=module).fit(normal)
    assert module.training
    assert torch.equal(module.layers[0].weight, weights)

    scores, stream = detector.decision_function(faulty), detector.stream()
    assert 1180 < scores.argmax() < 1260
    live = np.hstack([*map(stream.update, np.array_split(faulty, 7)), stream.flush()])
    assert_allclose(live, scores, atol=1e-3 * detector.threshold_)
    assert_array_equal(pickle.loads(pickle.dumps(detector)).decision_function(faulty), scores)


def test_a_module_of_the_wrong_shape_is_explained(normal):
    with pytest.raises(ValueError, match="Set window_size"):
        FOLD(Forecaster(0), window_size=50).fit(normal)


def related(rows, seed, relation):
    rng = np.random.default_rng(seed)
    source = np.convolve(rng.standard_normal(rows + 15), np.hanning(16), "valid") / 2.4
    return np.c_[source, relation(source), rng.standard_normal(rows)] + rng.normal(
        0, 0.03, (rows, 3)
    )


@pytest.mark.parametrize("relation", [np.negative, np.square, lambda x: np.roll(x, 4)])
def test_a_broken_relation_is_caught_though_each_channel_looks_normal(relation):
    detector, values = FOLD().fit(related(4000, 0, relation)), related(3000, 1, relation)
    blend = np.clip(np.minimum(np.arange(3000) - 1500, 1800 - np.arange(3000)) / 30, 0, 1)
    values[:, 1] += blend * (related(3000, 2, relation)[:, 1] - values[:, 1])
    flags = detector.predict(values)
    assert flags[1530:1770].mean() > 0.5
    assert not flags[20:1400].any()  # Rolling joins the last rows to the first.


def test_one_faulty_channel_among_a_hundred_is_not_averaged_away():
    detector, values = FOLD().fit(waves(2000, 100)), waves(1500, 100, seed=1)
    values[800:840, 3] += 2
    assert detector.alarms(values)["channels"].tolist() == [[3]]


def test_mild_stress_in_many_channels_adds_up():
    rng = np.random.default_rng(0)
    detector, values = FOLD().fit(rng.standard_normal((3000, 30))), rng.standard_normal((1500, 30))
    values[700:900, 0] += 0.7
    assert not detector.predict(values).any()
    values[700:900, 1:] += 0.7
    assert detector.predict(values)[700:900].any()


def test_the_equation_finds_a_faint_drift_sooner():
    def delay(detector):
        detector.fit(drifting(5000, 0, 0, 1))
        highest = detector.decision_function(drifting(30_000, 0, 0, 1, seed=1)).max()
        scores = detector.decision_function(drifting(4000, 1000, 1.5, 1000, seed=2))
        return np.argmax(np.r_[scores[1000:] > highest, True])

    assert delay(FOLD()) < 0.8 * delay(FOLD(alpha=0))


def test_the_equation_finds_a_faint_shift_about_as_soon_as_a_tuned_cusum():
    scorers = causal_fold(0), causal_fold(0, alpha=0), partial(cusum, allowance=0.5)
    ours, without, best = (mean_delays(score, 0, 200_000, runs=12)["1 sd"] for score in scorers)
    assert ours < min(1.5 * best, without / 2)


def test_a_lower_threshold_raises_an_alarm_for_a_faint_shift_as_it_builds_up():
    detector, values = FOLD().fit(drifting(4000, 0, 0, 1)), drifting(1100, 1000, 0.8, 1, seed=1)
    assert detector.alarms(values).empty
    detector.set_threshold(0.8 * detector.threshold_)
    (alarm,) = detector.monitor().update(values)
    assert (alarm.kind, alarm.outcome) == ("high", "ongoing")
    assert 1000 < alarm.raised_at < 1060


def test_a_changed_rhythm_in_coloured_noise_is_found_by_its_covariance():
    noise = np.random.default_rng(0).standard_normal(8000)
    values = lfilter([1], [1, 0, 0, 0, -0.8], noise)
    values[6000:6100] = lfilter([1], [1, 0, 0, -0.8], noise)[6000:6100]
    detector = FOLD().fit(np.c_[values, waves(8000, noise=0.001)][:4000])
    views = {type(term.view).__name__: term.view for term in detector._model.terms}
    assert views["ShapeDistance"].channels.tolist() == [1]
    assert views["MahalanobisDistance"].whitening[0][0].any((1, 2)).tolist() == [True, False]
    scores = detector.decision_function(np.c_[values, waves(8000, noise=0.001)])
    assert 6000 <= scores.argmax() < 6110


def test_a_seamless_cut_in_a_chaotic_signal_is_found_live_and_in_a_batch():
    signal = mackey_glass(32_000, 22) + np.random.default_rng(0).normal(0, 0.002, 32_000)
    ends = np.lib.stride_tricks.sliding_window_view(signal, 3)
    resumes = 30_100 + np.abs(ends[30_100:30_500] - ends[30_000]).max(axis=1).argmin()
    whole = np.c_[np.r_[signal[:30_000], signal[resumes:]][:31_000], waves(31_000)]
    training, data = whole[:24_000], whole[28_000:]
    detector = pickle.loads(pickle.dumps(FOLD().fit(training)))
    scores = detector.decision_function(data)
    flagged = np.flatnonzero(scores > detector.threshold_)
    assert 1950 < flagged.min() < flagged.max() < 2080
    assert not FOLD(sensitivity_weight=0).fit(training).predict(data).any()

    stream = detector.stream()
    live = np.hstack([*map(stream.update, np.array_split(data, 37)), stream.flush()])
    assert_allclose(live, scores, atol=1e-3 * detector.threshold_)
    both = detector.decision_function([data[1800:2300], data[:100]])
    assert_allclose(both[:500], detector.decision_function(data[1800:2300]), atol=1e-4)
