"""Rewrite source files with the numbers that somebody chose moved by random factors."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

# Facts of arithmetic, of the calendar and of the layout in memory, and what the papers fix.
_FIXED_VALUES = {0, 1, 2, 0.618034}
_DATES = {7, 12, 24, 365.25, 3600, 86_400}
_DATED_FILES = {"calendar.py", "spacing.py", "precedents.py"}
_FIXED_NAMES = {
    *(
        "SEGMENTS",
        "STEP",
        "COVERING",
        "SHORTEST_WINDOW",
        "FEWEST_ROWS",
        "LAGS",
        "HORIZONS",
        "MEDIAN_OF",
    ),
    *(
        "_FIRST_SUNDAY",
        "_THURSDAY",
        "_UNSET",
        "_LARGEST_SAMPLE",
        "_TAPS",
        "_STRIDES",
        "_PERCENTILE",
    ),
}
_FIXED_FILES = {"fingerprints.py", "kernels.py", "paa.py", "risk.py", "tree.py"}
_TAKING_SIZES = {"min", "max", "minimum", "maximum", "clip", "clamp", "share_of", "sample"}
_SIZES = {"epochs", "batch", "max_iter", "most"}


def shake(files: list[Path], reach: float, seed: int) -> int:
    """Rewrite the files in place, and return how many numbers were drawn anew."""
    rng, count = np.random.default_rng(seed), 0
    for path in (path for path in files if path.name not in _FIXED_FILES):
        tree = ast.parse(path.read_text())
        facts = _FIXED_VALUES | (_DATES if path.name in _DATED_FILES else set())
        # A number that stands twice in a line, as in clip(-4, 4), is one choice.
        factors = defaultdict(lambda: reach ** rng.uniform(-1, 1))
        for node in choices(tree):
            if node.value not in facts:
                node.value = moved(node.value, factors[node.lineno, node.value])
        count += len(factors)
        path.write_text(ast.unparse(tree))
    return count


def choices(tree: ast.Module) -> Iterator[ast.Constant]:
    """Yield a module's chosen numbers: the named, fractions, factors, terms, bounds and sizes."""
    named = [node for node in tree.body if isinstance(node, ast.Assign)]
    fixed = [node for node in named if _FIXED_NAMES & set(_names(node.targets[0]))]
    skipped = {part for node in fixed for part in ast.walk(node)}
    marked = [node.value for node in named] + [p for n in ast.walk(tree) for p in _operands(n)]
    sizes = {leaf for node in marked for leaf in _leaves(node)}
    for node in ast.walk(tree):
        is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
        # Elsewhere, a half is a median or a square root.
        is_fraction = is_number and isinstance(node.value, float) and node.value != 0.5
        if is_number and node not in skipped and (is_fraction or node in sizes):
            yield node


def _names(target: ast.expr) -> Iterator[str]:
    return (node.id for node in ast.walk(target) if isinstance(node, ast.Name))


def _leaves(node: ast.expr | None) -> list[ast.expr | None]:
    match node:
        case ast.Tuple(parts):
            return parts
        case ast.UnaryOp(ast.USub(), operand):
            return [operand]
    return [node]


def _operands(node: ast.AST) -> list[ast.expr | None]:
    match node:
        case ast.BinOp(left, ast.Mult() | ast.Div() | ast.FloorDiv() | ast.Add(), right):
            return [left, right]
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], comparators):
            return [left, *comparators]
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), given) if name in _TAKING_SIZES:
            return given
        case ast.keyword(name, value) if name in _SIZES:
            return [value]
        case ast.ClassDef(name) if name.endswith(("Defaults", "Losses")):
            return [field.value for field in node.body if isinstance(field, ast.AnnAssign)]
    return []


def moved(value: float, factor: float) -> float:
    """Scale a number. A share stays below 1, and a margin above it."""
    if isinstance(value, int):
        return round(value * factor)
    if value < 1:
        return value * factor / (1 + value * (factor - 1))
    return 1 + (value - 1) * factor if value < 2 else value * factor
