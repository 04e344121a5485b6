"""VUS-PR, alarm quality, time and rank among the published methods, by track and family."""

from contextlib import suppress

import numpy as np
import pandas as pd

from pyod_fold import compare
from pyod_fold.comparison import Comparison

from .contenders import CONTENDERS, GROUPS
from .datasets import Labelled, folder_parser, leaderboard, load

SHOWN = [
    *("vus_pr", "test_vus_pr", "f1", "false_alarms", "caught"),
    *("event_recall", "event_precision", "delay", "seconds"),
]


def evaluate(names: list[str], series: list[Labelled], jobs: int, whole: bool) -> pd.DataFrame:
    """Return a row for each detector and series."""
    compared = compare(
        {name: CONTENDERS[name]() for name in names},
        {one.name: one.values for one in series},
        [one.labels for one in series],
        None if whole else [one.train_length for one in series],
        window=[one.window for one in series],
        details=True,
        n_jobs=jobs,
    )
    hits = {
        (name, one.name): _top_is_near(scores.to_numpy(), one)
        for one in series
        for name, scores in compared.scores[one.name].items()
    }
    results = compared.per_series.assign(top_hit=pd.Series(hits, dtype=float)).reset_index()
    facts = [(one.name, one.track, one.family, one.published) for one in series]
    return results.merge(pd.DataFrame(facts, columns=["series", "track", "family", "published"]))


def _top_is_near(scores: np.ndarray, one: Labelled) -> bool:
    """Apply the UCR archive's test: the top score after training is within 100 rows of a fault."""
    top = one.train_length + scores[one.train_length :].argmax()
    return bool(one.labels[max(0, top - 100) : top + 101].any())


def comparison(results: pd.DataFrame) -> Comparison:
    """Return some of `evaluate`'s rows as a comparison, whose means are over the same series."""
    return Comparison(results.set_index(["detector", "series"]), scores={})


def summary(results: pd.DataFrame, published: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Average by group, with each detector's place among the methods published for those series."""
    rows = {}
    means = {key: comparison(group).table for key, group in results.groupby(by)}
    for key, group in results.groupby([*by, "detector"]):
        mean = means[key[:-1]].loc[key[-1]]
        row = {"series": int(mean["n_series"]), "failed": group["error"].count(), **mean[SHOWN]}
        row["top_hit"], row["lookahead"] = group["top_hit"].mean(), group["lookahead"].max()
        ours = group[group["published"]].set_index("series")["vus_pr"].fillna(0)
        rivals = published.reindex(ours.index).dropna(axis=1)
        if not rivals.empty:
            # The leaderboard gives four decimals, so ties are judged at four.
            ranks = rivals.assign(ours=ours.round(4)).rank(axis=1, ascending=False).mean()
            row["mean_rank"] = ranks["ours"]
            row["place"] = f"{int(ranks.rank(method='min')['ours'])} of {len(ranks)}"
            best = rivals.mean().idxmax()
            row["best_published"] = f"{best} {rivals[best].mean():.3f}, rank {ranks[best]:.1f}"
        rows[key] = row
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=[*by, "detector"]))


def main() -> None:
    """Run from the command line."""
    parser = folder_parser(__doc__)
    choices = [*CONTENDERS, *GROUPS]
    parser.add_argument("--detectors", nargs="+", default=["FOLD"], choices=choices)
    parser.add_argument("--whole", action="store_true", help="fit on all rows, anomalies included")
    parser.add_argument("--save", help="write the results for each series to this CSV")
    options = parser.parse_args()

    names = [name for chosen in options.detectors for name in GROUPS.get(chosen, [chosen])]
    results = evaluate(names, load(options), options.jobs, options.whole)
    if options.save:
        results.to_csv(options.save, index=False)
    published = leaderboard(options.folder)
    for by in (["track", "family"], ["published", "track"]):
        print(summary(results, published, by).round(3).to_string(na_rep=""), end="\n\n")
    for track, group in results.groupby("track"):
        with suppress(ValueError):  # A single series has no interval.
            intervals = comparison(group).intervals().round(3).to_string()
            print(f"VUS-PR on {track}, 95% intervals:\n{intervals}", end="\n\n")
    for failure in results.dropna(subset="error").itertuples():
        print(f"{failure.detector} failed on {failure.series}: {failure.error}")


if __name__ == "__main__":
    main()
