"""Fit a detector on each series' history, and start to watch them all."""

from functools import partial
from itertools import count
from typing import Any

import numpy as np

from ..base import Detector
from ..core.fit import FEWEST_ROWS
from ..monitoring.monitor import Monitor
from ..monitoring.rules import check_rules
from ..parameters import check, one_of, whole
from ..reading.fleets import grouped_by, split
from .batches import Job, Results, Together
from .cohorts import Cohorts
from .members import Member
from .monitoring import FleetMonitor, started_on
from .series import by_series, checked, with_rules
from .spreading import warn_of

_JOINING_ROWS = 256
_LEARNING_TOGETHER = 256  # Series. A row on which all of a large fleet learnt would take minutes.


def monitor_fleet(
    detector: Detector,
    history: Any,
    *,
    id_column: Any = None,
    time_column: Any = None,
    learn: bool = True,
    join_after: int | None = None,
    n_jobs: int | None = None,
    verbose: bool = True,
    **rules: Any,
) -> FleetMonitor:
    """Fit a clone of FOLD, CyFA or SpectralCyFA on each series' history, and watch them all.

    Parameters
    ----------
    history : dict, list, table or groupby
        The rows so far, as `score_fleet` takes them.
    id_column, time_column, n_jobs, **rules
        As in `score_fleet`.
    learn : bool
        As in a detector's `monitor`.
    join_after : int, optional
        The rows after which a new series is fitted and watched. By default 256, or the length
        of a typical history if that is less.

    Examples
    --------
    >>> from pyod_fold import FOLD
    >>> north, south = np.random.default_rng(0).normal(size=(2, 400))
    >>> monitor = monitor_fleet(FOLD(), {"north": north, "south": south}, n_jobs=1)
    >>> [alarm.series for alarm in monitor.update({"north": 0.5, "south": 12.0})]
    ['south']
    """
    if not isinstance(detector, Detector):
        kind = type(detector).__name__
        raise TypeError(f"monitor_fleet takes FOLD, CyFA or SpectralCyFA; got a {kind}.")
    check({"join_after": join_after}, {"join_after": one_of(None) | whole(FEWEST_ROWS)})
    check_rules(rules)
    detector = checked(detector, time_column)
    series = split(history, id_column, detector.time_column)
    own_rules = by_series(rules, series)
    cohorts, fitted = Cohorts(), count()

    def enlisted(started: tuple[Monitor | None, int]) -> tuple[Member | None, int]:
        monitor, rows = started
        if not monitor:
            return None, rows
        monitor._tracker.stagger_learning(next(fitted) // _LEARNING_TOGETHER)
        return cohorts.enlist(monitor), rows

    job = Job(partial(_start_together, learn), partial(started_on, learn), enlisted)
    started, errors = job.run(detector, with_rules(series, own_rules), n_jobs, verbose)
    warn_of(errors)
    members = {name: member for name, (member, _) in started.items() if member}
    if not members:
        reason = next(iter(errors.values()), f"Each needs {FEWEST_ROWS} rows or more.")
        raise ValueError(f"No series of the history could be fitted. {reason}")
    usual = int(np.median([started[name][1] for name in members]))
    fleet = FleetMonitor(
        detector.set_params(verbose=False),
        members,
        cohorts,
        errors,
        grouped_by(history) or id_column,
        join_after or min(usual, _JOINING_ROWS),
        learn,
        own_rules,
    )
    # Faults that go on from the history are news, and too short a history is a start.
    fleet._take({name: [] if name in members else series[name] for name in started})
    return fleet


def _start_together(learn: bool, fitted: Together) -> Results:
    return {
        name: (detector.monitor(table, learn, **series.rules), len(table.rows))
        for name, series, table, _, detector in fitted.entries
    }
