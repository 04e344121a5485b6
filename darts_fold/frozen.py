"""A fitted Darts model, questioned as FOLD's backbone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from pyod_fold.core.backbones.base import Backbone, Dropout
from pyod_fold.core.backbones.module import NETWORK_LOCK, dropout_layers, dropout_variance
from pyod_fold.core.data.rows import Floats, Ints
from pyod_fold.core.data.windows import Windows

from .copies import freeze
from .covariates import Covariates, MissingCovariatesError, available, placed
from .frequency import Frequency
from .inspection import is_foundation, parts, reach_of, remembered
from .likelihoods import moments
from .networks import reattach
from .routes import ROUTES
from .statics import as_trained, in_model_order


@dataclass
class DartsBackbone(Backbone):
    """A private copy of a fitted Darts model."""

    context: int
    horizon: int
    model: Any
    networks: list[nn.Module | None]
    frequency: Frequency | None
    """None if the model has no use for time."""
    components: list[str]
    """The names of the data's columns, if they are known."""
    order: list[int]
    """The data's columns, in the order in which the model takes them."""
    location: Floats
    scale: Floats
    """The model reads `location + scale * context`."""
    covariate_names: dict[str, list[str]]
    static: pd.DataFrame | None
    """The static covariates of a series that comes without any, in the model's order."""
    route: str = "public"
    recalls_covariates: bool = True
    """Whether the covariates of the model's own fit stand in when none are given."""

    def __post_init__(self) -> None:
        reattach(self.model, self.networks)
        freeze(self.model)

    @property
    def uncertainty(self) -> str | None:
        """Where `variance` comes from."""
        if self.model.likelihood is not None:
            return "quantiles" if hasattr(self.model.likelihood, "quantiles") else "likelihood"
        affordable = self.route == "network" and not self.is_costly
        return "dropout" if affordable and dropout_layers(self.model.model) else None

    @property
    def is_costly(self) -> bool:
        """Whether this is a foundation model."""
        return is_foundation(self.model)

    def forecast(self, contexts: Tensor, at: Windows) -> Tensor:
        """Return the point forecast: a likelihood's mean, or the median of quantiles."""
        return self._series_by_series(lambda *one: self.moments(*one)[0], contexts, at)

    def variance(self, contexts: Tensor, at: Windows, dropout: Dropout) -> Tensor:
        """Return the variance from the likelihood, the quantiles or Monte Carlo dropout."""
        if self.uncertainty is None:
            return super().variance(contexts, at, dropout)
        if self.uncertainty == "dropout":
            passes = partial(dropout_variance, self.model.model, self.forecast, dropout=dropout)
            return self._series_by_series(passes, contexts, at)
        return self._series_by_series(lambda *one: self.moments(*one)[1], contexts, at)

    def moments(self, contexts: Tensor, at: Windows) -> list[Tensor]:
        """Return one series' forecasts and, if the model has a likelihood, their variance."""
        location, scale = (
            torch.tensor(each, device=contexts.device)[:, None, None]
            for each in (self.location, self.scale)
        )
        # A model that is built to skip rows reads contexts that end early.
        read = replace(at, length=at.length - self.model.output_chunk_shift)
        inputs = (location + scale * contexts[0, ..., : read.length])[self.order].permute(1, 2, 0)
        which, surroundings = zip(*self.covariates(read), strict=True)
        with NETWORK_LOCK:
            outputs = [
                ROUTES[self.route](self.model, inputs[own], around)
                for own, around in zip(which, surroundings, strict=True)
            ]
        output = torch.cat(outputs)[np.argsort(np.concatenate(which))]
        mean, *variance = (
            each.permute(2, 0, 1)[None, np.argsort(self.order).tolist()]
            for each in moments(self.model.likelihood, output)
            if each is not None
        )
        return [(mean - location) / scale, *(each / scale**2 for each in variance)]

    def covariates(self, at: Windows) -> list[tuple[Ints, Covariates]]:
        """Look up the covariates of one series' contexts, for each group that shares an index."""
        model, offered = self.model, at.block.covariates[0] or {}
        static = self._static(offered.get("static"))
        if self.frequency is None:
            index, stops = pd.RangeIndex(at.length + reach_of(model)), np.full(len(at), at.length)
            return [(np.arange(len(at)), Covariates(model, index, stops, {}, static))]
        sources = {
            kind: available(model, kind, offered, self.recalls_covariates, names)
            for kind, names in self.covariate_names.items()
        }
        ends = np.stack([at.starts, at.starts + at.length - 1])
        spans = at.block.times[0].cpu().numpy()[ends]
        groups = placed(model, self.frequency, sources, spans, at.block.clock, at.length)
        return [(which, replace(around, static=static)) for which, around in groups]

    def _static(self, offered: Any) -> pd.DataFrame | None:
        if not any(part.uses_static_covariates for part in parts(self.model)):
            return None
        own = in_model_order(offered, self.components, self.order)
        if (static := self.static if own is None else own) is None:
            raise MissingCovariatesError(
                "The backbone needs this series' static covariates. Pass a TimeSeries that has "
                "them, or covariates={'static': frame}."
            )
        return as_trained(static, remembered(self.model, "static_covariates"))

    def _series_by_series(
        self, run: Callable[[Tensor, Windows], Tensor], contexts: Tensor, at: Windows
    ) -> Tensor:
        """Each series has its own times and covariates, and none for its padding."""
        result = contexts.new_zeros(*contexts.shape[:-1], self.horizon)
        for number, length in enumerate(at.block.lengths):
            if count := int((at.starts + at.length <= length).sum()):
                own = slice(number, number + 1), slice(None), slice(count)
                result[own] = run(contexts[own], replace(at[:count], block=at.block.series(number)))
        return result
