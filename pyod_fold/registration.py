"""Make the detectors known to a PyOD `ADEngine`."""

from functools import partial
from typing import Any

from .base import Detector

_FEWER, _MORE = 0.5, 1.5  # The engine's own factors.
_LEAST_RISE = 0.001
_NONE = 1e-300  # A contamination that flags no training row. It cannot be 0.

_DETECTORS = {
    "FOLD": (
        "Fold-bifurcation ODE detector",
        "Any time series, with one channel or many",
        "Forecast sensitivity and analogs at many time scales",
        "Weak on human gait",
    ),
    "CyFA": (
        "Cycle Feature Alignment",
        "Time series with a few recurring patterns",
        "A small model, whatever the training length",
        "Weak on very varied normal behaviour",
    ),
    "SpectralCyFA": (
        "Cyclic Frequency Adaptation",
        "Vibration and other cyclic signals",
        "Indifferent to phase",
        "Places a fault only to within a window",
    ),
}


def register[Engine: Any](engine: Engine) -> Engine:
    """Add the three detectors to one engine's knowledge base, and return the engine.

    Examples
    --------
    >>> from pyod.utils.ad_engine import ADEngine
    >>> register(ADEngine()).explain_detector("FOLD")["class_path"]
    'pyod_fold.FOLD'
    """
    for name, (full_name, best_for, strength, weakness) in _DETECTORS.items():
        engine.kb.algorithms[name] = {
            "class_path": f"pyod_fold.{name}",
            "full_name": full_name,
            "status": "shipped",
            "data_types": ["time_series"],
            "category": "time_series",
            "complexity": {"time": "O(n * d)", "space": "O(n * d)"},
            "strengths": [strength, "Label-free threshold", "Live scoring"],
            "weaknesses": [weakness, "Requires PyTorch"],
            "best_for": best_for,
            "avoid_when": "Rows are not in time order",
            "benchmark_refs": [],
            "benchmark_rank": {},
            "paper": {},
            "default_params": {},
            "preprocessing_mode": "internal",
            "requires": ["torch"],
        }
    engine.suggest_next_step = partial(_suggest_next_step, engine)
    engine.iterate = partial(_iterate, engine)
    return engine


# The engine takes a detector without a stated contamination to flag a tenth of the rows, and never
# suggests under a hundredth. Ours flag far fewer, so its "fewer" would flag more.


def _suggest_next_step(engine: Any, result: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    """Suggest what the engine does, with a contamination that starts from the share flagged."""
    step = type(engine).suggest_next_step(engine, result, *args, **kwargs)
    if not isinstance(result.get("detector"), Detector) or "threshold_adjustment" not in step:
        return step
    change, share = step["threshold_adjustment"], result["anomaly_ratio"]
    if not (wanted := _moved(share, change["direction"] == "increase")):
        return {"action": "done", "reason": "No row is flagged, so none can be a false positive."}
    change |= {"current_contamination": share, "suggested_contamination": wanted}
    return step | {"reason": f"{share:.2%} of rows are flagged. Try contamination={wanted:.2g}."}


def _iterate(engine: Any, state: Any, feedback: Any) -> Any:
    """Iterate as the engine does. Its own proposal moves each of our detectors from its share."""
    is_proposed = feedback == state.next_action.get("proposed_change")
    if not (is_proposed and feedback["action"] == "adjust_contamination"):
        return type(engine).iterate(engine, state, feedback)
    stated = state.plans[0].get("params", {}).get("contamination", 0.1)
    rises = feedback["value"] == min(_MORE * stated, 0.5)
    results = (each for each in state.results if isinstance(each.get("detector"), Detector))
    wanted = {each["detector_name"]: _moved(each["anomaly_ratio"], rises) for each in results}
    state = type(engine).iterate(engine, state, feedback)
    for plan in state.plans:
        if (share := wanted.get(plan["detector_name"])) is not None:
            plan["params"]["contamination"] = share or _NONE
    return state


def _moved(share: float, rises: bool) -> float:
    return min(max(_MORE * share, share + _LEAST_RISE), 0.5) if rises else _FEWER * share
