"""Means, ranks and intervals, over the same series for every detector."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from .measures import LOWER_IS_BETTER, MEASURES


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """All that `compare` found.

    A series on which a detector failed is left out of every detector's means, ranks and
    intervals. If that leaves none, the detector that failed most is left out instead.

    Attributes
    ----------
    per_series : DataFrame
        A row for each detector and series.
    scores : DataFrame, or a dict of them by series
        A column for each detector that ran, in time order, under the data's timestamps or index.
    """

    per_series: pd.DataFrame
    scores: Any

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each detector's means, as `compare` returns them by default."""
        errors, (series, detectors) = self._by_series("error"), self._shared
        table = pd.DataFrame({name: self._paired(name).mean() for name in MEASURES}, errors.columns)
        fitted_on = self._by_series("fitted_on").loc[series, detectors]
        table["fitted_on"] = {name: " or ".join(each.unique()) for name, each in fitted_on.items()}
        table["n_series"] = len(series) * table.index.isin(detectors)
        table["left_out"] = [
            tuple(errors.index.drop(series) if name in detectors else errors.index)
            for name in table.index
        ]
        table["error"] = [_failures(each) for _, each in errors.items()]
        return table

    def ranks(self) -> pd.DataFrame:
        """Return each detector's mean rank by each measure. 1 is best, and ties share a rank."""
        ranks = {
            name: self._paired(name).rank(axis=1, ascending=name in LOWER_IS_BETTER).mean()
            for name in MEASURES
        }
        return pd.DataFrame(ranks, self.table.index)

    def intervals(
        self, measure: str = "vus_pr", against: Hashable = None, confidence: float = 0.95
    ) -> pd.DataFrame:
        """Return each detector's mean and its paired difference from one, with Student's intervals.

        The intervals take series as independent, and are not corrected for multiple comparisons.

        Parameters
        ----------
        measure : str
            A column of the table.
        against : a detector's name, optional
            What is subtracted, series by series. By default, the first detector with figures.
        confidence : float
            The two-sided level.

        Returns
        -------
        DataFrame
            `mean`, `low` and `high`; `difference`, `difference_low` and `difference_high`;
            `mean_rank`; and `n_series`, which counts the series on which the measure is defined.
        """
        if measure not in MEASURES:
            raise ValueError(f"measure must be one of {MEASURES}; got {measure!r}.")
        if not 0 < confidence < 1:
            raise ValueError(f"confidence must be between 0 and 1, as 0.95 is; got {confidence!r}.")
        values = self._paired(measure)
        if len(values) < 2 or values.empty:
            raise ValueError(
                f"Intervals need {measure} on two or more series for the same detectors; got "
                f"{0 if values.empty else len(values)}. Pass more labelled series, or see the "
                "table's errors."
            )
        against = values.columns[0] if against is None else against
        if against not in values:
            raise ValueError(f"against must be one of {list(values.columns)}; got {against!r}.")
        differences = values.sub(values[against], axis=0)
        factor = stats.t.ppf((1 + confidence) / 2, len(values) - 1)
        found = {
            "mean": values.mean(),
            "low": values.mean() - factor * values.sem(),
            "high": values.mean() + factor * values.sem(),
            "difference": differences.mean(),
            "difference_low": differences.mean() - factor * differences.sem(),
            "difference_high": differences.mean() + factor * differences.sem(),
            "mean_rank": self.ranks()[measure],
            "n_series": values.count().reindex(self.table.index, fill_value=0),
        }
        return pd.DataFrame(found, self.table.index)

    def __repr__(self) -> str:
        return repr(self.table)

    @cached_property
    def _shared(self) -> tuple[pd.Index, pd.Index]:
        """The series and the detectors that figures are taken over."""
        failed = self._by_series("error").notna()
        while failed.any(axis=1).all():
            failed = failed.drop(columns=[failed.sum()[::-1].idxmax()])
        return failed.index[~failed.any(axis=1)], failed.columns

    def _paired(self, measure: str) -> pd.DataFrame:
        """Return a measure by series and detector, without gaps."""
        values = self._by_series(measure).loc[self._shared].astype(float)
        # A series without anomalies has no recall, and not every detector states its look-ahead.
        return values.dropna(how="all").dropna(axis=1)

    def _by_series(self, column: str) -> pd.DataFrame:
        detectors, series = (self.per_series.index.unique(level) for level in (0, 1))
        return self.per_series[column].unstack("detector").reindex(series, columns=detectors)


def _failures(errors: pd.Series) -> Any:
    failed = errors.dropna()
    if failed.empty or len(errors) == 1:
        return np.nan if failed.empty else failed.iloc[0]
    return f"{len(failed)} of {len(errors)} left out: {failed.iloc[0]}"
