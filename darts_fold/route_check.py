"""Take a fast route only if it gives what the public `predict` gives."""

import warnings
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pyod_fold.core.data.block import Block
from pyod_fold.core.data.rows import Rows
from pyod_fold.core.data.windows import Windows

from .frozen import DartsBackbone
from .inspection import dtype_of
from .routes import fast_route

_OF_A_STEP = 1e-3
_ROUNDINGS = 16


def on_fastest_route(backbone: DartsBackbone, rows: Rows, values: Tensor) -> DartsBackbone:
    """Compare the routes on some of the `values` of `rows`, and warn if the slow one must do."""
    at = sample_windows(backbone, rows, values)
    expected = backbone.moments(at.values, at)
    fast = replace(backbone, route=fast_route(backbone.model))
    try:
        if _agree(backbone, fast.moments(at.values, at), expected, values):
            return fast
        reason = "gave other forecasts"
    except Exception as error:  # The model's internals are not the ones that the route knows.
        reason = f"raised {error!r}"
    warnings.warn(
        f"The backbone, a {type(backbone.model).__name__}, will run through predict(), which is "
        f"20 to 80 times slower, because calling it in batches {reason}.",
        stacklevel=2,
    )
    return backbone


def sample_windows(backbone: DartsBackbone, rows: Rows, values: Tensor) -> Windows:
    """Return a few contexts from all over `values`."""
    length = values.shape[-1]
    if length < backbone.context:
        raise ValueError(f"The backbone reads {backbone.context} rows, but a series has {length}.")
    nothing = torch.zeros(1, 1, length, dtype=torch.bool)
    times = torch.arange(length) if rows.times is None else torch.tensor(rows.times[:length])
    signals = values, nothing, nothing, nothing[None], times[None]
    block = Block(np.array([0]), np.array([length]), *signals, rows.clock, None, [rows.covariates])
    spread = np.linspace(0, length - backbone.context, 4).astype(int)
    # Two are neighbours, which share an index: that can change what encoders give.
    return Windows(block, backbone.context, np.unique([*spread, min(1, spread[-1])]))


def _agree(
    backbone: DartsBackbone, found: list[Tensor], expected: list[Tensor], values: Tensor
) -> bool:
    """Hold each channel to a share of its own usual step, or to the rounding at its own level."""
    steps = values.diff().abs().mean(-1)
    # A channel that never moves is measured in ones, as the probe does.
    level = values.abs().mean(-1) + values.new_tensor(np.abs(backbone.location / backbone.scale))
    rounding = _ROUNDINGS * float(np.finfo(dtype_of(backbone.model)).eps) * level
    tolerance = (_OF_A_STEP * steps.where(steps > 0, 1) + rounding)[..., None, None]
    ours, theirs = (
        torch.stack([mean, *(each.sqrt() for each in variance)]) / tolerance
        for mean, *variance in (found, expected)
    )
    return ours.shape == theirs.shape and torch.allclose(ours, theirs, 0, 1, equal_nan=True)
