"""An exact nearest-neighbour search for a CPU: the leaves of a k-d tree, each read by SIMD.

Shapes that repeat lie near a curve, so a query reads about a sixth of the leaves.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...data.paa import SEGMENTS
from ...data.rows import Ints, Mask, Singles
from ...kernels import in_place, vectorised

_LEAF = 64  # Keys. With 32 a search takes a third longer.
_FAR = np.float32(1e15)  # Its square is still finite.


class Tree(NamedTuple):
    """Each part has a first axis of channels."""

    leaves: Singles
    """(leaves, features * keys). Both sizes are fixed, so that the compiler unrolls the loops."""
    places: NDArray[np.int16]
    """(leaves, keys): each key's number."""
    boxes: Singles
    """(2, features, leaves): the least and the most in each leaf."""

    @classmethod
    def of(cls, keys: Singles, usable: Mask) -> Self:
        """Sort the usable ones of (channels, keys, features) into leaves."""
        channels, size, width = keys.shape
        count = -(-size // _LEAF)
        leaves = np.zeros((channels, count, SEGMENTS * _LEAF), np.float32)
        leaves[..., :_LEAF] = _FAR
        places = np.zeros((channels, count, _LEAF), np.int16)
        boxes = np.full((channels, 2, width, count), _FAR)
        for channel, own in enumerate(np.ascontiguousarray(keys)):
            order = np.flatnonzero(usable[channel])
            _plant(own, order, leaves[channel], places[channel], boxes[channel])
        return cls(leaves, places, boxes)

    def gaps(self, queries: Singles, zones: Ints) -> Singles:
        """Return (channels, queries, features), each less the nearest key or NaN.

        `zones` is (2, channels or 1, queries): the first key to leave out, and how many.
        """
        gaps = np.array(queries, order="C")
        scratch = np.zeros(SEGMENTS, np.float32), np.empty(self.places.shape[1], np.float32)
        _search(self, gaps, np.ascontiguousarray(zones), np.float32("nan"), *scratch)
        return gaps


@in_place
def _plant(keys: Singles, order: Ints, leaves: Singles, places: Ints, boxes: Singles) -> None:
    """Halve the keys in `order` along their widest feature, again and again, into whole leaves."""
    for leaf in range(-(-len(order) // _LEAF)):
        first, stop = 0, len(order)
        while stop - first > _LEAF:
            spanned = (stop - first - 1) // _LEAF + 1
            middle = first + spanned // 2 * _LEAF
            if first == leaf * _LEAF:  # No earlier leaf has come this way.
                widest = _bound(keys, order[first:stop], boxes[:, :, leaf])
                _partition(keys[:, widest], order[first:stop], middle - first)
            first, stop = (first, middle) if leaf * _LEAF < middle else (middle, stop)
        _bound(keys, order[first:stop], boxes[:, :, leaf])
        for slot in range(stop - first):
            places[leaf, slot] = key = order[first + slot]
            for feature in range(keys.shape[1]):
                leaves[leaf, feature * _LEAF + slot] = keys[key, feature]


@in_place
def _bound(keys: Singles, members: Ints, box: Singles) -> int:
    """Set the box around a leaf's members, or around a sample of more. Return its widest side."""
    widest = 0
    for feature in range(keys.shape[1]):
        least = most = keys[members[0], feature]
        for place in range(0, len(members), 1 + len(members) // (_LEAF + 1)):
            value = keys[members[place], feature]
            least, most = min(least, value), max(most, value)
        box[0, feature], box[1, feature] = least, most
        widest = feature if most - least > box[1, widest] - box[0, widest] else widest
    return widest


@in_place
def _partition(values: Singles, order: Ints, middle: int) -> None:
    """Put the lowest values before `middle`, by quickselect. Numba's takes seconds to compile."""
    first, last = 0, len(order) - 1
    while first < last:
        pivot, left, right = values[order[middle]], first, last
        while left <= right:
            while values[order[left]] < pivot:
                left += 1
            while values[order[right]] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        if right < middle:
            first = left
        if middle < left:
            last = right


@vectorised
def _search(
    tree: Tree,
    queries: Singles,
    zones: Ints,
    unknown: Any,
    query: Singles,
    bounds: Singles,
) -> None:
    """Read the leaf whose box is nearest, and then each whose box could hold a nearer key."""
    for channel in range(len(queries)):
        leaves, places, boxes = tree.leaves[channel], tree.places[channel], tree.boxes[channel]
        own = zones[:, min(channel, zones.shape[1] - 1)]
        for number in range(queries.shape[1]):
            bounds[:] = 0
            for feature in range(queries.shape[2]):
                query[feature] = value = queries[channel, number, feature]
                for leaf in range(len(bounds)):
                    gap = max(boxes[0, feature, leaf] - value, value - boxes[1, feature, leaf])
                    bounds[leaf] += max(gap, np.float32(0)) ** 2
            first, least, stop = 0, _FAR**2 / np.float32(2), own[0, number] + own[1, number]
            for leaf in range(len(bounds)):
                first = leaf if bounds[leaf] < bounds[first] else first
            best, place = -1, 0
            for turn in range(first, first + len(bounds)):
                leaf = turn - len(bounds) * (turn >= len(bounds))
                if bounds[leaf] < least:
                    distance, slot = _read(leaves[leaf], places[leaf], query, own[0, number], stop)
                    if distance < least:
                        least, best, place = distance, leaf, slot
            for feature in range(queries.shape[2]):
                gap = query[feature] - leaves[best, feature * _LEAF + place]
                queries[channel, number, feature] = gap if best >= 0 else unknown


@vectorised
def _read(leaf: Singles, places: Ints, query: Singles, first: int, stop: int) -> tuple[Any, int]:
    """Return the least squared distance to a key outside `first` to `stop`, and that key's slot."""
    # Squares keep their order as integers, so the slot can ride in their last bits.
    least, low, high = np.int32(2**31 - 1), np.int32(first), np.int32(stop)
    for slot in range(_LEAF):
        total = _FAR**2 if (low <= places[slot]) & (places[slot] < high) else np.float32(0)
        for feature in range(SEGMENTS):
            total += (leaf[feature * _LEAF + slot] - query[feature]) ** 2
        least = np.int32(min(least, np.int32(np.float32(total).view(np.int32) & -_LEAF | slot)))
    return np.int32(least).view(np.float32), int(least) % _LEAF
