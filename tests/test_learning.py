"""What a monitor learns as it runs, what it must not, and `partial_fit`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries, models
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.synthetic import waves
from darts_fold import FOLDScorer
from pyod_fold import FOLD
from pyod_fold.core.archive import capacity

from .test_monitor import DAY, TRAIN, plant


def raised(detector, data, train=TRAIN, **options):
    monitor = detector.monitor(data[:train], **options)
    monitor.update(data[train:])
    return data.index.get_indexer(monitor.alarms.raised_at).tolist()


@pytest.fixture(scope="module")
def watcher():
    return FOLD().fit(plant(7))


def test_a_pattern_that_barely_passes_the_threshold_pages_nobody():
    rows = np.arange(4000)
    data = pd.DataFrame(np.sin(rows / 8 + 3 * np.sin(rows / 70)) + 0.02 * waves(4000)[:, 0])
    data[3000:3060] *= 1 - np.hanning(60)[:, None] / 2
    detector = FOLD().fit(data[:2000])
    assert len(raised(detector, data, 2000)) == 1
    detector.set_threshold(0.99 * detector.decision_function(data).max())
    assert len(raised(detector, data, 2000, learn=False)) == 1
    assert not raised(detector, data, 2000)


@pytest.mark.parametrize("seed", range(2))
def test_taking_over_a_new_fit_raises_nothing_in_a_sawtooth(seed):
    rng = np.random.default_rng(seed)
    heap = np.concatenate([np.arange(length) for length in rng.integers(20, 60, 200)])
    data = pd.DataFrame(200 + 8 * heap + rng.normal(0, 3, len(heap)))
    assert raised(FOLD().fit(data[:4032]), data, 4032) == []


def test_a_pattern_that_training_was_too_short_for_is_learnt_from_quiet_rows():
    data = plant(16)[["load"]]
    day = slice(14 * DAY, 15 * DAY)
    data.iloc[day, 0] = (
        100 + 0.3 * (data.iloc[day, 0] - 100) + np.random.default_rng(1).normal(0, 1.9, DAY)
    )
    detector = FOLD().fit(data[:400])
    before = pickle.dumps(detector)
    assert raised(detector, data, 400, learn=False) == []
    assert 14 * DAY < raised(detector, data, 400)[0] < 14 * DAY + 72
    assert pickle.dumps(detector) == before


@pytest.mark.parametrize("has_times", [True, False])
def test_a_new_nightly_job_is_learnt_at_its_hour_and_size(has_times):
    data, nights = plant(30), np.arange(8, 30) * DAY + 24
    for first in [*nights, 25 * DAY + 150]:
        data.iloc[first : first + 6, 1] += 5
    data.iloc[nights[-2] : nights[-2] + 6, 1] += 20
    data = data if has_times else data.reset_index(drop=True)
    detector = FOLD().fit(data[:TRAIN])
    assert raised(detector, data) == [*nights[:3], 25 * DAY + 150, nights[-2]]
    assert len(raised(detector, data, learn=False)) == 23


def test_a_nightly_fault_that_grows_is_raised_again_once_it_has_doubled(watcher):
    data, nights = plant(20), np.arange(8, 20) * DAY + 24
    for number, first in enumerate(nights):
        data.iloc[first : first + 6, 1] += 5 * 1.2**number
    assert [row // DAY - 8 for row in raised(watcher, data)] == [0, 1, 2, 6, 7, 8]


def test_outages_without_a_schedule_never_become_routine(watcher):
    data = plant(25)
    firsts = TRAIN + np.random.default_rng(0).integers(200, 500, 13).cumsum()
    for first in firsts:
        data.iloc[first : first + 6, 1] = 0
    assert raised(watcher, data) == firsts.tolist()


def test_a_smooth_signal_stays_as_closely_watched_however_long_it_is_learnt():
    rng = np.random.default_rng(0)
    pace = 0.02 + 0.01 * np.sin(np.arange(30_000) / 700)
    data = pd.Series(np.sin(pace.cumsum()) + rng.normal(0, 0.003, len(pace)))
    data[29_000] += 0.1
    assert raised(FOLD().fit(data[:3000]), data, 3000) == [29_000]


def test_lone_faults_raise_alarms_however_many(watcher):
    data = plant(30)
    rows = TRAIN + np.random.default_rng(0).integers(150, 400, 20).cumsum()
    data.iloc[rows, 1] += 4
    assert raised(watcher, data) == rows.tolist()


def test_the_ordinary_peaks_of_a_heavy_tail_stop_raising_alarms():
    rng = np.random.default_rng(0)
    data = pd.Series(np.r_[rng.normal(size=1000), rng.standard_t(2.5, 20_000)])
    data[20_000] = 300
    detector = FOLD().fit(data[:1000])
    learning, fixed = (raised(detector, data, 1000, learn=learn) for learn in (True, False))
    assert 20_000 in learning
    assert len(learning) < len(fixed) / 2


@pytest.mark.parametrize("reading", [np.nan, 20.0, 35.0])
def test_a_fault_that_goes_on_is_never_learnt(watcher, reading):
    data = plant(60)
    data.iloc[2500:, 1] = reading + (data.iloc[2500:, 1] - 20) * (reading > 30)
    data.iloc[-100, 0] += 40
    monitor = watcher.monitor(data[:TRAIN])
    monitor.update(data[TRAIN:])
    assert monitor.alarms.outcome.tolist() == ["ongoing", "recovered"]


@pytest.mark.parametrize("rows", [15_000, 80_000])
def test_a_slow_creep_is_never_learnt(rows):
    values = np.random.default_rng(0).normal(size=2000 + rows)
    values[2000:] += np.linspace(0, 12, rows)
    monitor = FOLD().fit(values[:2000]).monitor(values[:2000])
    monitor.update(values[2000:])
    last = monitor.alarms.iloc[-1]
    assert (last.kind, last.outcome) == ("high", "ongoing")
    assert last.raised_at < 2000 + 0.75 * rows


@pytest.mark.parametrize("learn", [True, False])
@pytest.mark.parametrize("dismissed_at", [2203, 2290])
def test_a_dismissed_event_stays_quiet_unless_it_is_much_larger(watcher, learn, dismissed_at):
    data = plant(16)
    events = [(2200, 1, 20, 5), (2500, 1, 25, 6), (2850, 1, 20, 30), (3100, 1, 20, -5)]
    for first, channel, length, size in [*events, (3500, 0, 20, 30), (3900, 1, 300, 5)]:
        data.iloc[first : first + length, channel] += size
    monitor = watcher.monitor(data[:TRAIN], learn=learn)
    (alarm,) = monitor.update(data[TRAIN:dismissed_at])
    assert monitor.dismiss(alarm.id).outcome == "dismissed"
    monitor.update(data[dismissed_at:])
    alarms = monitor.alarms
    assert data.index.get_indexer(alarms.start).tolist() == [2200, 2850, 3100, 3500, 3900]
    assert alarms.outcome.tolist() == ["dismissed", *["recovered"] * 4]
    with pytest.raises(ValueError, match="No alarm has the id 9"):
        monitor.dismiss(9)


def test_a_dismissed_step_is_the_level_that_later_faults_are_held_against(watcher):
    data = plant(20)
    data.iloc[2200:, 1] += 40
    data.iloc[[2600, 5000], 1] += 4
    monitor = watcher.monitor(data[:TRAIN])
    monitor.dismiss(*monitor.update(data[TRAIN:2201]))
    later = monitor.update(data[2201:])
    assert [alarm.raised_at for alarm in later] == data.index[[2600, 5000]].tolist()
    assert later[0].expected == pytest.approx(60, abs=0.6)


def test_a_dismissed_step_does_not_excuse_another_on_top_of_it(watcher):
    data = plant(16)
    data.iloc[2200:, 1] += 10
    data.iloc[4000:4100, 1] += 12
    monitor = watcher.monitor(data[:TRAIN])
    monitor.dismiss(*monitor.update(data[TRAIN:2201]))
    assert [alarm.raised_at for alarm in monitor.update(data[2201:])] == [data.index[4000]]


def test_a_monitor_does_not_grow():
    values = waves(110_000)
    values[5000::997] += 5
    monitor, sizes = FOLD().fit(values[:2000]).monitor(), []
    for part in np.split(values, 11):
        monitor.update(part)
        sizes.append(len(pickle.dumps(monitor)))
    assert max(sizes[7:]) < 1.05 * max(sizes[3:7])


@pytest.mark.parametrize("has_times", [True, False])
def test_two_parts_give_one_fit_on_both(kind, has_times):
    data = plant(12) if has_times else plant(12).to_numpy()
    parts = kind().partial_fit(data[:700])
    parts = pickle.loads(pickle.dumps(parts)).partial_fit(data[700:2000])
    whole = kind().fit(data[:2000])
    assert_array_equal(parts.decision_function(data), whole.decision_function(data))
    assert_array_equal(parts.labels_, whole.labels_)


def test_rows_that_do_not_carry_on_the_series_stay_apart_from_it():
    first, second = waves(1500), waves(1540, seed=1)[40:]
    parts = FOLD().fit(first).partial_fit(second)
    assert_array_equal(parts.decision_scores_, FOLD().fit([first, second]).decision_scores_)


def test_a_detector_keeps_its_own_copy_of_the_rows():
    values = waves(1000)
    buffer = values[:600].copy()
    detector = FOLD().fit(buffer)
    buffer[:] = 0
    assert_array_equal(detector.partial_fit(values[600:]).labels_, FOLD().fit(values).labels_)
    assert detector.threshold_ == FOLD().fit(values).threshold_


def test_an_old_mode_outlasts_many_more_rows():
    def mode(period, rows, seed):
        noise = np.random.default_rng(seed).normal(0, 0.05, rows)
        return period / 50 * np.sin(2 * np.pi * np.arange(rows) / period) + noise

    detector = FOLD().fit(mode(50, 6000, 0))
    assert detector.predict(mode(130, 900, 9)).any()
    for seed in (1, 2, 3):
        detector.partial_fit(mode(130, 13_000, seed))
    assert len(detector._archive) <= capacity(1)
    assert detector.predict([mode(50, 3000, 8), mode(130, 3000, 9)]).mean() < 0.01


def test_a_weekly_pattern_outlasts_the_rows_that_showed_it():
    times = pd.date_range("2025-01-06", periods=7 * 7 * 1440, freq="min")
    load = pd.Series(np.random.default_rng(0).normal(50, 1, len(times)), times)
    load[(times.day_of_week == 2) & (times.hour == 9)] += 20
    detector = FOLD().fit(load[:"2025-02-09"]).partial_fit(load["2025-02-10":"2025-02-11"])
    load["2025-02-19 09:00":"2025-02-19 09:59"] -= 20
    assert detector.alarms(load["2025-02-12":]).start.tolist() == [pd.Timestamp("2025-02-19 09:00")]


@pytest.mark.parametrize("component_wise", [False, True])
def test_a_darts_scorer_is_fitted_in_parts(component_wise):
    series = TimeSeries.from_dataframe(plant(4))
    model = models.LinearRegressionModel(
        8, add_encoders={"cyclic": {"past": ["hour"]}}, lags_past_covariates=1
    ).fit(series[:400])
    whole, parts = (FOLDScorer(model, component_wise=component_wise) for _ in range(2))
    parts.fit(series[:400]).partial_fit(series[400:800])
    wanted = whole.fit(series[:800]).score(series).values()
    assert_allclose(parts.score(series).values(), wanted, atol=1e-6)
