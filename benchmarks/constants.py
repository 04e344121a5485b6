"""How much the core's constants matter: move all of them at once, at random, and measure again."""

import argparse
import ast
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from . import plain_faults
from .accuracy import evaluate
from .datasets import folder_parser, load

_ROOT = Path(__file__).parents[1]
# Facts of arithmetic, of the calendar and of the layout in memory, which nobody chose.
_FIXED_VALUES = {0, 0.5, 1, 2, 0.618034, 7, 24, 3600}
_FIXED_NAMES = {
    *("SEGMENTS", "STEP", "COVERING", "SHORTEST_WINDOW", "FEWEST_ROWS"),
    *("_FIRST_SUNDAY", "_UNSET", "_LARGEST_SAMPLE"),
}
_FIXED_FILES = {
    *("calendar.py", "fingerprints.py", "kernels.py", "paa.py", "records.py", "risk.py", "tree.py"),
    # `FOLD()`, which is what is measured, never reads these.
    *("cycle.py", "cyfa.py", "spectrum.py", "spectral.py", "prototypes.py", "module.py"),
    *("dlinear.py", "fold_paper.py", "masking.py", "outside.py", "arbitration.py"),
}
_BOUNDING = {"min", "max", "minimum", "maximum", "clip", "clamp"}


def choices(tree: ast.Module) -> Iterator[ast.Constant]:
    """Yield a module's chosen numbers: the named, fractions, factors, terms, bounds and limits."""
    named = [node for node in tree.body if isinstance(node, ast.Assign)]
    fixed = [node for node in named if getattr(node.targets[0], "id", "") in _FIXED_NAMES]
    whole = {node.value for node in named} | {
        part for node in ast.walk(tree) for part in _operands(node)
    }
    skipped = {part for node in fixed for part in ast.walk(node)}
    for node in ast.walk(tree):
        is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
        is_free = is_number and node not in skipped and node.value not in _FIXED_VALUES
        if is_free and (isinstance(node.value, float) or node in whole):
            yield node


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Mult() | ast.Div() | ast.FloorDiv() | ast.Add(), right):
            return [left, right]
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], comparators):
            return [left, *comparators]
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments) if name in _BOUNDING:
            return arguments
    return []


def moved(value: float, factor: float) -> float:
    """Scale a number. A share stays below 1, and a margin above it."""
    if isinstance(value, int):
        return round(value * factor)
    if value < 1:
        return value * factor / (1 + value * (factor - 1))
    return 1 + (value - 1) * factor if value < 2 else value * factor


def shake(core: Path, reach: float, seed: int) -> int:
    """Rewrite a copy of the core, and return how many numbers were drawn anew."""
    rng, count = np.random.default_rng(seed), 0
    for path in sorted(path for path in core.rglob("*.py") if path.name not in _FIXED_FILES):
        tree = ast.parse(path.read_text())
        for node in choices(tree):
            node.value, count = moved(node.value, reach ** rng.uniform(-1, 1)), count + 1
        path.write_text(ast.unparse(tree))
    return count


def figures(options: argparse.Namespace) -> dict[str, float]:
    """Measure the code that is imported."""
    results = evaluate(["FOLD"], load(options), options.jobs, whole=False)
    means = results.groupby("track")[["vus_pr", "f1", "false_alarms"]].mean().stack()
    problems = plain_faults.run(["FOLD"], list(plain_faults.SIGNALS), 2, None)["problems"]
    totals = {"plain faults": problems.eq("").mean(), "failed": float(results["error"].count())}
    return {" ".join(name): value for name, value in means.items()} | totals


def shaken_figures(options: argparse.Namespace, seed: int) -> dict[str, float]:
    """Measure a shaken copy, in a process of its own."""
    with TemporaryDirectory() as folder:
        for name in ("pyod_fold", "darts_fold", "benchmarks"):
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(_ROOT / name, Path(folder, name), ignore=ignored)
        count = shake(Path(folder, "pyod_fold/core"), options.reach, seed)
        given = [
            str(options.folder.resolve()) if Path(a) == options.folder else a for a in sys.argv
        ]
        command = [sys.executable, "-m", __spec__.name, *given[1:], "--draws", "0"]
        printed = subprocess.check_output(command, cwd=folder, text=True)
    return json.loads(printed.splitlines()[0]) | {"moved": count}


def main() -> None:
    """Print the figures of the code as it is, and of each draw."""
    parser = folder_parser(__doc__)
    parser.add_argument("--reach", type=float, default=1.25, help="the largest factor, either way")
    parser.add_argument("--draws", type=int, default=8)
    options, drawn = parser.parse_args(), []
    print(json.dumps(figures(options)), flush=True)
    for seed in range(options.draws):
        drawn.append(shaken_figures(options, seed))
        print(json.dumps(drawn[-1]), flush=True)
    if drawn:
        print(pd.DataFrame(drawn).agg(["min", "mean", "max"]).round(3).to_string())


if __name__ == "__main__":
    main()
