"""The pickled form of detectors, scorers and streams: plain, versioned data."""

from typing import Any

lazy from darts_fold.networks import networks_of, reattach

from ..hosts import is_darts
from ..parameters import pick_device
from .encoding import decode, encode
from .migrations import FORMAT_VERSION, migrated
from .schema import ATTRIBUTES

__all__ = ["FORMAT_VERSION", "on_cpu", "pack", "unpack"]

_SAVED_NAMES = {attribute: saved for saved, attribute in ATTRIBUTES.items()}


def pack(attributes: dict[str, Any]) -> dict[str, Any]:
    """Return an object's attributes in the current format."""
    content = encode({_SAVED_NAMES.get(name, name): value for name, value in attributes.items()})
    model = attributes.get("_model")
    device = str(model.device if model else attributes.get("device", "auto"))
    state = {"format_version": FORMAT_VERSION, "content": content, "device": device}
    if is_darts(backbone := attributes.get("backbone")):
        state["networks"] = networks_of(backbone)
    return state


def on_cpu[Fitted](fitted: Fitted) -> Fitted:
    """Return a copy with its tensors on the CPU."""
    return decode(encode(fitted), pick_device("cpu"))


def unpack(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes that `pack` was given, in this release or an earlier one."""
    saved = decode(
        migrated(state["content"], state["format_version"]), pick_device(state["device"])
    )
    if "networks" in state:
        reattach(saved["backbone"], state["networks"])
    return {ATTRIBUTES.get(name, name): value for name, value in saved.items()}
