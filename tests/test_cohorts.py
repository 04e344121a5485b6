"""A fleet's cohorts against their slow, obvious twin: a monitor for each series."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pyod_fold import FOLD, monitor_fleet

PAST, LIVE, SERIES = 400, 420, 10
TIMES = pd.date_range("2025-03-10", periods=PAST + LIVE, freq="h", tz="Europe/Paris", name="time")


def readings(number):
    """Return a daily cycle, another cycle or noise, with a plain fault and a subtle one."""
    rng, rows = np.random.default_rng(number), np.arange(len(TIMES))
    period = [24, 17 + number / 3][number % 2] if number < 6 else np.inf
    values = 5 * np.sin(2 * np.pi * rows / period) + rng.normal(0, 0.3, len(rows))
    plain, subtle = PAST + np.roll([40, 270], number // 2) + rng.integers(40, size=2)
    values[plain : plain + [1, 30, 110][number % 3]] += 6
    values[subtle : subtle + 40] += 0.8 * np.sin(2.5 * rows[:40])
    values[PAST + 200 : PAST + 200 + 3 * number] = np.nan
    return values


def long_table(lost=0.0):
    table = pd.DataFrame({number: readings(number) for number in range(SERIES)}, TIMES)
    table = table.melt(var_name="id", ignore_index=False).reset_index()
    return table[np.random.default_rng(0).random(len(table)) >= lost]


class Twins:
    """Tells a fleet and lone monitors the same, and checks that they answer alike."""

    def __init__(self, history, detector=None, **options):
        detector = detector or FOLD()
        self.fleet = monitor_fleet(detector, history, id_column="id", n_jobs=1, **options)
        pasts = {name: rows.drop(columns="id") for name, rows in history.groupby("id")}
        self.alone = {n: detector.fit(past).monitor(past, **options) for n, past in pasts.items()}

    @property
    def in_cohorts(self):
        return sum(member.roster is not None for member in self.fleet._members.values())

    def update(self, rows):
        wanted = []
        for name, own in rows.groupby("id", sort=False):
            news = self.alone[name].update(own.drop(columns="id").to_dict("records"))
            wanted += [(name, alarm) for alarm in news]
        return self.compare(self.fleet.update(rows), wanted)

    def check(self, now):
        wanted = [(name, alarm) for name, own in self.alone.items() for alarm in own.check(now)]
        return self.compare(self.fleet.check(now), wanted)

    def compare(self, news, wanted):
        def told(name, alarm):
            return name, alarm.start, alarm.end, alarm.raised_at, alarm.kind, alarm.outcome

        assert [told(alarm.series, alarm) for alarm in news] == [told(*each) for each in wanted]
        return [(ours, *theirs) for ours, theirs in zip(news, wanted, strict=True)]

    def compare_tables(self):
        table = self.fleet.alarms
        for name, monitor in self.alone.items():
            own = table[table.series == name].drop(columns="series").reset_index(drop=True)
            if len(own) or len(monitor.alarms):
                assert_frame_equal(own, monitor.alarms.reset_index(drop=True), rtol=1e-4)
        return table


def halves(table):
    is_past = table.time < TIMES[PAST]
    return table[is_past], [rows for _, rows in table[~is_past].groupby("time")]


def test_cohorts_raise_what_lone_monitors_do_through_lost_rows_restarts_and_dismissals():
    history, ticks = halves(long_table(lost=0.01))
    twins = Twins(history)
    assert twins.in_cohorts == SERIES
    twins.fleet.mute(TIMES[PAST + 30], "20h", series=1)
    twins.alone[1].mute(TIMES[PAST + 30], "20h")
    for number, rows in enumerate(ticks):
        for ours, name, theirs in twins.update(rows):
            if name in (2, 8) and ours.outcome == "ongoing":
                twins.fleet.dismiss(ours), twins.alone[name].dismiss(theirs)
        if number % 131 == 18:
            twins.fleet = pickle.loads(pickle.dumps(twins.fleet))
    assert {"high", "missing", "pattern"} <= set(twins.compare_tables().kind)


def test_rows_may_come_singly_in_bulk_twice_and_not_at_all():
    history, ticks = halves(long_table())
    twins = Twins(history, learn=False)
    for rows in ticks[:22]:
        for place in range(SERIES):
            twins.update(rows[place : place + 1])
    twins.update(pd.concat(ticks[10:300]))
    for rows in ticks[298:330]:
        twins.update(rows[rows.id < 3])
    assert {name for _, name, _ in twins.check(TIMES[PAST + 330])} == set(range(3, SERIES))
    for rows in ticks[330:360]:
        twins.update(rows)
    assert len(twins.compare_tables()) > SERIES


@pytest.mark.parametrize("detector", [FOLD(contamination=0.01), FOLD(lookahead=1)])
def test_rows_without_times_and_other_settings(detector):
    history, ticks = halves(long_table().query("id < 5"))
    twins = Twins(history.drop(columns="time"), detector)
    assert twins.in_cohorts == 5
    for rows in ticks[:85]:
        twins.update(rows.drop(columns="time"))
    assert len(twins.compare_tables())


def test_the_rows_of_a_wide_table_go_through_cohorts(monkeypatch):
    monkeypatch.setattr("pyod_fold.fleets.cohorts._MOST", 4)
    wide = long_table().pivot(index="time", columns="id", values="value")[: PAST + 85]
    by_row, at_once = (monitor_fleet(FOLD(), wide[:PAST], n_jobs=1) for _ in range(2))
    for _, row in wide[PAST:].iterrows():
        by_row.update(row)
    assert any(each.roster.pending(each) for each in by_row._members.values())
    at_once.update(wide[PAST:])
    ours, theirs = (
        m.alarms.sort_values(["series", "start"], ignore_index=True) for m in (by_row, at_once)
    )
    assert len(ours)
    assert_frame_equal(ours, theirs, rtol=1e-4)


@pytest.mark.parametrize("index", [pd.RangeIndex(450, name="step"), pd.RangeIndex(0, 4500, 10)])
def test_one_row_of_a_wide_table_keeps_its_label(index):
    wide = pd.DataFrame({f"s{n}": readings(n)[:450] for n in range(4)}, index)
    wide.iloc[PAST + 1, 0] += 30
    fleet = monitor_fleet(FOLD(), wide.iloc[:PAST], n_jobs=1)
    news = [alarm for row in (PAST, PAST + 1) for alarm in fleet.update(wide.iloc[row : row + 1])]
    assert [(alarm.series, alarm.start) for alarm in news] == [("s0", index[PAST + 1])]


def test_each_series_is_told_in_its_own_zone_of_any_library():
    history, _ = halves(long_table().query("id < 4"))
    history = history.assign(time=history.time.dt.tz_convert("dateutil/Europe/Paris"))
    fleet = monitor_fleet(FOLD(), history, id_column="id", n_jobs=1)
    stamps = dict(enumerate(map(TIMES[PAST].tz_convert, ["UTC", "Asia/Tokyo"])))
    news = fleet.update({name: {"time": time, "value": 50.0} for name, time in stamps.items()})
    assert [str(alarm.start) for alarm in news] == list(map(str, stamps.values()))


def test_an_interrupted_update_can_be_sent_again():
    history, ticks = halves(long_table().query("id < 4"))
    twins = Twins(history)
    for number, rows in enumerate(ticks[:85]):
        if number == 9:
            scan = "pyod_fold.core.fleets.expectations.Expectations.judge"
            with mock.patch(scan, side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
                twins.fleet.update(rows)
        twins.update(rows)
    assert len(twins.compare_tables())


def test_a_large_fleet_takes_turns_to_learn(monkeypatch):
    monkeypatch.setattr("pyod_fold.fleets.starting._LEARNING_TOGETHER", 2)
    fleet = monitor_fleet(FOLD(), {n: readings(n)[:PAST] for n in range(5)}, n_jobs=1)
    watches = (member.monitor._tracker.watches[0] for member in fleet._members.values())
    assert [watch.learner.due - PAST for watch in watches] == [128, 128, 144, 144, 160]


def test_a_cohort_goes_on_when_series_leave_or_send_infinity():
    history, ticks = halves(long_table().query("id < 6"))
    twins = Twins(history)
    with pytest.warns(UserWarning, match="1 series failed"):
        twins.fleet.update(ticks[0][:1].assign(value=np.inf))
    for number, rows in enumerate(ticks[:120]):
        if number in (10, 17, 33):
            twins.fleet.remove(twins.alone.popitem()[0])
        twins.update(rows[rows.id.isin(twins.alone)])
    assert not twins.fleet.errors
    assert len(twins.compare_tables())
