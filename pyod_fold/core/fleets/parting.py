"""Take one channel out of a model whose channels were kept apart, as a model of its own."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from ..data.fingerprints import salt
from ..expectation.calendar import Calendar, Season
from ..expectation.cycles import Cycles
from ..expectation.model import Expectation
from ..model import Model
from ..stress.term import View
from ..views.analogs import ShapeDistance
from ..views.neighbours.exclusion import ExclusionZones
from ..views.noise import MahalanobisDistance


def parted(model: Model, channel: int) -> Model:
    """Return the intake and the terms that a channel gets if it is fitted alone."""

    def own(part: Any, place: int = channel) -> Any:
        """Copy what a record's (1, channels, ...) tensors hold at `place`, and share the rest."""
        match part:
            case Tensor() if part.ndim > 2:
                return part[:, place : place + 1].clone()
            case list():
                return [own(each, place) for each in part]
            case ExclusionZones(fingerprints, overlaps, starts):
                mine = fingerprints.reshape(model.channels, -1)[channel]
                return ExclusionZones(mine - salt(np.array([channel])), overlaps, starts)
            case ShapeDistance(channels, amplitude, offset, index):
                rest = own([amplitude, offset, index], channels.tolist().index(channel))
                return ShapeDistance(channels.new_zeros(1), *rest)
        if is_dataclass(part) and not isinstance(part, type):
            return type(part)(*(own(getattr(part, each.name), place) for each in fields(part)))
        return part

    expectation, scaler = _expectation(model.intake.expectation, channel), own(model.intake.scaler)
    intake = replace(model.intake, expectation=expectation, scaler=scaler, is_apart=False)
    terms = [own(term) for term in model.terms if _reads(term.view, channel)]
    return replace(model, intake=intake, terms=terms, signal=own(model.signal))


def _reads(view: View, channel: int) -> bool:
    """Each channel has only one of the two views of shape."""
    if isinstance(view, MahalanobisDistance):
        return bool(view.whitening[0][:, channel].any())
    return not isinstance(view, ShapeDistance) or channel in view.channels.tolist()


def _expectation(whole: Expectation, channel: int) -> Expectation:
    own, cycles = [channel], whole.cycles.only(whole.cycles.channels == channel)
    slots = round(cycles.cycles["period"].max(initial=0))
    return replace(
        whole,
        location=whole.location[own],
        scale=whole.scale[own],
        sensors=whole.sensors[own],
        calendar=_calendar(whole.calendar, channel),
        cycles=Cycles(0 * cycles.channels, cycles.cycles, cycles.templates[:, :slots].copy()),
        forecasters=whole.forecasters[own],
    )


def _calendar(whole: Any, channel: int) -> Calendar | None:
    if not (whole and whole.follows[channel]):
        return None
    own = [channel]
    seasons = [Season(s.name, s.means[own]) for s in whole.seasons if s.means[channel].any()]
    return replace(whole, seasons=seasons, follows=whole.follows[own], growth=whole.growth[own])
