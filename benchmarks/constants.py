"""How much the core's constants matter: move a part's all at once, at random, and measure again."""

import argparse
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from pyod_fold import FOLD

from . import forecasts, operations, paging, plain_faults
from .accuracy import evaluate
from .datasets import folder_parser, load
from .shaking import shake

type Figures = dict[str, float]

_ROOT = Path(__file__).parents[1]


def _ranking(detector: str, options: argparse.Namespace) -> Figures:
    results = evaluate([detector], load(options), options.jobs, whole=False)
    means = results.groupby("track")[["vus_pr", "f1", "false_alarms"]].mean().stack()
    failed = {"failed": float(results["error"].count())}
    return {" ".join(name): value for name, value in means.items()} | failed


def _plain(detector: str) -> Figures:
    problems = plain_faults.run([detector], list(plain_faults.SIGNALS), 2, None)["problems"]
    return {"plain faults": problems.eq("").mean()}


def _detector(name: str, options: argparse.Namespace) -> Figures:
    return _ranking(name, options) | _plain(name)


def _calendar(options: argparse.Namespace) -> Figures:
    return operations.figures(FOLD, options.recordings, "Cloud") | _plain("FOLD")


def _alarms(options: argparse.Namespace) -> Figures:
    results = paging.evaluate(FOLD(verbose=False), load(options), options.jobs, learn=True)
    means = results.groupby("track")[["in time", "true"]].mean().stack()
    return {" ".join(name): value for name, value in means.items()}


def _outside(options: argparse.Namespace) -> Figures:
    heating = pd.DataFrame(forecasts.heating()).groupby(0)[1].mean()
    return _ranking("pipeline-linear", options) | {"heating": heating["with the backbone"]}


class Part(NamedTuple):
    """Some of the core's files, as patterns, and a measure that reads them."""

    files: tuple[str, ...]
    measure: Callable[[argparse.Namespace], Figures]


# A file belongs to the first part that matches it, so every one has a part.
PARTS = {
    "CyFA": Part(
        ("cycle.py", "cyfa.py", "prototypes.py", "core/learning.py"), partial(_detector, "CyFA")
    ),
    "SpectralCyFA": Part(("spectrum.py", "spectral.py"), partial(_detector, "SpectralCyFA")),
    "paper": Part(("dlinear.py", "fold_paper.py", "masking.py"), partial(_ranking, "paper")),
    "calendar": Part(("calendar.py",), _calendar),
    "outside": Part(("outside.py", "arbitration.py", "module.py"), _outside),
    "alarms": Part(("alarms/*", "fleets/*", "archive.py"), _alarms),
    "FOLD": Part(("*",), partial(_detector, "FOLD")),
}


def _part_of(path: Path) -> str:
    return next(name for name, part in PARTS.items() if any(map(path.match, part.files)))


def shaken_figures(options: argparse.Namespace, seed: int) -> Figures:
    """Measure a shaken copy, in a process of its own."""
    with TemporaryDirectory() as folder:
        for name in ("pyod_fold", "darts_fold", "benchmarks"):
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(_ROOT / name, Path(folder, name), ignore=ignored)
        core = sorted(Path(folder, "pyod_fold/core").rglob("*.py"))
        files = [path for path in core if _part_of(path) == options.part]
        count = shake(files, options.reach, seed)
        folders = options.folder, options.recordings
        given = [str(Path(a).resolve()) if Path(a) in folders else a for a in sys.argv[1:]]
        command = [sys.executable, "-m", __spec__.name, *given, "--draws", "0"]
        printed = subprocess.check_output(command, cwd=folder, text=True)
    return json.loads(printed.splitlines()[0]) | {"moved": count}


def main() -> None:
    """Print the figures of the code as it is, and of each draw."""
    parser = folder_parser(__doc__)
    parser.add_argument("--part", choices=PARTS, default="FOLD")
    parser.add_argument("--recordings", type=Path, help="Cloud_*.npz, to measure the calendar on")
    parser.add_argument("--reach", type=float, default=1.25, help="the largest factor, either way")
    parser.add_argument("--draws", type=int, default=4)
    options, drawn = parser.parse_args(), []
    if options.part == "calendar" and not options.recordings:
        parser.error("--part calendar needs --recordings")
    print(json.dumps(PARTS[options.part].measure(options)), flush=True)
    for seed in range(options.draws):
        drawn.append(shaken_figures(options, seed))
        print(json.dumps(drawn[-1]), flush=True)
    if drawn:
        print(pd.DataFrame(drawn).agg(["min", "mean", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
