"""Build api.md from the docstrings of the public names."""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import darts_fold
import pyod_fold
from darts_fold.base import Scorer
from pyod_fold import metrics
from pyod_fold.base import Detector

PAGE = Path(__file__).with_name("api.md")
_SECTION = re.compile(r"^(\w+)\n-{3,}\n", re.MULTILINE)


def page() -> str:
    """Return the reference as Markdown."""
    measures = [
        each
        for name, each in inspect.getmembers(metrics, inspect.isfunction)
        if each.__module__ == metrics.__name__ and not name.startswith("_")
    ]
    modules = {
        "pyod_fold": [*(getattr(pyod_fold, name) for name in pyod_fold.__all__), Detector],
        "pyod_fold.metrics": measures,
        "darts_fold": [*(getattr(darts_fold, name) for name in darts_fold.__all__), Scorer],
    }
    parts = ["# API reference", "Built from the docstrings by `python -m docs.reference`."]
    for module, members in modules.items():
        parts += [f"## {module}", *(part for each in members for part in _entry(each))]
    return "\n\n".join(parts) + "\n"


def _entry(member: Any) -> Iterator[str]:
    yield f"### {member.__name__}"
    is_made_by_users = not inspect.isclass(member) or hasattr(member, "fit")
    if is_made_by_users and not inspect.isabstract(member):
        yield f"`{member.__name__}{_signature(member)}`"
    yield from _text(member)
    for name, own in vars(member).items() if inspect.isclass(member) else ():
        is_property = inspect.isdatadescriptor(own) or hasattr(own, "attrname")
        is_ours = inspect.isfunction(own) or (isinstance(own, classmethod) and is_made_by_users)
        if not name.startswith("_") and (is_property or is_ours):
            method = getattr(member, name)
            yield f"#### `{member.__name__}.{name}{'' if is_property else _signature(method)}`"
            yield from _text(method)


def _signature(function: Any) -> str:
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    bare = [each.replace(annotation=each.empty) for each in parameters.values()]
    return str(inspect.Signature([each for each in bare if each.name != "self"]))


def _text(member: Any) -> Iterator[str]:
    """Turn a NumPy-style docstring into paragraphs, lists and code."""
    summary, *sections = _SECTION.split(inspect.getdoc(member) or "")
    yield summary.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            yield f"```pycon\n{body.strip()}\n```"
        else:
            listed = re.sub(r"^(\S.*)\n    ", r"- `\1`: ", body.strip(), flags=re.MULTILINE)
            yield f"**{title}**\n\n" + re.sub(r"^    ", "  ", listed, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
