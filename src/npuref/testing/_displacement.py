"""Seeing that wrong elements are the right ones of another place, as from a stale buffer or a bad offset."""

from __future__ import annotations

import numpy as np

from .._base.dtypes import Array, bits
from .._fast import blocks
from ._kinds import verdict_of
from ._kinds.kind import Answer, at

CAUSE = "wrong elements are the right ones from a fixed distance away"

#: The farthest distance that is looked for, in elements.
REACH = 1 << 20
_MOST_BYTES = 1 << 24
_PROBES = 64


def find_distances(answer: Answer, wrong_places: Array) -> list[int]:
    """How far on the right element lies that each of the first wrong ones holds. Negative for earlier.

    Several distances fit if the data repeats.
    """
    out, verdict = answer.outputs[0], verdict_of(answer.op)
    places = wrong_places[:_PROBES]
    actual = bits(at(out, places))
    # Some distance fits a few elements, or a few different values, by chance.
    distinct = len(np.unique(actual))
    if distinct < 6 and (distinct < 2 or len(places) < _PROBES):
        return []
    per_element = answer.inputs[0].size // out.size if len(answer.outputs) > 1 and not answer.goldens else 1
    reach = min(REACH, _MOST_BYTES // (per_element * out.itemsize))
    near = [
        block
        for block in blocks.split(out.shape, min(verdict.block_size(answer), reach // 4 + 1))
        if -2 * reach < blocks.start(block, out.shape) - places[0] < reach // 4
    ]
    first = blocks.start(near[0], out.shape)
    expected = np.concatenate([bits(verdict.expected(answer, block)).reshape(-1) for block in near])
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
