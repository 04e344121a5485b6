"""Have the user's backbone forecast each row from the rows before it."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from .backbones.base import Backbone
from .data.block import Block
from .data.rows import Floats, Rows
from .data.scaler import hold_last
from .data.windows import Windows


@dataclass(frozen=True)
class Lookback:
    """The last rows that a backbone has read, with their gaps filled."""

    rows: Rows
    stop: int
    """The number of the row that comes next."""


@dataclass(frozen=True)
class Foresight:
    """A backbone in the user's units."""

    backbone: Backbone
    columns: list[int]
    """Those of its columns that are scored."""

    @torch.inference_mode()
    def ahead(
        self, rows: Rows, before: Lookback | None, device: torch.device
    ) -> tuple[Rows, Lookback]:
        """Return rows with their forecasts, which are NaN until there is a whole context."""
        context, stride = self.backbone.context, self.backbone.stride
        read = Rows(rows.backbone_inputs, rows.times, rows.clock, covariates=rows.covariates)
        stop = len(rows) + (before.stop if before else 0)
        read = read.following(before.rows if before and before.rows.clock == rows.clock else None)
        block, first = _block(read, stop, device), stop - len(read)

        # Forecasts start on multiples of the stride, so that it is the same how rows are split.
        origins = np.arange((stop - len(rows)) // stride * stride, stop, stride)
        starts = origins - context - first
        is_whole = starts >= int(block.values.isnan().any(1).sum())
        forecasts = np.full((len(origins), stride, len(self.columns)), np.nan)
        if is_whole.any():
            forecasts[is_whole] = self._forecast(Windows(block, context, starts[is_whole]))
        own = forecasts.reshape(-1, len(self.columns))[(stop - len(rows)) % stride :][: len(rows)]
        kept = replace(read, values=block.values[0].T.cpu().numpy(), covariates=None)
        return replace(rows, forecasts=own), Lookback(
            kept[-context - stride :].following(None), stop
        )

    def _forecast(self, contexts: Windows) -> Floats:
        backbone = self.backbone
        forecasts = contexts.map(lambda at: backbone.forecast(at.values, at), backbone.at_once)
        return forecasts[0, self.columns, :, : backbone.stride].permute(1, 2, 0).cpu().numpy()


def _block(rows: Rows, stop: int, device: torch.device) -> Block:
    raw = torch.from_numpy(rows.values.T[None]).to(device)
    values, none = hold_last(raw, raw.isnan(), raw[..., :1]), raw.new_zeros(1, 1, len(rows)).bool()
    times = np.arange(stop - len(rows), stop) if rows.times is None else rows.times
    signals = values, none, none, none[None], torch.from_numpy(times[None]).to(device)
    place = np.array([stop - len(rows)]), np.array([len(rows)])
    return Block(*place, *signals, rows.clock, None, [rows.covariates])
