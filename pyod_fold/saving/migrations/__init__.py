"""Bring the plain data of earlier formats up to the current one, a version at a time."""

from typing import Any

from . import format_1

FORMAT_VERSION = 2

_UPGRADES = {1: format_1.upgraded}


def migrated(content: Any, version: int) -> Any:
    """Return `content` in the current format."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format version {version}, and this pyod-fold reads "
            f"versions up to {FORMAT_VERSION}. Upgrade pyod-fold to open it."
        )
    for old in range(version, FORMAT_VERSION):
        content = _UPGRADES[old](content)
    return content
