"""Measure the training windows once, both to learn each term's norm and to score those rows."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from .progress import progress
from .stress import Norm, Term
from .training import Training
from .windows import Windows

_NORM_WINDOWS = 2048


@dataclass(frozen=True)
class Recorded:
    """Plays back what a view measured in one series."""

    measures: Tensor
    first_start: int
    stride: int

    def measure(self, windows: Windows) -> Tensor:
        """Return the measures of consecutive windows."""
        first = (windows.block.start + windows.at[0] - self.first_start) // self.stride
        return self.measures[:, first : first + len(windows)]


@torch.inference_mode()
def calibrate(term: Term, training: Training) -> tuple[Term, list[Term]]:
    """Return a term with its norm and tolerance, and its playback for each training series.

    A norm that the term already has is the narrowest that it may get.
    """
    term = replace(term, tolerance=training.tolerance(term.length))
    first_start = term.next_window(0) * term.stride - term.length
    grids = training.grids(term.length, first_start, term.stride)
    if term.batch:  # A backbone, which needs each series' own covariates.
        blocks = (replace(training.block, covariates=rows.covariates) for rows in training.series)
        grids = [replace(grid, block=block) for grid, block in zip(grids, blocks, strict=True)]
    measures = [_measure(term, grid, training) for grid in grids]
    if term.floor is not None:
        starts = np.concatenate([grid.starts for grid in grids])
        learnt = _norm(term, term.floor, torch.cat(measures, 1), starts, training)
        term = replace(term, norm=learnt.at_least(term.norm) if term.norm else learnt)
    return term, [replace(term, view=Recorded(each, first_start, term.stride)) for each in measures]


def _measure(term: Term, windows: Windows, training: Training) -> Tensor:
    if not len(windows):
        return windows.block.values[:, :0]
    batches = windows.batches(term.batch or len(windows))
    shown = progress(batches, "Calibrating", training.verbose and len(batches) > 1)
    return torch.cat([term.view.measure(batch) for batch in shown], 1)


def _norm(
    term: Term, floor: float, measures: Tensor, starts: np.ndarray, training: Training
) -> Norm:
    if not len(starts):
        raise training.too_short(term.length + term.stride)
    if len(starts) > _NORM_WINDOWS:
        picks = training.picks(len(starts), _NORM_WINDOWS)
        measures, starts = measures[:, torch.from_numpy(picks)], starts[picks]
    usable = training.usable(Windows(training.block, term.length, starts))
    independent = len(training.block) / term.length
    return Norm.fit(measures, usable, floor * training.floor_factor, independent, training.clean)
