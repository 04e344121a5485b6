import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.synthetic import FAULTS, contaminated, drifting, plant, waves, with_faults
from pyod_fold import FOLD
from pyod_fold.core.alarms.incidents import Incidents
from pyod_fold.core.alarms.records import Episode, Outcome, Source
from pyod_fold.core.expectation.evidence import Kind


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "make", [lambda s: drifting(22_000, 0, 0, 1, s), lambda s: waves(22_000, seed=s)]
)
def test_stationary_data_is_hardly_flagged(kind, make, seed):
    values = make(seed)
    assert kind().fit(values[:2000]).predict(values[2000:]).mean() <= 0.005


def test_a_new_level_is_reported_and_then_absorbed(kind):
    normal, values = drifting(3000, 0, 0, 1), drifting(9000, 2000, 8, 1, seed=1)
    values[7000:7040] += 8
    flags = kind(adaptation=1000).fit(normal).predict(values)
    assert flags[1990:2050].any()
    assert not flags[3600:6500].any()
    assert flags[7000:7040].any()
    assert kind(adaptation=None).fit(normal).predict(values)[3600:6500].all()


def test_slow_drift_is_absorbed_only_within_the_range_of_normal(kind):
    detector = kind(adaptation=1000).fit(drifting(3000, 0, 0, 1))
    assert detector.predict(drifting(4000, 1000, 8, 500, seed=1))[1000:1600].any()
    assert detector.predict(drifting(30_000, 1000, 3, 29_000, seed=1)).mean() < 0.005
    assert detector.predict(drifting(30_000, 1000, 10, 29_000, seed=1))[-3000:].mean() > 0.95


@pytest.mark.parametrize("seed", [0, 1])
def test_faults_in_training_cost_little_recall(kind, seed):
    values, faults = with_faults(30_000, seed=9)

    def recall(share):
        flags = kind().fit(contaminated(5000, share, seed)).predict(values)
        return np.mean([flags[rows].any() for rows in faults])

    assert recall(0.1) >= recall(0) - 0.05 >= 0.75


def test_glitches_all_over_the_training_rows_are_not_learnt(kind):
    rng, training = np.random.default_rng(0), waves(5000)
    glitches = rng.choice(5000, 500, replace=False)
    training[glitches, 0] += rng.choice([-1, 1], 500) * rng.uniform(2, 5, 500)
    detector, (values, faults) = kind().fit(training), with_faults(30_000, seed=9)
    flags = detector.predict(values)
    assert np.mean([flags[rows].any() for rows in faults]) >= 0.9
    assert detector.predict(waves(9000, seed=5)).mean() <= 0.005
    assert (
        detector.decision_scores_[glitches].mean() > detector.decision_function(waves(5000)).mean()
    )


def test_a_sentinel_value_in_training_does_not_blind_the_channel(kind, normal, faulty):
    training = normal.copy()
    training[700, 1] = -9.99e8
    detector = kind().fit(training)
    assert detector.labels_[700]
    assert detector.predict(faulty)[1220]


def test_the_faulty_channel_among_twenty_comes_first(kind):
    detector, rng = kind().fit(waves(3000, 20)), np.random.default_rng(0)
    firsts = []
    for channel in range(20):
        values = waves(1200, 20, seed=channel + 1)
        rows = plant(values[:, channel], FAULTS[channel % len(FAULTS)], 600, rng)
        firsts.append(detector.explain(values)[rows].sum().idxmax() == channel)
    assert np.mean(firsts) >= 0.95


def test_parts_add_up_to_the_score(fitted, faulty):
    assert_allclose(
        fitted.explain(faulty).sum(axis=1), fitted.decision_function(faulty), atol=1e-12
    )


def test_an_incident_is_one_row_in_the_users_terms(kind, normal, faulty):
    names, times = (
        ["a", "b", "c"],
        pd.date_range("2024-03-01", periods=2500, freq="min", tz="Asia/Tokyo"),
    )
    detector = kind().fit(pd.DataFrame(normal, columns=names))
    data = pd.DataFrame(faulty, times, names)
    (alarm,) = detector.alarms(data).itertuples()
    assert (alarm.start, alarm.raised_at, alarm.end) == (times[1200], times[1200], times[1239])
    assert (alarm.kind, alarm.actual - alarm.expected) == ("high", pytest.approx(4, abs=0.4))
    assert alarm.peak == pytest.approx(detector.decision_function(data).max())
    assert alarm.severity == pytest.approx(alarm.peak / detector.threshold_)
    assert alarm.channels == ["b"]

    quiet = detector.alarms(data[:900])
    assert quiet.empty
    assert list(quiet) == list(detector.alarms(data))
    assert detector.alarms([data[:900], data]).index.tolist() == [(1, 0)]


def test_the_threshold_moves_without_a_refit(fitted, faulty):
    detector, scores = copy.deepcopy(fitted), fitted.decision_function(faulty)
    assert not detector.set_threshold(1e6).predict(faulty).any()
    assert 0.01 < detector.set_threshold(false_alarms=0.05).labels_.mean() <= 0.05
    assert detector.set_threshold(false_alarms=1e-6).threshold_ > fitted.decision_scores_.max()
    fresh = waves(3000, 3, seed=5)
    assert (
        0.005 < detector.set_threshold(false_alarms=0.01, data=fresh).predict(fresh).mean() <= 0.01
    )

    labels = scores > np.quantile(scores, 0.98)
    detector.set_threshold(data=faulty, labels=labels)
    assert detector.threshold_ == pytest.approx(0.9 * scores[labels].min())
    assert_array_equal(detector.decision_function(faulty), scores)
    with pytest.raises(ValueError, match="exactly one"):
        detector.set_threshold(1, false_alarms=0.1)


def test_a_stream_resumes_from_a_pickle_of_constant_size(fitted, faulty):
    stream = fitted.stream()
    first = stream.update(faulty[:1210])
    saved = pickle.dumps(stream)
    resumed = pickle.loads(saved)
    live = np.hstack([first, resumed.update(faulty[1210:]), resumed.flush()])
    assert_allclose(live, fitted.decision_function(faulty), atol=1e-3 * fitted.threshold_)
    stream.update(waves(30_000, 3))
    assert len(pickle.dumps(stream)) < len(saved) + 5000
    with pytest.raises(ValueError, match="flush"):
        resumed.update(faulty[0])


def test_a_rejected_row_leaves_the_stream_unchanged(normal, faulty):
    frame = pd.DataFrame(faulty, columns=["a", "b", "c"])
    frame["time"] = pd.date_range("2024-01-01", periods=len(frame), freq="s").astype(str)
    detector = FOLD().fit(frame[:1000])
    stream = detector.stream()
    scores = [stream.update(frame[:1195])]
    for _, row in frame[1195:1205].iterrows():
        for bad, cause in [
            ({"a": np.inf}, "infinity"),
            ({"time": frame.time[0]}, "backwards"),
            ({"d": 1}, "'d'"),
        ]:
            with pytest.raises(ValueError, match=cause):
                stream.update(dict(row) | bad)
        scores.append(stream.update(row))
    live = np.hstack([*scores, stream.update(frame[1205:]), stream.flush()])
    assert_allclose(live, detector.decision_function(frame), atol=1e-3 * detector.threshold_)


def test_a_stream_copies_the_buffer_that_it_is_given(fitted, faulty):
    stream, buffer, scores = fitted.stream(), np.empty(3), []
    for row in faulty[:600]:
        buffer[:] = row
        scores.append(stream.update(buffer))
    expected = fitted.decision_function(faulty[:600])
    assert_allclose(np.hstack([*scores, stream.flush()]), expected, atol=1e-3 * fitted.threshold_)


@pytest.mark.parametrize("channels", [2, 12])
def test_a_plot_shades_alarms_and_keeps_names_as_text(channels):
    names = [rf"$\cost_{number}$" for number in range(channels)]
    data = pd.DataFrame(waves(9000, channels), columns=names)
    data.iloc[6000, 1] += 9
    figure = FOLD().fit(data[:2000]).plot(data)
    figure.canvas.draw()
    (signal,) = [axes for axes in figure.axes if axes.get_ylabel() == names[1]]
    assert len(signal.lines[0].get_ydata()) < 4000
    assert signal.lines[0].get_ydata().max() == data.iloc[6000, 1]
    assert len(figure.axes[-1].patches) == 1


@pytest.mark.parametrize(("last", "alarms"), [(990, 1), (920, 2)])
def test_hindsight_raises_no_second_alarm_for_what_leads_up_to_one(last, alarms):
    incidents, raised = Incidents(window=64, lookahead=64), (True, True, Outcome.ONGOING)
    incidents.take(Episode(Source.PLAIN, 0, 1000, 1000, 1000, 1000, *raised, Kind.HIGH))
    incidents.take(Episode(Source.HINDSIGHT, 0, 900, 900, last, 1010, *raised, Kind.PATTERN))
    assert incidents.alarms == alarms
