"""Turn fitted objects into plain data and back, so that saved models outlive the module layout."""

import copy
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

import torch

FORMAT_VERSION = 1

_Class = TypeVar("_Class", bound=type)
_CLASSES: dict[str, type] = {}
_KINDS: dict[type, str] = {}


def saved_as(kind: str) -> Callable[[_Class], _Class]:
    """Give a dataclass its name in saved models. The name and the fields are part of the format."""

    def register(cls: _Class) -> _Class:
        _CLASSES[kind], _KINDS[cls] = cls, kind
        return cls

    return register


def to_state(value: Any) -> dict[str, Any]:
    """Return `value` as versioned dictionaries, lists and arrays."""
    encoded: dict[int, Any] = {}  # What is shared, such as a backbone, stays shared.

    def encode(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return {"kind": "tensor", "array": item.detach().cpu().numpy()}
        if isinstance(item, torch.nn.Module) and not all(p.is_cpu for p in item.parameters()):
            return copy.deepcopy(item).cpu()  # So that it opens on a machine without a GPU.
        if type(item) in _KINDS:
            if id(item) not in encoded:
                parts = {field.name: encode(getattr(item, field.name)) for field in fields(item)}
                encoded[id(item)] = {"kind": _KINDS[type(item)], "fields": parts}
            return encoded[id(item)]
        if isinstance(item, dict):
            return {"kind": "dict", "fields": {key: encode(part) for key, part in item.items()}}
        return [encode(part) for part in item] if isinstance(item, list) else item

    content = encode(value)
    kinds = sorted({item["kind"] for item in encoded.values()})
    return {"format_version": FORMAT_VERSION, "kinds": kinds, "content": content}


def from_state(state: dict[str, Any], device: torch.device) -> Any:
    """Rebuild what `to_state` was given, with its tensors on `device`."""
    if state["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format version {state['format_version']}, and this "
            f"pyod-fold reads versions up to {FORMAT_VERSION}. Upgrade pyod-fold to open it."
        )
    decoded: dict[int, Any] = {}

    def decode(item: Any) -> Any:
        if isinstance(item, list):
            return [decode(part) for part in item]
        if not isinstance(item, dict):
            return item
        if item["kind"] == "tensor":
            return torch.tensor(item["array"], device=device)
        if id(item) not in decoded:
            parts = {key: decode(part) for key, part in item["fields"].items()}
            decoded[id(item)] = parts if item["kind"] == "dict" else _CLASSES[item["kind"]](**parts)
        return decoded[id(item)]

    return decode(state["content"])
