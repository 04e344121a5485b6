import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.synthetic import waves
from pyod_fold import FOLD

NAMES = ["Flow", "Pressure"]
TIMES = pd.date_range("2024-02-01", periods=900, freq="10min")


def test_no_window_spans_a_long_outage(kind):
    times = pd.date_range("2024-01-01", periods=5000, freq="min")
    series = pd.Series(waves(5000)[:, 0], times).drop(times[3000:3525])
    assert not kind().fit(series[:2000]).predict(series).any()


def test_rows_much_further_apart_than_in_training_are_refused(clean):
    with pytest.raises(ValueError, match="as far apart"):
        FOLD().fit(clean.set_index(TIMES)).predict(
            clean.set_index(pd.date_range("2025", periods=900))
        )


@pytest.mark.parametrize(
    "rows",
    [
        lambda f: f.itertuples(),
        lambda f: f.itertuples(index=False),
        lambda f: [[row for _, row in f.iterrows()]],
        lambda f: f.to_dict("records"),
    ],
)
def test_a_stream_matches_records_by_name(rows, clean, detector):
    stream = detector.stream()
    live = np.hstack([*map(stream.update, rows(clean[NAMES[::-1]][:200])), stream.flush()])
    assert_allclose(live, detector.decision_function(clean[:200]), atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_second_level_of_a_coarse_sensor_is_no_fault(seed):
    rng = np.random.default_rng(seed)
    readings = 32 + (rng.random(600) < 0.2) + rng.normal(0, 0.001, 600)
    assert not FOLD().fit(readings).labels_.any()


def test_columns_are_matched_by_name(clean, detector):
    shuffled = clean[NAMES[::-1]].rename(columns={"Flow": " FLOW"})
    assert_array_equal(detector.decision_function(shuffled), detector.decision_function(clean))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: f[["Flow"]], r"\['Pressure'\].*missing"),
        (lambda f: f.assign(Speed=1), r"\['Speed'\].*drop"),
        (lambda f: f.assign(Flow="open"), "'Flow' is not numeric.*'open'"),
        (lambda f: f.assign(Flow="1,5"), "'Flow'.*decimal="),
        (lambda f: f.assign(Flow=np.inf), "'Flow' holds infinity"),
        (lambda f: f[["Flow", "Flow"]], "'Flow' appears more than once"),
        (lambda f: f.assign(Flow=["12 lbs", *f.Flow[1:]]), "'Flow' is not numeric"),
        (lambda f: f[:0], "empty"),
        (lambda f: f.to_numpy()[:, :1], "1 features.*expecting 2"),
        (lambda f: np.zeros((2, 5000)), "transposed"),
        (lambda f: np.zeros((9, 9, 2)), "shape"),
    ],
)
def test_errors_name_the_cause(spoil, cause, clean, detector):
    with pytest.raises(ValueError, match=cause):
        detector.decision_function(spoil(clean))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.arange(15), "16 are needed"),
        (np.zeros((3, 900)), "transposed"),
        (pd.DataFrame({"a": np.arange(99), "b": np.nan}), "'b' holds no readings"),
        (pd.DataFrame({"a;b": ["1;2"] * 99}), "sep="),
    ],
)
def test_training_errors_name_the_cause(kind, data, cause):
    with pytest.raises(ValueError, match=cause):
        kind().fit(data)


@pytest.mark.parametrize("rows", [16, 31, 32, 47, 100, 333])
def test_short_training_works(kind, rows):
    values = waves(rows, 3)
    assert np.isfinite(kind().fit(values).decision_function(values)).all()


@pytest.mark.parametrize("window", [8, 13, 50, 100, 1000])
def test_any_window_size_works(kind, window):
    values = waves(5000, 2)
    values[4500:4540, 0] += 5
    detector = kind(window_size=window).fit(values[:4000])
    assert detector.lookahead_ <= min(window, 512)
    assert detector.predict(values)[4480:4560].any()


@pytest.mark.parametrize("dtype", ["int16", "float32", "Int64", "Float64", object])
def test_other_types_equal_floats(dtype, clean):
    whole = (clean * 100).round()
    assert_array_equal(
        FOLD().fit(whole.astype(dtype)).decision_scores_, FOLD().fit(whole).decision_scores_
    )


@pytest.mark.parametrize("dtype", [bool, "boolean"])
def test_booleans_equal_zeros_and_ones(dtype, clean):
    switches = (clean > 0).astype(dtype)
    assert_array_equal(
        FOLD().fit(switches).decision_scores_, FOLD().fit(1.0 * (clean > 0)).decision_scores_
    )


def test_lists_of_rows_are_one_series(clean):
    expected = FOLD().fit(clean).decision_scores_
    for rows in (clean.to_numpy().tolist(), list(clean.to_numpy())):
        assert_array_equal(FOLD().fit(rows).decision_scores_, expected)


@pytest.mark.parametrize("in_training", [False, True])
@pytest.mark.parametrize("gaps", ["outage", "scattered", "leading"])
def test_gaps_raise_no_alarm_and_do_not_blind(kind, normal, faulty, gaps, in_training):
    def with_gaps(values):
        rows = np.arange(len(values))
        scattered = np.random.default_rng(len(rows)).random(len(rows)) < 0.05
        missing = {"outage": abs(rows - 500) < 100, "scattered": scattered, "leading": rows < 200}
        return np.where(missing[gaps][:, None] & [False, True, False], np.nan, values)

    detector = kind().fit(with_gaps(normal) if in_training else normal)
    scores = detector.decision_function(with_gaps(faulty))
    assert np.isfinite(scores).all()
    assert not (scores[:900] > detector.threshold_).any()
    assert (scores[1200:1240] > detector.threshold_).any()


def test_a_dead_sensor_does_not_blind_the_others(kind):
    source = waves(5000)
    values = np.c_[source, -source + waves(5000, noise=0.02, seed=1) - waves(5000, noise=0)]
    values[2500:, 0] = np.nan
    values[4000:4040, 1] += 4
    flags = kind().fit(values[:2000]).predict(values)
    assert not flags[:3700].any()
    assert flags[4000:4040].any()


def test_an_enormous_reading_is_flagged_and_forgotten(fitted):
    values = waves(5000, 3, seed=1)
    values[1000, 0] = 1e300
    scores = fitted.decision_function(values)
    assert scores[1000] > fitted.threshold_ > scores[2500:].max()


def test_a_constant_channel_is_reported_once_and_drowns_nothing(kind, normal, faulty):
    detector = kind().fit(np.c_[normal, np.full(1500, 7.0)])
    moved = np.where(np.arange(2500) < 400, 7, 7.001)
    assert detector.alarms(np.c_[faulty, moved])["channels"].tolist() == [[3], [1]]


def test_constant_data_raises_no_alarm(kind):
    detector = kind().fit(np.full((500, 2), 0.1))
    assert not detector.labels_.any()
    assert not detector.predict(np.full((900, 2), 0.1)).any()
