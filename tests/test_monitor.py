"""Live alarms: when they open and close, what they say, and that they equal the batch's."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from pandas.testing import assert_frame_equal

from darts_fold import CyFAScorer, FOLDScorer
from pyod_fold import FOLD

DAY = 288
TRAIN = 7 * DAY


def plant(days, seed=0, tz=None):
    rng, rows = np.random.default_rng(seed), np.arange(days * DAY)
    signals = {
        "load": 100 + 30 * np.sin(2 * np.pi * rows / DAY) + rng.normal(0, 2, len(rows)),
        "heat": 20 + rng.normal(0, 0.3, len(rows)),
    }
    return pd.DataFrame(signals, pd.date_range("2025-01-06", periods=len(rows), freq="5min", tz=tz))


def troubled():
    data = plant(20)
    data.iloc[2300, 0] += 50
    data.iloc[2600:2660, 0] = 0
    data.iloc[3000:3100, 1] = np.nan
    data.iloc[3400:3500, 1] += np.random.default_rng(1).normal(0, 1.2, 100)
    data.iloc[3900:, 1] += 2.5
    return data.drop(data.index[5400:5500])


@pytest.fixture(scope="module")
def watcher():
    return FOLD().fit(plant(20)[:TRAIN])


def told(monitor, data):
    """Feed rows one by one, and return (row, id, outcome) for each alarm that is returned."""
    rows = data.rename_axis("time").reset_index().to_dict("records")
    return [(n, a.id, a.outcome) for n, row in enumerate(rows) for a in monitor.update(row)]


def in_pieces(monitor, data, seed=0):
    rng, first, returned = np.random.default_rng(seed), 0, []
    while first < len(data):
        size = int(rng.choice([1, 1, 1, 2, 7, 49, 400]))
        returned += monitor.update(data[first : first + size])
        first += size
        if rng.random() < 0.05:
            monitor = pickle.loads(pickle.dumps(monitor))
    return monitor, returned


def assert_same_alarms(found, wanted):
    assert len(wanted)
    assert_frame_equal(found, wanted, rtol=1e-3)


def test_an_outage_is_raised_on_its_first_row_and_closed_soon_after_its_last(watcher):
    live = plant(20)[TRAIN : TRAIN + 300]
    live.iloc[20, 0] += 40
    live.iloc[50:150, 0] = np.random.default_rng(0).random(100)
    monitor = watcher.monitor(plant(20)[:TRAIN])
    assert told(monitor, live) == [
        (20, 0, "ongoing"),
        (28, 0, "recovered"),
        (50, 1, "ongoing"),
        (157, 1, "recovered"),
    ]
    assert monitor.alarms.end.tolist() == [live.index[20], live.index[149]]


def test_each_kind_and_outcome_is_told_rightly(watcher):
    alarms = watcher.alarms(troubled())
    assert list(zip(alarms.kind, alarms.channels, alarms.outcome, strict=True)) == [
        ("high", ["load"], "recovered"),
        ("stuck", ["load"], "recovered"),
        ("missing", ["heat"], "recovered"),
        ("noisy", ["heat"], "recovered"),
        ("high", ["heat"], "became normal"),
        ("missing", ["load", "heat"], "recovered"),
    ]


@pytest.mark.parametrize(("length", "outcome"), [(5, "recovered"), (3000, "became normal")])
def test_a_wandering_channel_recovers_only_if_it_comes_back(length, outcome):
    walk = np.random.default_rng(0).normal(size=5000).cumsum()
    walk[3000 : 3000 + length] += 20
    assert FOLD().fit(walk[:2000]).alarms(walk).outcome.tolist() == [outcome]


@pytest.mark.parametrize(("length", "outcome"), [(150, "recovered"), (5000, "became normal")])
def test_a_change_that_only_windows_see_is_raised_while_it_lasts(length, outcome):
    values = np.random.default_rng(0).normal(size=8000)
    values[3000 : 3000 + length] *= 0.1
    (alarm,) = FOLD().fit(values[:2500]).alarms(values).itertuples()
    assert (alarm.kind, alarm.outcome) == ("pattern", outcome)
    assert 3000 < alarm.raised_at < 3100


@pytest.mark.parametrize(("length", "outcome"), [(300, "recovered"), (5000, "became normal")])
def test_more_noise_recovers_only_if_it_dies_down(length, outcome):
    values = np.random.default_rng(0).normal(size=8000)
    values[3000 : 3000 + length] *= 3
    alarm = FOLD().fit(values[:1000]).alarms(values).iloc[0]
    assert (alarm.kind, alarm.outcome) == ("noisy", outcome)


def test_live_alarms_equal_batch_alarms_however_rows_are_split(kind):
    data = troubled()
    detector = kind().fit(data[:TRAIN])
    monitor, returned = in_pieces(detector.monitor(learn=False), data)
    assert_same_alarms(monitor.alarms[:5], detector.alarms(data)[:5])
    said = [(alarm.id, alarm.outcome) for alarm in returned]
    assert len(said) == len(set(said))
    assert {id for id, _ in said} == set(monitor.alarms.index)


@pytest.mark.parametrize("lookahead", [0, 40, "auto"])
def test_alarms_from_windows_are_raised_on_the_same_rows_live(lookahead):
    values = np.random.default_rng(0).normal(size=3000)
    values[1200:1350] *= 0.1
    values[2000:2060] *= 3
    detector = FOLD(lookahead=lookahead).fit(values[:1000])
    detector.set_threshold(0.7 * detector.threshold_)
    wanted, monitor = detector.alarms(values), detector.monitor(learn=False)
    monitor.update(values[:1190])
    for row in range(1190, 1400):
        assert all(
            a.raised_at == row for a in monitor.update(values[row]) if a.outcome == "ongoing"
        )
    found = in_pieces(monitor, values[1400:])[0].alarms
    assert_same_alarms(found[found.end < 2500], wanted[wanted.end < 2500])
    assert "pattern" in set(found.kind)


def test_a_learning_monitor_does_not_depend_on_how_rows_are_split():
    data = troubled()
    detector = FOLD().fit(data[:500])
    whole = detector.monitor()
    whole.update(data[500:])
    assert_same_alarms(in_pieces(detector.monitor(), data[500:])[0].alarms, whole.alarms)


@pytest.mark.parametrize("drop", [7, 9, 20])
def test_an_open_alarm_does_not_swallow_a_larger_fault(watcher, drop):
    data = plant(12)
    data.iloc[2200:2900, 1] += 3
    data.iloc[2500:2510, 1] -= drop
    alarms = watcher.alarms(data)
    assert alarms.raised_at.tolist() == [data.index[2200], data.index[2500]]
    assert alarms.end.tolist() == [data.index[2899], data.index[2509]]
    assert alarms.kind.tolist() == ["high", "low"]


def test_a_bad_sample_holds_no_alarm_open_for_the_next_fault(watcher):
    data = plant(12)
    data.iloc[[2100, 2500], 1] = 9999
    data.iloc[2105:2115, 1] -= 10
    data.iloc[2300:2700, 1] += 3
    data.iloc[2530:2540, 1] += 50
    alarms = watcher.alarms(data)
    assert data.index.get_indexer(alarms.raised_at).tolist() == [2100, 2105, 2300, 2500, 2530]
    assert data.index.get_indexer(alarms.end).tolist() == [2100, 2114, 2699, 2500, 2539]


def test_readings_on_the_other_side_hold_no_alarm_open(watcher):
    data = plant(10)
    data.iloc[2200:2210, 1] += 5
    data.iloc[2210:2400, 1] -= 5
    ((end, kind),) = watcher.alarms(data, direction="high")[["end", "kind"]].to_numpy()
    assert (end, kind) == (data.index[2209], "high")


@pytest.mark.parametrize("dismissed_after", [None, "check", "rows"])
def test_brief_silences_yield_to_the_least_duration_and_to_dismissal(watcher, dismissed_after):
    data = plant(10)
    monitor = watcher.monitor(data[:2100], min_duration=None if dismissed_after else "2h")
    monitor.check(data.index[2114])
    for step, rows in (("check", data[2115:2200]), ("rows", data[2215:2300])):
        if step == dismissed_after:
            monitor.dismiss(0)
        monitor.update(rows)
    (long,) = monitor.update(data[2340:2400])
    assert (long.kind, long.id) == ("missing", int(bool(dismissed_after)))


def test_a_fault_that_creeps_on_is_one_alarm(watcher):
    data = plant(12)
    data.iloc[2200:, 1] += np.linspace(3, 300, len(data) - 2200)
    assert len(watcher.alarms(data)) == 1


def test_an_alarm_is_one_line_and_converts_to_json():
    data = plant(9, tz="Europe/Paris").rename(columns={"heat": "line\nheat"}) + 1e6
    data.iloc[2200, 1] = 1_000_030
    (alarm,) = FOLD().fit(data[:TRAIN]).monitor(data[:TRAIN]).update(data[TRAIN:2201])
    assert str(alarm) == (
        "#0 ongoing: line heat high, at 1000030 where 1000020 was expected "
        "(2025-01-13 15:20:00+01:00)"
    )
    plain = json.loads(alarm.to_json())
    assert plain["raised_at"] == "2025-01-13T15:20:00+01:00"
    assert (plain["channels"], plain["actual"]) == (["line\nheat"], 1_000_030)


def test_history_lets_the_first_row_be_judged_and_repeats_no_old_alarm():
    walk = np.random.default_rng(0).normal(size=3001).cumsum()
    walk[2500] += 30
    detector = FOLD().fit(walk[:2000])
    assert detector.monitor().update(walk[3000] + 15) == []
    (alarm,) = detector.monitor(walk[:3000]).update(walk[3000] + 15)
    assert (alarm.id, alarm.raised_at, alarm.kind) == (0, 3000, "high")


def test_a_fault_that_goes_on_at_the_end_of_the_history_is_told_once(watcher):
    data = plant(9)
    data.iloc[2200:2300, 1] += 9
    monitor = watcher.monitor(data[:2250])
    assert told(monitor, data[2250:]) == [(0, 0, "ongoing"), (57, 0, "recovered")]
    assert monitor.alarms.start.tolist() == [data.index[2200]]


def test_check_raises_one_alarm_when_rows_stop(watcher):
    data = plant(9)
    monitor, times = watcher.monitor(data[:2200]), data.index
    assert monitor.check(times[2205]) == []
    (alarm,) = monitor.check(str(times[2215]))
    assert (alarm.kind, alarm.start, alarm.raised_at) == ("missing", times[2199], times[2215])
    assert monitor.check(times[2240]) == []
    (alarm,) = monitor.update(data[2241:2242])
    assert (alarm.id, alarm.outcome, alarm.end) == (0, "recovered", times[2241])
    with pytest.raises(ValueError, match="time zone"):
        monitor.check(times[2250].tz_localize("UTC"))


def test_check_needs_no_row_to_have_come_but_needs_times(watcher):
    monitor = watcher.monitor()
    assert monitor.check("2025-03-01") == []
    (alarm,) = monitor.check("2025-03-02")
    assert alarm.start == pd.Timestamp("2025-03-01")
    with pytest.raises(ValueError, match="no times"):
        FOLD().fit(plant(1).to_numpy()).monitor().check("2025-03-01")


def test_check_takes_unix_time_where_rows_do():
    data = plant(8)
    data = data.assign(time=data.index.as_unit("s").asi8).reset_index(drop=True)
    monitor, latest = FOLD().fit(data).monitor(data), data.time.iloc[-1]
    assert monitor.check(latest + 600) == []
    assert [alarm.start for alarm in monitor.check(latest + 6000.5)] == [latest]


@pytest.mark.parametrize(
    ("rules", "rows"),
    [
        ({}, [2200, 2400, 2600, 2800]),
        ({"direction": "high"}, [2200, 2600, 2800]),
        ({"direction": {" Load": "low"}}, [2400, 2600, 2800]),
        ({"min_change": {"heat": 6}}, [2200, 2400, 2800]),
        ({"min_duration": 3}, [2402, 2602]),
        ({"min_duration": {"load": "20min"}}, [2403, 2600, 2800]),
    ],
)
def test_rules_choose_among_the_alarms(watcher, rules, rows):
    data = plant(12)
    data.iloc[2200, 0] += 40
    data.iloc[2400:2440, 0] = 0
    data.iloc[2600:2630, 1] += 4
    data.iloc[2800, 1] += 10
    wanted, monitor = watcher.alarms(data, **rules), watcher.monitor(learn=False, **rules)
    assert wanted.raised_at.tolist() == data.index[rows].tolist()
    assert_same_alarms(in_pieces(monitor, data)[0].alarms, wanted)


@pytest.mark.parametrize(
    ("rules", "error", "cause"),
    [
        ({"direction": "up"}, ValueError, "direction must be 'high' or 'low'"),
        ({"min_change": {"lead": 1}}, ValueError, "'lead', which is not among"),
        ({"min_duration": "soon"}, ValueError, "min_duration must be"),
        ({"least": 3}, TypeError, "Unknown rules"),
    ],
)
def test_a_bad_rule_is_named(watcher, rules, error, cause):
    with pytest.raises(error, match=cause):
        watcher.monitor(**rules)


def test_durations_stand_for_rows():
    detector = FOLD(lookahead="10min", window_size="8h", adaptation=pd.Timedelta(days=1))
    detector.fit(plant(3))
    assert (detector.lookahead_, detector.window_size_, detector.adaptation_) == (2, 96, 288)
    with pytest.raises(ValueError, match="which is 864 rows"):
        FOLD(lookahead="3D").fit(plant(3))
    with pytest.raises(ValueError, match="no dates or times"):
        FOLD(lookahead="10min").fit(plant(3).to_numpy())


def test_a_mute_holds_for_its_span_and_its_channels_only(watcher):
    data = plant(12)
    data.iloc[[2200, 2250]] += 40
    data.iloc[2490:2520, 1] += 10
    data, times = data.drop(data.index[2700:2750]), data.index
    monitor = watcher.monitor(data[:TRAIN])
    monitor.mute(times[2190], "1h")
    monitor.mute(times[2240], times[2499], channels="heat")
    monitor.mute(times[2700], times[2749])
    monitor.update(data[TRAIN:])
    assert monitor.alarms.channels.tolist() == [["load"], ["heat"]]
    assert monitor.alarms.raised_at.tolist() == [times[2250], times[2500]]


def test_threads_lose_nothing():
    values = np.random.default_rng(0).normal(size=2000)
    detector = FOLD().fit(values[:1000])
    stream, monitor = detector.stream(), detector.monitor(learn=False)
    with ThreadPoolExecutor(4) as pool:
        scores = list(pool.map(stream.update, values))
        list(pool.map(monitor.update, values))
    assert len(np.hstack([*scores, stream.flush()])) == 2000
    assert monitor.update(50)[-1].raised_at == 2000


@pytest.mark.parametrize("scorer", [FOLDScorer(), CyFAScorer(component_wise=True)], ids=str)
def test_a_darts_scorer_monitors_as_it_scores(scorer):
    data = troubled()[:3800]
    series = TimeSeries.from_dataframe(data)
    scorer.fit(series[:TRAIN])
    monitor = scorer.monitor(series[:TRAIN], learn=False, min_duration={"load": 2})
    found = in_pieces(monitor, series[TRAIN:])[0].alarms
    assert found.kind.tolist() == ["stuck", "missing", "noisy"]
    assert_same_alarms(found[:2], scorer.alarms(series, min_duration={"load": 2})[:2])


def test_a_scorer_in_a_pipeline_monitors_with_its_predictions():
    actual, forecast = (TimeSeries.from_dataframe(d[:2500]) for d in (troubled(), plant(20, 1)))
    scorer = FOLDScorer().fit_from_prediction(actual[:TRAIN], forecast[:TRAIN])
    monitor = scorer.monitor(actual[:2290], pred_series=forecast[:2290])
    alarms = [a for n in range(2290, 2302) for a in monitor.update(actual[n], forecast[n])]
    assert [alarm.raised_at for alarm in alarms] == [actual.time_index[2300]]
    with pytest.raises(ValueError, match="with predictions"):
        monitor.update(actual[2302])
