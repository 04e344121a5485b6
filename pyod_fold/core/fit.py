"""Fit any recipe: build its terms, calibrate them, score the training rows, set a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from . import scoring
from .data.glitches import without_glitches
from .data.rows import Floats, Rows
from .data.training import Training
from .focus import Focus
from .model import Model
from .recipes.base import Recipe
from .stress.calibration import calibrate
from .stress.drift import Adaptation
from .stress.term import FittedTerm, Grid, Weight
from .views.level import FirstMove

MOST_LOOKAHEAD = 512
SHORTEST_WINDOW = 8
_SWITCH_WEIGHT = 0.01
_STUCK_WEIGHT = 0.025


@dataclass(frozen=True)
class Settings:
    """The parameters that all methods share. None means automatic."""

    window: int | None
    lookahead: int | None
    adaptation: int | None
    adapts: bool
    device: torch.device
    seed: int
    verbose: bool


class Fitted(NamedTuple):
    """The result of `fit`."""

    model: Model
    scores: list[Floats]
    threshold: float


def fit(recipe: Recipe, series: Sequence[Rows], settings: Settings) -> Fitted:
    """Fit `recipe` on training series."""
    mended = [without_glitches(rows) for rows in series]
    training = Training(
        mended, recipe.reads_user_units, settings.device, settings.seed, settings.verbose
    )
    _require_room(training, settings.window or SHORTEST_WINDOW)
    window = settings.window or min(recipe.window(training), training.longest_window)
    with torch.no_grad():
        calibrated = [calibrate(term, training) for term in recipe.terms(training, window)]
    terms, playbacks = [term for term, _ in calibrated], [each for _, each in calibrated]

    wanted = MOST_LOOKAHEAD if settings.lookahead is None else settings.lookahead
    allowed = min(wanted, window)
    reach = allowed // 3 if recipe.is_focused else 0
    model = Model(
        training.scaler,
        terms,
        _channel_weights(training),
        recipe.dynamics(window),
        Focus(np.inf, reach),
        window,
        min(allowed, reach + max(term.grid.lookahead for term in terms)),
        Adaptation(settings.adaptation or _adaptation(training)) if settings.adapts else None,
    )
    risks = normal = [
        scoring.scores(replace(model, terms=recorded), [rows], settings.verbose)[0]
        for rows, *recorded in zip(mended, *playbacks, strict=True)
    ]
    if any(new is not old for new, old in zip(mended, series, strict=True)):
        risks = scoring.scores(model, series, settings.verbose)
    if training.suspect.any():
        normal = scoring.scores(model, list(training.without_suspects()), settings.verbose)
    threshold = recipe.threshold(model, training, np.concatenate(normal))
    focus = Focus(threshold, reach)
    if training.scaler.constant.any():
        model = replace(model, terms=[*terms, _first_move_term(model, training, threshold)])
    return Fitted(
        replace(model, focus=focus), [risk * focus.gain(risk) for risk in risks], threshold
    )


def _require_room(training: Training, window: int) -> None:
    if training.longest_window >= window:
        return
    rows, remedy = len(training.block), "Pass more rows"
    if training.channels > rows:
        remedy = "Time must run down the rows: if the array is transposed, pass data.T"
    elif window > SHORTEST_WINDOW:
        remedy += ", or a smaller window_size"
    raise ValueError(
        f"Too few rows to train on (n_samples={rows}): windows of {window} rows need "
        f"{4 * window} rows, in stretches of {window} or more without an outage. {remedy}."
    )


def _first_move_term(model: Model, training: Training, threshold: float) -> FittedTerm:
    """Report a constant channel's first move for certain, however little the channel counts."""
    constant = training.scaler.constant
    stress = model.dynamics.sudden_stress(1.2 * threshold or 1.0)
    weight = stress / float(model.channel_weights[constant][0])
    whole = torch.zeros_like(constant, dtype=torch.int64)
    return FittedTerm(FirstMove(constant), Grid(1, 1, 1), Weight(weight), None, whole)


def _adaptation(training: Training) -> int:
    """Trust a short training series for less long: it has shown less of what is normal."""
    return int(np.clip(len(training.block) // 2, 400, 2000))


def _channel_weights(training: Training) -> torch.Tensor:
    """Count on/off channels for little beside measurements: switches are thrown on purpose."""
    kinds = training.scaler
    weights = torch.ones_like(kinds.scale).masked_fill_(kinds.two_valued, _SWITCH_WEIGHT)
    weights.masked_fill_(kinds.constant, _STUCK_WEIGHT)
    return (weights / weights.max()).float()
