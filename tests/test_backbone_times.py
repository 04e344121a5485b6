"""A Darts backbone finds each row's covariates, however the rows are stamped."""

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries, models
from numpy.testing import assert_allclose

from darts_fold import FOLDScorer
from darts_fold.frequency import Frequency
from pyod_fold import FOLD

from .darts_models import backbone_of, moments_of

pytestmark = pytest.mark.filterwarnings("error:The backbone.*slower")

ROWS = 200
CAUSE = np.random.default_rng(0).normal(size=ROWS)
STOPS = np.arange(10, ROWS)
UNIX = 1_700_000_000_000


def dates(start, step):
    return pd.date_range(start, periods=ROWS, freq=step)


HOURS = dates("2024", "h")
INDEXES = {
    "holidays": dates("2024", pd.offsets.CustomBusinessDay(holidays=["2024-03-05", "2024-09-04"])),
    "business hours": dates("2024", pd.offsets.CustomBusinessHour(start="08:30", end="14:00")),
    "mid-month": dates("1990-01-15", pd.DateOffset(months=1)),
    "fortnights": dates("2020", "2W"),
    "days around 1970": dates("1969-10", "D"),
    "seconds from 1970": dates("1970", "s"),
    "kilohertz": dates("2024", "ms"),
    "3 kilohertz": dates("2024", "333333ns"),
    "Unix milliseconds": pd.RangeIndex(UNIX, UNIX + 10 * ROWS, 10),
    "counted in fives": pd.RangeIndex(3, 3 + 5 * ROWS, 5),
}


def follower(**options):
    """A model that can forecast `3 * CAUSE` exactly, but only from the right row."""
    return models.LinearRegressionModel(2, lags_future_covariates=[0], **options)


def frame(times, values=3 * CAUSE):
    return pd.DataFrame({"time": np.asarray(times), "y": values})


def assert_follows(detector, data, stops=STOPS):
    (forecasts,) = moments_of(detector, data, stops)
    assert_allclose(forecasts[:, 0, 0], data["y"].to_numpy()[stops], atol=1e-3)


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_covariates_line_up(index):
    cause, data = TimeSeries(index, CAUSE), frame(index)
    detector = FOLD(follower(), covariates={"future": cause}).fit(data[:120])
    assert_follows(detector, data)
    series = TimeSeries(index, 3 * CAUSE)
    scorer = FOLDScorer(follower()).fit(series[:120], future_covariates=cause)
    assert backbone_of(scorer).frequency.step == series.freq
    assert len(scorer.score(series)) == ROWS


@pytest.mark.parametrize(
    ("name", "attribute"),
    [
        ("holidays", "day_of_week"),
        ("mid-month", "month"),
        ("days around 1970", "day"),
        ("business hours", "hour"),
    ],
)
def test_encoders_read_the_rows_own_times(name, attribute):
    index = INDEXES[name]
    data = frame(index, 3 * CAUSE + getattr(index, attribute))
    model = follower(add_encoders={"datetime_attribute": {"future": [attribute]}})
    assert_follows(FOLD(model, covariates={"future": TimeSeries(index, CAUSE)}).fit(data), data)


def test_durations_count_seconds():
    data = frame(pd.to_timedelta(60 * np.arange(ROWS), unit="s"))
    cause = TimeSeries(pd.RangeIndex(0, 60 * ROWS, 60), CAUSE)
    assert_follows(FOLD(follower(), covariates={"future": cause}).fit(data), data)


def test_stamps_that_jitter_keep_their_covariates_live_and_in_batch():
    jitter = pd.to_timedelta(np.random.default_rng(1).integers(-9000, 9000, ROWS), unit="ms")
    data = frame(HOURS + jitter)
    detector = FOLD(follower(), covariates={"future": TimeSeries(HOURS, CAUSE)}).fit(data[:120])
    assert_follows(detector, data)
    encoding = FOLD(follower(add_encoders={"cyclic": {"future": ["hour"]}})).fit(data)
    assert backbone_of(encoding).frequency == Frequency(HOURS.freq, HOURS[0])
    data["y"] += np.random.default_rng(2).normal(0, 0.1, ROWS)
    stream = detector.fit(data[:120]).stream()
    live = [stream.update(data[first : first + 23]) for first in range(0, ROWS, 23)]
    scores = detector.decision_function(data)
    assert_allclose(np.hstack([*live, stream.flush()]), scores, atol=1e-3 * detector.threshold_)


def test_later_data_may_be_at_another_phase():
    detector = FOLD(follower(), covariates={"future": TimeSeries(HOURS, CAUSE)}).fit(frame(HOURS))
    later = dates("2025-01-01 00:30", "h")
    assert_follows(
        detector.set_params(covariates={"future": TimeSeries(later, CAUSE)}), frame(later)
    )


def test_training_covariates_stay_aligned_after_an_outage():
    data = frame(HOURS).drop(range(50, 80)).reset_index(drop=True)
    detector = FOLD(follower(), covariates={"future": TimeSeries(HOURS, CAUSE)}).fit(data)
    assert_follows(detector, data, np.arange(60, len(data)))


AWKWARD = {
    "durations": pd.to_timedelta(np.arange(ROWS), unit="ms"),
    "mostly repeated": HOURS[np.arange(ROWS) // 4],
    "kilohertz with a year's pause": dates("2024", "ms")
    + pd.to_timedelta(365 * (np.arange(ROWS) > 150), "D"),
}


@pytest.mark.parametrize("index", AWKWARD.values(), ids=AWKWARD)
def test_awkward_stamps_are_scored(index):
    data, is_dated = pd.Series(CAUSE, index), isinstance(index, pd.DatetimeIndex)
    encoders = {"cyclic": {"future": ["hour"]}} if is_dated else {"custom": {"future": [np.sign]}}
    for model in (models.LinearRegressionModel(2), follower(add_encoders=encoders)):
        assert np.isfinite(FOLD(model).fit(data).decision_function(data)).all()


def test_times_that_cannot_place_covariates_are_refused():
    cause = TimeSeries(INDEXES["counted in fives"], CAUSE)
    with pytest.raises(ValueError, match="no times to look them up by"):
        FOLD(follower(), covariates={"future": cause}).fit(CAUSE)
    data = pd.Series(CAUSE, pd.to_datetime(np.arange(ROWS)))
    assert np.isfinite(FOLD(models.LinearRegressionModel(2)).fit(data).decision_scores_).all()
    with pytest.raises(ValueError, match="within a microsecond"):
        FOLD(follower(), covariates={"future": cause}).fit(data)
