"""Keep hold of Darts' torch networks, which its models drop when copied or pickled."""

import copy
from collections.abc import Iterator
from typing import Any

from darts.models.forecasting.forecasting_model import ForecastingModel
from torch import Tensor, nn


def networks_of(model: ForecastingModel) -> list[nn.Module | None]:
    """Return the network, if any, of a model and of each model inside it."""
    held = (getattr(member, "model", None) for member in _members(model))
    return [_copyable(network) if isinstance(network, nn.Module) else None for network in held]


def reattach(model: ForecastingModel, networks: list[nn.Module | None]) -> None:
    """Give a copy of a model the networks that `networks_of` found in the original."""
    for member, network in zip(_members(model), networks, strict=True):
        if network is not None and member.model is None:
            member.model = network


def _copyable(network: nn.Module) -> nn.Module:
    """Cut loose from autograd the activations that some networks keep, which cannot be copied."""
    kept = (value for layer in network.modules() for value in vars(layer).values())
    loose = {id(one): one.detach() for one in kept if isinstance(one, Tensor) and not one.is_leaf}
    return copy.deepcopy(network, loose) if loose else network


def _members(model: Any) -> Iterator[Any]:
    yield model
    for inner in (getattr(model, "model", None), *getattr(model, "forecasting_models", ())):
        if isinstance(inner, ForecastingModel):
            yield from _members(inner)
