"""Where a watch gets the windows' risk from."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol, Self

import numpy as np
from torch import Tensor

from .. import engine
from ..data.rows import Floats
from ..model import Model
from ..output import Output
from .judged import Judged


@dataclass(frozen=True)
class Sight:
    """What windows made of some rows, as (channels, rows)."""

    causal: Floats
    """As it was known on each row's arrival. The channels come twice, as in `Causal`."""
    risk: Floats
    """Of the earlier rows that became final, as is the next."""
    unexplained: Floats
    output: Output | None = None
    """Those rows in full, which only reports need."""

    @classmethod
    def of(cls, output: Output, causal: Tensor) -> Self:
        """Take one series' step."""
        output = output.series(0)
        risk, unexplained = output.risk[0].numpy(), output.unexplained[0].numpy()
        return cls(causal[0].cpu().numpy(), risk, unexplained, output)

    @classmethod
    def join(cls, sights: Sequence[Self]) -> Self:
        """Lay sights end to end."""
        if len(sights) == 1:
            return sights[0]
        parts = zip(*((each.causal, each.risk, each.unexplained) for each in sights), strict=True)
        causal, risk, unexplained = map(np.hstack, parts)
        return cls(causal, risk, unexplained)

    def __len__(self) -> int:
        return self.causal.shape[1]


class Reader(Protocol):
    """Lets a model's windows read one series."""

    @property
    def model(self) -> Model:
        """Whose windows they are."""

    @property
    def read(self) -> int:
        """How many rows it has reported on."""

    def prepare(self, judged: Judged, stages: int) -> None:
        """Do some of the work on the rows that it will be asked about next."""

    def look(self, judged: Judged, ends: bool) -> Sight:
        """Report on the next rows."""


@dataclass
class OwnReader:
    """Runs the engine for one series alone."""

    state: engine.State
    ahead: Sight | None = None
    """What it has seen and not yet reported, if it has left a cohort."""

    def __post_init__(self) -> None:
        self._begun: tuple[int, Iterator[Any]] | None = None  # The next look. Never saved.

    @property
    def model(self) -> Model:
        """Whose windows they are."""
        return self.state.model

    @property
    def read(self) -> int:
        """How many rows it has reported on."""
        return int(self.state.seen[0]) - len(self.ahead or ())

    def prepare(self, judged: Judged, stages: int) -> None:
        """Do some of the work on the rows that it will be asked about next."""
        if not self.ahead:
            self._begun = self._begun or (judged.stop, self._stages(judged, ends=False))
            deque(islice(self._begun[1], stages), 0)

    def look(self, judged: Judged, ends: bool) -> Sight:
        """Report on the next rows."""
        sights, begun = [self.ahead] if self.ahead else [], self._begun
        self.ahead = self._begun = None
        if len(rest := judged.between(int(self.state.seen[0]), judged.stop)) or ends:
            is_begun = begun and begun[0] == judged.stop and not ends
            *_, (self.state, output, causal) = (
                begun[1] if begun and is_begun else self._stages(rest, ends)
            )
            sights.append(Sight.of(output, causal))
        return Sight.join(sights)

    def _stages(self, judged: Judged, ends: bool) -> Iterator[Any]:
        return engine.stages(self.state, judged.batch(self.model.device, ends))
