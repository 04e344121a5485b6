"""A user's torch module as a backbone, and Monte Carlo dropout for any network."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, Self

import torch
from torch import Tensor, nn

from ..data.windows import Windows
from .base import Backbone, Dropout, dropout_masks, spread

NETWORK_LOCK = threading.RLock()
"""Held around every pass: dropout hooks are state that threads would otherwise share."""

_LENGTH_ATTRIBUTES = ("window_size", "context_length", "input_chunk_length", "seq_len")
_USUAL_CONTEXT = 64


@dataclass
class Module(Backbone):
    """A trained module that maps (batch, context, channels) to (batch, horizon, channels)."""

    context: int
    horizon: int
    network: nn.Module

    @classmethod
    def freeze(cls, network: nn.Module, channels: int, context: int | None) -> Self:
        """Copy a module, and find by trial the context that it takes, unless that is given."""
        frozen = copy.deepcopy(network).eval()
        failure = None
        for length in [context] if context else _likely_contexts(frozen, channels):
            try:
                forecast = _run(frozen, torch.zeros(1, channels, 2, length, dtype=torch.float64))
                return cls(length, forecast.shape[-1], frozen)
            except (RuntimeError, ValueError) as error:
                failure = error
        raise ValueError(
            f"backbone must map a tensor of shape (batch, window_size, {channels}) to (batch, "
            f"horizon, {channels}). Set window_size to the length that it expects. It raised: "
            f"{failure}"
        ) from failure

    @property
    def uncertainty(self) -> str | None:
        """Where `variance` comes from."""
        return "dropout" if dropout_layers(self.network) else None

    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the module's output."""
        return _run(self.network, contexts)

    def variance(self, contexts: Tensor, at: Windows, dropout: Dropout) -> Tensor:
        """Return the variance over Monte Carlo dropout passes, if the module has dropout."""
        if not self.uncertainty:
            return super().variance(contexts, at, dropout)
        return dropout_variance(self.network, self.forecast, contexts, at, dropout)


def dropout_layers(network: nn.Module) -> list[nn.Dropout]:
    """Return the dropout layers that drop something."""
    return [layer for layer in network.modules() if isinstance(layer, nn.Dropout) and layer.p > 0]


def dropout_variance(
    network: nn.Module,
    forecast: Callable[[Tensor, Windows], Tensor],
    contexts: Tensor,
    at: Windows,
    dropout: Dropout,
) -> Tensor:
    """Return the variance over dropout passes whose masks all windows share."""
    with NETWORK_LOCK:
        # Networks put the batch on any axis. It is the one that differs between two batch sizes.
        shapes: list[list[torch.Size]] = []
        for size in (2, 3):
            shapes.append([])
            repeated = at.starts[:1].repeat(size)
            with _hooked(network, lambda _, output: shapes[-1].append(output.shape)):
                forecast(contexts[:1, :, [0] * size], Windows(at.block, at.length, repeated))
        shared = [
            tuple(a if a == b else 1 for a, b in zip(small, large, strict=True))
            for small, large in zip(*shapes, strict=True)
        ]

        calls = count()

        def drop(layer: nn.Dropout, output: Tensor) -> Tensor:
            call = next(calls)
            mask = dropout_masks(shared[call % len(shared)], layer.p, dropout.seed * 7919 + call)
            return output * mask.to(output)

        with _hooked(network, drop):
            return spread([forecast(contexts, at) for _ in range(dropout.passes)])


@contextmanager
def _hooked(network: nn.Module, hook: Callable[[Any, Tensor], Tensor | None]) -> Iterator[None]:
    with ExitStack() as hooks:
        for layer in dropout_layers(network):
            hooks.enter_context(layer.register_forward_hook(lambda of, _, output: hook(of, output)))
        yield


def _run(network: nn.Module, contexts: Tensor) -> Tensor:
    series, channels, batch, _ = contexts.shape
    held = chain(network.parameters(), network.buffers())
    dtype = next((tensor.dtype for tensor in held if tensor.is_floating_point()), torch.float32)
    with NETWORK_LOCK, torch.no_grad():
        inputs = contexts.permute(0, 2, 3, 1).flatten(0, 1).to(dtype).contiguous()
        output: Tensor = network.to(contexts.device)(inputs)
    if output.ndim == 3 and output.shape[2] != channels:
        raise ValueError(f"its output has shape {tuple(output.shape)}")
    return output.reshape(series, batch, -1, channels).permute(0, 3, 1, 2).to(contexts)


def _likely_contexts(network: nn.Module, channels: int) -> list[int]:
    declared = [getattr(network, name, None) for name in _LENGTH_ATTRIBUTES]
    widths = [layer.in_features for layer in network.modules() if isinstance(layer, nn.Linear)]
    lengths = [*declared, _USUAL_CONTEXT, *widths, *(width // channels for width in widths)]
    return [length for length in lengths if isinstance(length, int) and length > 0]
