"""Rows as real feeds deliver them: twice, late, wrongly stamped, or at another rate."""

import numpy as np
import pandas as pd
import pytest

from pyod_fold import FOLD

from .test_monitor import TRAIN, assert_same_alarms, plant


@pytest.fixture(scope="module")
def data():
    rows = plant(9)[: TRAIN + 400]
    rows["wave"] = np.sin(np.arange(len(rows)) / 3) + np.random.default_rng(1).normal(
        0, 0.05, len(rows)
    )
    rows.iloc[TRAIN + 300, 1] += 9
    return rows


@pytest.fixture(scope="module")
def watcher(data):
    return FOLD().fit(data[:TRAIN])


def fed(watcher, data, rows, size=1):
    monitor = watcher.monitor(data[:TRAIN])
    for first in range(0, len(rows), size):
        monitor.update(rows[first : first + size])
    return monitor


def skipped(**counts):
    return {"repeated": 0, "late": 0, "future": 0} | counts


@pytest.mark.parametrize("size", [1, 25, 1000])
def test_rows_that_come_twice_are_skipped_and_counted(watcher, data, size):
    live = data[TRAIN:]
    monitor = fed(
        watcher, data, live.iloc[np.repeat(np.arange(400), 1 + (np.arange(400) % 10 == 0))], size
    )
    assert monitor.skipped == skipped(repeated=40)
    assert_same_alarms(monitor.alarms, fed(watcher, data, live, 400).alarms)


def test_polls_may_overlap_each_other_and_the_history(watcher, data):
    monitor = watcher.monitor(data[:TRAIN])
    for stop in range(TRAIN + 10, len(data) + 1, 10):
        monitor.update(data[stop - 30 : stop][::-1])
    assert monitor.skipped == skipped(repeated=800)
    assert monitor.alarms.raised_at.tolist() == [data.index[TRAIN + 300]]


def test_late_rows_are_skipped_and_counted(watcher, data):
    order = np.r_[:100, 105:120, 100:105, 120:400]
    monitor = fed(watcher, data, data[TRAIN:].iloc[order])
    assert monitor.skipped == skipped(late=5)
    assert monitor.alarms.raised_at.tolist() == [data.index[TRAIN + 300]]


@pytest.mark.parametrize("size", [1, 25])
def test_a_row_from_the_future_blocks_nothing(watcher, data, size):
    live = data[TRAIN:].rename({data.index[TRAIN + 110]: pd.Timestamp("2099-01-01")})
    monitor = fed(watcher, data, live, size)
    assert monitor.skipped == skipped(future=1)
    assert monitor.alarms.raised_at.tolist() == [data.index[TRAIN + 300]]


def test_a_clock_that_was_ahead_for_a_few_rows_is_outvoted(watcher, data):
    wrong = {time: time + pd.Timedelta(days=400) for time in data.index[TRAIN + 100 :][:3]}
    monitor = fed(watcher, data, data[TRAIN:].rename(wrong))
    assert monitor.skipped == skipped(late=3)
    assert monitor.alarms.raised_at.iloc[-1] == data.index[TRAIN + 300]


def test_a_row_a_little_ahead_of_its_time_costs_one_row():
    data = plant(8)
    records = data[TRAIN:][:60].rename_axis("time").reset_index()
    records.loc[20, "time"] += pd.Timedelta("45min")
    records.loc[23:25, "heat"] = 0
    monitor = FOLD().fit(data[:TRAIN]).monitor(data[:TRAIN])
    for record in records.to_dict("records"):
        monitor.update(record)
    assert monitor.alarms.raised_at.tolist() == [records.time[23]]
    assert monitor.skipped == {"repeated": 0, "late": 1, "future": 0}


def test_check_and_mute_read_dates_as_the_rows_spell_them():
    rows = plant(7).rename_axis("time").reset_index()
    rows["time"] = (rows.time - pd.Timedelta("8D")).dt.strftime("%d/%m/%Y %H:%M")
    rows.loc[5 * 288 + 5, "heat"] = 0
    monitor = FOLD().fit(rows[: 5 * 288]).monitor(rows[: 5 * 288])
    assert monitor.check("03/01/2025 00:05") == []
    monitor.mute("03/01/2025 00:00", "1h")
    assert monitor.update(rows[5 * 288 :]) == []


@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "UTC"])
def test_text_with_an_offset_is_read_in_the_zone_of_training(has_history, zone):
    data = plant(8, tz="Asia/Tokyo")
    data.iloc[TRAIN + 50, 0] += 30
    monitor = FOLD().fit(data[:TRAIN]).monitor(data[:TRAIN] if has_history else None)
    for time, row in data[TRAIN:][:80].iterrows():
        monitor.update({"time": time.tz_convert(zone).isoformat(), **row})
    assert monitor.alarms.raised_at.tolist() == [data.index[TRAIN + 50]]


def test_the_hour_that_spring_skips_is_no_silence():
    data = plant(3)
    times = pd.date_range("2025-03-28", periods=len(data), freq="5min", tz="Europe/Berlin")
    data.index = times.tz_localize(None)
    monitor = FOLD().fit(data[:570]).monitor(data[:570])
    for row in range(570, 640):
        assert monitor.check(data.index[row]) + monitor.update(data[row : row + 1]) == []


def test_the_hour_that_comes_twice_in_autumn_is_scored():
    times = pd.date_range("2025-10-20", "2025-10-26 06:00", freq="5min", tz="Europe/Paris")
    heat = pd.Series(np.random.default_rng(0).normal(size=len(times)), times.tz_localize(None))
    heat.iloc[1770] = 20
    monitor = FOLD().fit(heat[:1700]).monitor(heat[:1700])
    for row in range(1700, len(heat)):
        monitor.update(heat.iloc[row : row + 1])
    assert monitor.skipped == skipped()
    assert monitor.alarms.raised_at.tolist() == [pd.Timestamp("2025-10-26 02:30")]


@pytest.mark.parametrize(("step", "words"), [("1min", "every 1 min"), ("15min", "every 15 min")])
def test_a_changed_rate_is_named_and_raises_nothing_else(step, words):
    history = plant(7)
    times = pd.date_range(history.index[-1], periods=600, freq=step)[1:]
    rng, days = np.random.default_rng(0), (times - history.index[0]) / pd.Timedelta(days=1)
    load = 100 + 30 * np.sin(2 * np.pi * days) + rng.normal(0, 2, 599)
    monitor = FOLD().fit(history).monitor(history)
    with pytest.warns(UserWarning, match=f"sampling rate changed to a row {words}, from 5 min"):
        (alarm,) = monitor.update(
            pd.DataFrame({"load": load, "heat": rng.normal(20, 0.3, 599)}, times)
        )
    assert (alarm.start, alarm.outcome) == (times[0], "ongoing")


def test_a_rejected_row_leaves_the_monitor_as_it_was(watcher, data):
    monitor = watcher.monitor(data[:TRAIN])
    row = data[TRAIN : TRAIN + 1]
    for bad, cause in [
        (row.assign(heat=np.inf), "infinity"),
        (row.drop(columns="heat"), "'heat'"),
        (row.tz_localize("UTC"), "time zone"),
        (row.to_numpy(), "no times"),
    ]:
        with pytest.raises(ValueError, match=cause):
            monitor.update(bad)
    monitor.update(data[TRAIN:])
    assert_same_alarms(monitor.alarms, fed(watcher, data, data[TRAIN:], 400).alarms)
