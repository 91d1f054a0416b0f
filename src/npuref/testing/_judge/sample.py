"""Some parts of a wrong answer, on which the likely faults are tried."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from ..._base.dtypes import Array, bits
from ..._fast import blocks
from ..._ops.parts import Call, positions_of
from .answer import Answer, wrong_elements
from .mismatches import flat_places

#: A call with no larger tensor is its own sample. No sample of a larger one has more, unless one row has.
MOST_ELEMENTS = 1 << 19
_PARTS, _ELEMENTS_IN_A_PART = 32, 2048


class Sample(NamedTuple):
    """It is about the outputs in `slots`, which have one shape. The flat arrays are theirs."""

    answer: Answer
    parts: Sequence[Call]
    slots: Sequence[int]
    places: Array
    expected: Sequence[Array]
    actual: Sequence[Array]
    wrong: Array

    def in_any_output(self, masks_of: Callable[[int, Call], Sequence[Array]]) -> Array:
        """`masks_of(number, part)` gives a mask for each output of that part."""
        each_part = (masks_of(number, part) for number, part in enumerate(self.parts))
        return joined(reduce(or_, [masks[slot] for slot in self.slots]) for masks in each_part)

    def as_if_right(self) -> Sample:
        parts = [part._replace(outputs=part.goldens) for part in self.parts]
        return self._replace(parts=parts, actual=self.expected, wrong=np.zeros_like(self.wrong))


def slots_with(call: Call, slot: int) -> list[int]:
    """An output of positions and those of their values are one answer. Any other output stands alone."""
    groups = [positions_of(call, name) or name for name in call.signature.outputs]
    return [each for each, group in enumerate(groups) if group == groups[slot]]


def sample_of(answer: Answer, slot: int, wrong_places: Array) -> Sample:
    """Parts with wrong elements of one output, and a few others from all over it."""
    every, call = answer.parts, answer.parts.call
    name, shape = call.signature.outputs[slot], call.outputs[slot].shape
    slots = slots_with(call, slot)
    chosen = every.blocks(MOST_ELEMENTS)
    if len(chosen) > 1:
        positions = every.positions_in(_ELEMENTS_IN_A_PART)
        count = min(_PARTS, every.positions_in(MOST_ELEMENTS))
        places = [
            *_spread(wrong_places, count - count // 4),
            *_spread(np.arange(_PARTS) * math.prod(shape) // _PARTS, count // 4),
        ]
        found = (every.block_at(name, np.unravel_index(place, shape), positions) for place in sorted(places))
        chosen = list({tuple(cut.start for cut in block): block for block in found}.values())
    parts = [answer.with_goldens(block) for block in chosen]
    sample = Sample(
        answer,
        parts,
        slots,
        joined(
            flat_places(every.within(name, block), shape, np.arange(part.outputs[slot].size))
            for block, part in zip(chosen, parts)
        ),
        [joined(part.goldens[each] for part in parts) for each in slots],
        [joined(part.outputs[each] for part in parts) for each in slots],
        np.empty(0),
    )
    return sample._replace(wrong=sample.in_any_output(lambda _, part: wrong_elements(part, answer.exact)))


def _spread(places: Array, count: int) -> list[int]:
    return list(places[np.arange(count) * len(places) // max(count, 1)].tolist())


def joined(tensors: Iterable[Array]) -> Array:
    first, *others = (blocks.dense(np.asarray(x)).reshape(-1) for x in tensors)
    return np.concatenate([bits(x) for x in (first, *others)]).view(first.dtype) if others else first
