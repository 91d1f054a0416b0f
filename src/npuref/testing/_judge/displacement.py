"""Seeing that wrong elements are the right ones of another place, as from a stale buffer or a bad offset."""

from __future__ import annotations

import numpy as np

from ..._base.dtypes import Array, bits
from ..._fast import blocks
from .answer import Answer

CAUSE = "wrong elements are the right ones from a fixed distance away"

#: The farthest distance that is looked for, in elements.
REACH = 1 << 20
_MOST_BYTES = 1 << 24
_PROBES = 64


def find_distances(answer: Answer, wrong_places: Array) -> list[int]:
    """How far on the right element lies that each of the first wrong ones holds. Negative for earlier.

    Several distances fit if the data repeats.
    """
    parts, call, places = answer.parts, answer.parts.call, wrong_places[:_PROBES]
    out, name = call.outputs[0], call.signature.outputs[0]
    actual = np.asarray(bits(out).flat[places])
    # Some distance fits a few elements, or a few different values, by chance.
    distinct = len(np.unique(actual))
    if distinct < 6 and (distinct < 2 or len(places) < _PROBES):
        return []
    reach = min(REACH, _MOST_BYTES // out.itemsize * parts.positions_in(REACH) // REACH)
    starts = [
        (blocks.start(parts.within(name, block), out.shape), block)
        for block in blocks.split(parts.shape, min(parts.positions_in(REACH // 4), reach // 4 + 1))
    ]
    near = [(start, block) for start, block in starts if -2 * reach < start - places[0] < reach // 4]
    if not near or not blocks.is_a_run(parts[near[0][1]].outputs[0].shape, out.shape):
        return []
    first = near[0][0]
    expected = np.concatenate([bits(answer.with_goldens(block).goldens[0]).reshape(-1) for _, block in near])
    rarest = int(np.argmin([np.count_nonzero(actual == value) for value in actual]))
    distances = (np.flatnonzero(expected == actual[rarest]) + first - places[rarest]).astype(np.int32)
    misses = np.zeros(len(distances), np.int8)
    for place, value in zip(places.tolist(), actual):
        sources = distances + np.int64(place - first)
        misses += (expected.take(sources, mode="clip") != value) | (sources < 0) | (sources >= len(expected))
        # The elements at either end may come from outside the tensor.
        still = misses <= len(places) // 32
        distances, misses = distances[still], misses[still]
    return list(distances[:2].tolist())
