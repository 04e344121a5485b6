"""Containers, time columns and the order of rows."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from darts.models import LinearRegressionModel
from numpy.testing import assert_allclose, assert_array_equal
from pyod.models.iforest import IForest
from sklearn.base import clone

from pyod_fold import FOLD, CyFA, compare, score_fleet
from pyod_fold.core.data.clock import Clock
from pyod_fold.reading import read, read_live, read_training
from pyod_fold.saving import encoding, migrations

from .saved.make import SAVED, frame, readings

NAMES = ["Flow", "Pressure"]
ROWS = np.arange(900)
TIMES = pd.date_range("2024-02-01", periods=900, freq="10min")
TICKS = TIMES.as_unit("us").asi8
NEW_YEAR = pd.date_range("2024-12-28", periods=900, freq="10min")
AUTUMN = pd.date_range("2024-10-23", periods=900, freq="10min", tz="Europe/Paris")
STEP = 600 * 10**6
NOISE = np.random.default_rng(0).normal(size=900)


@pytest.fixture(scope="module")
def long(clean):
    sensors = [pd.DataFrame({"at": TIMES, "unit": n, "x": clean.Flow + n}) for n in (7, 8, 9)]
    return pd.concat(sensors, ignore_index=True)


def table_of(data, time_column=None):
    return read_training(data, time_column)[0]


def spelt(times, spelling):
    return times.strftime(spelling).astype("int64")


def streamed(detector, rows):
    stream = detector.stream()
    return np.hstack([*map(stream.update, rows), stream.flush()])


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(**options)))


SPELLINGS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %I:%M %p",
    "%d.%m.%Y %H:%M",
    "%d %b %Y %H:%M",
    "%B %d, %Y %H:%M",
    "%Y%m%dT%H%M%S",
    " %Y-%m-%dT%H:%M ",
    "%y-%m-%d %H:%M",
    "%d/%m/%y %H:%M",
    "%m.%d.%Y %H:%M",
    "%H:%M:%S %d/%m/%Y",
    "%Y%m%d %H:%M:%S",
    "%d.%m.%Y. %H:%M",
]
LAYOUTS = {
    "dates": lambda f: f.assign(when=TIMES),
    "index": lambda f: f.set_index(TIMES),
    "text index": lambda f: f.set_index(TIMES.astype(str)),
    "periods": lambda f: f.set_index(TIMES.to_period()),
    "date and time": lambda f: f.assign(Time=TIMES.time, Date=TIMES.date),
    "saved with row numbers": lambda f: through_csv(f.assign(when=TIMES)),
    "saved with its index": lambda f: through_csv(f.set_index(TIMES)),
    "an empty last column": lambda f: f.assign(when=TIMES, **{"Unnamed: 3": np.nan}),
    "dict of columns": lambda f: f.assign(when=TIMES).to_dict("list"),
    "records": lambda f: f.assign(when=TIMES.astype(str)).to_dict("records"),
    "named tuples": lambda f: list(f.set_index(TIMES).itertuples()),
    "structured array": lambda f: f.assign(when=TIMES).to_records(index=False),
    "yyyymmdd and time": lambda f: f.assign(date=spelt(TIMES, "%Y%m%d"), at=TIMES.time),
    "date, and a full time": lambda f: f.assign(when=TIMES, at=TIMES.time),
    "date and duration": lambda f: f.assign(date=TIMES.date, time=TIMES - TIMES.normalize()),
    "zone by name": lambda f: f.assign(when=TIMES.astype(str) + " CET"),
    "two spellings": lambda f: f.assign(
        when=[*TIMES[:300].astype(str), *TIMES[300:].strftime("%d %b %Y %H:%M")]
    ),
    "numbers as text": lambda f: f.map(repr).assign(when=TIMES),
    **{s: lambda f, s=s: f.assign(when=TIMES.strftime(s)) for s in SPELLINGS},
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_gives_the_clean_result(layout, clean, detector):
    data = layout(clean)
    fitted = FOLD().fit(read_training(data)[0].between(0, 500))
    assert_allclose(fitted.decision_function(data), detector.decision_function(clean), atol=1e-6)
    assert fitted.alarms(data)["start"][0] == TIMES[detector.alarms(clean)["start"][0]]


@pytest.mark.parametrize(
    "clock",
    [
        {"timestamp": 1_700_000_000 + 60 * np.arange(900)},
        {"Time (s)": np.arange(900) / 10},
        {"at": pd.date_range("2024-01-01 20:00", periods=900, freq="min").strftime("%H:%M:%S")},
        {
            "at": pd.date_range("2024-10-26", periods=900, freq="10min", tz="Europe/Paris").astype(
                str
            )
        },
        {"created_at": 1_700_000_000_000 + np.arange(900)},
        {"date": pd.date_range("2018", periods=900).strftime("%Y%m%d").astype(int)},
        {"at": pd.date_range("1950", periods=900, freq="MS").strftime("%d/%m/%Y")},
        {"at": TIMES.strftime("%b %d %H:%M:%S")},
        {"at": TIMES[np.arange(900) // 2]},
        {"at": TIMES + pd.to_timedelta(np.arange(900) % 7, "min")},
    ],
    ids=lambda clock: str(next(iter(clock.values()))[1]),
)
def test_other_clocks_are_not_channels(clock, clean, detector):
    data = clean.assign(**clock)
    fitted = FOLD().fit(data[:500])
    assert fitted.n_features_in_ == 2
    # Dates also serve the forecast, which moves the fault's scores a little.
    assert_allclose(fitted.decision_function(data), detector.decision_function(clean), rtol=0.05)


def test_a_measurement_called_time_is_a_channel(clean):
    assert FOLD().fit(clean.rename(columns={"Flow": "time"})).n_features_in_ == 2


@pytest.mark.parametrize("order", [np.arange(900)[::-1], np.random.default_rng(0).permutation(900)])
def test_unsorted_rows_are_scored_in_time_order(order, clean, detector):
    data = clean.assign(when=TIMES)
    assert_array_equal(detector.predict(data.iloc[order]), detector.predict(data)[order])
    pd.testing.assert_frame_equal(
        detector.explain(data.iloc[order]), detector.explain(data).iloc[order]
    )
    pd.testing.assert_frame_equal(detector.alarms(data.iloc[order]), detector.alarms(data))


def test_empty_rows_change_nothing(clean, detector):
    data = clean.assign(when=TIMES.astype(str))
    padded = data.reindex(np.insert(np.arange(900), [0, 300, 900], -1))
    assert_array_equal(
        detector.decision_function(padded)[padded.index >= 0], detector.decision_function(data)
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: f.assign(at=TIMES[np.arange(900) % 450]), "goes backwards"),
        (lambda f: f.assign(at=TIMES.where(f.index != 5)), "Row 5 has readings but no time"),
        (lambda f: f.assign(at=[*TIMES[1:].astype(str), "total"]), "'total' is not one"),
        (lambda f: f[:99].assign(at=TIMES[:99].strftime("%d/%m/%Y %H:%M")), "day-first or month"),
        (lambda f: f.set_index([f.index % 2, TIMES]), "several series"),
        (lambda f: f.assign(at=TIMES, end=TIMES), r"\['at', 'end'\].*time_column="),
        (lambda f: f.assign(at=[*TIMES[:-1].astype(str), "03/04/2024"]), "'03/04/2024' is not"),
        (lambda f: f.assign(at=[*AUTUMN[:-1].astype(str), "2025-01-01"]), "'2025-01-01' is not"),
        (lambda f: f.assign(ts=[*spelt(TIMES[1:], "%Y%m%d%H%M"), 202402301200]), "202402301200"),
        (lambda f: f.assign(ts=[0, *TICKS[1:] // 10**6]), "'ts' holds times, but 0 is not"),
        (lambda f: f.assign(at=TIMES.time).sample(frac=1, random_state=0), "'at' have no date"),
        (lambda f: f.set_axis(["at", *TIMES[1:].astype(str)]), "The index.*'at'.*skiprows="),
        (lambda f: {"Flow": [1, 2], "Pressure": [1]}, "equal length"),
    ],
)
def test_errors_name_the_cause(spoil, cause, clean, detector):
    with pytest.raises(ValueError, match=cause):
        detector.decision_function(spoil(clean))


# Containers


@pytest.mark.parametrize("kind", ["table", "batch", "frame"])
@pytest.mark.parametrize("times", [TIMES, AUTUMN, pd.date_range("2020", periods=900).date])
def test_arrow_data_is_read_like_a_frame(kind, times, clean):
    arrow = pytest.importorskip("pyarrow").table(clean.assign(when=times))
    kinds = {"table": arrow, "batch": arrow.to_batches()[0]}
    table = table_of(kinds.get(kind, arrow.to_pandas(types_mapper=pd.ArrowDtype)))
    assert_array_equal(table.rows.values, clean)
    assert_array_equal(table.rows.times, pd.DatetimeIndex(times).as_unit("us").asi8)
    assert table.layout.names == NAMES


@pytest.mark.parametrize("orient", ["list", "records"])
def test_dicts_and_records_serve_wherever_a_frame_does(orient, clean, detector):
    timed = clean.assign(when=TIMES)
    data, scores = timed.to_dict(orient), detector.decision_function(clean)
    assert_allclose(streamed(detector, [data]), scores, atol=1e-4)
    assert_allclose(detector.decision_function([data, data]), np.tile(scores, 2), atol=1e-4)
    assert list(score_fleet(FOLD(), data, 500, n_jobs=1).scores) == NAMES
    assert compare(FOLD(), data, abs(ROWS - 705) <= 5, 500).loc["FOLD", "caught"] == 1


# Which column is the clock

MEASUREMENTS = {
    "time_ns": 2e8 + 1e7 * NOISE,
    "cpu_time": 3e9 + (1e6 + 1e3 * NOISE).cumsum(),
    "updates": 3e7 + ROWS,
    "timestamp": 1.7e9 + ROWS,
    "latency": pd.to_timedelta(200 + ROWS % 7, "ms"),
}


@pytest.mark.parametrize(
    "timed",
    [
        lambda f: f.set_index(TIMES),
        lambda f: f.assign(when=TIMES),
        lambda f: through_csv(f.set_index(TIMES)),
    ],
)
def test_measurements_beside_a_clock_are_channels(timed):
    table = table_of(timed(pd.DataFrame(MEASUREMENTS)))
    assert table.layout.names == list(MEASUREMENTS)
    assert_array_equal(table.rows.times, TICKS)
    assert_allclose(table.rows.values[:, -1], 0.2 + ROWS % 7 / 1000)


@pytest.mark.parametrize("name", ["time_ns", "updates", "latency"])
def test_measurements_are_channels_without_a_clock_too(name, clean):
    table = table_of(clean.assign(**{name: MEASUREMENTS[name]}))
    assert table.layout.names == [*NAMES, name]
    assert table.rows.times is None


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("cpu_time", 1.7e9 + (1e3 + NOISE).cumsum()),
        ("time", 1e9 + 1e7 * NOISE),
        ("busy", pd.to_timedelta((9 + NOISE).cumsum(), "s")),
    ],
)
def test_a_doubtful_column_is_left_to_the_user(name, values, clean):
    data = clean.assign(**{name: values})
    with pytest.raises(ValueError, match=rf"time_column='{name}'.*time_column=\[\]"):
        table_of(data)
    assert table_of(data, name).layout.names == NAMES
    assert table_of(data, []).layout.names == [*NAMES, name]


def test_an_index_needs_less_proof_than_a_column(clean):
    data = clean.assign(run_time=ROWS)
    assert table_of(data).rows.clock.unit == "row"
    assert table_of(data.set_index("run_time")).rows.clock.unit == "number"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("copy", [TIMES, TIMES.astype(str), TICKS // 10**6])
def test_a_copy_of_the_index_is_no_channel(copy, clean):
    assert table_of(clean.assign(timestamp=copy).set_index(TIMES)).layout.names == NAMES


def test_other_dates_beside_the_index_are_not_dropped_silently(clean):
    with pytest.warns(UserWarning, match="'received'"):
        table = table_of(clean.assign(received=NEW_YEAR).set_index(TIMES))
    assert_array_equal(table.rows.times, TICKS)


@pytest.mark.parametrize(
    ("layout", "time_column"),
    [
        (lambda f: f.assign(t=TICKS // 1000), "t"),
        (lambda f: f.assign(t=TICKS // 1000), " T"),
        (lambda f: f.assign(t=TICKS // 1000).set_index("t"), "t"),
        (lambda f: f.assign(start=TIMES, end=NEW_YEAR), "start"),
        (lambda f: f.assign(t=TIMES).set_index(NEW_YEAR), "t"),
        (lambda f: f.assign(d=TIMES.date, t=TIMES - TIMES.normalize()), ["d", "t"]),
        (lambda f: f.assign(d=spelt(TIMES, "%Y%m%d"), t=TIMES.time), ["t", "d"]),
        (lambda f: np.c_[TICKS // 10**6, f], 0),
    ],
)
def test_time_column_names_the_clock(layout, time_column, clean):
    data = layout(clean)
    trained = table_of(data, time_column)
    for table in (trained, *read(data, trained.layout), read_live(data[:1], trained.layout)):
        assert_array_equal(table.rows.times, TICKS[: len(table.rows)])
        assert_array_equal(table.rows.values, clean[: len(table.rows)])


def test_time_column_is_cloned_saved_and_streamed(kind, clean):
    data = clean.assign(t=5 * ROWS)
    fitted = pickle.loads(pickle.dumps(clone(kind(time_column="t")).fit(data[:500])))
    assert list(fitted.explain(data)) == NAMES
    live = streamed(fitted, data[:300].to_dict("records"))
    assert_allclose(live, fitted.decision_function(data[:300]), atol=1e-3)
    for score in (fitted.decision_function, lambda f: fitted.stream().update(dict(f.iloc[0]))):
        with pytest.raises(ValueError, match=r"time_column names \['t'\]"):
            score(clean)


@pytest.mark.parametrize("time_column", ["tim", True, ["a", "b", "c"]])
def test_a_wrong_time_column_is_refused(time_column, clean):
    with pytest.raises(ValueError, match="time_column"):
        FOLD(time_column=time_column).fit(clean.set_index(TIMES))


def test_compare_gives_every_detector_the_named_clock(clean):
    labels, forest = abs(ROWS - 705) <= 5, IForest(n_estimators=10, random_state=0)
    data = clean.assign(t=ROWS)[::-1]
    expected = compare([FOLD(), forest], clean, labels, 500)["auc_pr"]
    by_detector = compare([FOLD(time_column="t"), forest], data, labels[::-1], 500)
    by_argument = compare([FOLD(), forest], data, labels[::-1], 500, time_column="t")
    assert_allclose([by_detector["auc_pr"], by_argument["auc_pr"]], [expected, expected])
    with pytest.raises(ValueError, match="different clocks"):
        compare([FOLD(time_column="t"), CyFA(time_column="Flow")], data)


def test_a_fleet_uses_the_named_clock(clean):
    data = clean.assign(t=ROWS)[::-1]
    expected = FOLD().fit(clean.Flow[:500]).decision_function(clean.Flow)[::-1]
    for series in (data, {name: data[["t", name]] for name in NAMES}):
        fleet = score_fleet(FOLD(time_column="t"), series, 500, n_jobs=1)
        assert list(fleet.scores) == NAMES
        assert_allclose(fleet.scores["Flow"], expected)


# What the core is told

NUMERIC_DATES = {
    "s": TICKS // 10**6,
    "float s": TICKS / 10**6,
    "ms": TICKS // 1000,
    "us": TICKS,
    "ns": TICKS * 1000,
    "minutes": spelt(TIMES, "%Y%m%d%H%M"),
    "seconds": spelt(TIMES, "%Y%m%d%H%M%S"),
}


@pytest.mark.parametrize("stamps", NUMERIC_DATES.values(), ids=NUMERIC_DATES)
def test_numeric_dates_are_dates_and_alarms_keep_the_numbers(stamps, clean, detector):
    data = clean.assign(timestamp=stamps)
    for each in (data, data.astype({"timestamp": str}), data.reindex([-1, *ROWS])):
        rows = table_of(each).rows
        assert (rows.clock.unit, rows.clock.ticks) == ("date", 10**6)
        assert_array_equal(rows.times, TICKS)
    assert detector.alarms(data)["start"][0] == stamps[detector.alarms(clean)["start"][0]]
    record = next(data[5:].itertuples(index=False))
    assert read_live(record, table_of(data).layout).rows.times == TICKS[5]


@pytest.mark.parametrize(
    ("frequency", "stamps"),
    [
        ("h", lambda times: {"time": spelt(times, "%Y%m%d%H")}),
        ("min", lambda times: {"logged": spelt(times, "%Y%m%d%H%M")}),
        ("D", lambda times: {"date": spelt(times, "%Y%m%d")}),
        ("MS", lambda times: {"date": spelt(times, "%Y%m")}),
        ("MS", lambda times: {"month": times.strftime("%b %Y")}),
        ("MS", lambda times: {"month": times.strftime("%b-%y")}),
        ("MS", lambda times: {"month": times.to_period("M")}),
        ("QS", lambda times: {"quarter": times.to_period("Q").astype(str)}),
    ],
)
def test_coarse_stamps_are_dates(frequency, stamps, clean):
    times = pd.date_range("2025", periods=200, freq=frequency)
    rows = table_of(clean[:200].assign(**stamps(times))).rows
    assert rows.clock == Clock("date", 10**6)
    assert_array_equal(rows.times, times.as_unit("us").asi8)


def test_a_count_in_a_stated_unit_is_not_unix_seconds(clean):
    assert table_of(clean.assign(time_ms=10**9 + ROWS)).rows.clock.unit == "number"


@pytest.mark.parametrize(("step", "later"), [(10**9, 10**14), (60, 1.7e9), (1e-8, 1)])
def test_a_count_has_the_same_ticks_in_training_and_scoring(step, later, clean):
    trained = table_of(clean.assign(time=step * ROWS))
    (scored,) = read(clean.assign(time=later + step * ROWS), trained.layout)
    assert scored.rows.clock == trained.rows.clock
    assert np.diff(trained.rows.times).min() > 0
    assert_array_equal(np.diff(scored.rows.times), np.diff(trained.rows.times))


def test_offsets_that_vary_keep_local_time(clean, detector):
    data, local = clean.assign(at=AUTUMN.astype(str)), AUTUMN.tz_localize(None).as_unit("us").asi8
    summer = table_of(data[:500])
    (whole,) = read(data.sample(frac=1, random_state=0), summer.layout)
    last = read_live(dict(data.iloc[-1]), summer.layout)
    assert summer.rows.clock == whole.rows.clock == last.rows.clock == Clock("date", 10**6)
    assert_array_equal(whole.rows.times, local)
    assert_array_equal([*summer.rows.times, *last.rows.times], [*local[:500], local[-1]])
    assert detector.alarms(data)["start"][0] == AUTUMN[detector.alarms(clean)["start"][0]]


@pytest.mark.parametrize(
    "spelling", ["%b %d %H:%M:%S", "%d %b %H:%M", "%m-%d %H:%M", "%d/%m %H:%M"]
)
@pytest.mark.parametrize("start", ["2024-12-28", "2024-02-26", "2025-02-26"])
def test_stamps_without_a_year_keep_their_order_and_steps(spelling, start, clean):
    text = pd.date_range(start, periods=900, freq="10min").strftime(spelling)
    for data in (clean.assign(at=text), clean.assign(at=text)[::-1]):
        table = table_of(data)
        assert_array_equal(table.rows.values, clean)
        assert set(np.diff(table.rows.times)) == {STEP}
        assert list(table.row_names) == list(text)


def test_a_darts_backbone_takes_stamps_without_a_year(clean):
    encoders = {"position": {"future": ["relative"]}}
    backbone = LinearRegressionModel(6, lags_future_covariates=[0], add_encoders=encoders)
    data = clean.assign(at=NEW_YEAR.strftime("%b %d %H:%M"))
    assert 700 <= FOLD(backbone).fit(data[:500]).decision_function(data).argmax() <= 711


def test_the_first_of_january_does_not_settle_day_or_month_first(clean):
    layout = table_of(clean[:99].assign(at=TIMES[:99].strftime("01/01/2024 %H:%M"))).layout
    with pytest.raises(ValueError, match="day-first or month-first"):
        read(clean[:99].assign(at=TIMES[:99].strftime("01/02/2024 %H:%M")), layout)


@pytest.mark.parametrize(
    "stamps",
    [AUTUMN.astype(str), NEW_YEAR.strftime("%b %d %H:%M"), NEW_YEAR.strftime("%H:%M")],
    ids=["autumn", "new year", "midnight"],
)
def test_a_stream_follows_the_clock_over(stamps, clean):
    data = clean.assign(at=stamps)
    fitted, rows = FOLD().fit(data[:500]), data[480:680]
    for pieces in (rows.to_dict("records"), [rows[:110], rows[110:]]):
        assert_allclose(streamed(fitted, pieces), fitted.decision_function(rows), atol=1e-3)


def test_a_stream_asks_for_the_year_on_a_leap_day(detector):
    with pytest.raises(ValueError, match="29 February but no year"):
        detector.stream().update({"at": "Feb 29 00:00", "Flow": 0, "Pressure": 0})


# The order of rows

TWICE = TIMES[:600].append(TIMES[594:894])
SET_BACK = {
    "an hour twice": TWICE,
    "end of summer time": AUTUMN.tz_localize(None),
    "uneven": TWICE + pd.to_timedelta(NOISE.round(2), "min"),
    "ends in the second pass": TIMES[:897].append(TIMES[885:888]),
    "two years": pd.date_range("2023", periods=900, freq="10min")[ROWS - 6 * (ROWS // 300)],
    "little else": pd.date_range("2024", periods=450, freq="8s")[ROWS % 450],
}


@pytest.mark.parametrize("times", SET_BACK.values(), ids=SET_BACK)
def test_a_clock_that_was_set_back_keeps_the_logged_order(times, clean, detector):
    data = clean.assign(at=times)
    assert_array_equal(detector.decision_function(data), detector.decision_function(clean))
    assert_array_equal(table_of(data[::-1]).rows.values, clean)


@pytest.mark.parametrize(
    "order",
    [np.r_[450:900, :450], np.r_[:99, 100:200, 99, 200:900], np.r_[:99, 120:200, 99:120, 200:900]],
    ids=["files swapped", "a late row", "a late batch"],
)
@pytest.mark.parametrize("times", [TIMES, TWICE], ids=["steady", "set back"])
def test_late_rows_are_put_in_their_place(order, times, clean):
    assert_array_equal(table_of(clean.assign(at=times).iloc[order]).rows.values, clean)


def test_a_stream_refuses_a_step_back_however_the_rows_are_split(clean, detector):
    data = clean.assign(at=TWICE)
    for pieces in ([data], [data[:600], data[600:]]):
        with pytest.raises(ValueError, match=r"backwards.*zone"):
            streamed(detector, pieces)


# Long tables


@pytest.mark.parametrize(
    ("layout", "name"),
    [
        (lambda f: f, "'unit'"),
        (lambda f: f.sort_values("at"), "'unit'"),
        (lambda f: f.sample(frac=0.7, random_state=0), "'unit'"),
        (lambda f: f.set_index("at"), "'unit'"),
        (lambda f: f.set_index(["unit", "at"]), "'unit'"),
        (lambda f: f.assign(unit="pump " + f.unit.astype(str)), "'unit'"),
        (lambda f: f.drop(columns="at").assign(time=f.index % 900), "'unit'"),
        (lambda f: pd.concat([f.assign(site=0), f.assign(site=1)]), r"\['unit', 'site'\]"),
        (
            lambda f: f.assign(at=f["at"] + pd.to_timedelta(f.unit, "s")).rename(
                columns={"unit": "sensor_id"}
            ),
            "'sensor_id'",
        ),
    ],
)
def test_a_long_table_is_not_one_series(layout, name, long):
    with pytest.raises(ValueError, match=rf"several series.*score_fleet.*id_column={name}"):
        FOLD().fit(layout(long))


@pytest.mark.parametrize("rows", [ROWS // 2, ROWS // 10, ROWS - ROWS // 50])
def test_one_series_with_repeated_times_is_no_long_table(rows, clean):
    data = clean.assign(
        at=TIMES[rows], valve=NOISE > 0, level=(3 * NOISE).round(), batch_id=ROWS // 100
    )
    assert_array_equal(table_of(data).rows.values, data.drop(columns="at").astype(float))
    assert_array_equal(table_of(data.sample(frac=1, random_state=0)).rows.times, TICKS[rows])


def test_an_hour_beside_a_date_is_no_id(clean):
    times = pd.date_range("2024", periods=900, freq="h")
    assert table_of(clean.assign(date=times.date, hour=times.hour)).layout.names == [*NAMES, "hour"]


def test_a_fleet_splits_a_long_table_by_its_id(long):
    expected = FOLD().fit(long.x[900:1400]).decision_function(long.x[900:1800])
    for data in (long.sort_values("at"), long.set_index(["unit", "at"])):
        fleet = score_fleet(FOLD(), data, 500, id_column="unit", n_jobs=1)
        assert sorted(fleet.scores) == [7, 8, 9]
        assert_allclose(fleet.scores[8], expected)
    with pytest.raises(ValueError, match="id_column='unit'"):
        score_fleet(FOLD(), long)
    with pytest.raises(ValueError, match=r"id_column names \['store'\]"):
        score_fleet(FOLD(), long, id_column="store")


# Saved in format 1


def test_an_old_model_still_leaves_out_what_it_took_for_clocks():
    old, data = pickle.loads((SAVED / "format-1/FOLD.pickle").read_bytes()), frame(readings())
    dropped = {name: values[:600] for name, values in MEASUREMENTS.items()}
    assert_array_equal(old.decision_function(data.assign(**dropped)), old.decision_function(data))
    assert clone(old).time_column is None


@pytest.mark.parametrize(("step", "ticks"), [(1000, 10**6), (10**9, 1)], ids=["ms", "ns"])
def test_an_old_model_still_counts_its_numeric_clock(step, ticks, clean):
    fields = {"names": NAMES, "named": True, "numeric_clock": "uptime", "date_order": None}
    saved = {"kind": "dict", "fields": {"_schema": {"kind": "schema", "fields": fields}}}
    layout = encoding.decode(migrations.migrated(saved, 1), "cpu")["layout"]
    (table,) = read(clean.assign(uptime=step * (1_700_000_000 + ROWS)), layout)
    assert table.rows.clock == Clock("number", ticks)
