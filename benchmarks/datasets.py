"""Read a folder of labelled series: indexed .npz files, or the official TSB-AD CSVs."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pyod_fold.metrics import vus_window


@dataclass(frozen=True)
class Labelled:
    """One series and its protocol."""

    name: str
    family: str
    values: np.ndarray
    labels: np.ndarray
    train_length: int
    window: int
    published: bool

    @property
    def track(self) -> str:
        """U for univariate, M for multivariate."""
        return "U" if self.values.shape[1] == 1 else "M"


def folder_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options that choose series."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path, help="holds index.csv and series/, or TSB-AD's CSVs")
    parser.add_argument(
        "--published", action="store_true", help="only series with published figures"
    )
    parser.add_argument("--track", choices=["U", "M"])
    parser.add_argument("--max-rows", type=int, default=10**9)
    parser.add_argument("--sample", type=int, help="this many series, evenly spread by name")
    parser.add_argument("--jobs", type=int, default=-1)
    return parser


def load(options: argparse.Namespace) -> list[Labelled]:
    """Return the series that the options choose."""
    folder = options.folder
    found = _indexed(folder) if (folder / "index.csv").exists() else _official(folder)
    chosen = sorted(
        (
            one
            for one in found
            if len(one.values) <= options.max_rows
            and options.track in (None, one.track)
            and (one.published or not options.published)
        ),
        key=lambda one: one.name,
    )
    if not chosen:
        raise SystemExit(f"No series in {folder} match these options.")
    count = min(options.sample or len(chosen), len(chosen))
    return [chosen[position] for position in np.linspace(0, len(chosen) - 1, count).astype(int)]


def leaderboard(folder: Path) -> pd.DataFrame:
    """Return the published VUS-PR by series and method, which is empty without published.csv."""
    path = folder / "published.csv"
    return pd.read_csv(path, index_col=0) if path.exists() else pd.DataFrame()


def recordings(folder: Path, family: str) -> Iterator[tuple[pd.DataFrame, np.ndarray, int]]:
    """Yield the data, labels and training length in each FAMILY_NAME.npz."""
    for path in sorted(folder.glob(f"{family}_*.npz")):
        with np.load(path) as file:
            data = pd.DataFrame(file["values"].astype(float), file.get("times"))
            yield data, file["labels"] > 0, int(file["train_length"])


def _indexed(folder: Path) -> list[Labelled]:
    series = []
    for row in pd.read_csv(folder / "index.csv").itertuples():
        with np.load(folder / "series" / f"{row.name}.npz") as arrays:
            values, labels = arrays["values"].reshape(row.length, -1), arrays["labels"]
        protocol = row.train_length, row.vus_window, row.published
        series.append(Labelled(row.name, row.family, values.astype(float), labels, *protocol))
    return series


def read_official(path: Path) -> Labelled:
    """Read one of TSB-AD's CSVs, whose name gives its family and its training length."""
    frame = pd.read_csv(path).dropna()
    labels, values = frame.pop("Label").to_numpy(int), frame.to_numpy(float)
    protocol = int(re.search(r"_tr_(\d+)", path.stem)[1]), vus_window(values), True
    return Labelled(path.stem, path.stem.split("_")[1], values, labels, *protocol)


def _official(folder: Path) -> list[Labelled]:
    series, listed = map(read_official, folder.rglob("*_tr_*.csv")), leaderboard(folder).index
    return [replace(one, published=listed.empty or one.name in listed) for one in series]
