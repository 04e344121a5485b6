"""Make the detectors known to a PyOD `ADEngine`."""

from typing import Any, TypeVar

_Engine = TypeVar("_Engine", bound=Any)

_DETECTORS = {
    "FOLD": (
        "Fold-bifurcation ODE detector",
        "Any time series, with one channel or many",
        "Forecast sensitivity and analogs at many time scales",
        "Weak on chaotic signals",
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


def register(engine: _Engine) -> _Engine:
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
    return engine
