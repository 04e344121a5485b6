"""The pickled form of detectors, scorers and streams."""

from importlib import import_module
from typing import Any

from .core.state import from_state, to_state
from .parameters import pick_device


def is_darts(value: Any) -> bool:
    """Tell whether a value is one of Darts' objects, without importing Darts."""
    return any(cls.__module__.startswith("darts.") for cls in type(value).__mro__)


def pack(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an object's attributes as versioned plain data."""
    state = to_state(attributes)
    if is_darts(backbone := attributes.get("backbone")):
        state["networks"] = import_module("darts_fold.networks").networks_of(backbone)
    state["device"] = str(attributes.get("device", "auto"))
    return state


def unpack(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes that `pack` was given."""
    if "darts_backbone" in state.get("kinds", ()):
        import_module("darts_fold.backbone")
    attributes: dict[str, Any] = from_state(state, pick_device(state.get("device", "auto")))
    if "networks" in state:
        import_module("darts_fold.networks").reattach(attributes["backbone"], state["networks"])
    return attributes
