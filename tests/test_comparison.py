from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.ad import ForecastingAnomalyModel, KMeansScorer, NormScorer
from darts.models import DLinearModel, LinearRegressionModel
from matplotlib import pyplot
from pyod.models.knn import KNN
from pyod.models.ts_matrix_profile import MatrixProfile
from pyod.models.ts_od import TimeSeriesOD
from scipy import stats
from sklearn.metrics import average_precision_score

from benchmarks import accuracy
from benchmarks.peers import MatrixProfileJoin, Peer, ab_join
from benchmarks.synthetic import waves
from darts_fold import FOLDScorer
from pyod_fold import FOLD, compare
from pyod_fold.comparison.names import named
from pyod_fold.metrics import alarm_quality, event_quality, vus_pr

VALUES, LABELS = waves(2000), np.zeros(2000)
VALUES[1500], LABELS[1500] = 9, 1

# The readings are the labels in disguise, so `abs` is perfect only if every row is matched.
TIMES = pd.date_range("2024", periods=60, freq="h", name="at")
MARKS = pd.Series(1 * np.isin(np.arange(60), [7, 40, 41, 52]), TIMES, name="label")
TIMED = (5.0 * MARKS).rename("x").to_frame()
FLAT, NUMBERED = TIMED.reset_index(), MARKS.reset_index(drop=True)
TWICE = TIMES.delete(41).insert(41, TIMES[42])


def shuffled(rows):
    return rows.sample(frac=1, random_state=0)


def failing_on(*lengths):
    def score(data):
        if len(data) in lengths:
            raise RuntimeError("no luck")
        return data

    return score


def noisy_series(count):
    """Series of 100, 101, ... rows, in which anomalous rows tend to be higher."""
    rng = np.random.default_rng(0)
    labels = {f"s{n}": 1 * (rng.random(100 + n) < 0.2) for n in range(count)}
    return {key: marks + rng.normal(size=len(marks)) for key, marks in labels.items()}, labels


def test_a_mix_of_hosts_is_aligned_and_left_unfitted():
    model = LinearRegressionModel(lags=30)
    detectors = [
        FOLD(),
        FOLDScorer(),
        KNN(),
        KMeansScorer(window=5),
        ForecastingAnomalyModel(model, NormScorer()),
    ]
    table = compare(detectors, VALUES, LABELS, train_length=800, plot=True)
    assert table["error"].isna().all()
    # One row off, and the spike would not rank first.
    assert (table.loc[["KNN", "ForecastingAnomalyModel"], "auc_pr"] == 1).all()
    assert table.loc["FOLD"].drop("seconds").equals(table.loc["FOLDScorer"].drop("seconds"))
    assert len(pyplot.gcf().axes) == 6
    assert not model._fit_called
    assert not hasattr(detectors[0], "threshold_")


def test_the_measures_follow_the_protocol():
    row = compare(FOLD(), VALUES, LABELS, 800, window=20).loc["FOLD"]
    detector = FOLD().fit(VALUES[:800])
    assert row["vus_pr"] == vus_pr(LABELS, detector.decision_function(VALUES), 20)
    assert (row["f1"], row["false_alarms"], 1) == alarm_quality(
        LABELS[800:], detector.predict(VALUES)[800:]
    )
    events = event_quality(LABELS[800:], detector.predict(VALUES)[800:])
    assert tuple(row[list(events._fields)]) == events


def test_a_failure_stays_in_its_row():
    detectors = {"fine": FOLD(), "broken": FOLD(window_size=256), "bare": NormScorer()}
    table = compare(detectors, [VALUES, VALUES], [LABELS, LABELS], [800, 1200])
    assert pd.isna(table.loc["fine", "error"])
    assert table.loc["broken", "error"].startswith("1 of 2 left out: ValueError: Too few rows")
    assert "needs predictions" in table.loc["bare", "error"]


def test_without_labels_there_are_times():
    table = compare([FOLD(), FOLD(lookahead=0)], VALUES)
    assert list(table.index) == ["FOLD", "FOLD(lookahead=0)"]
    assert (table["seconds"] > 0).all()
    assert table["vus_pr"].isna().all()


def test_frames_and_time_series_give_what_arrays_give():
    frame = pd.DataFrame({"at": pd.date_range("2024", periods=2000, freq="h"), "x": VALUES[:, 0]})
    data = {
        "array": VALUES,
        "newest first": frame[::-1],
        "darts": TimeSeries.from_dataframe(frame, "at"),
    }
    labels = [LABELS, LABELS[::-1], TimeSeries.from_values(LABELS)]
    table = compare([FOLD(), KNN(), FOLDScorer()], data, labels, 800, per_series=True)
    assert table["vus_pr"].groupby("detector").nunique().tolist() == [1, 1, 1]
    assert table["error"].isna().all()


@pytest.mark.parametrize(
    ("labels", "length", "cause"),
    [
        (LABELS[1:], 800, "1999 labels"),
        (LABELS - 1, 800, "found -1"),
        ("label", 800, "a value for each row; got 'label'"),
        (np.where(LABELS, "bad", "ok"), 800, "labels must be numbers"),
        (LABELS, 9000, "train_length"),
    ],
)
def test_bad_arguments_are_named(labels, length, cause):
    with pytest.raises(ValueError, match=cause):
        compare(FOLD(), VALUES, labels, length)


MATCHED = {
    "shuffled labels": (TIMED, shuffled(MARKS)),
    "shuffled data": (shuffled(TIMED), MARKS),
    "more labels": (TIMED[5:55], MARKS.where(TIMES[0] != TIMES)[::-1]),
    "clock in a column": (FLAT, shuffled(MARKS)),
    "clock in both": (FLAT, shuffled(MARKS).reset_index()),
    "row numbers": (shuffled(FLAT), NUMBERED),
    "filtered rows": (FLAT[["x"]][5::2], shuffled(NUMBERED)),
    "darts": (TimeSeries.from_dataframe(TIMED)[5:], TimeSeries.from_series(MARKS)),
    "darts labels": (TIMED[::-1], TimeSeries.from_series(MARKS)),
    "text": (TIMED, shuffled(MARKS.set_axis(TIMES.astype(str)))),
    "zones": (TIMED.tz_localize("UTC"), shuffled(MARKS.tz_localize("UTC").tz_convert("CET"))),
    "unix": (FLAT[["x"]].assign(ts=TIMES.as_unit("s").asi8), shuffled(MARKS.tz_localize("UTC"))),
    "nullable": (TIMED, shuffled(MARKS).astype("boolean")),
    "labels that only count": (TIMED[::-1], pd.Series(MARKS.to_numpy()[::-1])),
    "data that only counts": (TIMED.to_numpy(), MARKS),
    "repeated times, row for row": (TIMED.set_axis(TWICE).reset_index(), MARKS.set_axis(TWICE)),
    "repeated labels that agree": (TIMED, pd.concat([MARKS, MARKS[30:]])),
}


@pytest.mark.parametrize("case", MATCHED)
def test_labels_are_matched_by_time_or_index(case):
    row = compare(lambda data: abs(data), *MATCHED[case]).iloc[0]
    assert (row["auc_pr"], row["false_alarms"]) == (1, 0)


@pytest.mark.parametrize(
    ("data", "labels", "cause"),
    [
        (TIMED, MARKS[2:], "2 of 60 rows have no label, the first at 2024-01-01 00:00"),
        (TIMED, MARKS.shift(1, "h"), "1 of 60 rows have no label"),
        (TIMED, MARKS.shift(1, "min"), "no row in common"),
        (TIMED, MARKS.tz_localize("UTC"), "in a time zone, but the data with dates without"),
        (TIMED.set_axis(TWICE), MARKS.set_axis(TWICE)[::-1], "different values for 2024-01-02 18"),
        (TIMED.to_numpy(), shuffled(MARKS), "not in the order"),
        (TIMED.to_numpy(), shuffled(MARKS).reset_index(), "not in the order"),
        (TIMED.to_numpy()[5:], MARKS, "60 labels for 55 rows"),
        (
            FLAT.assign(at=np.arange(60)[::-1]).rename(columns={"at": "time"}),
            NUMBERED[::-1],
            "both",
        ),
        (TIMED, pd.concat([MARKS, MARKS.rename("other")], axis=1), "one column"),
        (TIMED.assign(label=MARKS), MARKS, "holds the labels, as column 'label'"),
        ({"a": TIMED, "b": TIMED}, {"a": MARKS}, "'b' has no entry in labels"),
    ],
)
def test_labels_that_cannot_be_matched_name_the_cause(data, labels, cause):
    with pytest.raises(ValueError, match=cause):
        compare(abs, data, labels)


def test_what_is_given_for_each_series_is_matched_by_name():
    data, labels = noisy_series(2)
    backwards = dict(reversed(labels.items())), pd.Series({"s1": 70, "s0": 30})
    by_name = compare(abs, data, *backwards, per_series=True)
    in_order = compare(abs, data, list(labels.values()), pd.Series([30, 70]), per_series=True)
    assert by_name.drop(columns="seconds").equals(in_order.drop(columns="seconds"))


def test_figures_are_over_the_same_series_for_every_detector():
    data, labels = noisy_series(4)
    detectors = {"never": failing_on(*range(200)), "fine": failing_on(), "once": failing_on(101)}
    result = compare(detectors, data, labels, details=True)
    table, kept = result.table, ["s0", "s2", "s3"]
    expected = np.mean([average_precision_score(labels[key], data[key]) for key in kept])
    assert table["auc_pr"].tolist() == pytest.approx([np.nan, expected, expected], nan_ok=True)
    assert table["n_series"].tolist() == [0, 3, 3]
    assert table["left_out"].tolist() == [tuple(data), ("s1",), ("s1",)]
    assert table.loc["once", "error"] == "1 of 4 left out: RuntimeError: no luck"
    assert result.ranks()["auc_pr"].dropna().to_dict() == {"fine": 1.5, "once": 1.5}
    assert result.intervals("auc_pr").loc["once", ["mean", "n_series"]].tolist() == [expected, 3]


def test_failures_that_cover_every_series_do_not_empty_the_table():
    detectors = {"most": failing_on(100, 101), "last": failing_on(102), "fine": failing_on()}
    assert compare(detectors, *noisy_series(3))["n_series"].tolist() == [0, 2, 2]
    assert compare(failing_on(100, 101), *noisy_series(2))["n_series"].tolist() == [0]


def test_a_measure_that_a_detector_lacks_on_some_series_has_no_mean():
    data, labels = noisy_series(2)
    late = data | {"s0": np.where(np.arange(100) < 50, np.nan, data["s0"])}
    table = compare({"whole": data, "late": late}, data, labels, 50)
    assert table["f1"].notna().tolist() == [True, False]
    assert table["test_auc_pr"].nunique() == 1


def test_intervals_are_paired_and_ranks_know_which_way_is_better():
    data, labels = noisy_series(6)
    labels["s5"][:] = 0
    result = compare({"perfect": labels, "noisy": data}, data, labels, details=True)
    noisy, perfect = (result.per_series.loc[name, "auc_pr"][:5] for name in ("noisy", "perfect"))
    row = result.intervals("auc_pr", confidence=0.9).loc["noisy"]
    alone = stats.ttest_1samp(noisy, 0).confidence_interval(0.9)
    assert tuple(row[["low", "high", "mean_rank", "n_series"]]) == pytest.approx((*alone, 2, 5))
    assert row["difference"] == pytest.approx((noisy - perfect).mean())
    assert (result.ranks().loc["perfect", ["vus_pr", "false_alarms", "delay"]] == 1).all()

    result = compare({"raw": data, "abs": abs}, data, labels, details=True)
    raw, folded = (result.per_series.loc[name, "vus_pr"][:5] for name in ("raw", "abs"))
    row = result.intervals(against="abs").loc["raw", ["difference_low", "difference_high"]]
    assert tuple(row) == pytest.approx(stats.ttest_rel(raw, folded).confidence_interval())
    with pytest.raises(ValueError, match="against must be one of"):
        result.intervals(against="other")
    with pytest.raises(ValueError, match="two or more series"):
        compare(abs, TIMED, MARKS, details=True).intervals()


def test_test_measures_leave_the_training_rows_out():
    data, labels = (each["s0"] for each in noisy_series(1))
    row = compare({"given": data}, data, labels, 40, window=4).loc["given"]
    assert row["auc_pr"] == average_precision_score(labels, data)
    assert row["test_auc_pr"] == average_precision_score(labels[40:], data[40:])
    assert row["test_vus_pr"] == vus_pr(labels[40:], data[40:], 4)
    assert row["f1"] == alarm_quality(labels[40:], data[40:] > np.quantile(data[:40], 0.9)).f1


def test_scores_keep_their_times_and_can_be_judged_again():
    def centred(training, data):
        assert training.index.equals(TIMES[:30])
        data -= training.mean()
        return data["x"][10:]

    first = compare([centred, abs], shuffled(FLAT), MARKS, 30, details=True)
    assert first.scores.index.equals(TIMES)
    assert first.scores["abs"].equals(TIMED["x"])
    assert first.scores["centred"].equals((TIMED["x"] - 5 / 30).where(TIMES[10] <= TIMES))
    again = compare(shuffled(first.scores), FLAT, MARKS, 30)
    assert again[["vus_pr", "f1"]].equals(first.table[["vus_pr", "f1"]])
    assert first.table["fitted_on"].tolist() == ["training rows", "all rows"]
    assert (again["fitted_on"] == "unknown").all()


def test_a_detector_that_only_scores_its_training_data_sees_all_rows():
    values, labels = VALUES[1300:1700], LABELS[1300:1700]
    result = compare([MatrixProfile(20), KNN()], values, labels, 150, details=True)
    assert result.table["fitted_on"].tolist() == ["all rows", "training rows"]
    detector = MatrixProfile(20).fit(values)
    assert np.array_equal(result.scores["MatrixProfile"], detector.decision_scores_)
    assert result.table["f1"].iloc[0] == alarm_quality(labels[150:], detector.labels_[150:]).f1


@pytest.mark.parametrize(
    ("detectors", "names"),
    [
        ([FOLD(), FOLD(), KNN(n_neighbors=3)], ["FOLD", "FOLD (2)", "KNN"]),
        (
            [FOLD(beta=0, window_size=32), FOLD(lookahead="1h", window_size=32)],
            ["FOLD(beta=0)", "FOLD(lookahead='1h')"],
        ),
        ([FOLDScorer(), FOLDScorer(alpha=0)], ["FOLDScorer", "FOLDScorer(alpha=0)"]),
        (
            [KMeansScorer(5, k=2), KMeansScorer(5, k=3)],
            ["KMeansScorer(n_clusters=2)", "KMeansScorer(n_clusters=3)"],
        ),
        (
            [TimeSeriesOD(KNN(n_neighbors=2)), TimeSeriesOD(KNN(n_neighbors=3))],
            ["TimeSeriesOD(n_neighbors=2)", "TimeSeriesOD(n_neighbors=3)"],
        ),
        (
            [ForecastingAnomalyModel(LinearRegressionModel(n), NormScorer()) for n in (2, 3)],
            ["ForecastingAnomalyModel(lags=2)", "ForecastingAnomalyModel(lags=3)"],
        ),
        ([partial(np.roll, shift=n) for n in (1, 2)], ["roll(shift=1)", "roll(shift=2)"]),
    ],
)
def test_variants_are_named_by_what_differs(detectors, names):
    assert list(named(detectors)) == names


def test_the_multiprocessing_backend_gives_the_serial_results():
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    model = DLinearModel(8, 1, n_epochs=1, random_state=0, pl_trainer_kwargs=quiet)
    model.fit(TimeSeries.from_values(VALUES[:100]))
    detectors = [KNN(), lambda data: -data, ForecastingAnomalyModel(model, NormScorer())]
    arguments = detectors, VALUES[1400:1600], LABELS[1400:1600], 80
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        table = compare(*arguments)
    assert table["error"].isna().all()
    assert table.drop(columns="seconds").equals(compare(*arguments).drop(columns="seconds"))


def test_the_benchmark_averages_over_the_same_series():
    detectors = {"fine": failing_on(), "once": failing_on(101)}
    results = compare(detectors, *noisy_series(3), per_series=True).reset_index()
    table = accuracy.summary(
        results.assign(track="U", published=False, top_hit=0), pd.DataFrame(), ["track"]
    )
    assert table["vus_pr"].nunique() == 1
    assert table["failed"].tolist() == [0, 1]


@pytest.mark.parametrize("exclusion", [0, 8])
def test_the_matrix_profile_equals_its_naive_twin(exclusion):
    series = np.random.default_rng(0).normal(size=120).cumsum()
    series[20:35], series[90:105] = 1, 2
    windows = np.lib.stride_tricks.sliding_window_view(series, 8)
    shapes = [(each - each.mean()) / (each.std() or 1) for each in windows]
    expected = [
        min(np.linalg.norm(shape - shapes[j]) for j in range(53) if abs(i - j) >= exclusion)
        for i, shape in enumerate(shapes)
    ]
    assert ab_join(series, series[:60], 8, exclusion) == pytest.approx(expected, abs=1e-5)


def test_a_peer_ignores_units_and_does_not_memorise_its_training_rows():
    values = waves(1200, 2)
    peer, rescaled = (Peer(MatrixProfileJoin()).fit(values[:600] * unit) for unit in (1, [1e-9, 1]))
    scores = peer.decision_function(values)
    assert rescaled.decision_function(values * [1e-9, 1]) == pytest.approx(scores)
    assert scores[:600].mean() == pytest.approx(scores[600:].mean(), rel=0.1)
    assert peer.labels_.mean() == pytest.approx(peer.contamination, abs=0.002)
