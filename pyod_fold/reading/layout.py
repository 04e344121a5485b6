"""What training teaches about how the user's tables are laid out."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from .numeric_stamps import NumberFormat


@dataclass(frozen=True)
class Layout:
    """The columns of the training data, which scored data must share."""

    names: list[Hashable]
    """The channels. There are none until the training data has been read."""
    named: bool = False
    """Whether the names are the user's. Otherwise they are positions."""
    time_columns: list[Hashable] = field(default_factory=list)
    """The columns or index levels that held the clock."""
    is_time_declared: bool = False
    """Whether `time_columns` were given by the user, and not found."""
    date_order: str | None = None
    """How dates such as 01/02/2024 were read, if the question came up."""
    number_formats: tuple[NumberFormat, ...] = ()
    """How numeric stamps are read: in the first of these that fits."""
    ignores_extra_columns: bool = False
    """Whether columns that are neither channels nor the clock are left out, and not refused."""

    @classmethod
    def declared(cls, time_column: Hashable | list[Hashable]) -> Layout:
        """Return what is known before training: a detector's `time_column`."""
        if time_column is None:
            return cls([])
        names = list(time_column) if isinstance(time_column, list) else [time_column]
        return cls([], time_columns=names, is_time_declared=True)
