"""Series that drift from their training, or only seem to, without a fault that anyone would see."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from benchmarks.synthetic import waves
from pyod_fold import FOLD
from pyod_fold.core.expectation.profiles import detrended

from .test_faults import TRAIN, flagged, noise, steady, told


def test_unrelated_cycles_of_like_periods_do_not_predict_each_other():
    periods = np.array([113, 116, 120, 124, 127])
    values = 8 * np.sin(2 * np.pi * np.arange(4000)[:, None] / periods) + noise((4000, 5))
    detector = FOLD().fit(values[:1100])
    assert detector._model.intake.expectation.joint is None
    assert flagged(detector, values) == []


def test_a_cycle_that_nearly_divides_the_day_is_no_daily_pattern():
    times = pd.date_range("2024-01-01", periods=500, freq="10min")
    expectation = FOLD().fit(pd.DataFrame(waves(500), times))._model.intake.expectation
    assert expectation.calendar is None
    assert expectation.cycles.cycles["period"] == pytest.approx([50], abs=0.1)


def test_a_last_partial_cycle_is_no_change_of_level():
    rows = np.arange(1660.0)
    wave = np.sin(2 * np.pi * rows / 100)[None]
    assert detrended(wave, rows, 100) == pytest.approx(wave, abs=0.01)


def test_a_short_random_walk_may_wander_off():
    walks = [noise(250, seed).cumsum() for seed in range(20)]
    fits = [FOLD().fit(walk)._model.intake.expectation.forecasters for walk in walks]
    assert sum(fit["wanders"][0, 0] for fit in fits) >= 19


def test_a_pattern_that_changes_shape_for_good_stops_alarming_and_hides_no_spike():
    rows = np.arange(12_000)
    wave = 20 * np.sin(2 * np.pi * rows / 200) + noise(len(rows))
    values = wave + 9 * (rows > 3000) * (rows % 200 < 50)
    values[11_100] += 50
    flags = FOLD().fit(values[:3000]).predict(values)
    assert flags[3200:3250].all()
    assert flags[7000:].mean() < 0.01
    assert flags[11_098:11_103].tolist() == [0, 0, 1, 0, 0]


@pytest.mark.parametrize(("length", "count"), [(1, 100), (2, 100), (200, 4), (10, 14), (60, 30)])
def test_brief_occasional_or_gross_faults_widen_nothing(length, count):
    values, firsts = steady(9000), np.linspace(2000, 7000, count).astype(int)
    values[firsts[:, None] + np.arange(length)] += 30 if length == 60 else 15
    band = FOLD().fit(values[:TRAIN]).expected(values)
    widths = (band.high - band.low).to_numpy()
    assert widths[7500] == pytest.approx(widths[1900], rel=0.01)


def test_the_return_from_a_fault_that_came_gradually_is_brief():
    values = lfilter([1], [1, -0.995], noise(6000))
    values[5000:5040] += 3 * np.arange(40)
    late = [row for row in flagged(FOLD().fit(values[:4000]), values) if row >= 5040]
    assert len(late) <= 4


def test_a_step_that_became_normal_may_be_taken_back():
    values = noise(4000).cumsum()
    values[2000:3000] += 60
    assert [alarm[0] for alarm in told(FOLD().fit(values[:TRAIN]), values)] == [2000]


def test_a_rare_count_may_be_two_but_not_ten():
    counts = (noise() > 1.5).astype(int)
    counts[[2000, 2500]] = 2, 10
    assert flagged(FOLD().fit(counts[:TRAIN]), counts) == [2500]


@pytest.mark.parametrize("step", [2, 3, 8])
def test_a_return_to_the_trained_level_is_normal(step):
    values = steady(6000)
    values[2000:3500] += step
    assert not FOLD().fit(values[:TRAIN]).predict(values)[3510:].any()


def test_one_old_reading_does_not_undo_a_step_that_became_normal():
    values = steady(6000)
    values[2000:] += 10
    values[4000] -= 10
    assert not FOLD().fit(values[:TRAIN]).predict(values)[3500:].any()


def test_a_fault_that_comes_and_goes_does_not_move_the_level():
    values, rows = steady(6000), np.arange(6000)
    faulty = (rows > 2000) & (rows % 200 >= 140)
    flags = FOLD().fit(values[:TRAIN]).predict(values + 30 * faulty)
    assert flags.tolist() == faulty.tolist()


def test_a_trend_that_is_faint_in_short_training_may_go_on():
    lines = (0.03 * np.arange(1100) + noise(1100, seed) for seed in range(10))
    assert sum(len(flagged(FOLD().fit(line[:100]), line)) < 10 for line in lines) >= 7


def test_a_cycle_is_watched_before_its_phase_is_known_and_after_a_loud_burst():
    values = 10 * np.sin(2 * np.pi * np.arange(5000) / 96) + noise(5000)
    detector, later = FOLD().fit(values[:1920]), values[1920:].copy()
    later[:40] += 20
    later[1000:1100] += 10 * noise(100, 1)
    later[1150] += 10
    flags = detector.predict(later)
    assert flags[:40].mean() > 0.7
    assert flags[1000:1100].mean() > 0.8
    assert flags[1110:].nonzero()[0].tolist() == [40]


def test_a_square_wave_is_picked_up_on_its_plateau():
    clean = np.where(np.arange(4500) % 213 < 80, 80.0, 20.0)
    for seed in range(30):
        values = clean + noise(4500, seed)
        band = FOLD().fit(values[:3500]).expected(values)
        assert np.abs(band.value[0] - clean)[500:].max() < 30


def test_a_coarse_readings_band_holds_the_step_beyond_its_common_values():
    values = np.zeros(3000)
    for first in 40 * np.random.default_rng(0).choice(75, 30, replace=False):
        values[first : first + 9] = 1, 1, 1, 2, 2, 2, 1, 1, 1
    assert 3 < FOLD().fit(values).expected(values).high[0][2020] < 4


def test_two_humps_in_skewed_training_rows_are_not_taken_for_its_tail():
    found = []
    for seed in range(10):
        values = np.random.default_rng(seed).gamma(3, 1, 720)
        for first in (200, 500):
            values[first : first + 15] += 18 * np.hanning(15)
        found.append(FOLD().fit(values).labels_[[range(200, 215), range(500, 515)]].mean())
    assert np.mean(found) >= 0.58


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_long_history_of_uneven_switching_makes_no_switch_an_alarm(seed):
    spells = np.random.default_rng(seed).integers(150, 650, 130)
    values = 40 * np.repeat(np.arange(130) % 2, spells) + noise(spells.sum(), seed)
    values[-1000] += 120
    alarms = FOLD().fit(values[:30_000]).alarms(values[30_000:])
    assert alarms["start"].tolist() == [len(values) - 31_000]


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.negative_binomial(0.5, 0.1, 5000),
        lambda rng: rng.gamma(0.4, 1, 5000),
        lambda rng: (rng.random(5000) < 0.3) * rng.lognormal(3, 0.6, 5000),
    ],
    ids=["bursty counts", "waiting times", "intermittent sales"],
)
def test_a_skewed_tail_that_runs_on_from_the_bulk_is_normal(draw):
    for seed in range(4):
        values = draw(np.random.default_rng(seed)).astype(float)
        values[4000] = 5 * values.max()
        flags = FOLD().fit(values[:2000]).predict(values)
        assert flags[4000]
        assert flags.mean() <= 0.001


@pytest.mark.parametrize("seed", range(4))
def test_four_growing_decembers_make_the_next_ones_normal(seed):
    months = pd.date_range("2021-02", periods=72, freq="MS")
    usual = 1.01 ** np.arange(72) * np.where(months.month == 12, 130, 100)
    sales = pd.Series(usual * np.random.default_rng(seed).lognormal(0, 0.04, 72), months)
    assert not FOLD().fit(sales[:48]).predict(sales).any()


@pytest.mark.parametrize("seed", range(2))
def test_a_meter_may_start_again_each_midnight_but_not_at_noon(seed):
    times = pd.date_range("2021-01-04", periods=1800, freq="15min")
    usual = 50 * np.exp(0.6 * np.cos(2 * np.pi * (times.hour - 14) / 24))
    used = pd.Series(np.random.default_rng(seed).normal(usual, usual / 6), times)
    today = used.groupby(times.date).cumsum()
    detector = FOLD().fit(today[:800])
    assert not detector.predict(today).any()
    today["2021-01-20 12:00":"2021-01-20 23:45"] -= today["2021-01-20 11:45"]
    assert detector.alarms(today).raised_at[0] == pd.Timestamp("2021-01-20 12:00")


def test_a_weekly_pattern_that_grew_in_training_may_shrink_with_the_year():
    days = pd.date_range("2021-01-04", periods=515)
    usual = np.where(days.day_of_week > 4, 420, 1000) * (
        1 - np.cos((days.day_of_year - 17) / 58) / 4
    )
    sales = pd.Series(usual * np.random.default_rng(0).lognormal(0, 0.05, len(days)), days)
    assert not FOLD().fit(sales[:150]).predict(sales).any()


@pytest.mark.parametrize("first", ["2023-02-18", "2023-06-20", "2023-09-25", "2023-12-10"])
def test_five_months_of_sales_allow_for_the_rest_of_the_year(first):
    days = pd.date_range(first, periods=730)
    week = np.array([1, 0.95, 0.95, 1, 1.2, 1.5, 0.7])[days.day_of_week]
    usual = 200 * week * (1 + 0.3 * np.sin(days.day_of_year.to_numpy() / 58.1))
    sales = pd.Series(usual * np.random.default_rng(0).lognormal(0, 0.04, len(days)), days)
    sales.iloc[600] *= 0.3
    flags = FOLD().fit(sales[:150]).predict(sales)
    assert flags[600]
    assert flags.mean() < 0.003


def test_a_bare_trend_that_turns_is_one_alarm_and_then_normal():
    rows = np.arange(700)
    level = np.minimum(rows, 400 - rows) + np.random.default_rng(0).normal(0, 0.7, len(rows))
    (alarm,) = FOLD().fit(level[:150]).alarms(level).itertuples()
    assert 200 < alarm.start < alarm.end < 270


def test_a_recent_slope_does_not_run_on_through_an_outage():
    rng, rows = np.random.default_rng(1), np.arange(1000)
    values = rng.normal(0, 0.3, 1000).cumsum() + 8 * np.sin(2 * np.pi * rows / 24)
    values += rng.normal(size=1000)
    values[500:800] = np.nan
    expected = FOLD().fit(values[:300]).expected(values).value.to_numpy()
    assert expected[776:800].mean() == pytest.approx(expected[560:584].mean(), abs=0.5)
