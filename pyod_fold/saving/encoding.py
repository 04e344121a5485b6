"""Turn fitted objects into dictionaries, lists and arrays, and back.

An object of the schema becomes `{"kind": ..., "fields": {...}}`. The user's own objects are left
for pickle.
"""

import copy
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from ..core.ambient import plain_torch
from .schema import RECORDS

_KINDS = {record.path: kind for kind, record in RECORDS.items()}
_DTYPES = {
    resolve_name(path): kind for path, kind in _KINDS.items() if path.split(":")[1].isupper()
}


def encode(value: Any) -> Any:
    """Return `value` as plain data."""
    encoded: dict[int, Any] = {}  # What is shared, such as a backbone, stays shared.

    def plain(item: Any) -> Any:
        if isinstance(item, torch.Tensor):
            return {"kind": "tensor", "array": item.detach().cpu().numpy()}
        if isinstance(item, torch.nn.Module) and not all(p.is_cpu for p in item.parameters()):
            return copy.deepcopy(item).cpu()  # So that it opens on a machine without a GPU.
        if isinstance(item, np.ndarray) and item.dtype in _DTYPES:
            names = RECORDS[_DTYPES[item.dtype]].attributes.items()
            fields = {saved: item[name].copy() for saved, name in names}
            return {"kind": _DTYPES[item.dtype], "fields": fields}
        if isinstance(item, np.ndarray):  # A monitor goes on changing its own.
            return item.copy()
        if kind := _KINDS.get(f"{type(item).__module__}:{type(item).__name__}"):
            if id(item) not in encoded:
                names = RECORDS[kind].attributes.items()
                fields = {saved: plain(getattr(item, attribute)) for saved, attribute in names}
                encoded[id(item)] = {"kind": kind, "fields": fields}
            return encoded[id(item)]
        if isinstance(item, dict):
            return {"kind": "dict", "fields": {key: plain(part) for key, part in item.items()}}
        return [plain(part) for part in item] if isinstance(item, list) else item

    return plain(value)


@plain_torch()
def decode(content: Any, device: torch.device) -> Any:
    """Rebuild what `encode` was given, with its tensors on `device`."""

    def build(kind: str, fields: dict[str, Any]) -> Any:
        if kind == "dict":
            return fields
        path, attributes = RECORDS[kind]
        if isinstance(made := resolve_name(path), np.dtype):
            # The first field gives the shape, and any that a migration leaves out are 0.
            array = np.zeros(next(iter(fields.values())).shape, made)
            for saved, values in fields.items():
                array[attributes[saved]] = values
            return array
        return made(**{name: fields[saved] for saved, name in attributes.items()})

    return rebuilt(content, build, lambda item: torch.tensor(item["array"], device=device))


def rebuilt(
    content: Any, record: Callable[[str, dict[str, Any]], Any], tensor: Callable[[Any], Any]
) -> Any:
    """Replace each tensor and record of plain data, innermost first, and each only once."""
    done: dict[int, Any] = {}

    def visit(item: Any) -> Any:
        if isinstance(item, list):
            return [visit(part) for part in item]
        if not isinstance(item, dict):
            return item
        if item["kind"] == "tensor":
            return tensor(item)
        if id(item) not in done:
            fields = {key: visit(part) for key, part in item["fields"].items()}
            done[id(item)] = record(item["kind"], fields)
        return done[id(item)]

    return visit(content)
