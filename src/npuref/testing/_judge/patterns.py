"""Facts about all wrong elements together. It takes many elements to tell one of these from chance."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..._base.dtypes import Array, bits, is_nan
from ..._fast import blocks
from ..._ops.parts import Call
from .._report import counted
from .answer import Answer
from .mismatches import Mismatches

_DISPLACED = "wrong elements are the right ones from a fixed distance away"
_FILLED = "a stretch of the output holds one value"
_TAIL = "only the tail is wrong"

# The farthest distance that is looked for, in elements.
_REACH = 1 << 20
_MOST_BYTES = 1 << 24
_PROBES = 64
_FEWEST_IN_A_STRETCH = 4


class Pattern(NamedTuple):
    name: str
    #: If not, the elements agree with it, but are too few to show it.
    is_sure: bool
    detail: str = ""


def patterns_in(answer: Answer, wrong: Mapping[int, Mismatches], poisoned: bool) -> Iterator[Pattern]:
    call, (slot, first) = answer.parts.call, next(iter(wrong.items()))
    out, at_once = call.outputs[slot], elements_at_once(call)
    if all(_holds_one_value(call.outputs[number], each) for number, each in wrong.items()):
        is_usual_fill = not poisoned and set(bits(out).flat[first.last].tobytes()) in ({0}, {0xFF})
        yield Pattern(
            "never written, or cleared: " * is_usual_fill + _FILLED,
            first.count >= _FEWEST_IN_A_STRETCH * (8 if out.dtype.kind == "b" else 1),
        )
    distances = _distances(answer, np.sort(first.places)) if slot == 0 else None
    # Data that repeats fits several distances, and whole slices fit one by chance.
    if distances and len(distances) == 1 and (distances[0] % at_once or first.count >= 8 * at_once):
        far, side = counted(abs(distances[0]), "element"), "earlier" if distances[0] < 0 else "later"
        yield Pattern(_DISPLACED, True, f"the wrong elements are the right ones from {far} {side}")
    elif distances != []:
        yield Pattern(_DISPLACED, False)
    sizes = [(each, call.outputs[number].itemsize) for number, each in wrong.items()]
    if all(each.tail(itemsize) or each.is_one_block(itemsize) for each, itemsize in sizes):
        yield Pattern(_TAIL, all(each.is_surely_the_tail(itemsize, at_once) for each, itemsize in sizes))


def elements_at_once(call: Call) -> int:
    """How many neighbouring elements one wrong coordinate spoils. Together they are one piece of evidence."""
    signature, count = call.signature, 1
    of_tuples = [label for index in signature.indexes for label in call.form.labels[index]]
    for label, length in zip(call.form.labels[signature.outputs[0]][::-1], call.outputs[0].shape[::-1]):
        if not of_tuples or label in of_tuples or label not in call.form.free:
            break
        count *= length
    return count


def _holds_one_value(out: Array, wrong: Mismatches) -> bool:
    """From its first wrong element to its last."""
    flat, value = (
        bits(out).reshape(-1) if out.flags.c_contiguous else bits(out).flat,
        bits(out).flat[wrong.last],
    )
    starts = range(wrong.first(1)[0], wrong.last, _REACH)
    return all((flat[start : min(start + _REACH, wrong.last)] == value).all() for start in starts)


def _distances(answer: Answer, wrong_places: Array) -> list[int] | None:
    """How far on the right element lies that each wrong one holds. None if that cannot be told."""
    parts, out, name = answer.parts, answer.parts.call.outputs[0], answer.op.signature.outputs[0]
    # An op may leave open which NaN it gives.
    numbers = wrong_places[~is_nan(np.asarray(bits(out).flat[wrong_places]).view(out.dtype))]
    places = numbers[:_PROBES]
    actual = np.asarray(bits(out).flat[places])
    # Some distance fits a few elements, or a few different values, by chance.
    distinct = len(np.unique(actual))
    if distinct < 6 and (distinct < 2 or len(places) < _PROBES):
        return None
    reach = min(_REACH, _MOST_BYTES // out.itemsize * parts.positions_in(_REACH) // _REACH)
    starts = [
        (blocks.start(parts.within(name, block), out.shape), block)
        for block in blocks.split(parts.shape, min(parts.positions_in(_REACH // 4), reach // 4 + 1))
    ]
    near = [(start, block) for start, block in starts if -2 * reach < start - places[0] < reach // 4]
    if not near or not blocks.is_a_run(parts[near[0][1]].outputs[0].shape, out.shape):
        return None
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
    everywhere = [each[-1] for each in np.array_split(numbers, _PROBES // 4) if len(each)]
    if (
        len(distances) == 1
        and sum(not _has_the_right_one_from(answer, place, distances[0]) for place in everywhere) > 1
    ):
        return []
    return list(distances[:2].tolist()) or (None if len(places) < _PROBES else [])


def _has_the_right_one_from(answer: Answer, place: int, distance: int) -> bool:
    out, name = answer.parts.call.outputs[0], answer.op.signature.outputs[0]
    if not 0 <= place + distance < out.size:
        return False
    part, within = answer.at(name, np.unravel_index(place + distance, out.shape))
    return bool(bits(part.goldens[0])[within] == bits(out).flat[place])
