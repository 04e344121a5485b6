"""Whether faults that anyone would see are flagged where they are, at once, and nothing else is."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pyod_fold import FOLD, CyFA, SpectralCyFA

from .ordinary import FAULTS, SIGNALS, Signal

DETECTORS = {kind.__name__: kind for kind in (FOLD, CyFA, SpectralCyFA)}
_HISTORY = 0.6  # Of the rows. Faults come later.
_BESIDE = 50  # Rows on either side of a fault, within which a flag is a spill and no false alarm.
_MOST_SPILLED = 3
_LONGEST_DELAY = {"stuck": 20, "burst": 5}  # A burst's first readings may be small by chance.
_USUAL_DELAY = 2


@dataclass(frozen=True)
class Case:
    """A signal with at most one fault."""

    data: pd.DataFrame
    fault: str
    rows: range
    wild: tuple[int, ...]

    @property
    def history(self) -> int:
        """How many of the first rows are sure to be healthy."""
        return int(_HISTORY * len(self.data))


def make_case(name: str, fault: str, seed: int) -> Case | None:
    """Return a signal with a fault or with "none", unless that fault makes no sense in it."""
    signal = SIGNALS[name](np.random.default_rng([seed, *name.encode()]))
    if fault == "none":
        return Case(signal.data, fault, range(0), signal.wild)
    if fault not in signal.faults:
        return None
    rng = np.random.default_rng([seed, *name.encode(), *fault.encode()])
    rows = _place(signal, 1 if fault == "spike" else signal.fault_rows, rng)
    readings = signal.data.iloc[:, 0].to_numpy(copy=True)
    match fault:
        case "spike" | "offset":
            readings[rows] += signal.jump
        case "stuck":
            readings[rows] = readings[rows.start - 1]
        case "burst":
            noise = rng.normal(0, abs(signal.jump) / 2, len(rows))
            readings[rows] += signal.step * (noise / signal.step).round() if signal.step else noise
        case "dropout":
            readings[rows] = 0
    data = signal.data.assign(**{signal.data.columns[0]: readings})
    return Case(data, fault, rows, signal.wild)


def _place(signal: Signal, length: int, rng: np.random.Generator) -> range:
    total = len(signal.data)
    starts = np.arange(int((_HISTORY + 0.05) * total), int(0.95 * total) - length)
    if signal.active is not None:
        starts = [start for start in starts if signal.active[start - 1 : start + length].all()]
    start = int(rng.choice(starts))
    return range(start, start + length)


def judge(kind: type, case: Case, fitted_on: str) -> tuple[np.ndarray, list[str]]:
    """Return the flags, and what is wrong with them, after a fit on "history" or on "all" rows."""
    if fitted_on == "all":
        flags = kind().fit(case.data).labels_ > 0
        return flags, list(_misplaced(case, flags))
    detector = kind().fit(case.data[: case.history])
    flags = detector.predict(case.data) > 0
    flags[: case.history] = False  # Training rows are judged by the other fit.
    return flags, [*_misplaced(case, flags), *_late(case, detector.alarms(case.data))]


def _misplaced(case: Case, flags: np.ndarray) -> Iterator[str]:
    rows, found = case.rows, flags[case.rows].sum()
    if rows and found < (len(rows) / 2 if case.fault in ("offset", "dropout") else 1):
        yield f"missed: {found} of {len(rows)} rows flagged"
    others = np.setdiff1d(np.flatnonzero(flags), [*rows, *case.wild])
    beside = (others >= rows.start - _BESIDE) & (others < rows.stop + _BESIDE) & bool(rows)
    if beside.sum() > _MOST_SPILLED:
        yield f"spilled: {_span(others[beside])}"
    if not beside.all():
        yield f"false: {_span(others[~beside])}"


def _span(rows: np.ndarray) -> str:
    return f"{len(rows)} in {rows[0]}..{rows[-1]}"


def _late(case: Case, alarms: pd.DataFrame) -> Iterator[str]:
    start, end, raised = (
        case.data.index.get_indexer(alarms[column]) for column in ("start", "end", "raised_at")
    )
    delays = raised[(start < case.rows.stop) & (end >= case.rows.start)] - case.rows.start
    if len(delays) and delays.min() > _LONGEST_DELAY.get(case.fault, _USUAL_DELAY):
        yield f"late: by {delays.min()} rows"


def draw(case: Case, flags: np.ndarray, path: Path) -> None:
    """Save the whole series, and a close view of the fault or of the first flag."""
    figure, readings = Figure(figsize=(12, 5), layout="tight"), case.data.iloc[:, 0].to_numpy()
    whole, close = figure.subplots(2)
    for axes in (whole, close):
        axes.plot(readings, linewidth=0.6)
        axes.plot(np.flatnonzero(flags), readings[flags], "r.")
        axes.axvspan(case.rows.start, case.rows.stop, color="orange", alpha=0.2)
    centre = case.rows.start if case.rows else flags.argmax()
    close.set_xlim(centre - 150, centre + 150)
    whole.set_title(path.stem)
    figure.savefig(path)


def run(detectors: list[str], signals: list[str], seeds: int, plots: Path | None) -> pd.DataFrame:
    """Return a row for each case, whose `problems` are empty if it passed."""
    results = []
    for name, fault, seed in product(signals, ("none", *FAULTS), range(seeds)):
        if (case := make_case(name, fault, seed)) is None:
            continue
        for detector, fitted_on in product(detectors, ("history", "all")):
            flags, problems = judge(DETECTORS[detector], case, fitted_on)
            labels = detector, name, fault, seed, fitted_on
            results.append((*labels, case.rows.start, "; ".join(problems)))
            if problems and plots:
                plots.mkdir(parents=True, exist_ok=True)
                draw(case, flags, plots / f"{'-'.join(map(str, labels))}.png")
    columns = ["detector", "signal", "fault", "seed", "fitted on", "row", "problems"]
    return pd.DataFrame(results, columns=columns)


def main() -> None:
    """Print the share of cases that pass, by signal and by fault."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detectors", nargs="+", choices=DETECTORS, default=["FOLD"])
    parser.add_argument("--signals", nargs="+", choices=SIGNALS, default=list(SIGNALS))
    parser.add_argument("--seeds", type=int, default=2, help="how many, counted from 0")
    parser.add_argument("--failures", action="store_true", help="list the cases that fail")
    parser.add_argument("--plots", type=Path, help="a folder for a plot of each failure")
    given = parser.parse_args()
    results = run(given.detectors, given.signals, given.seeds, given.plots)
    results["passed"] = results["problems"].eq("")
    if given.failures and not results["passed"].all():
        print(results[~results["passed"]].drop(columns="passed").to_string(index=False), end="\n\n")
    for by in ("signal", "fault"):
        rates = results.pivot_table("passed", by, ["detector", "fitted on"], sort=False)
        print(rates.round(2), end="\n\n")
    for detector, passed in results.groupby("detector")["passed"]:
        print(f"{detector}: {passed.sum()} of {len(passed)} cases pass ({passed.mean():.0%})")


if __name__ == "__main__":
    main()
