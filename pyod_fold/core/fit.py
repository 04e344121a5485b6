"""Fit any recipe: build its terms, calibrate them, score the training rows, set a threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from . import scoring
from .data.rows import Floats, Rows
from .flags import Flagging
from .foresight import Foresight
from .intake import Intake, Replay
from .model import Model
from .output import Output
from .recipes.base import Recipe
from .stress.calibration import calibrate
from .stress.drift import Adaptation
from .stress.term import FittedTerm, timely
from .threads import serial_blas
from .training import Training

MOST_LOOKAHEAD = 512
SHORTEST_WINDOW = 8
FEWEST_ROWS = 16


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
    company: int | None = None
    """Where several series lie side by side, how many channels each has."""


class Learnt(NamedTuple):
    """The result of `fit`."""

    model: Model
    scores: list[Floats]
    threshold: float
    series: Sequence[Rows]
    """The training rows, with the backbone's forecasts if it makes any."""


class Unflagged(NamedTuple):
    """A model that has no threshold yet, and its output on the training rows."""

    model: Model
    training: Training
    outputs: list[Output]
    reach: int
    """The look-ahead that is kept for flagging."""
    series: Sequence[Rows]
    was_mended: bool

    def flagged(self, flagging: Flagging) -> tuple[Model, list[Output]]:
        """Return the model and its outputs, with the expectation's evidence joined in."""
        evidence = (block.evidence.cpu() for block in self.training.blocks)  # As outputs are.
        outputs = [
            replace(each, risk=flagging.risk(each.risk, each.unexplained, own))
            for each, own in zip(self.outputs, evidence, strict=True)
        ]
        lookahead = self.model.lookahead + flagging.reach
        return replace(self.model, flagging=flagging, lookahead=lookahead), outputs


@serial_blas()
def fit(
    recipe: Recipe, series: Sequence[Rows], settings: Settings, longer: Intake | None = None
) -> Learnt:
    """Fit `recipe` on training series. `longer` knew earlier rows, of which some are gone."""
    unflagged = fit_windows(recipe, series, settings, longer)
    model, training, outputs, reach, series, was_mended = unflagged
    normal = np.concatenate([replace(each, risk=each.unexplained).scores[0] for each in outputs])
    threshold = recipe.threshold(model, training, normal)
    if recipe.flags_plain_faults:
        model, outputs = unflagged.flagged(Flagging(threshold, reach))
    if not recipe.gathers_leans:
        intake = replace(model.intake, expectation=model.intake.expectation.without_leans())
        model = replace(model, intake=intake)
    if was_mended or not recipe.gathers_leans:
        return Learnt(model, scoring.scores(model, series, settings.verbose), threshold, series)
    return Learnt(model, [each.scores[0] for each in outputs], threshold, series)


def fit_windows(
    recipe: Recipe, series: Sequence[Rows], settings: Settings, longer: Intake | None = None
) -> Unflagged:
    """Fit all that comes before the threshold."""
    foresight, theirs = None, recipe.pretrained
    if theirs and recipe.flags_plain_faults and series[0].forecasts is None:
        foresight = Foresight(theirs.backbone, theirs.columns or list(range(series[0].width)))
        series = [foresight.ahead(rows, None, settings.device)[0] for rows in series]
    training, was_mended = mended_training(series, settings, bool(theirs), longer, foresight)
    window = _window(recipe, training, settings.window)
    most = MOST_LOOKAHEAD if settings.lookahead is None else settings.lookahead
    with torch.no_grad():
        wanted = recipe.terms(training, window) if window >= SHORTEST_WINDOW else []
        calibrating = partial(calibrate, training=training)
        calibrated = training.each(calibrating, timely(wanted, most), are_even=False)
    terms, playbacks = [term for term, _ in calibrated], [each for _, each in calibrated]

    allowed = min(most, window) if terms else 0
    reach = allowed // 3 if recipe.flags_plain_faults else 0
    lookahead = min(allowed - reach, max((term.grid.lookahead for term in terms), default=0))
    drift = Adaptation(training.intake.adaptation) if training.intake.adaptation else None
    dynamics, signal = (
        recipe.dynamics(window),
        training.block.values if training.company == 1 else None,
    )
    model = Model(training.intake, terms, dynamics, None, window, lookahead, drift, signal)

    outputs = (
        [_replayed(model, training, *each) for each in enumerate(zip(*playbacks, strict=True))]
        if terms
        else scoring.outputs(model, training.series)
    )
    return Unflagged(model, training, outputs, reach, series, was_mended)


def mended_training(series: Sequence[Rows], *options: Any) -> tuple[Training, bool]:
    """Return `training_on` rows, and whether they were too faulty to learn from unmended."""
    training = training_on(series, *options)
    mended = training.mended()
    return training_on(mended, *options) if mended else training, bool(mended)


def training_on(
    series: Sequence[Rows],
    settings: Settings,
    keeps_inputs: bool = False,
    longer: Intake | None = None,
    foresight: Foresight | None = None,
) -> Training:
    """Fit the expectation and standardise the rows, which views and backbones then learn from."""
    rows = sum(map(len, series))
    if rows < FEWEST_ROWS:
        raise _too_few(series, f"{FEWEST_ROWS} are needed", "Pass more rows")
    adaptation = (settings.adaptation or _adaptation(rows)) if settings.adapts else 0
    options = adaptation, settings.device, settings.seed, settings.verbose
    return Training(series, keeps_inputs, *options, longer, foresight, settings.company)


def _replayed(
    model: Model, training: Training, number: int, playbacks: Sequence[FittedTerm]
) -> Output:
    """Score a training series from what has been measured in it already."""
    intake = Replay(**vars(model.intake), recorded=training.blocks[number])
    replaying = replace(model, intake=intake, terms=list(playbacks))
    return scoring.outputs(replaying, [training.series[number]], training.verbose)[0]


def _window(recipe: Recipe, training: Training, given: int | None) -> int:
    """Return the longest window. Below `SHORTEST_WINDOW`, the expectation works alone."""
    room, needed = training.longest_window, given or SHORTEST_WINDOW
    if room >= needed:
        return given or min(recipe.window(training), room)
    if given or not recipe.flags_plain_faults:
        raise _too_few(
            training.series,
            f"windows of {needed} rows need {4 * needed} rows, in stretches of {needed} or more "
            "without an outage",
            "Pass more rows" + ", or a smaller window_size" * (needed > SHORTEST_WINDOW),
        )
    return 1


def _too_few(series: Sequence[Rows], need: str, remedy: str) -> ValueError:
    rows = sum(map(len, series))
    if series[0].width > rows:
        remedy = "Time must run down the rows: if the array is transposed, pass data.T"
    return ValueError(f"Too few rows to train on (n_samples={rows}): {need}. {remedy}.")


def _adaptation(rows: int) -> int:
    """Trust a short training series for less long: it has shown less of what is normal."""
    return int(np.clip(rows // 2, min(max(rows, 100), 400), 2000))
