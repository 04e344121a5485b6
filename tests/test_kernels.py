from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import expon

from benchmarks.synthetic import waves
from pyod_fold.core import risk, scoring, threshold
from pyod_fold.core.backbones.linear import Linear
from pyod_fold.core.backbones.probe import Probe
from pyod_fold.core.data.paa import paa, window_paa
from pyod_fold.core.data.rows import Rows
from pyod_fold.core.data.windows import Windows
from pyod_fold.core.expectation.evidence import Evidence, summarise
from pyod_fold.core.expectation.records import Found
from pyod_fold.core.expectation.sensors import SENSOR, Health
from pyod_fold.core.flags import Flagging
from pyod_fold.core.kernels import running_ranks
from pyod_fold.core.model import Model
from pyod_fold.core.risk import Dynamics
from pyod_fold.core.stress.calibration import calibrate
from pyod_fold.core.stress.term import Grid, Term, Weight
from pyod_fold.core.training import Training
from pyod_fold.core.views.features import by_reductions, window_features
from pyod_fold.core.views.level import Level
from pyod_fold.core.views.neighbours.index import NeighbourIndex, by_products
from pyod_fold.core.views.neighbours.tree import Tree
from pyod_fold.core.views.sensitivity import LinearSensitivity, Sensitivity
from pyod_fold.core.views.spectrum import dominant_period

from . import naive

CPU = torch.device("cpu")


def training_on(values):
    return Training([Rows(values)], False, 0, CPU, 0, False)


def integrate(stress, coefficients, solver):
    rows, start = torch.tensor(stress)[None, None], torch.zeros(1, 1).double()
    return Dynamics(*coefficients, solver).integrate(rows, start, np.array([len(stress)]))[0][0, 0]


@pytest.mark.parametrize("solver", ["exact", "adaptive"])
@pytest.mark.parametrize("coefficients", [(1, 1, 0.001), (0.05, 0, 0.05), (0.3, 0.1, 0), (1, 0, 0)])
def test_solvers_follow_the_fold_equation(solver, coefficients):
    stress = np.r_[0, 0, np.random.default_rng(0).exponential(2, 10), 300, 0, 0]
    expected = naive.fold_equation(stress, *coefficients)
    np.testing.assert_allclose(integrate(stress, coefficients, solver), expected, rtol=1e-6)


def test_solvers_agree_for_very_large_stress():
    stress = 10 ** np.random.default_rng(0).uniform(-12, 24, 2000)
    exact, adaptive = (integrate(stress, (1, 1, 0.001), solver) for solver in ("exact", "adaptive"))
    np.testing.assert_allclose(adaptive, exact, rtol=1e-5)


def test_the_scan_is_the_same_uncompiled(monkeypatch):
    stress = np.random.default_rng(0).exponential(1, 100)
    compiled = integrate(stress, (1, 1, 0.1), "exact")
    monkeypatch.setattr(risk, "_scan", risk._scan.py_func)
    np.testing.assert_allclose(integrate(stress, (1, 1, 0.1), "exact"), compiled)


@given(st.integers(1, 70), st.sampled_from([(1, 0.001), (0, 0.05), (0.1, 0)]), st.integers(-3, 12))
def test_steps_composed_in_parallel_equal_the_scan(rows, coefficients, exponent):
    rng, (beta, gamma) = np.random.default_rng(rows), coefficients
    stress = torch.tensor(rng.exponential(10.0**exponent, (2, 3, rows)))
    start, lengths = torch.tensor(rng.random((2, 3))), np.array([rows, rows // 2])
    path, last = Dynamics(1, beta, gamma).integrate(stress, start, lengths)
    k = (stress * beta + gamma**2 / 4).sqrt()
    composed, end = risk.in_parallel(stress, k.tanh() / k, start, lengths, beta, gamma)
    torch.testing.assert_close(composed[0], path[0])
    torch.testing.assert_close(end, last)


@given(st.integers(1, 400), st.sampled_from([1, 9, 16]), st.sampled_from([0, 0.5, 1]))
def test_the_tree_finds_what_a_matrix_product_finds(size, width, usable_share):
    rng = np.random.default_rng(size)
    keys, queries = (rng.normal(size=(2, n, width)).cumsum(-1).astype("f") for n in (size, 50))
    usable, zones = rng.random((2, size)) < usable_share, rng.integers(size + 1, size=(2, 2, 50))
    found = Tree.of(keys, usable).gaps(queries, zones)
    bias = np.where(usable, -(keys.astype(float) ** 2).sum(-1) / 2, -1e30)
    padded = np.pad(np.dstack([keys, bias]), ((0, 0), (0, 1), (0, 0)))
    padded[:, -1, -1], zones[1] = -5e29, np.minimum(zones[1], size - zones[0])
    wanted = by_products(torch.tensor(queries).double(), torch.tensor(padded), torch.tensor(zones))
    np.testing.assert_array_equal(found, wanted.float())


def test_negative_stress_counts_as_none():
    stress, start = -torch.ones(1, 2, 1, 50), torch.zeros(1, 1).double()
    risks, _ = Dynamics(1, 1, 0.001).risk(stress, start, np.array([50]))
    assert not risks.any()


@pytest.mark.parametrize("values", [waves(200, 2), np.zeros((200, 2)), waves(64, 2)])
def test_the_search_finds_the_nearest_window_that_shares_no_row(values):
    training = training_on(values)
    sample = training.sample(16, 60)
    index = NeighbourIndex.fit(sample.windows.values, sample)
    queries = Windows(training.block, 16, range(0, len(values) - 15, 3))
    apart = abs(queries.starts[:, None] - sample.windows.starts) >= 16
    for channel, found in enumerate(index.distance(queries.values, queries)[0]):
        features = queries.values[0, channel].numpy(), sample.windows.values[0, channel].numpy()
        np.testing.assert_allclose(found, naive.nearest_distances(*features, apart), atol=1e-5)


@given(st.sampled_from([16, 32, 48, 80]), st.integers(1, 12), st.integers(0, 9))
def test_evenly_spaced_windows_equal_picked_ones(length, step, first):
    block = training_on(waves(200, 2)).block
    even = Windows(block, length, range(first, 200 - length, step))
    picked = Windows(block, length, even.starts)
    torch.testing.assert_close(even.values, picked.values)
    torch.testing.assert_close(window_paa(even, 16), paa(picked.values, 16))


@pytest.mark.parametrize("patch", [1, 2, 8])
def test_closed_form_sensitivity_equals_masked_passes(patch):
    training = training_on(waves(600, 2))
    backbone = Linear.fit(training, 32, 8)
    windows = Windows(training.block, 32 + patch, range(0, 500, 3))
    by_passes = Sensitivity(Probe.of(backbone, training), patch).measure(windows)
    torch.testing.assert_close(LinearSensitivity.of(backbone, patch).measure(windows), by_passes)


def test_a_row_gets_the_mean_of_the_windows_that_cover_it():
    values = waves(300)
    training = training_on(values)
    term, _ = calibrate(Term(Level(torch.ones(1)), Grid(16, 4, 16), Weight(), None), training)
    parts = [term], Dynamics(0, 0, 0), None
    stress = scoring.scores(Model(training.intake, *parts, 16, 15, None), [Rows(values)])[0] ** 2

    standard, ends, rows = (
        (values - values.mean()) / values.std(),
        range(16, 301, 4),
        range(16, 284),
    )
    levels = [abs(standard[end - 16 : end].mean()) for end in ends]
    np.testing.assert_allclose(stress[rows], naive.spread(levels, ends, 16, rows), atol=1e-5)


def test_flags_keep_to_a_peak_and_its_flanks_keep_their_order():
    peak = torch.tensor(5 * np.exp(-((np.arange(-100, 100) / 40) ** 2)))[None, None]
    evidence = torch.zeros(1, len(Evidence), 1, 200)
    scores = Flagging(1, 200).risk(peak, peak, evidence)[0].ravel()
    assert (scores > 1)[peak.ravel() > 0.58 * 5].all()
    assert (scores < 1)[peak.ravel() < 0.53 * 5].all()
    assert (scores[:101].diff() > 0).all()


def test_faults_are_suspect_and_routine_is_not():
    values = waves(5000)
    values[1000:1040] += 3
    assert training_on(values).suspect.flatten().nonzero().flatten().tolist() == [
        *range(1000, 1040)
    ]
    nightly = waves(5000)
    nightly[100::288] += 8
    assert not training_on(nightly).suspect.any()


def test_the_dominant_period():
    assert dominant_period(training_on(waves(2000)), 384, slice(None)) == 50
    noise = np.random.default_rng(0).random((2000, 1))
    assert dominant_period(training_on(noise), 384, slice(None)) is None


def test_the_tail_fit_extrapolates_and_survives_ties():
    scores = np.random.default_rng(0).exponential(size=5000)
    assert threshold.tail_threshold(scores, 1e-5) == pytest.approx(expon.isf(1e-5), rel=0.25)
    assert threshold.tail_threshold(np.r_[np.zeros(500), np.ones(5)], 1e-4) == 1
    assert threshold.tail_threshold(np.arange(5.0), 1e-4) == 4


def test_the_papers_threshold():
    """The windows' peaks are 0 to 1,000, each beside three zeros, and split over two runs."""
    scores = np.kron(np.random.default_rng(0).permutation(1001), [0, 1, 0, 0])
    assert threshold.peak_threshold(np.split(scores, [400]), 4) == pytest.approx(1.05 * 990)


def test_doubtful_evidence_outlasts_its_onset_only_where_windows_bear_it_out():
    found, health = np.zeros((len(Found), 1, 100)), np.zeros((len(Health), 1, 100))
    found[Found.SHARP], found[Found.MASKED] = 2, np.arange(1, 101)
    evidence, windows = torch.zeros(1, len(Evidence), 1, 100), torch.zeros(1, 1, 100).double()
    found[Found.SHARP, 0, 90], windows[..., 50:60] = 5, 0.5
    summarise(found, health, found[0], np.ones(1, SENSOR), np.zeros(1, bool), evidence[0].numpy())
    risk = Flagging(1, 0).risk(windows, windows, evidence)
    assert (risk.ravel() > 1).nonzero().ravel().tolist() == [*range(8), *range(50, 60), 90]


@given(st.sampled_from([8, 12, 16, 48, 304]), st.integers(1, 40))
def test_scans_find_the_features_that_reductions_find(length, step):
    values = torch.from_numpy(waves(400, 2).T[None]).float()
    values[..., 100], values[..., 200:290] = 1e5, 0.5
    block = SimpleNamespace(values=values)
    windows = Windows(block, length, range(3, 400 - length, step))
    wanted = by_reductions(windows.values.double()).float()
    torch.testing.assert_close(window_features(windows), wanted, rtol=1e-5, atol=1e-5)


@given(st.integers(1, 33), st.integers(0, 60), st.sampled_from([2, 1000]))
def test_running_ranks_are_those_of_each_run_sorted(size, more, levels):
    values = np.random.default_rng(more).integers(levels, size=(2, 3, size + more)).astype("f")
    ordered = np.sort(np.lib.stride_tricks.sliding_window_view(values, size, -1))
    found = running_ranks(torch.from_numpy(values), size, (size // 2, size - 1))
    np.testing.assert_array_equal(found, np.moveaxis(ordered[..., [size // 2, -1]], -1, 1))
