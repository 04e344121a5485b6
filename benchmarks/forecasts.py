"""AUC-PR with Darts models: two cases after Darts' anomaly notebook, and one with covariates."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.ad import ForecastingAnomalyModel, KMeansScorer, NormScorer, WassersteinScorer
from darts.models import LinearRegressionModel
from sklearn.metrics import average_precision_score

from darts_fold import FOLDScorer

from .synthetic import heat_demand

_EVENTS = ["11-02", "11-27", "12-24", "12-25", "12-31", "01-01", "01-26", "01-27"]
_WEEK, _TRAIN = 336, 4500
_SEEDS = range(10)

Results = Iterator[tuple[str, float]]


def taxi(path: str) -> Results:
    """Judge scorers in an anomaly model, on New York's taxi rides after training."""
    rides = TimeSeries.from_csv(path, "timestamp").astype(float)
    labels = pd.Series(rides.time_index.strftime("%m-%d").isin(_EVENTS), rides.time_index)
    encoders = {"cyclic": {"future": ["hour", "dayofweek"]}}
    model = LinearRegressionModel(_WEEK, lags_future_covariates=[0], add_encoders=encoders)
    model.fit(rides[:_TRAIN])
    for scorer in (FOLDScorer(), NormScorer(), WassersteinScorer(24), WassersteinScorer(48)):
        pipeline = ForecastingAnomalyModel(model, scorer).fit(rides[:_TRAIN], start=0.1)
        scores = pipeline.score(rides[_TRAIN:]).to_series()
        yield (
            f"{scorer}, window {scorer.window}",
            average_precision_score(labels[scores.index], scores),
        )


def switches() -> Results:
    """Judge scorers alone, on 100 rows of two opposite switches with ten other pairs among them."""
    for seed in _SEEDS:
        rng = np.random.default_rng(seed)
        is_on = rng.integers(0, 2, 200)
        training, data = np.split(np.c_[is_on, 1 - is_on].astype(float), 2)
        labels = rng.permutation(100) < 10
        data[labels] = rng.choice([(0, 0), (1, 1), (2, 0), (0, 2), (2, 1)], 10)
        for scorer in (FOLDScorer(), KMeansScorer(k=2, random_state=0)):
            scorer.fit(TimeSeries.from_values(training))
            scores = scorer.score(TimeSeries.from_values(data)).values()
            yield str(scorer), average_precision_score(labels, scores)


def heating() -> Results:
    """Judge a backbone that knows the weather, on a district's generated demand for heat."""
    for seed in _SEEDS:
        demand, weather, labels = heat_demand(6000, seed)
        series, known = TimeSeries.from_series(demand), TimeSeries.from_dataframe(weather)
        model = LinearRegressionModel(24, lags_future_covariates=(24, 1))
        model.fit(series[:3000], future_covariates=known)
        scorers: dict[str, Any] = {
            "with the backbone": FOLDScorer(model).fit(series[:3000]).score(series),
            "without": FOLDScorer().fit(series[:3000]).score(series),
            "NormScorer": ForecastingAnomalyModel(model, NormScorer()).score(
                series, future_covariates=known
            ),
        }
        for name, scores in scorers.items():
            yield name, average_precision_score(labels[3000:], scores.values()[-3000:])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("taxi", help="NAB's nyc_taxi.csv")
    for results in (taxi(parser.parse_args().taxi), switches(), heating()):
        table = pd.DataFrame(results, columns=[results.__name__, "auc_pr"])
        print(table.groupby(results.__name__, sort=False).mean().round(3), end="\n\n")
