"""Keep static covariates with their components."""

from typing import Any

import pandas as pd

from pyod_fold.reading import columns


def in_model_order(static: Any, components: list[str], order: list[int]) -> pd.DataFrame | None:
    """Return one row for all components, or a row for each in the order that the model takes.

    Rows go by their labels if those name the data's `components`, and otherwise by position.
    """
    if isinstance(static, pd.Series):
        return static.to_frame().T.infer_objects()
    if static is None or len(static) == 1:
        return static
    labels = columns.as_spelt(list(static.index), components)
    if labels and all(label in static.index for label in labels):
        static = static.loc[labels]
    if len(static) != len(order):
        raise ValueError(
            f"The static covariates have the rows {list(static.index)}. Give one row for all "
            "components, or one for each under its name."
        )
    return static.iloc[order]


def as_trained(static: pd.DataFrame, trained: pd.DataFrame | None) -> pd.DataFrame:
    """Put the columns in the order of those that the model was `trained` on, if it kept them."""
    if trained is None:
        return static
    if static.shape != trained.shape:
        raise ValueError(
            f"backbone was fitted on static covariates {list(trained.columns)} in "
            f"{len(trained)} rows, but got {list(static.columns)} in {len(static)}. Pass the same."
        )
    return static[list(trained.columns)] if set(static) == set(trained) else static


def shared_by(statics: list[pd.DataFrame | None]) -> pd.DataFrame | None:
    """Return the static covariates that all series have, or None if they differ."""
    first = statics[0]
    return first if first is not None and all(map(first.equals, statics)) else None
