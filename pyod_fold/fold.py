"""The FOLD detector."""

from functools import partial
from typing import Any, ClassVar, Self

from sklearn.base import clone
from torch import nn

lazy from darts_fold.backbone import prepare
lazy from darts_fold.series import with_their_index

from .base import Detector
from .core.backbones.base import Trainer
from .core.backbones.module import Module
from .core.backbones.probe import Pretrained
from .core.fit import training_on
from .core.recipes.base import Recipe
from .core.recipes.fold import FoldRecipe
from .core.recipes.fold_paper import PaperRecipe
from .core.recipes.fold_parameters import BUILT_IN
from .core.views.masking import DISTANCES
from .hosts import is_darts
from .parameters import AUTO, COMMON, NOT_NEGATIVE, Rule, is_number, one_of
from .reading import Table, is_many

_RECIPES = {"surprise": FoldRecipe, "masking": PaperRecipe}


class FOLD(Detector):
    """Stress from a frozen forecaster, built up into risk by a fold-bifurcation ODE.

    After Jhin and Park, "Point-wise Anomaly Detection via Fold-bifurcation ODE" (ICLR 2026), with
    the stress terms that measure best. `FOLD.paper()` is the published recipe. It is weakest on
    human gait, and where labelled anomalies look like rare normal behaviour.

    Parameters
    ----------
    backbone : "linear", "dlinear", torch module or Darts global forecaster
        A module or a fitted Darts model is used frozen, in its own units. Of an unfitted Darts
        model, a copy is trained. The forecast of either is what `expected` gives.
    covariates : dict, optional
        For a Darts backbone: "past" and "future" `TimeSeries` and a "static" DataFrame, or lists
        with one per series. They are looked up by time, and `set_params` can renew them.
    stress : "surprise" or "masking"
        "surprise" replaces the newest patch by its forecast, and adds analog uncertainty.
        "masking" blanks each patch in turn and adds the change in dropout variance, as published.
    distance : "mse", "mae" or "cosine"
        How "masking" compares forecasts.
    sensitivity_weight, uncertainty_weight : float
        The paper's delta and lambda.
    alpha, beta, gamma : float or "auto"
        The coefficients of dz/dt = alpha * S - beta * z**2 - gamma * z. With alpha=0 nothing
        builds up: neither the windows' stress, nor a lasting lean of the forecast's errors.
    solver : "auto", "exact" or "adaptive"
        The closed-form step, or torchdiffeq's adaptive solver, which "auto" takes on a GPU.
    threshold_rule : "margin" or "peaks"
        What `contamination="auto"` does. "peaks" is the published rule.

    The other parameters and the attributes are described in `pyod_fold.base.Detector`.

    Examples
    --------
    >>> import numpy as np
    >>> signal = np.sin(np.arange(4000) / 8) + np.random.default_rng(0).normal(0, 0.1, 4000)
    >>> signal[3000:3040] = 0
    >>> detector = FOLD().fit(signal[:2000])
    >>> bool(3000 <= detector.decision_function(signal).argmax() < 3040)
    True
    """

    _rules: ClassVar[dict[str, Rule]] = COMMON | {
        "backbone": one_of(*BUILT_IN)
        | Rule("a torch module", lambda value: isinstance(value, nn.Module))
        | Rule("a Darts forecaster", lambda value: is_darts(value) and hasattr(value, "predict")),
        "covariates": one_of(None)
        | Rule(
            "a dict with the keys 'past', 'future' or 'static'",
            lambda value: isinstance(value, dict) and value.keys() <= {"past", "future", "static"},
        ),
        "stress": one_of(*_RECIPES),
        "distance": one_of(*DISTANCES),
        "sensitivity_weight": NOT_NEGATIVE,
        "uncertainty_weight": NOT_NEGATIVE,
        "alpha": AUTO | NOT_NEGATIVE,
        "beta": AUTO | NOT_NEGATIVE,
        "gamma": AUTO | NOT_NEGATIVE,
        "solver": one_of("auto", "exact", "adaptive"),
        "threshold_rule": one_of("margin", "peaks"),
    }

    def __init__(
        self,
        backbone: Any = "linear",
        *,
        covariates: dict[str, Any] | None = None,
        time_column: Any = None,
        window_size: int | str = "auto",
        lookahead: int | str = "auto",
        adaptation: int | str | None = "auto",
        contamination: Any = "auto",
        stress: str = "surprise",
        distance: str = "mse",
        sensitivity_weight: float = 1.0,
        uncertainty_weight: float = 1.0,
        alpha: float | str = "auto",
        beta: float | str = "auto",
        gamma: float | str = "auto",
        solver: str = "auto",
        threshold_rule: str = "margin",
        device: Any = "auto",
        random_state: int | None = 0,
        verbose: bool = True,
    ) -> None:
        super().__init__(
            time_column=time_column,
            window_size=window_size,
            lookahead=lookahead,
            adaptation=adaptation,
            contamination=contamination,
            device=device,
            random_state=random_state,
            verbose=verbose,
        )
        self.backbone = backbone
        self.covariates = covariates
        self.stress = stress
        self.distance = distance
        self.sensitivity_weight = sensitivity_weight
        self.uncertainty_weight = uncertainty_weight
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.solver = solver
        self.threshold_rule = threshold_rule

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Return the published recipe, with any parameters changed."""
        published: dict[str, Any] = {
            "backbone": "dlinear",
            "stress": "masking",
            "alpha": 1.0,
            "beta": 1.0,
            "gamma": 0.001,
            "solver": "adaptive",
            "threshold_rule": "peaks",
            "adaptation": None,
        }
        return cls(**published | changes)

    def _read_training(self, X: Any) -> list[Table]:
        if is_darts(self.backbone):  # Its covariates are placed by a TimeSeries' integer index.
            X = with_their_index(X if is_many(X) else [X])
        return super()._read_training(X)

    def _recipe(self, tables: list[Table], backbone: Pretrained | Trainer | None = None) -> Recipe:
        if not self.sensitivity_weight and not self.uncertainty_weight:
            raise ValueError("sensitivity_weight and uncertainty_weight cannot both be 0.")
        if self.covariates and not is_darts(self.backbone):
            raise ValueError("covariates need a Darts forecaster as backbone. Pass one, or none.")
        alpha, beta, gamma = (
            float(value) if is_number(value) else None
            for value in (self.alpha, self.beta, self.gamma)
        )
        return _RECIPES[self.stress](
            backbone or self._backbone(tables),
            self.distance,
            float(self.sensitivity_weight),
            float(self.uncertainty_weight),
            (alpha, beta, gamma),
            self.solver,
            self.threshold_rule,
        )

    def _backbone(
        self, tables: list[Table], recalls_covariates: bool = True
    ) -> Pretrained | Trainer:
        if isinstance(self.backbone, str):
            return BUILT_IN[self.backbone]
        if is_darts(self.backbone):
            series = self._rows(tables)
            training = partial(training_on, series, self._settings(tables))
            return prepare(self.backbone, tables[0], series, training, recalls_covariates)
        width = tables[0].rows.width
        context = self._settings(tables).window
        return Pretrained(Module.freeze(self.backbone, width, context))

    def _covariates(self, tables: list[Table], position: int) -> Any:
        if not is_darts(self.backbone):
            return None
        own = tables[position].rows.covariates if tables else None
        given = {}
        for kind, value in (self.covariates or {}).items():
            if own and kind in own:
                continue
            if isinstance(value, list | tuple) and len(value) != max(len(tables), 1):
                raise ValueError(
                    f"covariates[{kind!r}] holds {len(value)} series, but the data holds "
                    f"{max(len(tables), 1)}. Give one for each."
                )
            given[kind] = value[position] if isinstance(value, list | tuple) else value
        return given | (own or {})

    def __sklearn_clone__(self) -> Self:
        # A copy of a Darts model loses its network. Fitting never changes a backbone, so share it.
        shared = {"backbone": self.backbone, "covariates": self.covariates}
        others = {
            name: value for name, value in self.get_params(deep=False).items() if name not in shared
        }
        return type(self)(**clone(others, safe=False), **shared)
