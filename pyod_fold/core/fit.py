"""Fit any method: build its terms, learn their norms, score the training rows, set a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
import torch

from .calibration import calibrate
from .focus import Focus
from .glitches import without_glitches
from .model import Model
from .risk import Dynamics
from .rows import Floats, Rows
from .stream import score
from .stress import Term
from .training import Training
from .views.level import FirstMove

MOST_LOOKAHEAD = 512
SHORTEST_WINDOW = 8
_SWITCH_WEIGHT = 0.01
_STUCK_WEIGHT = 0.025


class Method(Protocol):
    """What sets one detector apart from another."""

    @property
    def reads_user_units(self) -> bool:
        """Whether a view needs the rows as the user gave them."""

    @property
    def is_focused(self) -> bool:
        """Whether alarms are narrowed to the heart of each incident."""

    def window(self, training: Training) -> int:
        """Choose the longest window."""

    def terms(self, training: Training, window: int) -> list[Term]:
        """Fit the views."""

    def dynamics(self, window: int) -> Dynamics:
        """Choose how stress builds up into risk."""

    def threshold(self, model: Model, training: Training, scores: Floats) -> float:
        """Choose a threshold without labels, from the training scores with faults left out."""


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


def fit(method: Method, series: Sequence[Rows], settings: Settings) -> Fitted:
    """Fit `method` on training series."""
    mended = [without_glitches(rows) for rows in series]
    training = Training(
        mended, method.reads_user_units, settings.device, settings.seed, settings.verbose
    )
    _require_room(training, settings.window or SHORTEST_WINDOW)
    window = settings.window or min(method.window(training), training.longest_window)
    with torch.no_grad():
        calibrated = [calibrate(term, training) for term in method.terms(training, window)]
    terms, playbacks = [term for term, _ in calibrated], [each for _, each in calibrated]

    wanted = MOST_LOOKAHEAD if settings.lookahead is None else settings.lookahead
    allowed = min(wanted, window)
    reach = allowed // 3 if method.is_focused else 0
    model = Model(
        training.standardiser,
        terms,
        _channel_weights(training),
        method.dynamics(window),
        Focus(np.inf, reach),
        window,
        min(allowed, reach + max(term.lookahead for term in terms)),
        (settings.adaptation or _adaptation(training)) if settings.adapts else None,
    )
    risks = normal = [
        score(replace(model, terms=recorded), rows, settings.verbose)
        for rows, *recorded in zip(mended, *playbacks, strict=True)
    ]
    if any(new is not old for new, old in zip(mended, series, strict=True)):
        risks = [score(model, rows, settings.verbose) for rows in series]
    if training.suspect.any():
        normal = [score(model, rows, settings.verbose) for rows in training.without_suspects()]
    threshold = method.threshold(model, training, np.concatenate(normal))
    focus = Focus(threshold, reach)
    if training.standardiser.constant.any():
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


def _first_move_term(model: Model, training: Training, threshold: float) -> Term:
    """Report a constant channel's first move for certain, however little the channel counts."""
    constant = training.standardiser.constant
    stress = model.dynamics.sudden_stress(1.2 * threshold or 1.0)
    weight = stress / float(model.channel_weights[constant.argmax()])
    whole = np.zeros(len(constant), dtype=np.int64)
    return Term(FirstMove(constant), 1, 1, 1, weight=weight, floor=None, tolerance=whole)


def _adaptation(training: Training) -> int:
    """Trust a short training series for less long: it has shown less of what is normal."""
    return int(np.clip(len(training.block) // 2, 400, 2000))


def _channel_weights(training: Training) -> torch.Tensor:
    """Count on/off channels for little beside measurements: switches are thrown on purpose."""
    kinds = training.standardiser
    weights = np.select([kinds.constant, kinds.two_valued], [_STUCK_WEIGHT, _SWITCH_WEIGHT], 1.0)
    return torch.tensor(weights / weights.max(), dtype=torch.float32).to(training.device)[:, None]
