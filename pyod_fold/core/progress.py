"""Progress bars that stay out of sight until a job turns out to be long."""

from collections.abc import Iterable

from tqdm import tqdm

_QUIET_SECONDS = 3


def progress[Item](
    items: Iterable[Item], task: str, verbose: bool, total: int | None = None
) -> Iterable[Item]:
    """Iterate over `items`, with a bar and a time estimate once that has taken a few seconds."""
    return tqdm(items, task, total, leave=False, delay=_QUIET_SECONDS) if verbose else items
