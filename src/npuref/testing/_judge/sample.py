"""Some parts of a wrong answer, on which the facts and the mistakes are tried."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np

from ..._base.dtypes import Array
from ..._ops.parts import positions_of
from .._clues import Share
from .answer import Answer, wrong_elements
from .mismatches import Mismatches, flat_places

#: A call with no larger tensor is its own sample. No sample of a larger one has more, unless one row has.
MOST_ELEMENTS = 1 << 19
_WRONG_PARTS, _OTHER_PARTS, _ELEMENTS_IN_A_PART = 6, 2, 1 << 13


class Sample:
    """Its masks are flat. A position and the value at that position count as one element."""

    def __init__(self, answer: Answer, wrong: Mapping[int, Mismatches]) -> None:
        every, call, names = answer.parts, answer.parts.call, answer.op.signature.outputs
        self.answer, self._blocks = answer, every.blocks(MOST_ELEMENTS)
        self.is_whole = len(self._blocks) == 1
        if not self.is_whole:
            slot, first = next(iter(wrong.items()), (0, None))
            shape, positions = call.outputs[slot].shape, every.positions_in(_ELEMENTS_IN_A_PART)
            ends = np.linspace(0, 1, _WRONG_PARTS)
            places = [*first.places[(ends * (len(first.places) - 1)).astype(int)]] if first else []
            places += [math.prod(shape) * part // _OTHER_PARTS for part in range(_OTHER_PARTS)]
            found = (
                every.block_at(names[slot], np.unravel_index(place, shape), positions)
                for place in sorted(places[: every.positions_in(MOST_ELEMENTS)])
            )
            self._blocks = list({tuple(cut.start for cut in block): block for block in found}.values())
        self.parts = [answer.with_goldens(block) for block in self._blocks]
        keys = [positions_of(call, name) or name for name in names]
        self._together = [
            [slot for slot, each in enumerate(keys) if each == key] for key in dict.fromkeys(keys)
        ]
        self.wrong_in_parts = [wrong_elements(part, answer.exact) for part in self.parts]
        self.wrong = self.flat(self.wrong_in_parts)

    def flat(self, masks: Iterable[Sequence[Array]]) -> Array:
        """From a mask for each output of each part."""
        return np.concatenate(
            [
                np.ravel(reduce(or_, [part[slot] for slot in slots]))
                for part in masks
                for slots in self._together
            ]
        )

    def shares(self, explained: Mapping[str, Array]) -> list[Share]:
        """`explained` has the elements that agree with each fact or mistake."""
        found = {frozenset[str](): np.flatnonzero(self.wrong)}
        for name, mask in explained.items():
            found = {
                names | {name} if agrees else names: chosen
                for names, elements in found.items()
                for agrees in (True, False)
                if len(chosen := elements[mask[elements] == agrees])
            }
        return [
            Share(names, len(elements), self._index(int(elements[0]))) for names, elements in found.items()
        ]

    def _index(self, element: int) -> tuple[int, tuple[int, ...]]:
        every = self.answer.parts
        for block, part in zip(self._blocks, self.parts):
            for slot, *_ in self._together:
                if element < part.outputs[slot].size:
                    within, shape = (
                        every.within(part.signature.outputs[slot], block),
                        every.call.outputs[slot].shape,
                    )
                    place = flat_places(within, shape, np.array([element]))[0] if block else element
                    return slot, tuple(map(int, np.unravel_index(place, shape)))
                element -= part.outputs[slot].size
        raise IndexError(element)
