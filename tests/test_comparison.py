import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.ad import ForecastingAnomalyModel, KMeansScorer, NormScorer
from darts.models import LinearRegressionModel
from matplotlib import pyplot
from pyod.models.knn import KNN

from benchmarks.synthetic import waves
from darts_fold import FOLDScorer
from pyod_fold import FOLD, compare
from pyod_fold.metrics import alarm_quality, vus_pr

VALUES, LABELS = waves(2000), np.zeros(2000)
VALUES[1500], LABELS[1500] = 9, 1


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


def test_a_failure_stays_in_its_row():
    detectors = {"fine": FOLD(), "broken": FOLD(window_size=256), "bare": NormScorer()}
    table = compare(detectors, [VALUES, VALUES], [LABELS, LABELS], [800, 1200])
    assert pd.isna(table.loc["fine", "error"])
    assert table.loc["broken", "error"].startswith("1 of 2 left out: ValueError: Too few rows")
    assert "needs predictions" in table.loc["bare", "error"]


def test_without_labels_there_are_times():
    table = compare([FOLD(), FOLD(lookahead=0)], VALUES)
    assert list(table.index) == ["FOLD", "FOLD (2)"]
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
        (LABELS, 9000, "train_length"),
    ],
)
def test_bad_arguments_are_named(labels, length, cause):
    with pytest.raises(ValueError, match=cause):
        compare(FOLD(), VALUES, labels, length)
