"""The promises that every detector keeps, in both hosts."""

import copy
import io
import pickle
import pickletools
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
import torch
from darts import TimeSeries
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyod.utils import persistence

import darts_fold
from benchmarks.synthetic import waves
from pyod_fold import FOLD, base


class Host:
    """Drives a detector, or its scorer, with arrays."""

    def __init__(self, kind, is_darts):
        self.is_darts = is_darts
        self.make = getattr(darts_fold, f"{kind.__name__}Scorer") if is_darts else kind

    def wrap(self, data):
        if isinstance(data, list):
            return [self.wrap(one) for one in data]
        return TimeSeries.from_values(data) if self.is_darts else data

    def fit(self, data, **parameters):
        return self.make(**parameters).fit(self.wrap(data))

    def score(self, model, data):
        if not self.is_darts:
            return model.decision_function(data)
        scores = model.score(self.wrap(data if isinstance(data, list) else [data]))
        return np.concatenate([one.values()[:, 0] for one in scores])


@pytest.fixture(params=[False, True], ids=["pyod", "darts"], scope="session")
def host(kind, request):
    return Host(kind, request.param)


@pytest.fixture(scope="session")
def model(host, normal):
    return host.fit(normal)


def assert_same_scores(found, expected, model):
    assert_allclose(found, expected, rtol=0, atol=1e-3 * model.threshold_)


def streamed(stream, pieces):
    return np.concatenate([*map(stream.update, pieces), stream.flush()])


def test_a_planted_fault_ranks_highest_and_is_flagged(host, model, faulty):
    scores = host.score(model, faulty)
    assert scores.shape == (len(faulty),)
    assert 1120 < scores.argmax() < 1320
    assert (scores[1200:1240] > model.threshold_).all()
    assert not (scores[:900] > model.threshold_).any()


def test_both_hosts_agree(host, model, fitted, faulty):
    assert_array_equal(host.score(model, faulty), fitted.decision_function(faulty))


@pytest.mark.parametrize("lookahead", ["auto", 0, 7, 40])
def test_scores_ignore_rows_past_the_lookahead(host, normal, faulty, lookahead):
    model = host.fit(normal, lookahead=lookahead)
    assert model.lookahead_ <= (512 if lookahead == "auto" else lookahead)
    whole = host.score(model, faulty)
    for cut in (1199, 1216, 1283):
        changed = np.r_[faulty[:cut], 50 + faulty[cut:]]
        settled = cut - model.lookahead_
        assert_same_scores(host.score(model, changed)[:settled], whole[:settled], model)
        assert_same_scores(host.score(model, faulty[:cut])[:settled], whole[:settled], model)


def test_the_lookahead_is_at_most_the_window(fitted):
    assert 0 < fitted.lookahead_ <= fitted.window_size_


@given(cuts=st.lists(st.integers(0, 2500), max_size=12))
def test_live_equals_batch(host, model, faulty, cuts):
    gappy = faulty.copy()
    gappy[700:760, 0] = np.nan
    live = streamed(model.stream(), np.split(gappy, sorted(cuts)))
    assert_same_scores(live, host.score(model, gappy), model)


@pytest.mark.parametrize("lookahead", ["auto", 0])
def test_single_rows_come_back_exactly_the_lookahead_late(kind, lookahead):
    clean = waves(1500, noise=0)
    clean[1300:1310] = 0
    detector = kind(lookahead=lookahead).fit(clean[:600])
    stream, rows = detector.stream(), clean[900:]
    scores = [stream.update(row) for row in rows[:, 0]]
    assert [len(each) for each in scores] == [t >= detector.lookahead_ for t in range(len(rows))]
    assert_same_scores(
        np.hstack([*scores, stream.flush()]), detector.decision_function(rows), detector
    )


def test_same_seed_same_scores_and_global_state_untouched(host, model, normal, faulty):
    def states():
        legacy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((random.getstate(), legacy, torch.get_rng_state().numpy()))

    before, data = states(), normal.copy()
    again = host.make().fit(host.wrap(faulty)).fit(host.wrap(data))
    assert_array_equal(host.score(again, faulty), host.score(model, faulty))
    assert states() == before
    assert_array_equal(data, normal)


def test_the_callers_torch_modes_change_nothing(kind, normal, faulty):
    def results():
        detector = pickle.loads(pickle.dumps(kind().fit(normal[:300]).partial_fit(normal[300:400])))
        data, stream, monitor = faulty[1000:1400], detector.stream(), detector.monitor()
        monitor.update(data)
        tables = detector.explain(data), detector.expected(data).low, monitor.alarms.peak
        return *tables, detector.alarms(data).peak, stream.update(data), stream.flush()

    outside = results()
    modes = partial(torch.autocast, "cpu"), partial(torch.device, "meta")
    for mode in (*modes, torch.inference_mode, torch.no_grad):
        with mode():
            inside = results()
        for found, wanted in zip(inside, outside, strict=True):
            assert_array_equal(found, wanted, err_msg=str(mode))


def test_units_do_not_matter(host, model, normal, faulty):
    scale, shift = np.array([1e9, 1e-9, 3]), np.array([-1e9, 0, 1e9])
    scores = host.score(host.fit(normal * scale + shift), faulty * scale + shift)
    assert_allclose(scores, host.score(model, faulty), atol=0.01 * model.threshold_)


def test_training_rows_score_like_new_ones(host):
    noise = np.random.default_rng(0).standard_normal((12000, 1))
    model = host.fit(noise[:4000], adaptation=None)
    seen, new = host.score(model, noise[3:4000]), host.score(model, noise[4000:])
    assert 0.6 < np.quantile(seen, 0.9) / np.quantile(new, 0.9) < 1.6


def test_repeated_faults_in_training_are_all_labelled(kind):
    values, starts = waves(6000), [700, 1650, 3100, 3900, 5250]
    for start in starts:
        values[start : start + 30] += 3
    detector = kind().fit(values)
    assert all(detector.labels_[start : start + 30].any() for start in starts)
    assert detector.labels_.mean() < 0.2
    assert_same_scores(detector.decision_function(values), detector.decision_scores_, detector)


def test_series_in_a_list_stay_apart(host, model, faulty):
    pieces = [faulty[:1230], faulty[1500:] + 0.5]
    apart = np.concatenate([host.score(model, piece) for piece in pieces])
    together = host.score(model, pieces)
    assert_allclose(together, apart, atol=1e-5)  # A batch rounds its float32 sums otherwise.
    assert_array_equal(host.score(model, [50 - pieces[0], pieces[1]])[1230:], together[1230:])


def test_no_window_is_learnt_across_two_series(kind):
    low, high = waves(1500), waves(1500, seed=1) + 6
    detector = kind().fit([low, high, low[::-1], high[::-1]])
    assert not detector.labels_.any()
    assert detector.predict(np.r_[low, high])[1450:1550].any()


def through_joblib(model):
    file = io.BytesIO()
    joblib.dump(model, file)
    return joblib.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize(
    "copier", [lambda m: pickle.loads(pickle.dumps(m)), through_joblib, copy.deepcopy]
)
def test_saved_means_saved(host, model, faulty, copier):
    assert_array_equal(host.score(copier(model), faulty), host.score(model, faulty))


def test_pyods_own_save_and_load(fitted, faulty, tmp_path):
    persistence.save(fitted, tmp_path / "model")
    loaded = persistence.load(tmp_path / "model", trusted=True)
    assert_array_equal(loaded.predict(faulty), fitted.predict(faulty))


def test_a_pickle_names_no_inner_class(model):
    for saved in (model, model.stream()):
        words = {
            word for _, word, _ in pickletools.genops(pickle.dumps(saved)) if isinstance(word, str)
        }
        modules = {
            word for word in words if word.startswith(("pyod_fold.", "darts_fold.", "torch"))
        }
        assert modules <= {
            "pyod_fold.fold",
            "pyod_fold.cyfa",
            "pyod_fold.stream",
            "darts_fold.scorers",
        }


def test_a_newer_format_is_refused(model):
    state = model.__getstate__() | {"format_version": 99}
    with pytest.raises(ValueError, match=r"format version 99.*Upgrade"):
        object.__new__(type(model)).__setstate__(state)


def test_threads_can_share_a_model(host, model, faulty):
    pieces = [faulty[shift:] for shift in range(0, 400, 50)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda piece: host.score(model, piece), pieces))
    for piece, scores in zip(pieces, together, strict=True):
        assert_array_equal(scores, host.score(model, piece))


def test_an_interrupted_refit_leaves_the_model_whole(host, model, faulty, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    refitted = copy.deepcopy(model)
    monkeypatch.setattr(base, "_cut", interrupt)
    with pytest.raises(KeyboardInterrupt):
        refitted.fit(host.wrap(waves(400)))
    assert_array_equal(host.score(refitted, faulty), host.score(model, faulty))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_finds_what_the_cpu_finds(kind, normal, faulty):
    cpu, gpu = (kind(device=device).fit(normal) for device in ("cpu", "cuda"))
    expected, found = cpu.decision_function(faulty), gpu.decision_function(faulty)
    assert np.corrcoef(expected, found)[0, 1] > 0.99
    if kind is FOLD:  # The others train by gradient, which rounds differently on a GPU.
        assert_allclose(found, expected, atol=0.01 * cpu.threshold_)
