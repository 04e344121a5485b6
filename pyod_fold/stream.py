"""Live scoring."""

import threading
from typing import Any

import numpy as np

from .core.data.rows import Floats
from .core.live import Live
from .core.model import Model
from .reading import Layout, Table, read_live
from .saving import pack, unpack


class Stream:
    """Scores one series as its rows arrive, in constant memory. Get one from `detector.stream()`.

    Joined together, the scores equal those of `decision_function`, however the rows are split.
    Each comes `lookahead_` rows late. Threads can share a stream, it can be pickled at any point
    and resumed, and a later refit of its detector does not affect it.
    """

    def __init__(self, model: Model, layout: Layout, covariates: Any) -> None:
        self._lock = threading.Lock()
        self._live: Live | None = Live.start(model)
        self._latest: int | None = None
        self._layout = layout
        self.covariates = covariates
        self.device = str(model.device)

    def update(self, rows: Any) -> Floats:
        """Take in one row or many, and return the scores that are now final.

        A row is a number, a sequence of one value per channel, or a dict or Series by name.
        If any row is rejected, the stream is left as it was.
        """
        with self._lock:
            return self._update(rows)

    def flush(self) -> Floats:
        """End the series, and return the scores that were still waiting for later rows."""
        with self._lock:
            scores = np.empty(0) if self._live is None else self._live.finish()
            self._live = None
        return scores

    def _update(self, rows: Any) -> Floats:
        if self._live is None:
            raise ValueError(
                "This stream ended with flush(). Start another with detector.stream()."
            )
        table = read_live(rows, self._layout, self._latest)
        if table is None:
            return np.empty(0)
        latest = self._latest_after(table)
        self._live, scores = self._live.update(table.rows.given(self.covariates))
        self._latest = latest
        return scores

    def _latest_after(self, table: Table) -> int | None:
        times = table.instants
        if times is None:
            return self._latest
        is_late = self._latest is not None and times[0] < self._latest
        # Row by row, a clock that was set back looks like late rows, so it does in a batch too.
        is_late = is_late or (len(times) > 1 and bool((np.diff(times) < 0).any()))
        if is_late or (table.order is not None and (np.diff(table.order) < 0).any()):
            raise ValueError(
                f"Time goes backwards at {table.row_names[0]}. A stream takes rows in time order: "
                "drop late rows, or sort the data and use decision_function. If the clocks "
                "changed, give the times their zone or their offset from UTC."
            )
        return int(times[-1])

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return pack({name: value for name, value in vars(self).items() if name != "_lock"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(unpack(state), _lock=threading.Lock())
