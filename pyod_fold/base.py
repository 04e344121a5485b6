"""The PyOD adapter that all three detectors share."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pyod.models.base import BaseDetector
from sklearn.utils.validation import check_is_fitted
lazy from matplotlib.figure import Figure

from . import parameters
from .confidence import Confidence
from .core import scoring
from .core import threshold as thresholds
from .core.ambient import plain_torch
from .core.archive import Archive
from .core.data.rows import Floats, Ints, Rows
from .core.fit import Learnt, Settings, fit
from .core.intake import Intake
from .core.model import Model
from .core.recipes.base import Recipe
from .monitoring.fitted import Fitted
from .monitoring.monitor import Monitor
from .monitoring.report import Expected, Report, alarms_in, joined
from .reading import Table, is_many, read, read_training
from .saving import on_cpu, pack, unpack
from .stream import Stream
lazy from .monitoring.plots import plot_report


class Detector(BaseDetector):  # type: ignore[misc]
    """A PyOD detector for time series. Rows are time steps, and their order matters.

    Data is an array of shape (rows,) or (rows, channels), a Series, a DataFrame, or a list of
    them. Timestamps may be the index or a column. Results for a list are joined end to end.
    With timestamps, a length in rows can be given as a duration, such as "10min".

    Parameters
    ----------
    time_column : column name, list of names or None
        The clock: one column, or a date and a time-of-day column. [] says that no column is one.
        None takes a time index, or else a column that is beyond doubt a clock.
    window_size : int, duration or "auto"
        The longest window, from 8 to 4,096 rows. Training needs four times as many.
    lookahead : int, duration or "auto"
        The most later rows that a score may depend on. 0 is strictly causal, and less accurate.
    adaptation : int, duration, "auto" or None
        A modest change that lasts this many rows becomes the new normal. None never adapts.
    contamination : "auto", float or PyThresh object
        "auto" is the method's own label-free threshold. The others mean what they do in PyOD.
    device : str
        A torch device. "auto" takes a CUDA GPU for a neural backbone, or for very large training.
    random_state : int or None
        Seeds the fit. Scoring draws nothing.
    verbose : bool
        Whether jobs of more than a few seconds show progress.

    Attributes
    ----------
    decision_scores_, labels_ : arrays of shape (rows,)
        The training rows' scores, which are not lowered by having been learnt, and 0/1 labels.
    threshold_ : float
        Rows that score above this are anomalous.
    contamination_ : float
        The share of anomalies that confidence and rejection assume.
    window_size_, lookahead_, adaptation_ : int
        The values in use.
    """

    _rules: ClassVar[dict[str, parameters.Rule]] = parameters.COMMON

    def __init__(
        self,
        *,
        time_column: Any = None,
        window_size: int | str = "auto",
        lookahead: int | str = "auto",
        adaptation: int | str | None = "auto",
        contamination: Any = "auto",
        device: Any = "auto",
        random_state: int | None = 0,
        verbose: bool = True,
    ) -> None:
        # PyOD's constructor is skipped: like scikit-learn, we check parameters in `fit`.
        self.time_column = time_column
        self.window_size = window_size
        self.lookahead = lookahead
        self.adaptation = adaptation
        self.contamination = contamination
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @abstractmethod
    def _recipe(self, tables: list[Table]) -> Recipe:
        """Return the core's recipe for these parameters and training data."""

    def _rows(self, tables: list[Table]) -> list[Rows]:
        return [
            replace(t.rows, covariates=self._covariates(tables, i)) for i, t in enumerate(tables)
        ]

    def _covariates(self, tables: list[Table], position: int) -> Any:
        return None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn what is normal from `X`, which may hold some faults. `y` is ignored.

        If this fails or is interrupted, an earlier fit stays as it was.
        """
        return self._fit(X, self._recipe)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add `X` to what is normal, without being given the earlier rows again. `y` is ignored.

        A detector keeps up to 16,384 of those rows, and fits on them and `X`. `decision_scores_`
        and `labels_` then cover the kept rows, followed by those of `X`.
        """
        return self._partial_fit(X, self._recipe)

    @plain_torch()
    def _partial_fit(self, X: Any, recipe: Callable[[list[Table]], Recipe]) -> Self:
        if not self.__sklearn_is_fitted__():
            return self._fit(X, recipe)
        if self._archive is None:
            raise ValueError(
                "This detector was saved by pyod-fold 0.1.0, which kept no training rows to add "
                "to. Call fit once, and partial_fit from then on."
            )
        more = self._read(X)
        older = self._archive.series
        if self._model.intake.foresight:  # It will make them again.
            older = [replace(rows, forecasts=None) for rows in older]
        kept = [Table.of(rows, self._layout) for rows in older]
        if scoring.follows_on(self._model, kept[-1].rows, more[0].rows):
            more[0] = more[0].following(kept.pop().rows)
        longer = None if self._archive.is_whole else self._model.intake
        return self._fit(kept + more, recipe, longer)

    def _settings(self, tables: list[Table]) -> Settings:
        return parameters.settings(self.__dict__, [table.rows for table in tables])

    @plain_torch()
    def _fit(
        self, X: Any, recipe: Callable[[list[Table]], Recipe], longer: Intake | None = None
    ) -> Self:
        parameters.check(self.__dict__, self._rules)
        tables = self._read_training(X)
        learnt = fit(recipe(tables), self._rows(tables), self._settings(tables), longer)
        return self._adopt(learnt, tables, is_whole=not longer)

    def _adopt(self, learnt: Learnt, tables: list[Table], is_whole: bool = True) -> Self:
        """Become the detector that learnt from `tables`, which may lack some earlier rows."""
        model, scores, threshold, series = learnt
        archive = Archive.of(series, [each > threshold for each in scores], is_whole)
        restored = np.concatenate([t.restore(s) for t, s in zip(tables, scores, strict=True)])

        thresholder = None
        if parameters.is_number(self.contamination):
            threshold = float(np.percentile(restored, 100 * (1 - float(self.contamination))))
        elif not isinstance(self.contamination, str):
            thresholder = copy.deepcopy(self.contamination).fit(restored)
            # PyThresh's own threshold is on another scale, so take the highest score it passes.
            threshold = float(restored[thresholder.labels_ == 0].max(initial=0))
        cut = _cut(restored, threshold, thresholder)
        if parameters.is_number(self.contamination):
            cut["contamination_"] = max(float(self.contamination), 2 / len(restored))
        self.__dict__.update(
            cut,
            _model=model,
            _archive=archive,
            _layout=tables[0].layout,
            _classes=2,
            _mu=float(restored.mean()),
            _sigma=float(restored.std()),
            decision_scores_=restored,
            n_features_in_=model.channels,
            window_size_=model.window,
            lookahead_=model.lookahead,
            adaptation_=model.adaptation and model.adaptation.rows,
        )
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return one finite score per row. Higher is more anomalous."""
        tables = self._read(X)
        found = scoring.scores(self._model, [table.rows for table in tables], self.verbose)
        scores = [table.restore(each) for table, each in zip(tables, found, strict=True)]
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def predict(self, X: Any, return_confidence: bool = False) -> Any:
        """Return 1 for anomalous rows and 0 for normal ones, and PyOD's confidence if asked."""
        scores = self.decision_function(X)
        labels = self._label(scores)
        if return_confidence:
            return labels, Confidence(self, labels).predict_confidence(scores)
        return labels

    def predict_confidence(self, X: Any) -> Floats:
        """Return how likely each row is to keep its label under slightly different training."""
        return self.predict(X, return_confidence=True)[1]

    def predict_with_rejection(self, X: Any, T: float = 32, *args: Any, **kwargs: Any) -> Any:
        """Predict, with -2 for rows too uncertain to call. The arguments are PyOD's."""
        scores = self.decision_function(X)
        confidence = Confidence(self, self._label(scores))
        # With a whole T, PyOD's bounds overflow int64 on long series.
        result = confidence.predict_with_rejection(scores, float(T), *args, **kwargs)
        self.rejection_threshold_ = confidence.rejection_threshold_
        return result

    def compute_rejection_stats(self, T: float = 32, *args: Any, **kwargs: Any) -> Any:
        """Return the expected rejection rate, its bound and the cost's bound, as PyOD does."""
        check_is_fitted(self)
        return Confidence(self).compute_rejection_stats(float(T), *args, **kwargs)

    def set_threshold(
        self,
        threshold: float | None = None,
        *,
        false_alarms: float | None = None,
        data: Any = None,
        labels: Any = None,
    ) -> Self:
        """Move the threshold without refitting. Scores do not change.

        Give one of:

        - `threshold`, on the scale of the scores;
        - `false_alarms`, the share of normal rows that may be flagged. It is judged on `data`,
          or else on the training rows, with a margin for how few they are;
        - `labels` for validation `data`: 0.9 times the threshold with the best F1.
        """
        check_is_fitted(self)
        if sum(choice is not None for choice in (threshold, false_alarms, labels)) != 1:
            raise ValueError("Give exactly one of threshold, false_alarms and labels.")
        if threshold is not None:
            parameters.check({"threshold": threshold}, {"threshold": parameters.NOT_NEGATIVE})
        else:
            scores = self.decision_scores_ if data is None else self.decision_function(data)
            if labels is not None:
                threshold = thresholds.labelled_threshold(
                    scores, np.hstack(labels) if is_many(data) else labels
                )
            else:
                parameters.check({"false_alarms": false_alarms}, {"false_alarms": parameters.SHARE})
                rule = thresholds.budget_threshold if data is None else thresholds.tail_threshold
                threshold = rule(scores, false_alarms or 0)
        self.__dict__.update(_cut(self.decision_scores_, float(threshold), None))
        return self

    def explain(self, X: Any) -> pd.DataFrame:
        """Return each channel's part in each score. A row's parts add up to its score."""
        frames = [
            report.explanation() for report in Report.of_scores(self._read(X), self._fitted())
        ]
        return joined(frames) if is_many(X) else frames[0]

    def expected(self, X: Any) -> Expected[pd.DataFrame]:
        """Return what each reading was expected to be, given the rows before it.

        `.value`, `.low` and `.high` are shaped like the data. A reading outside that band is a
        plain fault.
        """
        bands = [report.expected() for report in Report.of_scores(self._read(X), self._fitted())]
        return Expected(*map(joined, zip(*bands, strict=True))) if is_many(X) else bands[0]

    def alarms(self, X: Any, **rules: Any) -> pd.DataFrame:
        """Return one row per alarm, as a monitor that does not learn would raise them.

        The columns are `start` and `end` (included), in the data's own timestamps or row labels;
        `raised_at`, the row whose arrival made it clear; `peak`, the highest score; `severity`,
        the peak over the threshold; `channels`, the responsible ones, most responsible first;
        `kind`; the leading channel's `actual` and `expected` values at its peak; and `outcome`.

        The rules are `direction` ("high" or "low"), `min_change` (in the data's units) and
        `min_duration` (rows, or a duration): each one value, or a dict by channel.
        """
        frames = [alarms_in(table, self._fitted(), rules) for table in self._read(X)]
        return joined(frames) if is_many(X) else frames[0]

    def plot(self, X: Any, **rules: Any) -> Figure:
        """Return a figure of one series with its expected band, its risk and its alarms."""
        if is_many(X) and len(X) > 1:
            raise ValueError(f"plot draws one series, and got {len(X)}. Call it for each.")
        return plot_report(self.reports(X, **rules)[0])

    def stream(self) -> Stream:
        """Start scoring a series live."""
        check_is_fitted(self)
        return Stream(self._live_model(), self._layout, self._covariates([], 0))

    def monitor(self, history: Any = None, learn: bool = True, **rules: Any) -> Monitor:
        """Start raising a series' alarms live. The rules are those of `alarms`.

        `history` is the rows just before, so that the first ones to come are judged in full.
        With `learn`, the monitor learns from quiet rows and from events that keep coming back.
        """
        fitted = replace(self._fitted(), models=[self._live_model()])
        return Monitor(fitted, self._covariates([], 0), history, learn, rules)

    def reports(self, X: Any, **rules: Any) -> list[Report]:
        """Score each series once, for callers that want its alarms, explanation and plot."""
        fitted = self._fitted()
        return [Report.with_alarms(table, fitted, fitted.tracker(rules)) for table in self._read(X)]

    def _fitted(self) -> Fitted:
        check_is_fitted(self)
        return Fitted([self._model], [self.threshold_], [self._archive], self._layout, self.verbose)

    def _live_model(self) -> Model:
        """Return the model for single rows, which only a backbone computes faster on a GPU."""
        model: Model = self._model
        stays = self.device != "auto" or model.device.type == "cpu" or model.intake.input_width
        return model if stays else on_cpu(model)

    def _read_training(self, X: Any) -> list[Table]:
        return read_training(X, self.time_column)

    def _read(self, X: Any) -> list[Table]:
        check_is_fitted(self)
        tables = read(X, self._layout)
        for table in tables:
            self._model.intake.spacing.check(table.rows)
        return [replace(t, rows=rows) for t, rows in zip(tables, self._rows(tables), strict=True)]

    def _label(self, scores: Floats) -> Ints:
        if self._thresholder is None:
            return (scores > self.threshold_).astype(np.int64)
        return np.asarray(copy.deepcopy(self._thresholder).predict(scores), dtype=np.int64)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return pack(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(unpack(state))


def _cut(scores: Floats, threshold: float, thresholder: Any) -> dict[str, Any]:
    """Return the attributes that follow from a threshold."""
    labels = (scores > threshold if thresholder is None else thresholder.labels_).astype(np.int64)
    return {
        "threshold_": threshold,
        "labels_": labels,
        # PyOD's statistics fail unless at least two rows count as anomalous.
        "contamination_": float(np.clip(labels.mean(), 2.5 / len(labels), 0.5)),
        "_thresholder": thresholder,
    }
