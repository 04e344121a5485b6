"""Series with a model each, through the engine in one batch.

A model's tensors have a first axis of length 1, which a batch's series share. Models of one build
are stacked along it, and then each series meets its own.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import engine
from ..data.batch import Batch
from ..data.block import Block
from ..data.rows import Ints
from ..expectation.evidence import Evidence
from ..model import Model
from ..output import Output
from ..stress.term import FittedTerm
from ..views.analogs import FeatureDistance, ShapeDistance
from ..views.cross_fit import CrossFit
from ..views.level import Level
from ..views.neighbours.index import NeighbourIndex
from ..views.noise import MahalanobisDistance
from ..views.sensitivity import LinearSensitivity
from .indexes import Indexes, Stored
from .pieces import Pieces
from .shapes import Shapes
from .zones import CrossFits

_VIEWS = FeatureDistance | ShapeDistance | Level | MahalanobisDistance | LinearSensitivity
_READ = slice(Evidence.PLAIN, Evidence.EXPLAINED + 1)  # Of past rows, for risk and not for plots.
_PARTS = Tensor | NeighbourIndex | CrossFit | Indexes | CrossFits


def build_of(state: engine.State) -> Hashable:
    """Return what models must have in common to be stacked, or None if this one cannot be."""
    model, intake, drift = state.model, state.model.intake, state.model.adaptation
    is_plain = model.signal is not None and intake.is_light
    views_fit = model.terms and all(isinstance(term.view, _VIEWS) for term in model.terms)
    if not (is_plain and views_fit and model.flagging) or intake.expectation.outside:
        return None
    terms = tuple(
        (type(term.view), term.grid, term.weight, drift and drift.every(term.grid.stride))
        for term in model.terms
    )
    clocks = intake.spacing.clock, state.history.clock
    spacing = *clocks, intake.spacing.is_even, intake.spacing.loses_rows
    return terms, spacing, model.dynamics, model.lookahead, model.reach, model.window


class Stack:
    """The models and states of series that are of one build. It changes as they go on."""

    @torch.inference_mode()
    def __init__(self, states: Sequence[engine.State]) -> None:
        models = [state.model for state in states]
        self._signals = Pieces.of(
            [m.signal.numpy().ravel() for m in models if m.signal is not None]
        )
        alike = zip(*(model.terms for model in models), strict=True)
        self.terms = [_stacked_term(terms, self._signals) for terms in alike]
        self.seen = np.concatenate([state.seen for state in states])
        self._model = replace(models[0], terms=self.terms)
        self._scaler = _mapped(torch.cat, [model.intake.scaler for model in models])
        self._thresholds = np.array([m.flagging.threshold for m in models if m.flagging])
        spacings = (model.intake.spacing for model in models)
        self._pauses = np.array([(each.step, each.outage) for each in spacings])
        self._carried = _mapped(torch.cat, [_carried(state) for state in states])

    @torch.inference_mode()
    def step(self, series: Ints, batch: Batch) -> tuple[Output, Tensor]:
        """Take in judged rows of some `series`, in ascending order. Return the causal risk too."""
        is_all = len(series) == len(self.seen)

        def picked(item: Any) -> Any:
            return item if is_all else _mapped(lambda parts: _picked(parts[0], series), [item])

        model, (step, outage) = self._model, self._pauses[series].T
        assert model.flagging
        spacing = replace(model.intake.spacing, step=step, outage=outage, silence=outage)
        thresholds = torch.from_numpy(self._thresholds[series, None, None])
        model = replace(
            model,
            intake=replace(model.intake, spacing=spacing, scaler=picked(self._scaler)),
            terms=picked(self.terms),
            flagging=replace(model.flagging, threshold=thresholds),
        )
        before = self._state(model, picked(self._carried), series, series)
        state, output, causal = engine.causal_step(before, batch)
        self.seen[series] = state.seen
        _mapped(partial(_overwrite, series), [self._carried, _carried(state)])
        return output, causal

    def own(self, number: int, model: Model) -> engine.State:
        """Return a copy of one series' state, with its own terms back in its `model`."""
        terms, carried = _mapped(
            lambda parts: _own(parts[0], number), [[self.terms, self._carried]]
        )
        signal = torch.from_numpy(self._signals.own(number))[None, None]
        model = replace(model, terms=terms, signal=signal)
        return self._state(model, carried, np.array([number]), None)

    def _state(
        self, model: Model, carried: list[Any], series: Ints, owners: Ints | None
    ) -> engine.State:
        unread = 0, 0, 0, 0, _READ.start, len(Evidence) - _READ.stop
        history: Block = replace(
            carried[0],
            evidence=torch.nn.functional.pad(carried[0].evidence, unread),
            first_rows=self.seen[series] - model.history,
            lengths=np.full(len(series), model.history),
            covariates=[None] * len(series),
            owners=owners,
        )
        # The rows come judged, so the engine never reads this state of the expectation.
        return engine.State(model, model.intake.expectation.start(0), history, *carried[1:])


def _carried(state: engine.State) -> list[Any]:
    history = replace(state.history, evidence=state.history.evidence[:, _READ], covariates=[])
    return [history, state.terms, state.stress, state.z, state.risk, state.causal]


def _mapped(change: Callable[[Any], Any], items: Sequence[Any]) -> Any:
    """Walk like records in step, and `change` the parts in which series differ."""
    first = items[0]
    if isinstance(first, _PARTS):
        return first if isinstance(first, Tensor) and first.ndim < 2 else change(items)
    if isinstance(first, list):
        return [_mapped(change, parts) for parts in zip(*items, strict=True)]
    if not (names := getattr(first, "__dataclass_fields__", None)):
        return first
    return type(first)(*(_mapped(change, [getattr(each, n) for each in items]) for n in names))


def _stacked_term(terms: Sequence[FittedTerm], signals: Pieces) -> FittedTerm:
    views: list[Any] = [term.view for term in terms]
    source = signals, terms[0].grid.length

    def stacked(parts: Sequence[Any]) -> Any:
        if isinstance(parts[0], Tensor):
            return torch.cat(list(parts))
        if isinstance(parts[0], CrossFit):
            return CrossFits.of(parts, *source)
        are_shapes = isinstance(views[0], ShapeDistance)
        keys = Shapes.of(views, *source) if are_shapes else Stored.of(parts)
        return Indexes.of(parts, keys, *source)

    return _mapped(stacked, terms)


def _picked(part: Any, series: Ints) -> Any:
    """Indexes stay whole, and each series finds its own by the block's `owners`."""
    return part.index_select(0, torch.from_numpy(series)) if isinstance(part, Tensor) else part


def _overwrite(series: Ints, parts: Sequence[Tensor]) -> None:
    """Keep the stack's own arrays. Large ones that are replaced at each step fragment the heap."""
    whole, new = parts
    if new is not whole:
        whole.index_copy_(0, torch.from_numpy(series), new)


def _own(part: Any, number: int) -> Any:
    return part[number : number + 1].clone() if isinstance(part, Tensor) else part.own(number)
