from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import submission
from benchmarks.synthetic import waves
from pyod_fold import FOLD
from pyod_fold.metrics import alarm_quality, event_quality, vus_pr, vus_window

from . import naive

T = np.arange(1000)


@pytest.mark.parametrize(
    ("anomalies", "scores", "window", "official"),
    [
        (
            [(300, 320), (700, 705)],
            np.sin(T / 7) + np.exp(-(((T - 315) / 15) ** 2)),
            20,
            0.2977906772,
        ),
        ([(0, 3), (100, 110), (118, 125), (990, 1000)], 37 * T % 101 // 10, 31, 0.0619025224),
        ([(500, 501)], -abs(T - 503), 0, 0.1111111111),
        ([(500, 501)], -abs(T - 503), 10, 0.4432424809),
    ],
)
def test_vus_pr_gives_the_official_values(anomalies, scores, window, official):
    labels = sum((first <= T) & (stop > T) for first, stop in anomalies)
    assert vus_pr(labels, scores, window) == pytest.approx(official, abs=1e-10)


@given(st.integers(0, 1000), st.integers(0, 9))
def test_vus_pr_equals_its_naive_twin(seed, window):
    rng = np.random.default_rng(seed)
    labels, scores = (rng.random(80) < 0.1).astype(int), rng.integers(20, size=80)
    labels[seed % 80] = 1
    assert vus_pr(labels, scores, window) == pytest.approx(naive.vus_pr(labels, scores, window))


@pytest.mark.parametrize(
    ("labels", "scores", "window", "cause"),
    [
        ([0, 0], [1, 2], 1, "no anomaly"),
        ([0, 1], [1], 1, "2 labels but 1"),
        ([-1, 1], [1, 2], 1, "found -1"),
        ([0, 1], [1, np.nan], 1, "NaN"),
        ([0, 1], [1, 2], -1, "window"),
    ],
)
def test_vus_pr_names_what_is_wrong(labels, scores, window, cause):
    with pytest.raises(ValueError, match=cause):
        vus_pr(labels, scores, window)


def test_vus_window_is_the_period_or_125():
    assert vus_window(np.sin(2 * np.pi * T / 40)) == 40
    assert vus_window(T) == 125


def test_f1_is_not_point_adjusted():
    assert alarm_quality([0, 1, 1, 1], [0, 1, 0, 0]) == (0.5, 0, 1)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("0010010000", (1 / 2, 1 / 2, (1 + 2) / 2)),
        ("0101000001", (1, 1, (0 + 1) / 2)),
        ("1000100100", (0, 0, (3 + 2) / 2)),
        ("0000000000", (0, 0, (3 + 2) / 2)),
        ("0001111110", (1, 1, (2 + 0) / 2)),
    ],
)
def test_event_quality_by_hand(flags, expected):
    assert event_quality([*map(int, "0111000011")], [*map(int, flags)]) == expected


@given(st.integers(0, 1000))
def test_event_quality_equals_its_naive_twin(seed):
    labels, flags = np.random.default_rng(seed).random((2, 60)) < 0.4

    def spans(marks):
        return [list(rows) for marked, rows in groupby(range(60), marks.__getitem__) if marked]

    recall = np.mean([flags[event].any() for event in spans(labels)])
    precision = np.mean([labels[alarm].any() for alarm in spans(flags)])
    delay = np.mean([[*flags[event], True].index(True) for event in spans(labels)])
    assert event_quality(labels, flags) == pytest.approx((recall, precision, delay))


def test_event_quality_is_undefined_without_events():
    assert np.isnan(event_quality([0, 0], [0, 1])).all()


def test_a_submission_holds_each_listed_series_scores_and_measures(tmp_path):
    names = ["001_Wave_id_1_Sensor_tr_300_1st_500.csv", "002_Wave_id_2_Sensor_tr_300_1st_500.csv"]
    labels = np.arange(800) // 10 == 50
    values = waves(800) + 3 * labels[:, None]
    for name in names:
        pd.DataFrame({"Data": values[:, 0], "Label": 1 * labels}).to_csv(
            tmp_path / name, index=False
        )
    pd.DataFrame({"file_name": names[1:]}).to_csv(listed := tmp_path / "list.csv")
    submission.main([str(tmp_path), str(tmp_path), "--files", str(listed), "--jobs", "1"])

    table = pd.read_csv(tmp_path / "metrics/uni/FOLD.csv")
    (scores,) = map(np.load, (tmp_path / "score/uni/FOLD").iterdir())
    assert table["file"].tolist() == names[1:]
    assert scores == pytest.approx(FOLD().fit(values[:300]).decision_function(values), abs=1e-4)
    assert table["VUS-PR"][0] == pytest.approx(vus_pr(labels, scores, vus_window(values)))
