"""Take one series out of a model of several that lie side by side, as a model of its own."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from ..data.fingerprints import salt
from ..data.rows import Ints
from ..expectation.calendar import Calendar, Season
from ..expectation.cycles import Cycles
from ..expectation.driving import Links
from ..expectation.joint import Joint
from ..expectation.model import Expectation
from ..model import Model
from ..stress.term import View
from ..views.analogs import ShapeDistance
from ..views.neighbours.exclusion import ExclusionZones
from ..views.noise import MahalanobisDistance
from ..views.relation import Relation


def parted(model: Model, channels: slice) -> Model:
    """Return the intake and the terms that a series' `channels` get if it is fitted alone."""
    width = channels.stop - channels.start
    number = channels.start // width

    def own(part: Any, places: Any = channels) -> Any:
        """Copy what a record's (1, channels, ...) tensors hold at `places`, and share the rest."""
        match part:
            case Tensor() if part.ndim > 2:
                return part[:, places].clone()
            case list():
                return [own(each, places) for each in part]
            case ExclusionZones(fingerprints, overlaps, starts):
                mine = fingerprints.reshape(model.channels // width, -1)[number]
                return ExclusionZones(mine - salt(np.array([number])), overlaps, starts)
            case ShapeDistance(chosen, amplitude, offset, index):
                kept = _among(chosen, channels)
                rest = own([amplitude, offset, index], kept)
                return ShapeDistance(chosen[kept] - channels.start, *rest)
            case Relation(location, weights, kinds):
                inputs = slice(channels.start * kinds, channels.stop * kinds)
                mine = weights[:, channels, inputs].clone()
                return replace(part, location=own(location, inputs), weights=mine)
        if is_dataclass(part) and not isinstance(part, type):
            return type(part)(*(own(getattr(part, each.name), places) for each in fields(part)))
        return part

    expectation, scaler = _expectation(model.intake.expectation, channels), own(model.intake.scaler)
    intake = replace(model.intake, expectation=expectation, scaler=scaler, company=None)
    terms = [own(term) for term in model.terms if _reads(term.view, channels)]
    return replace(model, intake=intake, terms=terms, signal=own(model.signal))


def _among(numbers: Ints | Tensor, channels: slice) -> Any:
    return (channels.start <= numbers) & (numbers < channels.stop)


def _reads(view: View, channels: slice) -> bool:
    """Each channel has only one of the two views of shape, and not every series has relations."""
    match view:
        case MahalanobisDistance([weights, _]) | Relation(_, weights):
            return bool(weights[:, channels].any())
        case ShapeDistance(chosen):
            return bool(_among(chosen, channels).any())
    return True


def _expectation(whole: Expectation, own: slice) -> Expectation:
    cycles = whole.cycles.only(_among(whole.cycles.channels, own))
    templates = cycles.templates[:, : round(cycles.cycles["period"].max(initial=0))].copy()
    return replace(
        whole,
        location=whole.location[own].copy(),
        scale=whole.scale[own].copy(),
        sensors=whole.sensors[own].copy(),
        calendar=_calendar(whole.calendar, own),
        cycles=Cycles(cycles.channels - own.start, cycles.cycles, templates),
        forecasters=whole.forecasters[own].copy(),
        joint=whole.joint and _joint(whole.joint, own),
    )


def _calendar(whole: Any, own: slice) -> Calendar | None:
    if not (whole and whole.follows[own].any()):
        return None
    seasons = [Season(s.name, s.means[own].copy()) for s in whole.seasons if s.means[own].any()]
    return replace(whole, seasons=seasons, follows=whole.follows[own], growth=whole.growth[own])


def _joint(whole: Joint, own: slice) -> Joint | None:
    if not (kept := _among(whole.links.channels, own)).any():
        return None
    channels, sources, is_exact, balance = (part[kept] for part in whole.links)
    links = Links(channels - own.start, sources - own.start, is_exact, balance)
    return Joint(links, whole.weights[kept], whole.forecasters[kept])
