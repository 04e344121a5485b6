"""Find the faults in the training rows, so that the views are calibrated without them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from .data.batch import Batch
from .data.rows import Mask, Rows
from .data.spacing import Pauses
from .expectation.events import restlessness
from .expectation.evidence import Evidence, Kind
from .expectation.fit import Prior, fit_expectation
from .expectation.model import Expectation
from .expectation.robust import MOST_FAULTY


def expect(
    series: Sequence[Rows],
    batches: list[Batch],
    pauses: list[Pauses],
    adaptation: int,
    prior: Prior | None,
    company: int,
) -> tuple[Expectation, list[Tensor]]:
    """Fit an expectation that takes its own training rows for normal, bar a few faults."""

    def judged(expectation: Expectation) -> list[Tensor]:
        each = zip(batches, pauses, strict=True)
        return [expectation.advance(expectation.start(1), *own, adaptation)[1] for own in each]

    steps = np.concatenate([each.steps[0] for each in pauses])
    expectation = fit_expectation(series, steps, prior, company)
    evidence = judged(expectation)
    for _ in range(2):  # Wider bands can bring out what masking hid.
        (joined,) = torch.cat(evidence, -1)
        excess = joined[Evidence.PLAIN] * (joined[Evidence.KIND] != Kind.STUCK)
        if ((factors := restlessness(excess.double().cpu().numpy(), company)) == 1).all():
            break
        expectation = expectation.widened(factors)
        evidence = judged(expectation)
    return expectation, evidence


def suspects(readings: Tensor, evidence: Tensor) -> Tensor:
    """Mark the readings that the views' calibration must leave out."""
    suspect = evidence[:, Evidence.PLAIN] > 1
    # What a constant channel's rare moves are like is all that the views can learn of it.
    moves = readings.where(~suspect, torch.nan).diff().nan_to_num(0).any(-1, keepdim=True)
    return suspect & moves & (suspect.float().mean(-1, keepdim=True) < 1.25 * MOST_FAULTY)


def mended(
    rows: Rows, evidence: Tensor, expectation: Expectation, channels: Mask, rng: np.random.Generator
) -> Rows:
    """Replace the plain faults in some channels of one series."""
    expected = expectation.in_user_units(evidence[0, Evidence.VALUE])
    faulty = (evidence[0, Evidence.PLAIN] > 1).T.cpu().numpy()
    # Expected values alone would be smoother than readings, so borrow other rows' errors.
    errors = rng.permutation(np.nan_to_num(rows.values - expected) * ~faulty)
    return replace(rows, values=np.where(faulty & channels, expected + errors, rows.values))
