"""The Darts adapter that all three scorers share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.ad import ThresholdDetector
from darts.ad.scorers.scorers import FittableAnomalyScorer
from sklearn.base import clone
lazy from matplotlib.figure import Figure

from pyod_fold.base import Detector
from pyod_fold.core.recipes.base import Recipe
from pyod_fold.monitoring.fitted import Fitted
from pyod_fold.monitoring.report import Expected, Report, alarms_in, joined
from pyod_fold.reading import Table
from pyod_fold.saving import pack, unpack
from pyod_fold.stream import Stream
lazy from pyod_fold.monitoring.plots import plot_report

from .arguments import covariates_and_rules, sized
from .covariates import extended
from .monitor import ScorerMonitor
from .series import Series, by_detector, check_pairing, listed, to_tables

Recipes = Callable[[Any, int, list[Table]], Recipe]
"""Gives the recipe for a detector, from the first component that it scores and its tables."""


class Scorer(FittableAnomalyScorer):  # type: ignore[misc]
    """A detector as a Darts scorer, with one score for every time step.

    Alone, it gives the detector's scores. In an anomaly model it expects the model's forecasts,
    so that whatever the model foresaw raises no alarm.

    Attributes
    ----------
    detectors_ : list
        The fitted detector or, with `component_wise`, one for each component.
    """

    detectors_: list[Detector]

    def __init__(self, detector: Detector, component_wise: bool) -> None:
        # Darts widens labels by `window`, although these scores are already point-wise.
        super().__init__(is_univariate=not component_wise, window=1, window_agg=False)
        self.detector = detector
        self.component_wise = component_wise

    def fit(self, series: Series, **covariates: Series | None) -> Self:
        """Learn what is normal. `past_covariates` and `future_covariates` go to the backbone."""
        return self._fit(series, None, covariates)

    def fit_from_prediction(self, series: Series, pred_series: Series, **covariates: Any) -> Self:
        """Learn what a model's residuals normally look like."""
        return self._fit(series, pred_series, covariates)

    def partial_fit(
        self, series: Series, pred_series: Series | None = None, **covariates: Any
    ) -> Self:
        """Add to what is normal, as `pyod_fold.base.Detector.partial_fit` does."""
        if not self._fit_called:
            return self._fit(series, pred_series, covariates)
        inputs, detectors = self._inputs(series, pred_series, covariates), []
        recipes = self._recipes(self._names, self._in_pipeline)
        for column, (fitted, tables) in enumerate(zip(self.detectors_, inputs, strict=True)):
            if fitted._archive:  # The kept rows that these carry on need their covariates too.
                last, first = fitted._archive.series[-1], tables[0].rows
                known = extended(last.covariates, first.covariates, len(last) + len(first))
                tables[0] = replace(tables[0], rows=replace(first, covariates=known))
            detector = clone(fitted)  # So that a failure in one component changes none.
            vars(detector).update(vars(fitted))
            detectors.append(detector._partial_fit(tables, partial(recipes, detector, column)))
        self.detectors_ = detectors
        return self

    def score(self, series: Series, **covariates: Series | None) -> Series:
        """Return the scores of a series, or a list of them for a list."""
        return self._score(series, None, covariates)

    def score_from_prediction(
        self, series: Series, pred_series: Series, **covariates: Any
    ) -> Series:
        """Return the scores of the time steps that have a prediction."""
        return self._score(series, pred_series, covariates)

    def to_detector(self) -> ThresholdDetector:
        """Return a Darts detector that cuts these scores at the calibrated threshold."""
        self._check_fit_called()
        return ThresholdDetector(
            high_threshold=[float(each.threshold_) for each in self.detectors_]
        )

    def set_threshold(
        self,
        threshold: float | None = None,
        *,
        false_alarms: float | None = None,
        data: Series | None = None,
        labels: Any = None,
        pred_series: Series | None = None,
        **covariates: Any,
    ) -> Self:
        """Move the threshold without refitting, as `pyod_fold.base.Detector.set_threshold` does."""
        self._check_fit_called()
        inputs = (
            [None] * len(self.detectors_)
            if data is None
            else self._inputs(data, pred_series, covariates)
        )
        for column, (detector, tables) in enumerate(zip(self.detectors_, inputs, strict=True)):
            marks = labels
            if tables and labels is not None and isinstance(listed(labels)[0], TimeSeries):
                pairs = zip(listed(labels), tables, strict=True)
                marks = [
                    s.to_dataframe().loc[t.row_names].iloc[:, column % s.width] for s, t in pairs
                ]
            detector.set_threshold(threshold, false_alarms=false_alarms, data=tables, labels=marks)
        return self

    def explain(
        self, series: Series, pred_series: Series | None = None, **covariates: Any
    ) -> pd.DataFrame:
        """Return each component's part in each score."""
        frames = [report.explanation() for report in self._reports(series, pred_series, covariates)]
        return frames[0] if isinstance(series, TimeSeries) else joined(frames)

    def expected(
        self, series: Series, pred_series: Series | None = None, **covariates: Any
    ) -> Expected[pd.DataFrame]:
        """Return the expected values and their band, as `pyod_fold.base.Detector.expected` does."""
        bands = [report.expected() for report in self._reports(series, pred_series, covariates)]
        if isinstance(series, TimeSeries):
            return bands[0]
        return Expected(*map(joined, zip(*bands, strict=True)))

    def alarms(
        self, series: Series, pred_series: Series | None = None, **options: Any
    ) -> pd.DataFrame:
        """Return one row per alarm, as `pyod_fold.base.Detector.alarms` does.

        The options are its rules, and covariates.
        """
        covariates, rules = covariates_and_rules(options)
        tables = self._read(series, pred_series, covariates)
        frames = [alarms_in(table, self._fitted(), rules) for table in tables]
        return frames[0] if isinstance(series, TimeSeries) else joined(frames)

    def plot(
        self, series: TimeSeries, pred_series: TimeSeries | None = None, **options: Any
    ) -> Figure:
        """Draw one series with its risk, the threshold and the alarms."""
        covariates, rules = covariates_and_rules(options)
        (table,) = self._read([series], pred_series, covariates)
        fitted = self._fitted()
        return plot_report(Report.with_alarms(table, fitted, fitted.tracker(rules)))

    def monitor(
        self,
        history: TimeSeries | None = None,
        learn: bool = True,
        pred_series: TimeSeries | None = None,
        **options: Any,
    ) -> ScorerMonitor:
        """Start raising a series' alarms live, as `pyod_fold.base.Detector.monitor` does.

        `pred_series` is the history's. The options are the rules, and covariates.
        """
        fitted, (covariates, rules) = self._fitted(), covariates_and_rules(options)
        if isinstance(history, TimeSeries) or (history is not None and self._in_pipeline):
            history = self._read(history, pred_series, covariates)[-1]
        given = {name.removesuffix("_covariates"): each for name, each in covariates.items()}
        known = (self.detectors_[0]._covariates([], 0) or {}) | given
        fitted = replace(fitted, models=[each._live_model() for each in self.detectors_])
        return ScorerMonitor(fitted, known, history, learn, rules, self._in_pipeline)

    def stream(self) -> Stream:
        """Start scoring a series live."""
        self._check_fit_called()
        if self._in_pipeline or len(self.detectors_) > 1:
            raise ValueError(
                "stream() needs a scorer that was fitted with fit(), and component_wise=False."
            )
        return self.detectors_[0].stream()

    @property
    def lookahead_(self) -> int:
        """The most later time steps that a score depends on."""
        return max(int(each.lookahead_) for each in self.detectors_)

    @property
    def threshold_(self) -> float | list[float]:
        """The calibrated threshold or, with `component_wise`, one for each component."""
        thresholds = [float(each.threshold_) for each in self.detectors_]
        return thresholds[0] if self.is_univariate else thresholds

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments."""
        return {**self.detector.get_params(deep=False), "component_wise": self.component_wise}

    def set_params(self, **parameters: Any) -> Self:
        """Change the constructor's arguments, for the next fit."""
        given = self.get_params() | sized(parameters)
        self.component_wise = given.pop("component_wise")
        self.detector = clone(self.detector).set_params(**given)
        if "covariates" in parameters:  # These are looked up as rows are scored.
            for fitted in getattr(self, "detectors_", ()):
                fitted.set_params(covariates=parameters["covariates"])
        return self

    def _fit(self, series: Series, predictions: Series | None, covariates: dict[str, Any]) -> Self:
        names = list(listed(series)[0].components)
        inputs = by_detector(to_tables(series, predictions, names, covariates), self.component_wise)
        in_pipeline, detectors = predictions is not None, [clone(self.detector) for _ in inputs]
        recipes = self._recipes(names, in_pipeline)
        for column, (detector, tables) in enumerate(zip(detectors, inputs, strict=True)):
            detector._fit(tables, partial(recipes, detector, column))
        Scorer.__init__(self, self.detector, self.component_wise)  # It may have been set since.
        self.detectors_ = detectors
        self._names, self._in_pipeline = names, in_pipeline
        self.width_trained_on, self._fit_called = len(names), True
        return self

    def _recipes(self, names: list[str], in_pipeline: bool) -> Recipes:
        return lambda detector, column, tables: detector._recipe(tables)

    def _score(
        self, series: Series, predictions: Series | None, covariates: dict[str, Any]
    ) -> Series:
        inputs = self._inputs(series, predictions, covariates)
        columns = [d.decision_function(t) for d, t in zip(self.detectors_, inputs, strict=True)]
        cuts = np.cumsum([len(table.rows) for table in inputs[0]])[:-1]
        names = self._names if len(self._names) == len(self.detectors_) else None
        scores = [
            TimeSeries(table.row_names, values, components=names, copy=False)
            for table, values in zip(
                inputs[0], np.split(np.column_stack(columns), cuts), strict=True
            )
        ]
        return scores[0] if isinstance(series, TimeSeries) else scores

    def _fitted(self) -> Fitted:
        self._check_fit_called()
        detectors, first = self.detectors_, self.detectors_[0]
        return Fitted(
            [each._model for each in detectors],
            [each.threshold_ for each in detectors],
            [each._archive for each in detectors],
            replace(first._layout, names=list(self._names)),
            first.verbose,
        )

    def _reports(
        self, series: Series, predictions: Series | None, covariates: dict[str, Any]
    ) -> list[Report]:
        return Report.of_scores(self._read(series, predictions, covariates), self._fitted())

    def _read(
        self, series: Series, predictions: Series | None, covariates: dict[str, Any]
    ) -> list[Table]:
        self._check_fit_called()
        check_pairing(self._in_pipeline, predictions)
        return self.detectors_[0]._read(to_tables(series, predictions, self._names, covariates))

    def _inputs(
        self, series: Series, predictions: Series | None, covariates: dict[str, Any]
    ) -> list[Any]:
        return by_detector(self._read(series, predictions, covariates), not self.is_univariate)

    def _fit_core(self, series: Sequence[TimeSeries]) -> None:
        self.fit(series)

    def _score_core(self, series: Sequence[TimeSeries]) -> Series:
        return self.score(series)

    def __str__(self) -> str:
        return type(self).__name__

    def __sklearn_clone__(self) -> Self:
        twin = object.__new__(type(self))
        Scorer.__init__(twin, clone(self.detector), self.component_wise)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return pack({name: value for name, value in vars(self).items() if name != "diff_fn"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = unpack(state)
        Scorer.__init__(self, attributes["detector"], attributes["component_wise"])
        self.__dict__.update(attributes)
