"""Time every public call of every detector, in both hosts, from small inputs to large ones."""

import argparse
import copy
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from darts import TimeSeries
from matplotlib import pyplot

import darts_fold
import pyod_fold

from .timing import seconds, telemetry

_MOST_VALUES = 200_000_000
_MOST_TRAINING = 50_000


def _calls(name: str, values: np.ndarray) -> Iterator[tuple[str, Callable[[], Any]]]:
    detector = getattr(pyod_fold, name)(verbose=False)
    scorer = getattr(darts_fold, f"{name}Scorer")(verbose=False)
    series = TimeSeries.from_values(values, copy=False)
    yield "fit", lambda: detector.fit(values[:_MOST_TRAINING])
    for call in ("decision_function", "predict", "predict_proba", "predict_confidence"):
        yield call, lambda call=call: getattr(detector, call)(values)
    yield "predict_with_rejection", lambda: detector.predict_with_rejection(values, c_r=0.1)
    yield "explain", lambda: detector.explain(values)
    yield "alarms", lambda: detector.alarms(values)
    yield "plot", lambda: pyplot.close(detector.plot(values))
    yield "stream", lambda: detector.stream().update(values)
    yield "expected", lambda: detector.expected(values)
    yield "monitor", lambda: detector.monitor().update(values)
    yield "partial_fit", lambda: copy.copy(detector).partial_fit(values[:_MOST_TRAINING])
    yield "set_threshold", lambda: detector.set_threshold(false_alarms=1e-5)
    yield "pickle", lambda: pickle.loads(pickle.dumps(detector))
    yield "scorer.fit", lambda: scorer.fit(series[:_MOST_TRAINING])
    yield "scorer.score", lambda: scorer.score(series)
    yield "scorer.alarms", lambda: scorer.alarms(series)


def main() -> None:
    """Print seconds per call. Training takes at most the first 50,000 rows."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detectors", nargs="+", default=["FOLD", "CyFA", "SpectralCyFA"])
    parser.add_argument("--rows", nargs="+", type=int, default=[500, 50_000, 5_000_000])
    parser.add_argument("--channels", nargs="+", type=int, default=[1, 40, 500])
    parser.add_argument("--calls", nargs="+", help="only these, besides the fits they need")
    options = parser.parse_args()
    pyplot.switch_backend("Agg")
    for name in options.detectors:
        for _, warm_up in _calls(name, telemetry(500, 1)):
            warm_up()
        for rows, channels in ((r, c) for r in options.rows for c in options.channels):
            if rows * channels <= _MOST_VALUES:
                timed = (
                    f"{call} {seconds(work, 0.2):.3g}"
                    for call, work in _calls(name, telemetry(rows, channels))
                    if not options.calls or call in ("fit", *options.calls)
                )
                print(f"{name} {rows:,} x {channels}:", ", ".join(timed), flush=True)


if __name__ == "__main__":
    main()
