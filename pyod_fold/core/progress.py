"""Progress bars that stay out of sight until a job turns out to be long."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

_Item = TypeVar("_Item")
_QUIET_SECONDS = 3


def progress(
    items: Iterable[_Item], task: str, verbose: bool, total: int | None = None
) -> Iterable[_Item]:
    """Iterate over `items`, with a bar and a time estimate once that has taken a few seconds."""
    return tqdm(items, task, total, leave=False, delay=_QUIET_SECONDS) if verbose else items
