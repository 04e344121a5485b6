"""Plain faults are flagged on their own rows and at once, and what is normal is left alone."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from benchmarks.synthetic import contaminated, waves, with_faults
from pyod_fold import FOLD

TRAIN = 1500
FAULT = range(2000, 2040)
WEEK = 168


def noise(rows=3000, seed=0):
    return np.random.default_rng(seed).standard_normal(rows)


def steady(rows=3000, seed=0):
    return 50 + noise(rows, seed)


def plant_room():
    return pd.DataFrame({"flow": steady(), "heat": steady(seed=1), "level": steady(seed=2)})


def hours(weeks, start="2024-01-01", zone=None):
    return pd.date_range(start, periods=weeks * WEEK, freq="h", tz=zone)


def office(index):
    """The true mean of a load that is high from 8 to 18, local time."""
    return pd.Series(np.where((index.hour >= 8) & (index.hour < 18), 100.0, 40.0), index)


def flagged(detector, data):
    return np.flatnonzero(detector.predict(data)).tolist()


def told(detector, data):
    """Each alarm's start, end, raised_at and kind."""
    alarms = detector.alarms(data)[["start", "end", "raised_at", "kind"]]
    return list(alarms.itertuples(index=False, name=None))


@pytest.fixture(scope="module")
def on_steady():
    return FOLD().fit(steady()[:TRAIN])


@pytest.fixture(scope="module")
def on_wave():
    return FOLD().fit(waves(TRAIN))


@pytest.fixture(scope="module")
def on_plant_room():
    return FOLD().fit(plant_room()[:TRAIN])


@pytest.fixture(scope="module")
def each_on_steady(kind):
    return kind().fit(steady()[:TRAIN])


@pytest.mark.parametrize(("reading", "direction"), [(65, "high"), (35, "low")])
def test_a_spike_flags_only_its_row(each_on_steady, reading, direction):
    values = steady()
    values[2000] = reading
    assert flagged(each_on_steady, values) == [2000]
    assert told(each_on_steady, values) == [(2000, 2000, 2000, direction)]
    alarm = each_on_steady.alarms(values).iloc[0]
    assert (alarm.actual, alarm.expected) == (reading, pytest.approx(50, abs=0.3))


def test_an_offset_flags_all_its_rows_and_no_others(each_on_steady):
    values = steady()
    values[FAULT] += 12
    assert flagged(each_on_steady, values) == list(FAULT)
    assert told(each_on_steady, values) == [(2000, 2039, 2000, "high")]


def test_a_spike_within_a_waves_range_is_flagged(on_wave):
    values = waves(3000)
    values[2037] = 0.8  # In a trough.
    assert flagged(on_wave, values) == [2037]
    assert on_wave.alarms(values).expected.item() == pytest.approx(-1, abs=0.1)


def test_a_stuck_sensor_is_flagged_from_its_seventh_repeat(on_steady):
    values = steady()
    values[FAULT] = values[1999]
    assert flagged(on_steady, values) == list(FAULT[6:])
    assert told(on_steady, values) == [(2006, 2039, 2006, "stuck")]


def test_a_burst_is_one_noisy_alarm(on_steady):
    values = steady()
    values[FAULT] += np.resize([12, -9, -14, 10, -11], len(FAULT))
    assert flagged(on_steady, values) == list(FAULT)
    assert told(on_steady, values) == [(2000, 2039, 2000, "noisy")]


def test_a_burst_within_the_band_is_flagged_back_to_its_first_row(on_steady):
    values = steady()
    values[1996:2016] = 50 + np.resize([0.5, -1, 1, -0.5], 20)
    values[2000:2012] = 50 + np.resize([3.2, -3.2], 12)
    assert told(on_steady, values) == [(2000, 2011, 2004, "noisy")]
    assert flagged(FOLD(lookahead=0).fit(values[:TRAIN]), values) == list(range(2004, 2012))


def test_a_shift_within_the_band_is_flagged_back_to_its_first_row(on_steady):
    values = steady()
    values[FAULT] += 4
    ((start, end, raised_at, kind),) = told(on_steady, values)
    assert (start, kind) == (2000, "high")
    assert 2000 < raised_at < 2010 < 2039 <= end < 2046


def test_a_fault_that_only_windows_see_is_found_among_the_training_rows():
    pace = 1 + 0.02 * lfilter([1], [1, -0.95], noise(4000))
    pace[3000:3100] *= 0.3
    values = np.sin(pace.cumsum() / 4) + 0.1 * noise(4000, 9)
    labels = np.flatnonzero(FOLD().fit(values).labels_)
    assert set(range(3000, 3100)) <= set(labels)
    assert set(labels) <= set(range(2950, 3150))


def test_a_dropout_is_flagged_and_leaves_the_expected_value_alone(on_wave):
    values = waves(3000)
    values[FAULT] = -5
    assert flagged(on_wave, values) == list(FAULT)
    assert [alarm[:3] for alarm in told(on_wave, values)] == [(2000, 2039, 2000)]
    expected = on_wave.expected(values).value.to_numpy()
    assert expected[2000:2100] == pytest.approx(waves(3000, noise=0)[2000:2100], abs=0.15)


def test_faults_in_the_training_rows_are_found_as_by_a_clean_fit(on_wave):
    values = waves(3000)
    values[700] += 3
    values[FAULT] -= 3
    assert np.flatnonzero(FOLD().fit(values).labels_).tolist() == [700, *FAULT]
    assert flagged(on_wave, values) == [700, *FAULT]


@pytest.mark.parametrize("seed", [0, 1, 2, 4])
def test_faults_of_every_kind_in_a_tenth_of_training_are_no_routine(seed):
    values, faults = with_faults(8000, seed=9)
    flags = FOLD().fit(contaminated(5000, 0.1, seed)).predict(values)
    assert all(flags[rows].any() for rows in faults)


def test_a_scheduled_job_is_normal_and_a_missing_one_is_flagged():
    index = hours(8)
    load = pd.Series(steady(len(index)) + 40 * (index.hour == 2), index)
    detector = FOLD().fit(load[: 5 * WEEK])
    assert flagged(detector, load) == []
    skipped = pd.Timestamp("2024-02-14 02:00")
    load[skipped] -= 40
    assert told(detector, load) == [(skipped, skipped, skipped, "low")]
    assert detector.alarms(load).expected.item() == pytest.approx(90, abs=1)


def test_a_weekday_as_quiet_as_a_weekend_is_flagged():
    index = hours(9)
    load = office(index).where(index.day_of_week < 5, 40) + noise(len(index))
    detector = FOLD().fit(load[: 6 * WEEK])
    opens, closes = pd.Timestamp("2024-02-21 08:00"), pd.Timestamp("2024-02-21 17:00")
    load[opens:closes] -= 60
    assert index[flagged(detector, load)].tolist() == load[opens:closes].index.tolist()
    assert told(detector, load) == [(opens, closes, opens, "low")]


def test_growth_is_normal_and_hides_no_spike():
    mean = 100 + 0.05 * np.arange(3000)
    values = mean + noise()
    detector = FOLD().fit(values[:TRAIN])
    values[2800] -= 15  # To a value that was normal 300 rows earlier.
    assert flagged(detector, values) == [2800]
    assert detector.alarms(values).expected.item() == pytest.approx(mean[2800], abs=1)


@pytest.mark.parametrize("start", ["2024-02-12", "2024-09-09"])
def test_a_daily_pattern_follows_the_clocks_when_they_change(start):
    mean = office(hours(9, start, "Europe/Berlin"))
    load = mean + noise(len(mean))
    detector = FOLD().fit(load[: 5 * WEEK])
    assert told(detector, load) == []
    assert detector.expected(load).value.to_numpy()[:, 0] == pytest.approx(mean.to_numpy(), abs=1.5)


def running(rows=6000):
    """Whether a machine is on, in spells of 40 to 120 rows."""
    spells = np.random.default_rng(3).integers(40, 120, rows // 40)
    return (np.arange(len(spells)) % 2).repeat(spells)[:rows]


def test_routine_switches_are_normal_but_a_new_level_is_not():
    values = 20 * running() + steady(6000)
    detector = FOLD().fit(values[:4000])
    assert flagged(detector, values) == []
    values[5000:5010] += 50
    assert flagged(detector, values) == list(range(5000, 5010))


def test_routine_resets_are_normal_but_a_jump_upwards_is_not():
    lengths = np.random.default_rng(0).integers(80, 120, 50)
    values = np.concatenate([np.arange(length) for length in lengths]) + 0.3 * noise(lengths.sum())
    detector = FOLD().fit(values[:3000])
    assert flagged(detector, values) == []
    row = lengths[:40].sum() + 20
    values[row] += 40
    assert told(detector, values) == [(row, row, row, "high")]


def pumping(on):
    gains = {"power": 30, "flow": 20, "pressure": 25}
    return pd.DataFrame({name: gain * on + steady(6000, gain) for name, gain in gains.items()})


@pytest.mark.parametrize("length", [30, 150, 300])
def test_a_sensor_that_recovers_in_another_mode_is_trusted_at_once(length):
    pump = pumping(running())
    detector = FOLD().fit(pump[:4000])
    first = 5020 + np.flatnonzero(np.diff(running()[5000:]))[0]
    pump.loc[first : first + length - 1, "flow"] += 10
    flags = flagged(detector, pump)
    assert set(range(first, first + 30)) <= set(flags) <= set(range(first, first + length))
    assert detector.alarms(pump).start.tolist() == [first]


def test_a_dismissed_offset_stays_normal_in_every_mode():
    pump = pumping(running())
    monitor = FOLD().fit(pump[:4000]).monitor(pump[:4000], learn=False)
    pump.loc[5089:, "flow"] += 10
    (alarm,) = monitor.update(pump[4000:5095])
    monitor.dismiss(alarm.id)
    assert monitor.update(pump[5095:]) == []


def test_a_sensor_that_stays_off_is_one_alarm_that_becomes_normal():
    pump = pumping(running())
    detector = FOLD().fit(pump[:4000])
    pump.loc[4089:, "flow"] += 10
    told = detector.alarms(pump)[["start", "channels", "outcome"]]
    assert told.to_numpy().tolist() == [[4089, ["flow"], "became normal"]]


def test_a_spike_just_after_a_change_of_mode():
    pump = pumping(running())
    detector = FOLD().fit(pump[:4000])
    row = 5005 + np.flatnonzero(np.diff(running()[5000:]))[0]
    pump.loc[row, "flow"] += 12
    assert flagged(detector, pump) == [row]


def test_a_sensor_that_reads_as_in_another_mode_is_blamed():
    pump = pumping(on := running())
    detector = FOLD().fit(pump[:4000])
    assert flagged(detector, pump) == []
    first = 5010 + np.flatnonzero(np.diff(on[5000:]) > 0)[0]
    pump.loc[first : first + 19, "flow"] -= 20
    assert flagged(detector, pump) == list(range(first, first + 20))
    alarm = detector.alarms(pump).iloc[0]
    assert (alarm.start, alarm.raised_at, alarm.kind) == (first, first, "low")
    assert (alarm.channels, alarm.expected) == (["flow"], pytest.approx(70, abs=2))


@pytest.mark.parametrize("channels", [3, 4])
def test_a_healthy_channel_does_not_hide_an_offset_in_one_that_lags(channels):
    on, errors = (noise(4500) > 2.3).cumsum() % 2 * 1.0, noise((4500, 4), 1)
    heat = lfilter([0.05], [1, -0.95], 20 * on)
    values = (np.c_[on, 30 * on, heat, on] + errors * [0, 0.5, 0.1, 0.1])[:, :channels]
    detector = FOLD().fit(values[:3000])
    first = (
        3000
        + np.flatnonzero(np.convolve(np.diff(on[3000:]) != 0, np.ones(120), "valid") == 0)[0]
        + 80
    )
    values[first : first + 30, 2] += 3
    assert detector.predict(values)[first : first + 30].all()


@pytest.mark.parametrize("seed", range(3))
def test_the_sharp_edge_of_a_long_cycle_is_normal(seed):
    charge = 100 - np.arange(8000) % 700 / 10 + 0.2 * noise(8000, seed)
    # On an even slope, only the first edge shows the phase.
    assert not FOLD().fit(charge[:4000]).predict(charge)[1000:].any()


@pytest.mark.parametrize("seed", range(3))
def test_an_error_rate_that_rests_at_night_is_watched_by_day(seed):
    rng, index = np.random.default_rng(seed), pd.date_range("2025", periods=6000, freq="5min")
    requests = rng.poisson(50 + 500 * np.exp(-(((index.hour - 13) / 4.5) ** 2)))
    rate = pd.Series(rng.binomial(requests, 0.004) / requests, index)
    noon = 18 * 288 + 144
    detector = FOLD().fit(rate[:4032])
    assert np.median(detector.expected(rate).high) < 4 * rate.max()
    rate.iloc[noon : noon + 12] += 0.08
    assert flagged(detector, rate) == list(range(noon, noon + 12))


def test_a_count_of_zero_or_one_going_to_a_hundred():
    counts = (noise() > 1.5).astype(int)
    detector = FOLD().fit(counts[:TRAIN])
    counts[2000] = 100
    assert flagged(detector, counts) == [2000]
    assert told(detector, counts) == [(2000, 2000, 2000, "high")]


def test_any_other_pair_of_two_opposite_switches_is_a_fault(kind):
    is_on = np.random.default_rng(0).integers(0, 2, 200)
    training, data = np.split(np.c_[is_on, 1 - is_on], 2)
    data[:2], data[20], data[40:44], data[60:62], data[80, 0], data[90:92, 1] = 1, 0, 0, 1, 2, 2
    assert flagged(kind().fit(training), data) == [0, 1, 20, *range(40, 44), 60, 61, 80, 90, 91]


def test_rare_flags_that_came_together_in_training_may_come_apart():
    sent = 1.0 * (np.random.default_rng(0).random(3000) < 0.02)
    data = np.c_[sent, sent * (np.arange(3000) < TRAIN), steady()]
    assert FOLD().fit(data[:TRAIN]).expected(data).high[1][TRAIN:].min() > 0.5


def test_a_forecast_from_other_channels_cannot_run_away():
    rng, rows = np.random.default_rng(0), np.arange(3000)
    firsts = rng.choice(2990, 25, replace=False)
    offers = 4.0 * np.isin(rows, firsts[:, None] + np.arange(6))
    sales = [2 * np.sin(rows * np.pi / 12 + k) + offers + rng.normal(0, 0.2, 3000) for k in (0, 1)]
    data = pd.DataFrame(np.transpose(sales), hours(18)[:3000])
    data.iloc[2500:2560, 1] += 8
    detector = FOLD().fit(data[:2000])
    assert detector.expected(data).value.abs().max().max() < 100
    assert not detector.predict(data)[2600:].any()


def test_a_total_that_is_off_by_one_is_a_fault():
    counts = np.random.default_rng(0).poisson(2.6, (3000, 2))
    data = np.c_[counts, counts.sum(axis=1)]
    data[2200, 2] += 1
    assert flagged(FOLD().fit(data[:TRAIN]), data) == [2200]


def test_coarser_rounding_later_is_no_fault():
    values = 20 + 3 * waves(3000)
    detector = FOLD().fit(values[:TRAIN].round(2))
    values[:2000], values[2000:] = values[:2000].round(2), values[2000:].round()
    # Until a few coarse steps have been seen, a run of equal readings does look stuck.
    assert [row for row in flagged(detector, values) if not 2000 <= row < 2030] == []


def test_a_constants_small_move_is_mild_and_brief_and_a_large_one_lasts():
    detector, small, large = FOLD().fit(np.full(500, 230.0)), *np.full((2, 3000), 230.0)
    small[1000:], large[1000:] = 230.1, 5000
    (mild,), (grave,) = (detector.alarms(values).itertuples() for values in (small, large))
    assert (mild.start, mild.raised_at, mild.kind, mild.expected) == (1000, 1000, "high", 230)
    assert mild.end < 1200
    assert (grave.start, grave.end, grave.raised_at, grave.kind) == (1000, 2999, 1000, "high")
    assert mild.severity < 2 < grave.severity


@pytest.mark.parametrize(
    ("spoil", "certain_from"),
    [
        pytest.param(lambda values: -9999, 2000, id="sentinel"),
        pytest.param(lambda values: values[0], 2007, id="stuck"),
        pytest.param(lambda values: values + 0.004 * np.arange(len(values)), 4500, id="creeping"),
    ],
)
def test_a_broken_sensor_never_becomes_normal(on_steady, spoil, certain_from):
    values = steady(12_000)
    values[2000:] = spoil(values[2000:])
    flags = on_steady.predict(values)
    assert not flags[:2000].any()
    assert flags[certain_from:].all()


@pytest.mark.parametrize(("factor", "shift"), [(0.5, 0), (0.8, 0), (1.3, 0), (1, -70)])
def test_a_lasting_change_in_seasonal_traffic_is_one_alarm_that_becomes_normal(factor, shift):
    index = pd.date_range("2025-03-03", periods=8 * 672, freq="15min")
    mean = 200 + 800 * np.exp(-(((index.hour + index.minute / 60 - 13) / 4.5) ** 2)).to_numpy()
    mean[2400:] = factor * mean[2400:] + shift
    traffic = pd.Series(mean * (1 + 0.03 * noise(len(mean))), index)
    detector = FOLD().fit(traffic[:2016])
    alarms = detector.alarms(traffic)
    assert alarms.outcome.tolist() == ["became normal"]
    assert alarms.start[0] in index[2400:2402]
    assert detector.expected(traffic).value.to_numpy()[-96:, 0] == pytest.approx(mean[-96:], 0.03)


@pytest.mark.parametrize("is_dismissed", [False, True])
@pytest.mark.parametrize("factor", [0.5, 0.6, 2])
def test_an_outage_after_a_change_in_proportion_gets_its_own_alarm(factor, is_dismissed):
    daily = 1000 * (1.1 + np.sin(np.arange(2400) * np.pi / 12))
    traffic = pd.Series(daily * (1 + 0.05 * noise(2400)), hours(15)[:2400])
    traffic.iloc[900:] *= factor
    traffic.iloc[1998:2001] = 0
    monitor = FOLD().fit(traffic[:700]).monitor(traffic[:700])
    monitor.update(traffic[700:920])
    if is_dismissed:
        monitor.dismiss(0)
    monitor.update(traffic[920:])
    assert monitor.alarms.raised_at.tolist()[1:] == [traffic.index[1998]]


def test_a_modest_step_becomes_normal(on_steady):
    values = steady(8000)
    values[2000:] += 8
    values[7000] += 15
    step, spike = told(on_steady, values)
    assert (step[0], *step[2:]) == (2000, 2000, "high")
    assert step[1] < 5000
    assert spike == (7000, 7000, 7000, "high")
    assert on_steady.alarms(values).expected.tolist() == pytest.approx([50, 58], abs=0.5)


def test_a_dead_sensor_is_missing_without_flags_and_blinds_nothing(on_plant_room):
    data = plant_room()
    data.loc[2000:2299, "heat"] = np.nan
    data.loc[2150, "flow"] = data.loc[2300, "heat"] = 65
    assert flagged(on_plant_room, data) == [2150, 2300]
    assert told(on_plant_room, data) == [
        (2000, 2299, 2010, "missing"),
        (2150, 2150, 2150, "high"),
        (2300, 2300, 2300, "high"),
    ]
    assert on_plant_room.alarms(data).channels.tolist() == [["heat"], ["flow"], ["heat"]]


def test_an_outage_is_missing_without_flags_and_blinds_nothing():
    index = hours(8)
    load = office(index) + noise(len(index))
    detector = FOLD().fit(load[: 5 * WEEK])
    load = load.drop(index[1000:1100])
    assert flagged(detector, load) == []
    load[index[1101]] += 20
    assert told(detector, load) == [
        (index[999], index[1100], index[1100], "missing"),
        (index[1101], index[1101], index[1101], "high"),
    ]


def test_one_channels_fault_does_not_hide_anothers(on_plant_room):
    data = plant_room()
    data.loc[2000:, "flow"] = -9999
    before = on_plant_room.explain(data)
    data.loc[2500, "level"] = 65
    after, band = on_plant_room.explain(data), on_plant_room.expected(data)
    assert data.index[data.level > band.high.level].tolist() == [2500]
    assert after.level[2500] > 10 * before.level[2500]
    # Whoever reads the alarms must hear of the second channel too.
    assert "level" in on_plant_room.alarms(data).channels.sum()


@pytest.mark.parametrize("are_rows_lost", [False, True])
def test_gaps_in_a_smooth_signals_training_are_no_routine_jumps(are_rows_lost):
    pace = 0.1 + 0.03 * np.sin(np.arange(6000) / 170)
    times = pd.date_range("2025", periods=6000, freq="s")
    data = pd.Series(np.sin(pace.cumsum()) + noise(6000) / 1000, times)
    training = data[:4000].mask(np.arange(4000) % 197 < 5)
    data.iloc[5000] += 0.03
    assert flagged(FOLD().fit(training.dropna() if are_rows_lost else training), data) == [5000]


def test_sixteen_training_rows_are_enough(kind):
    values = steady(60)
    values[40] = 100
    assert flagged(kind().fit(values[:16]), values) == [40]


@pytest.mark.parametrize(("reading", "label"), [(50.5, 0), (65, 1), (35, 1)])
def test_a_single_row_is_judged(on_steady, reading, label):
    row = np.array([reading], dtype=float)
    assert on_steady.predict(row).tolist() == [label]
    assert on_steady.expected(row).value.to_numpy().item() == pytest.approx(50, abs=0.3)


def test_expected_is_the_true_mean_in_the_users_units_and_row_order():
    index = hours(8)
    mean = pd.DataFrame({"watts": 1e6 * office(index), "volts": 0.003})
    spread = pd.Series({"watts": 2e6, "volts": 1e-5})
    data = mean + spread.to_numpy() * noise((len(index), 2))
    detector, newest_first = FOLD().fit(data[: 5 * WEEK]), data[5 * WEEK :][::-1]
    band = detector.expected(newest_first)
    for part in (band.value, band.low, band.high):
        assert part.index.equals(newest_first.index)
        assert part.columns.equals(data.columns)
    assert (((band.value - mean) / spread).abs().max() < 0.75).all()
    assert ((band.low < newest_first) & (newest_first < band.high)).all(axis=None)
    # A band that holds everything would pass the check above.
    assert ((band.high - band.low).max() / spread).between(6, 16).all()


def test_the_hour_that_local_time_skips_in_spring_is_no_outage():
    times = pd.date_range("2025-03-22", periods=3000, freq="5min", tz="Europe/Berlin")
    series = pd.Series(steady(3000).ravel(), times.tz_localize(None))
    detector = FOLD().fit(series[:1500])
    assert detector.alarms(series).empty
    assert detector.alarms(series.drop(series.index[2700:2712]))["kind"].tolist() == ["missing"]


@pytest.mark.parametrize("every", [2, 10])
def test_a_sensor_that_is_read_less_often_than_the_others(every):
    values = waves(3000, 2)
    values[np.arange(3000) % every > 0, 1] = np.nan
    detector = FOLD().fit(values[:TRAIN])
    values[2000, 1] += 8
    assert flagged(detector, values) == [2000]
