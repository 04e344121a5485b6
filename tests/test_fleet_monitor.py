import json
import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pyod.models.knn import KNN

from pyod_fold import FOLD, monitor_fleet

from .stores import DAYS, STORES, sales

LONG = sales()
HISTORY, LIVE = LONG[LONG.day < DAYS[390]], LONG[LONG.day.between(DAYS[390], DAYS[429])]
FAULTS = [["north", DAYS[400], "high"], ["south", DAYS[420], "low"]]


def watching(history=HISTORY, **options):
    return monitor_fleet(FOLD(), history, id_column="store", n_jobs=1, **options)


def daily(table):
    return [rows for _, rows in table.groupby("day")]


def wide(table):
    return table.pivot(index="day", columns="store", values="sales")


def told(monitor):
    return monitor.alarms[["series", "start", "kind"]].values.tolist()


@pytest.mark.parametrize(
    "pieces",
    [
        lambda: [LIVE],
        lambda: daily(LIVE),
        lambda: [rows.reset_index(drop=True) for rows in daily(LIVE)],
        lambda: [rows.set_index("day") for rows in daily(LIVE)],
        lambda: [rows.to_dict("records") for rows in daily(LIVE)],
        lambda: [rows.to_dict("list") for rows in daily(LIVE)],
        lambda: LIVE.sort_values("day").astype({"day": str}).to_dict("records"),
        lambda: list(LIVE.itertuples(index=False)),
        lambda: [{name: rows[["day", "sales"]] for name, rows in LIVE.groupby("store")}],
        lambda: [LIVE.groupby("store"), [], LIVE[:0]],
    ],
)
def test_each_series_gets_the_alarms_of_a_monitor_of_its_own(pieces):
    monitor = watching()
    news = [alarm for piece in pieces() for alarm in monitor.update(piece)]
    assert told(monitor) == FAULTS
    assert {(alarm.id, alarm.series) for alarm in news} == {(0, "north"), (1, "south")}
    past, later = (part[part.store == "south"].drop(columns="store") for part in (HISTORY, LIVE))
    alone = FOLD().fit(past).monitor(past)
    alone.update(later)
    assert_frame_equal(monitor.alarms.iloc[1:, 1:].rename({1: 0}), alone.alarms)


@pytest.mark.parametrize(
    "pieces",
    [
        lambda table: [table],
        lambda table: [row for _, row in table.iterrows()],
        lambda table: table.reset_index().to_dict("records"),
    ],
)
def test_a_wide_table_is_a_series_for_each_column(pieces):
    monitor = monitor_fleet(FOLD(), wide(HISTORY), n_jobs=1)
    for piece in pieces(wide(LIVE)):
        monitor.update(piece)
    assert told(monitor) == FAULTS


def test_a_new_series_is_watched_once_it_has_sent_enough():
    monitor = watching(HISTORY[HISTORY.store != "south"])
    south = LONG[LONG.store == "south"]
    monitor.update(south[100:300])
    monitor.update(south[250:310])
    assert (monitor.series, monitor.joining) == (["north", "west"], {"south": 210})
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.update(south[310:])
    assert (monitor.series, monitor.joining) == (["north", "west", "south"], {})
    assert told(monitor) == FAULTS[1:]
    assert monitor.alarms.raised_at.tolist() == [DAYS[420]]


def test_a_series_joins_a_dict_of_tables():
    tables = {name: rows[["day", "sales"]] for name, rows in HISTORY.groupby("store")}
    monitor = monitor_fleet(FOLD(), {"north": tables["north"]}, n_jobs=1)
    monitor.update({"south": tables["south"]})
    assert (monitor.series, monitor.errors) == (["north", "south"], {})


def test_a_series_that_goes_silent_among_the_others_raises_an_alarm_until_it_leaves():
    monitor = watching()
    for rows in daily(LIVE[LIVE.store != "north"]):
        monitor.update(rows)
    assert monitor.alarms[["series", "kind", "outcome"]].values.tolist() == [
        ["north", "missing", "ongoing"],
        ["south", "low", "recovered"],
    ]
    assert [alarm.outcome for alarm in monitor.remove("north")] == ["dismissed"]
    monitor = pickle.loads(pickle.dumps(monitor))
    assert [(alarm.id, alarm.series) for alarm in monitor.check(DAYS[480])] == [
        (2, "south"),
        (3, "west"),
    ]
    assert monitor.alarms.outcome[0] == "dismissed"


def test_a_number_as_id_may_come_as_text():
    numbers = {name: number for number, name in enumerate(STORES)}
    monitor = watching(HISTORY.assign(store=HISTORY.store.map(numbers)))
    monitor.update(LIVE.assign(store=LIVE.store.map(numbers).astype(str)))
    assert (monitor.alarms.series.tolist(), monitor.joining) == ([0, 1], {})


def test_a_restart_changes_nothing():
    steady, restarted = watching(), watching()
    for number, rows in enumerate(daily(LIVE)):
        restarted = pickle.loads(pickle.dumps(restarted)) if number % 10 == 1 else restarted
        assert restarted.update(rows) == steady.update(rows)
    assert told(restarted) == FAULTS


def test_dismissing_and_muting_keep_to_their_series():
    monitor = watching(HISTORY.groupby("store"))
    monitor.mute(DAYS[395], DAYS[425], series=["north", "west"])
    (alarm,) = monitor.update(LIVE)
    assert str(alarm).startswith("south #0 recovered: sales low")
    assert json.loads(alarm.to_json())["series"] == "south"
    assert monitor.dismiss(0).outcome == monitor.alarms.outcome[0] == "dismissed"
    with pytest.raises(ValueError, match="No watched series has an alarm 1"):
        monitor.dismiss(1)
    with pytest.raises(ValueError, match="No series is called 'east'"):
        monitor.mute(DAYS[0], DAYS[1], series="east")


def test_one_series_bad_rows_spare_the_others():
    monitor = watching()
    with pytest.warns(UserWarning, match="1 series failed.*'west'.*infinity"):
        monitor.update(LIVE.assign(sales=LIVE.sales.where(LIVE.store != "west", np.inf)))
    assert (told(monitor)[:2], list(monitor.errors)) == (FAULTS, ["west"])
    monitor.update(LIVE)
    assert (monitor.series, monitor.errors) == (STORES, {})


def test_a_series_with_too_little_history_joins_later():
    monitor = watching(
        HISTORY[(HISTORY.store != "south") | (HISTORY.day > DAYS[380])], join_after=28
    )
    assert monitor.joining == {"south": 9}
    monitor.update(LIVE)
    assert told(monitor) == FAULTS


def test_another_detector_is_refused():
    with pytest.raises(TypeError, match="takes FOLD, CyFA or SpectralCyFA; got a KNN"):
        monitor_fleet(KNN(), HISTORY, id_column="store")


def test_rules_by_series_reach_those_that_join_and_outlast_a_restart():
    values = np.random.default_rng(0).normal(size=(3, 300))
    history = {"a": values[0], "b": values[1], "late": values[2, :5]}
    monitor = monitor_fleet(FOLD(), history, n_jobs=1, direction={"a": "low", "late": "low"})
    monitor = pickle.loads(pickle.dumps(monitor))
    monitor.update({"late": values[2, 5:]})
    assert [alarm.series for alarm in monitor.update(dict.fromkeys(history, 20.0))] == ["b"]


def test_the_clock_can_be_named():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])
    monitor = monitor_fleet(FOLD(), table.assign(n=3 * table.index), time_column="n", n_jobs=1)
    assert monitor.series == ["a", "b"]
    assert [alarm.start for alarm in monitor.update({"n": 900, "a": 0.0, "b": 20.0})] == [900]
