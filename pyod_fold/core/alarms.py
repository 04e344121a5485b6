"""Group flagged rows into incidents."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .data.rows import Floats, Ints, Mask
from .data.runs import runs
from .expectation.evidence import Kind

_BLAMED = 0.25  # Of the leading channel's part.
_SHORTEST_LULL = 16


class Findings(NamedTuple):
    """What is known of each row of one series."""

    flags: Mask
    at_once: Mask
    """The flags that were certain as their row arrived."""
    parts: Floats
    """Each channel's part in each score, of shape (rows, channels)."""
    kinds: Ints
    """Of shape (rows, channels)."""
    resumed: Mask
    """The rows that end a long time without any."""


class Incident(NamedTuple):
    """A run of rows. Positions count rows, and `last` is included."""

    first: int
    last: int
    raised: int
    """The row on whose arrival it became clear."""
    peak: int
    channels: list[int]
    """The responsible channels, most responsible first."""
    kind: Kind


def incidents(findings: Findings, missing: Mask, lookahead: int, window: int) -> list[Incident]:
    """Return the faults and the silences, by their first row. `missing` is (rows, channels)."""
    groups = _groups(np.flatnonzero(findings.flags), window)
    faults = (
        _fault(findings, *each, lookahead)
        for rows in groups
        for each in _by_onset(findings, rows, window)
    )
    return sorted([*faults, *_silences(findings, missing)])


def _groups(flagged: Ints, window: int) -> list[Ints]:
    """Bridge short lulls, since a score that wavers around the threshold is still one incident."""
    cuts, begun = [], flagged[:1].sum()
    for place in np.flatnonzero(np.diff(flagged) > _SHORTEST_LULL):
        before, after = flagged[place : place + 2]
        if after - before > min(before - begun, window // 4):
            cuts.append(place + 1)
            begun = after
    return np.split(flagged, cuts) if len(flagged) else []


def _by_onset(findings: Findings, rows: Ints, window: int) -> Iterator[tuple[Ints, Mask]]:
    """Yield rows and their channels. One that fails well after the others is a new incident."""
    is_plain = _is_plain(findings.kinds[rows])
    failed, onsets = is_plain.sum(axis=0) > 0, rows[is_plain.argmax(axis=0)]
    if not failed.any():
        yield rows, ~failed
    unclaimed = ~is_plain.any(axis=1)
    while failed.any():
        together = failed & (onsets <= onsets[failed].min() + _SHORTEST_LULL)
        own = is_plain[:, together].sum(axis=1) > 0
        for part in _groups(rows[own | unclaimed], window):
            yield (
                part,
                together if own[np.searchsorted(rows, part)].any() else np.ones_like(together),
            )
        failed, unclaimed = failed & ~together, np.zeros_like(unclaimed)


def _is_plain(kinds: Ints) -> Mask:
    return (kinds != Kind.NONE) & (kinds != Kind.MISSING)


def _fault(findings: Findings, rows: Ints, suspects: Mask, lookahead: int) -> Incident:
    parts, kinds = findings.parts[rows] * suspects, findings.kinds[rows]
    is_plain, blame = _is_plain(kinds), parts.sum(axis=0)
    ranked = np.argsort(-blame, kind="stable")
    channels = ranked[blame[ranked] >= _BLAMED * blame.max()].tolist()
    peak = int(parts.sum(axis=1).argmax())
    raised = min((rows + lookahead * ~findings.at_once[rows]).min(), len(findings.flags) - 1)
    seen = np.bincount(kinds[is_plain[:, ranked[0]], ranked[0]], minlength=len(Kind))
    kind = Kind(int(seen.argmax())) if seen.any() else Kind.PATTERN
    if kind in (Kind.HIGH, Kind.LOW) and 4 * seen[[Kind.HIGH, Kind.LOW]].min() > seen.sum():
        kind = Kind.NOISY
    return Incident(int(rows[0]), int(rows[-1]), int(raised), int(rows[peak]), channels, kind)


def _silences(findings: Findings, missing: Mask) -> list[Incident]:
    """Channels that fall silent together share an incident."""
    silent, together = (
        findings.kinds == Kind.MISSING,
        dict[tuple[int, int], tuple[int, list[int]]](),
    )
    for channel in np.flatnonzero(silent.any(axis=0)).tolist():
        for first, stop in np.transpose(runs(missing[:, channel])).tolist():
            if silent[stop - 1, channel]:
                raised = first + int(silent[first:stop, channel].argmax())
                earliest, channels = together.get((first, stop), (raised, []))
                together[first, stop] = min(earliest, raised), [*channels, channel]
    every = list(range(missing.shape[1]))
    return [
        *(
            Incident(a, b - 1, at, at, which, Kind.MISSING)
            for (a, b), (at, which) in together.items()
        ),
        *(
            Incident(r - 1, r, r, r, every, Kind.MISSING)
            for r in np.flatnonzero(findings.resumed).tolist()
        ),
    ]
