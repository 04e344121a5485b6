"""One series of a fleet as a worker gets it: its data, its rules, and the rows to train on."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from sklearn.base import clone

from ..base import Detector
from ..core.data.spacing import Spacing
from ..parameters import DURATION, check, in_rows, one_of, whole
from ..reading import Table

TRAIN_LENGTH = one_of(None) | whole(1) | DURATION

type Rules = Mapping[str, Any]


class Series(NamedTuple):
    """As the user gave them."""

    data: Any
    rules: Rules
    train_length: Any = None

    def training(self, table: Table) -> Table:
        """Return the rows of its `table` to fit on. If those are all, they keep their order."""
        if self.train_length is None:
            return table
        spacing = Spacing.fit([table.rows])
        return table.between(0, in_rows("train_length", self.train_length, TRAIN_LENGTH, spacing))


def by_series(rules: Rules, series: Mapping[Hashable, Any]) -> dict[Hashable, Rules]:
    """Return the rules of each series that has some of its own, and under None the others'."""
    named = {
        rule: values
        for rule, values in rules.items()
        if hasattr(values, "items") and any(name in series for name, _ in values.items())
    }
    shared = {rule: value for rule, value in rules.items() if rule not in named}
    found: dict[Hashable, dict[str, Any]] = {None: shared}
    for rule, values in named.items():
        for name, value in values.items():
            if name not in series:
                raise ValueError(f"{rule} names {name!r}, which is not among the series.")
            if len(series) > 1 and all(name in _columns(data) for data in series.values()):
                raise ValueError(
                    f"{rule} names {name!r}, which is both a series and a channel. Pass the "
                    "series as a dict, under other names."
                )
            found.setdefault(name, dict(shared))[rule] = value
    return dict(found)


def with_rules(
    series: Mapping[Hashable, Any], rules: Mapping[Hashable, Rules], train_length: Any = None
) -> dict[Hashable, Series]:
    """Give each series' data its share of the `rules`, as `by_series` returns them."""
    return {n: Series(data, rules.get(n, rules[None]), train_length) for n, data in series.items()}


def checked(detector: Detector, time_column: Any) -> Detector:
    """Return a clone that reads this clock, unless its parameters would fail every series."""
    own: Detector = clone(detector)
    own.set_params(time_column=detector.time_column if time_column is None else time_column)
    # A worker may have a device that this machine lacks.
    check(vars(own) | {"device": "cpu"}, own._rules)
    return own


def _columns(data: Any) -> Any:
    return getattr(data, "columns", range(data.shape[1])) if getattr(data, "ndim", 0) == 2 else ()
