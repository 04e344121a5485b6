"""Write each series' scores and measures as TSB-AD's own runs do, for its leaderboard."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score, roc_auc_score

from pyod_fold.metrics import vus_pr

from .contenders import CONTENDERS
from .datasets import read_official

_TRACKS = {"U": "uni", "M": "multi"}


def run(detector: str, path: Path, out: Path) -> tuple[str, dict[str, object]]:
    """Fit on a series' training rows, save the scores of all, and return its track and measures."""
    series, started = read_official(path), time.perf_counter()
    fitted = CONTENDERS[detector]().fit(series.values[: series.train_length])
    scores = fitted.decision_function(series.values)
    seconds, track = time.perf_counter() - started, _TRACKS[series.track]
    (folder := out / "score" / track / detector).mkdir(parents=True, exist_ok=True)
    np.save(folder / f"{path.stem}.npy", scores)
    return track, {
        "file": path.name,
        "Time": seconds,
        "AUC-PR": average_precision_score(series.labels, scores),
        "AUC-ROC": roc_auc_score(series.labels, scores),
        "VUS-PR": vus_pr(series.labels, scores, series.window),
    }


def main(arguments: list[str] | None = None) -> None:
    """Run from the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds TSB-AD's CSVs")
    parser.add_argument("out", type=Path, help="gets score/ and metrics/")
    parser.add_argument("--files", type=Path, help="a list such as TSB-AD-U-Eva.csv")
    parser.add_argument("--detector", default="FOLD", choices=CONTENDERS)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args(arguments)

    paths = {path.name: path for path in sorted(options.folder.rglob("*_tr_*.csv"))}
    names = pd.read_csv(options.files)["file_name"].tolist() if options.files else list(paths)
    if (missing := [name for name in names if name not in paths]) or not names:
        raise SystemExit(f"{options.folder} lacks {missing[:3] or "TSB-AD's CSVs"}.")
    tasks = (delayed(run)(options.detector, paths[name], options.out) for name in names)
    tracks, rows = zip(*Parallel(options.jobs)(tasks), strict=True)
    for track, table in pd.DataFrame(rows).groupby(np.array(tracks)):
        (folder := options.out / "metrics" / track).mkdir(parents=True, exist_ok=True)
        table.to_csv(folder / f"{options.detector}.csv", index=False)
        print(f"{track}: VUS-PR {table['VUS-PR'].mean():.3f} on {len(table)} series")


if __name__ == "__main__":
    main()
