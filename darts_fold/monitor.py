"""Live alarms for a Darts scorer."""

from collections.abc import Mapping
from typing import Any

from darts import TimeSeries

from pyod_fold.monitoring.alarm import Alarm
from pyod_fold.monitoring.fitted import Fitted
from pyod_fold.monitoring.monitor import Monitor
from pyod_fold.reading import Table

from .series import check_pairing, to_tables


class ScorerMonitor(Monitor):
    """A `pyod_fold.Monitor` that also takes a `TimeSeries` with its predictions or covariates."""

    def __init__(
        self,
        fitted: Fitted,
        covariates: Any,
        history: Table | None,
        learn: bool,
        rules: Mapping[str, Any],
        in_pipeline: bool,
    ) -> None:
        self._in_pipeline = in_pipeline
        super().__init__(fitted, covariates, history, learn, rules)

    def update(
        self, rows: Any, pred_series: TimeSeries | None = None, **covariates: Any
    ) -> list[Alarm]:
        """Take in one row or many. A scorer that was fitted with predictions needs theirs."""
        check_pairing(self._in_pipeline, pred_series)
        if isinstance(rows, TimeSeries):
            names = list(map(str, self._fitted.layout.names))
            (rows,) = to_tables(rows, pred_series, names, covariates)
        elif pred_series is not None or covariates:
            raise TypeError("With pred_series or covariates, give the rows as a TimeSeries too.")
        return super().update(rows)
