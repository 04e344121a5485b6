"""Sort out the keywords that scorers take."""

from typing import Any

from pyod_fold.core.fit import SHORTEST_WINDOW


def sized(parameters: dict[str, Any]) -> dict[str, Any]:
    """Take Darts' `window` for `window_size`. One too short to hold a shape leaves it automatic."""
    if "window" not in parameters:
        return parameters
    if "window_size" in parameters:
        raise ValueError("window and window_size mean the same. Give only one.")
    others = dict(parameters)
    window = others.pop("window")
    return others | {"window_size": "auto" if window in range(1, SHORTEST_WINDOW) else window}


def covariates_and_rules(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Tell the covariates among keywords from the rules for alarms."""
    covariates = {name: value for name, value in options.items() if name.endswith("_covariates")}
    return covariates, {name: value for name, value in options.items() if name not in covariates}
