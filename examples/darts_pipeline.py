"""Score inside a Darts anomaly model: a foreseen holiday is no alarm; an unforeseen jump is."""

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.ad import ForecastingAnomalyModel
from darts.models import LinearRegressionModel

from darts_fold import FOLDScorer

hours = pd.date_range("2025-01-01", periods=120 * 24, freq="h")
is_holiday = hours.normalize().isin(pd.to_datetime(["2025-01-20", "2025-02-17", "2025-03-31"]))
demand = 100 + 20 * np.sin(hours.hour.to_numpy() * np.pi / 12) + 60 * is_holiday
demand += 60 * (hours.normalize() == "2025-04-15") + np.random.default_rng(0).normal(
    0, 2, len(hours)
)
series = TimeSeries(hours, demand, components=["demand"])
holidays = TimeSeries(hours, is_holiday.astype(float))

model = LinearRegressionModel(lags=24, lags_future_covariates=(24, 1))
scorer = FOLDScorer()
pipeline = ForecastingAnomalyModel(model, scorer=scorer)
pipeline.fit(series[: 70 * 24], future_covariates=holidays, allow_model_training=True)

scores, forecasts = pipeline.score(series, future_covariates=holidays, return_model_prediction=True)
print(f"{scorer.to_detector().detect(scores).values().sum():.0f} hours flagged")
print(scorer.alarms(series, pred_series=forecasts).to_string())
