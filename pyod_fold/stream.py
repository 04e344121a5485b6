"""Live scoring."""

from dataclasses import replace
from typing import Any

import numpy as np

from .core.model import Model
from .core.risk import system_risk
from .core.rows import Floats
from .core.stream import Cursor
from .reading import Schema, read_live
from .saving import pack, unpack


class Stream:
    """Scores one series as its rows arrive, in constant memory. Get one from `detector.stream()`.

    Joined together, the scores equal those of `decision_function`, however the rows are split.
    Each comes `lookahead_` rows late. A stream can be pickled at any point and resumed, and a
    later refit of its detector does not affect it.
    """

    def __init__(self, model: Model, schema: Schema, covariates: Any) -> None:
        self._cursor: Cursor | None = Cursor.start(model)
        self._schema = schema
        self.covariates = covariates
        self.device = str(model.device)

    def update(self, rows: Any) -> Floats:
        """Take in one row or many, and return the scores that are now final.

        A row is a number, a sequence of one value per channel, or a dict or Series by name.
        If any row is rejected, the stream is left as it was.
        """
        cursor = self._open()
        table = read_live(rows, self._schema)
        if table is None:
            return np.empty(0)
        if (times := table.rows.times) is not None:
            latest = times[0] if cursor.history is None else cursor.history.times[-1]
            if times[0] < latest or (table.order is not None and (np.diff(table.order) < 0).any()):
                raise ValueError(
                    f"Time goes backwards at {table.labels[0]}. A stream takes rows in time order: "
                    "drop late rows, or sort the data and use decision_function."
                )
        fresh, scores = replace(table.rows, covariates=self.covariates), [np.empty(0)]
        for first in range(0, len(fresh), cursor.model.chunk):
            cursor, risks = cursor.advance(fresh[first : first + cursor.model.chunk])
            scores.append(system_risk(risks))
        self._cursor = cursor
        return np.concatenate(scores)

    def flush(self) -> Floats:
        """End the series, and return the scores that were still waiting for later rows."""
        scores = np.empty(0) if self._cursor is None else system_risk(self._cursor.finish())
        self._cursor = None
        return scores

    def _open(self) -> Cursor:
        if self._cursor is None:
            raise ValueError(
                "This stream ended with flush(). Start another with detector.stream()."
            )
        return self._cursor

    def __getstate__(self) -> dict[str, Any]:
        return pack(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack(state))
