"""Everything that the accuracy benchmark can run, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pyod.models.iforest import IForest
from pyod.models.ts_od import TimeSeriesOD
lazy from darts import models
lazy from darts.ad import ForecastingAnomalyModel, NormScorer

from pyod_fold import FOLD, CyFA, SpectralCyFA
lazy from darts_fold import FOLDScorer

from . import ablations, baselines
from .peers import KMeansWindows, MatrixProfileJoin, Peer

_QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}


def forecaster(kind: str) -> Any:
    """Return an unfitted Darts model."""
    if kind == "linear":
        return models.LinearRegressionModel(lags=48)
    if kind == "chronos":
        return models.Chronos2Model(96, 32, pl_trainer_kwargs=_QUIET)
    network = {"dlinear": models.DLinearModel, "tcn": models.TCNModel}[kind]
    training = {"n_epochs": 5, "batch_size": 64, "optimizer_kwargs": {"lr": 0.003}}
    return network(48, 1, random_state=0, pl_trainer_kwargs=_QUIET, **training)


def _pipeline(kind: str, uses_fold: bool) -> Any:
    model = forecaster(kind)
    return ForecastingAnomalyModel(model, FOLDScorer(backbone=model) if uses_fold else NormScorer())


_FOLD_ABLATIONS = {
    "no-sensitivity": partial(FOLD, sensitivity_weight=0),
    "no-uncertainty": partial(FOLD, uncertainty_weight=0),
    **{
        f"no-{view}": partial(ablations.FOLDWithout, view)
        for view in ("shape", "features", "level", "relation", "nonlinear")
    },
    "no-covariance": partial(ablations.FOLDWithout, "most_unmatched", float("inf")),
    "no-fold": partial(FOLD, beta=0),
    "no-ode": partial(FOLD, alpha=0),
    "no-adaptation": partial(FOLD, adaptation=None),
    "causal": partial(FOLD, lookahead=0),
}
_CYFA_PARTS = {
    f"{kind.__name__}-{part}": partial(ablations.part_of, kind, part == "own")
    for kind in (CyFA, SpectralCyFA)
    for part in ("own", "engine")
}
_CYFA_ABLATIONS = {
    "no-cycle": ablations.CyFANoCycle,
    "no-prototypes": ablations.CyFANoPrototypes,
    "by-residual": ablations.CyFAResidual,
    "delta-rule": ablations.SpectralWithDeltaRule,
    "GDN": baselines.GDN,
    "KDA": baselines.KDA,
}
_PEERS = {
    "IForest": partial(Peer, IForest(random_state=0)),
    "TimeSeriesOD": partial(Peer, TimeSeriesOD(IForest(random_state=0))),
    "KMeansScorer": partial(Peer, KMeansWindows()),
    "matrix-profile": partial(Peer, MatrixProfileJoin()),
}
CONTENDERS: dict[str, Callable[[], Any]] = {
    "FOLD": FOLD,
    "CyFA": CyFA,
    "SpectralCyFA": SpectralCyFA,
    "paper": FOLD.paper,
    **_FOLD_ABLATIONS,
    **_CYFA_ABLATIONS,
    **_CYFA_PARTS,
    **_PEERS,
    **{
        f"backbone-{kind}": lambda kind=kind: FOLD(forecaster(kind), verbose=kind == "chronos")
        for kind in ("linear", "dlinear", "tcn", "chronos")
    },
    **{
        f"{scorer}-{kind}": partial(_pipeline, kind, scorer == "pipeline")
        for kind in ("linear", "dlinear", "tcn")
        for scorer in ("pipeline", "norm")
    },
}
GROUPS = {
    "fold-ablations": list(_FOLD_ABLATIONS),
    "cyfa-claims": ["CyFA", "SpectralCyFA", *_CYFA_ABLATIONS],
    "cyfa-parts": list(_CYFA_PARTS),
    "peers": list(_PEERS),
}
