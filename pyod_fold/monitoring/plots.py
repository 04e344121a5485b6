"""Pictures that stay readable with many channels and millions of rows."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.data.rows import Floats, Mask
from ..core.data.runs import runs
from ..reading import Table
from .report import Report

_BINS = 1500  # About one to a pixel.
_SIGNALS = 6
_NAMED_IN_MAP = 60
_ALARM, _EXPECTED = "tab:red", "tab:gray"


def plot_report(report: Report) -> Figure:
    """Draw the most responsible channels, a map of all of them if there are more, and the risk."""
    table, names = report.table, report.table.layout.names
    flags, parts = report.scores > report.threshold, report.parts
    blame = (parts[flags] if flags.any() else parts).max(axis=0)
    shown = np.sort(np.argsort(-blame, kind="stable")[:_SIGNALS])
    map_heights = [min(len(names), _NAMED_IN_MAP) / 9 + 0.5] if len(names) > _SIGNALS else []
    panels = _Panels(table, [1.0] * len(shown) + map_heights + [1.6])

    alarmed = np.zeros(len(flags), dtype=bool)
    for incident in report.incidents:
        alarmed[incident.first : incident.last + 1] = True
    for axes, channel in zip(panels.axes, shown, strict=False):
        panels.line(axes, table.rows.values[:, channel], names[channel], alarmed)
        panels.band(axes, *(part[:, channel] for part in report.band))
    if map_heights:
        panels.map(panels.axes[-2], parts / max(report.threshold, 1e-12), names)
    risk = panels.axes[-1]
    panels.line(risk, report.scores, "risk", alarmed, "black")
    risk.axhline(report.threshold, color=_ALARM, linestyle="--", linewidth=1, label="threshold")
    risk.legend(loc="upper left", frameon=False)
    return panels.figure


def plot_scores(table: Table, scores: Mapping[str, Floats], labels: Mask | None) -> Figure:
    """Draw the first channels and, under them, each detector's scores. Labelled rows are shaded."""
    signals = dict(zip(table.layout.names[:3], table.rows.values.T, strict=False))
    panels = _Panels(table, [1.0] * (len(signals) + len(scores)))
    for axes, (name, values) in zip(panels.axes, signals.items(), strict=False):
        panels.line(axes, values, name, labels)
    for axes, (name, values) in zip(panels.axes[len(signals) :], scores.items(), strict=True):
        panels.line(axes, values, name, labels, "black")
    return panels.figure


class _Panels:
    """Stacked axes on one clock. Long series are drawn as each bin's range, so spikes survive."""

    def __init__(self, table: Table, heights: list[float]) -> None:
        self.figure, grid = pyplot.subplots(
            len(heights),
            figsize=(12, 0.8 + 1.1 * sum(heights)),
            height_ratios=heights,
            sharex=True,
            squeeze=False,
            layout="constrained",
        )
        self.axes: list[Axes] = list(grid[:, 0])
        rows, labels = len(table.rows), table.row_names
        self._firsts = np.unique(np.linspace(0, rows, _BINS, endpoint=False).astype(int))
        self._edges: Any = np.r_[self._firsts, rows - 1]
        if isinstance(labels, pd.DatetimeIndex):
            self._edges = labels[self._edges].tz_localize(None).to_numpy()
            axis = self.axes[-1].xaxis
            axis.set_major_locator(locator := dates.AutoDateLocator())
            axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif labels.dtype.kind in "iuf" and labels.is_monotonic_increasing:
            self._edges = labels[self._edges].to_numpy()

    def line(
        self, axes: Axes, values: Floats, name: Hashable, shaded: Mask | None, colour: str = "C0"
    ) -> None:
        ranges = np.c_[
            np.fmin.reduceat(values, self._firsts), np.fmax.reduceat(values, self._firsts)
        ]
        axes.plot(self._edges[:-1].repeat(2), ranges.ravel(), color=colour, linewidth=0.6)
        axes.set_ylabel(_shortened(name), rotation=0, ha="right", va="center", parse_math=False)
        axes.margins(x=0)
        if shaded is not None:
            marked = np.logical_or.reduceat(shaded, self._firsts)
            for first, stop in zip(*runs(marked), strict=True):
                axes.axvspan(self._edges[first], self._edges[stop], color=_ALARM, alpha=0.25)

    def band(self, axes: Axes, value: Floats, low: Floats, high: Floats) -> None:
        readings = axes.get_ylim()
        times, counts = self._edges[:-1], np.diff(self._firsts, append=len(value))
        low, high = np.minimum.reduceat(low, self._firsts), np.maximum.reduceat(high, self._firsts)
        axes.fill_between(times, low, high, color=_EXPECTED, alpha=0.25, linewidth=0, zorder=0)
        axes.plot(times, np.add.reduceat(value, self._firsts) / counts, color="0.35", linewidth=0.5)
        # The band opens wide where little is known, which must not flatten the readings.
        axes.set_ylim(
            min(readings[0], np.quantile(low, 0.05)), max(readings[1], np.quantile(high, 0.95))
        )

    def map(self, axes: Axes, parts: Floats, names: list[Hashable]) -> None:
        peaks = np.maximum.reduceat(parts, self._firsts).T
        axes.pcolormesh(self._edges, np.arange(len(names) + 1), peaks, cmap="Reds", vmin=0, vmax=1)
        named = np.sort(np.argsort(-peaks.max(axis=1), kind="stable")[:_NAMED_IN_MAP])
        if len(names) > _NAMED_IN_MAP:
            named = named[np.diff(named, prepend=-np.inf) >= len(names) / _NAMED_IN_MAP]
        ticks = [_shortened(names[channel]) for channel in named]
        axes.set_yticks(named + 0.5, ticks, fontsize=7, parse_math=False)
        axes.set_title("Each channel's part in the risk", fontsize=9, loc="left")
        axes.invert_yaxis()


def _shortened(name: Hashable) -> str:
    text = str(name)
    return text if len(text) <= 28 else f"{text[:14]}…{text[-13:]}"
