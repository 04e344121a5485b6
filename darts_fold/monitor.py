"""Live alarms for a Darts scorer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from darts import TimeSeries

from pyod_fold.monitoring.alarm import Alarm
from pyod_fold.monitoring.fitted import Fitted
from pyod_fold.monitoring.monitor import Monitor
from pyod_fold.reading import Table

from .covariates import extended
from .series import check_pairing, to_tables

_KEPT_COVARIATES = 8192  # Rows.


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
            (table,) = to_tables(rows, pred_series, names, covariates)
            with self._lock:
                # Windows and contexts reach back beyond the rows of one update.
                known = extended(self.covariates, table.rows.covariates, _KEPT_COVARIATES)
                alarms = super().update(replace(table, rows=replace(table.rows, covariates=known)))
                self.covariates = known
            return alarms
        if pred_series is not None or covariates:
            raise TypeError("With pred_series or covariates, give the rows as a TimeSeries too.")
        return super().update(rows)
