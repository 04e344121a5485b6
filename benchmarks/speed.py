"""Time us beside the peers, in one run and after a warm-up."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.ad import KMeansScorer
from pyod.models.ts_lstm import LSTMAD
from pyod.models.ts_od import TimeSeriesOD

from darts_fold import FOLDScorer
from pyod_fold import FOLD, CyFA, SpectralCyFA, monitor_fleet, score_fleet

from .contenders import forecaster
from .timing import seconds, telemetry

_FRESH_PROCESS = """
import resource, time
started = time.perf_counter()
import numpy, pyod_fold
values = numpy.random.default_rng(0).standard_normal({rows})
pyod_fold.FOLD(verbose=False).fit(values[:50_000]).decision_function(values)
peak = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1e6
print(f"new process, {rows:,} rows: {{time.perf_counter() - started:.1f}} s, peak {{peak:.2f}} GB")
"""


def _fit_and_score(make: Callable[[], Any], values: np.ndarray, train: int) -> None:
    detector = make()
    if hasattr(detector, "score_from_prediction"):
        series = TimeSeries.from_values(values)
        detector.fit(series[:train]).score(series)
    else:
        detector.fit(values[:train]).decision_function(values)


def _race(makers: dict[str, Callable[[], Any]], sizes: list[tuple[int, int, int]]) -> None:
    for make in makers.values():
        _fit_and_score(make, telemetry(400, 1), 200)
    for rows, channels, train in sizes:
        values = telemetry(rows, channels)
        times = {n: seconds(partial(_fit_and_score, m, values, train)) for n, m in makers.items()}
        _show(f"{rows:,} x {channels}, {train:,} to train", times)


def _show(title: str, times: dict[str, float], unit: str = "s") -> None:
    first = next(iter(times.values()))
    cells = (f"{name} {time:.3g} {unit} ({time / first:.1f}x)" for name, time in times.items())
    print(f"{title}:", ", ".join(cells), flush=True)


def fold() -> None:
    """Fit plus score, in both hosts."""
    peers = {"TimeSeriesOD": TimeSeriesOD, "KMeansScorer": partial(KMeansScorer, window=50)}
    sizes = [(100_000, 1, 25_000), (1_000_000, 1, 50_000), (25_000, 38, 6250)]
    _race({"FOLD": FOLD, "FOLDScorer": FOLDScorer, **peers}, sizes)


def cyfa() -> None:
    """Fit plus score, beside PyOD's LSTM."""
    makers = {"CyFA": CyFA, "SpectralCyFA": SpectralCyFA, "LSTMAD": LSTMAD}
    _race(makers, [(20_000, 1, 5000), (20_000, 38, 5000)])


def backbones() -> None:
    """Score 20,000 rows, beside the backbone's own historical forecasts."""
    series = TimeSeries.from_values(telemetry(20_000, 1).astype(np.float32))
    for kind in ("linear", "dlinear", "tcn"):
        model = forecaster(kind).fit(series[:3000])
        ours = partial(FOLDScorer(model).fit(series[:3000]).score, series)
        theirs = partial(model.historical_forecasts, series, retrain=False, show_warnings=False)
        _show(kind, {"FOLDScorer": seconds(ours), "historical_forecasts": seconds(theirs)})


def live() -> None:
    """One row's update, on average, beside rescoring one window."""
    values = telemetry(7000, 1)
    detectors = {"FOLD": FOLD(), "CyFA": CyFA(), "SpectralCyFA": SpectralCyFA()}
    times = {}
    for name, detector in (detectors | {"FOLD(lookahead=0)": FOLD(lookahead=0)}).items():
        stream = detector.fit(values[:5000]).stream()
        stream.update(values[:5000])
        times[name] = seconds(lambda s=stream: [s.update(row) for row in values[5000:]]) / 2
    peer = TimeSeriesOD().fit(values[:5000])
    times["TimeSeriesOD"] = 1000 * seconds(partial(peer.decision_function, values[-50:]))
    _show("one row", times, "ms")


def monitor() -> None:
    """One row of ten channels through a monitor that learns, in each form that rows take."""
    times = pd.date_range("2025", periods=15_000, freq="min", name="time")
    data = pd.DataFrame(telemetry(len(times), 10), times).add_prefix("sensor ")
    history, live = data[:3000], data[3000:]
    feeds = {
        "array": (history.to_numpy(), list(live.to_numpy())),
        "dict": (history, live.reset_index().to_dict("records")),
        "Series": (history, [row for _, row in live.iterrows()]),
    }
    for form, (past, rows) in feeds.items():
        watching = FOLD().fit(past).monitor(past)
        each = 1000 * np.array([seconds(partial(watching.update, row), 1e-9) for row in rows])
        figures = {"mean": each.mean(), "99%": np.quantile(each, 0.99), "slowest": each.max()}
        _show(f"monitor, one {form}", figures, "ms")


def endurance() -> None:
    """Follow the memory of a monitor's process over ten million rows, on Linux."""
    watching = FOLD().fit(telemetry(5000, 1)).monitor()
    rng, held = np.random.default_rng(1), {}
    for part in range(1, 1001):
        values = telemetry(10_000, 1)
        values[rng.integers(len(values))] += 5
        watching.update(values + rng.normal(0, 0.05, values.shape))
        if part in (100, 500, 1000):
            held[f"{part * 10_000:,} rows"] = _resident()
    _show("monitor's process", held, "MB")


def fleet() -> None:
    """1,000 series of 5,000 rows. The peer is timed on 40 of them."""
    series = [telemetry(5000, 1, seed) for seed in range(1000)]

    def run(detector: Any, count: int, jobs: int) -> float:
        work = partial(score_fleet, detector, train_length=1250, n_jobs=jobs, verbose=False)
        work(series[:8])
        return seconds(partial(work, series[:count])) * len(series) / count

    times = {"2 workers": run(FOLD(), 1000, 2), "1 thread": run(FOLD(), 1000, 1)}
    _show("fleet", times | {"TimeSeriesOD, 2 workers": run(TimeSeriesOD(), 40, 2)})


def watching(series: int = 10_000, past: int = 1250, live: int = 320) -> None:
    """One new row for each of 10,000 monitored series, and their memory on Linux."""
    values = np.hstack([telemetry(past + live, 1, seed) for seed in range(series)])
    times = pd.date_range("2025", periods=len(values), freq="min", name="time")
    long = pd.DataFrame(values, times).melt(var_name="id", ignore_index=False).reset_index()
    history = long[long["time"] < times[past]]
    ticks = [rows for _, rows in long[long["time"] >= times[past]].groupby("time")]
    before, started = _resident(), time.perf_counter()
    fleet = monitor_fleet(FOLD(), history, id_column="id", verbose=False)
    print(f"{series:,} monitored series: {time.perf_counter() - started:.0f} s to start")
    each = [seconds(partial(fleet.update, rows), 1e-9) for rows in ticks]
    _show("a row of each", {"mean": np.mean(each), "median": np.median(each), "slowest": max(each)})
    print(f"{_resident() - before:.0f} MB")


def _resident() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1e3


def process() -> None:
    """Start-up time, with Numba's cache warm, and peak memory on Linux."""
    for rows in (2000, 10_000_000):
        subprocess.run([sys.executable, "-c", _FRESH_PROCESS.format(rows=rows)], check=True)


if __name__ == "__main__":
    timed = fold, cyfa, backbones, live, monitor, endurance, fleet, watching, process
    parts = {part.__name__: part for part in timed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    for chosen in parser.parse_args().only:
        parts[chosen]()
