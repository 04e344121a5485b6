"""Measure the training windows once, both to calibrate each term and to score those rows."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..data.block import Block
from ..data.rows import Ints
from ..data.windows import Windows
from ..expectation.robust import ENOUGH
from ..progress import progress
from ..statistics import often_reached
from ..training import Training
from .surprise import Calibration
from .term import FittedTerm, Grid, Term

_COARSE_STEPS = 5


@dataclass(frozen=True)
class Playback:
    """Plays back what a view measured in one series."""

    measures: Tensor
    grid: Grid

    def measure(self, windows: Windows) -> Tensor:
        """Return the measures of consecutive windows."""
        stop = int(windows.block.first_rows[0]) + windows.at[0] + windows.length
        first = stop // self.grid.stride - self.grid.first_window
        return self.measures[..., first : first + len(windows)]


@torch.inference_mode()
def calibrate(term: Term, training: Training) -> tuple[FittedTerm, list[FittedTerm]]:
    """Return the fitted term, and its playback for each training series."""
    grid, calibration = term.grid, None
    windows = [_every_window(grid, block) for block in training.blocks]
    measures = [_measure(term, each, training.verbose) for each in windows]
    if term.floor is not None:
        placed = zip(windows, training.firsts, strict=False)
        starts = np.concatenate([each.starts + first for each, first in placed])
        calibration = _calibration(grid, term.floor, torch.cat(measures, -1), starts, training)
        if term.reference and (narrowest := calibrate(term.reference, training)[0].calibration):
            calibration = calibration.at_least(narrowest)
    tolerance = training.tolerance(grid.length)
    fitted = FittedTerm(term.view, grid, term.weight, calibration, tolerance, term.defers)
    return fitted, [replace(fitted, view=Playback(each, grid)) for each in measures]


def _every_window(grid: Grid, block: Block) -> Windows:
    starts = range(grid.start_of(grid.first_window), len(block) - grid.length + 1, grid.stride)
    return Windows(block, grid.length, starts)


def _measure(term: Term, windows: Windows, verbose: bool) -> Tensor:
    if not len(windows):
        return windows.block.values[..., :0]
    batches = windows.batches(term.grid.most_at_once or len(windows))
    shown = progress(batches, "Calibrating", verbose and len(batches) > 1)
    return torch.cat([term.view.measure(batch) for batch in shown], -1)


def _calibration(
    grid: Grid, floor: float, measures: Tensor, starts: Ints, training: Training
) -> Calibration:
    if not len(starts):
        raise training.too_short(grid.length + grid.stride)
    often = often_reached(measures, 2 * max(8, grid.length, grid.stride) // grid.stride)
    if len(starts) > ENOUGH:
        picks = training.picks(len(starts), ENOUGH)
        measures, starts = measures[..., picks], starts[picks]
    usable = training.usable(Windows(training.block, grid.length, starts))
    independent = len(training.block) / grid.length
    least = floor * training.floor_factor + _COARSE_STEPS * training.coarseness
    return Calibration.fit(measures, usable, least, independent, often)
