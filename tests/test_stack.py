"""Stacked models, whose indexes are worked out from their signals, against each one alone."""

import numpy as np
import pytest
import torch

from benchmarks.synthetic import waves
from pyod_fold import FOLD
from pyod_fold.core import engine
from pyod_fold.core.data.batch import Batch
from pyod_fold.core.data.rows import Rows
from pyod_fold.core.fleets.stack import Stack, build_of

CPU = torch.device("cpu")
SIGNALS = {
    "cycles": lambda rng, rows: waves(rows)[:, 0] + rng.normal(0, 0.01, rows),
    "exact steps": lambda rng, rows: np.arange(rows) // rng.integers(5, 9) % 3.0,
    "counts": lambda rng, rows: 1.0 * rng.poisson(3, rows),
}


def step(state, values):
    return engine.causal_step(state, Batch.of([Rows(values[:, None])], CPU))


@pytest.mark.parametrize(("kind", "window"), [*zip(SIGNALS, (96, 12, 64), strict=True)])
def test_a_stack_scores_old_and_new_rows_as_its_models_do_and_gives_them_back(kind, window):
    series = [SIGNALS[kind](np.random.default_rng(n), 800) for n in range(3)]
    series[1][200:204] = np.nan
    states = []
    for values, rows in zip(series, (500, 470, 500), strict=True):
        model = FOLD(window_size=window, adaptation=400).fit(values[:rows])._model
        states.append(step(engine.State.start(model, is_causal=True), values[:130])[0])
    assert len({build_of(state) for state in states} - {None}) == 1

    stack, rest = Stack(states), [Rows(values[130:, None]) for values in series]
    for number, (state, rows) in enumerate(zip(states, rest, strict=True)):
        (batch,) = state.model.intake.judged([Batch.of([rows], CPU)])
        returned = stack.own(number, state.model)
        wanted, again = (engine.causal_step(each, batch)[1].risk for each in (state, returned))
        torch.testing.assert_close(again, wanted, rtol=1e-4, atol=1e-4)
        stacked, _ = stack.step(np.array([number]), batch)
        torch.testing.assert_close(stacked.risk, wanted, rtol=1e-4, atol=1e-4)
