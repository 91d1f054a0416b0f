"""A kernel's outputs for a call, and which of their elements are wrong."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._base.dtypes import Array, bits, differs, is_float, magnitude
from ..._fast import blocks
from ..._ops.op import Op
from ..._ops.parts import Call, Parts, elements_at, positions_of
from ..._ops.roles import Out


class Answer(NamedTuple):
    op: Op
    #: Of the call, whose outputs are the kernel's.
    parts: Parts
    #: Whether positions must be the golden's own, and not just hold the right values.
    exact: bool

    def all_blocks(self) -> list[blocks.Block]:
        call = self.parts.call
        if self.op.proof:
            size = self.op.proof.block_size(call)
            return [()] if call.outputs[0].size <= size else blocks.split(self.parts.shape, size)
        least = 8 if call.signature.indexes else 4  # coordinates become int64
        return self.parts.blocks(blocks.capacity(max(least, 2 * self._widest())))

    def _widest(self) -> int:
        call = self.parts.call
        return max(x.itemsize for x in (call.input(call.signature.data[0]), *call.outputs))

    def is_plainly_right(self) -> bool:
        """A first look at a large call. It makes no masks, so it takes larger parts, which is quicker."""
        call, widest = self.parts.call, self._widest()
        if any(8 * call.input(name).size > call.outputs[0].size for name in call.signature.indexes):
            widest = 8  # coordinates become int64
        parts = self.parts.blocks(blocks.capacity(4 if widest == 2 else widest))  # 16-bit floats need keys
        is_worth_it = len(parts) > 1 and self.op.is_built_in and not call.signature.positions
        return is_worth_it and blocks.every(lambda block: _is_the_golden(self.with_goldens(block)), parts)

    def with_goldens(self, block: blocks.Block) -> Call:
        part = self.parts[block]
        return Call(*part[:-1], part.goldens or self.op.expected(part))

    def at(self, output: str, index: Sequence[Any]) -> tuple[Call, tuple[int, ...]]:
        """The smallest part that has this element of an output, with its goldens, and the index within it."""
        block = self.parts.block_at(output, index)
        cuts = self.parts.within(output, block)
        return self.with_goldens(block), tuple(int(at - cut.start) for at, cut in zip(index, cuts))

    def wrong(self, block: blocks.Block) -> Sequence[Array]:
        """For one block of each output, or nothing if the block has the golden's bits."""
        if self.op.proof:
            return self.op.proof.wrong(self.parts[block], self.exact)
        part = self.with_goldens(block)
        return [] if _is_the_golden(part) else wrong_elements(part, self.exact)


def _is_the_golden(part: Call) -> bool:
    return all(map(blocks.are_the_same, part.goldens, part.outputs))


def wrong_elements(call: Call, exact: bool) -> list[Array]:
    """For each output, where it differs from its golden by more than its role allows."""
    signature, masks = call.signature, []

    for name, golden, out in zip(signature.outputs, call.goldens, map(blocks.dense, call.outputs)):
        role = signature.tensor_roles[name]
        if name in signature.positions:
            held, unusable = elements_at(call, name, out)
            if exact:
                masks.append(unusable | (out != golden))
            else:
                right = elements_at(call, name, golden)[0]
                masks.append(unusable | differs(right, held, any_nan=True, any_zero=True))
        elif signature.positions and positions_of(call, name):
            masks.append(differs(golden, out, any_nan=True, any_zero=not exact))
        else:
            wrong = differs(golden, out, any_nan=role.any_nan, any_zero=role.any_zero)
            if isinstance(role, Out) and role.either_zero and is_float(out.dtype) and wrong.any():
                wrong &= ~_is_an_inputs_zero(call, golden, out)
            if signature.also_right and wrong.any():
                with np.errstate(all="ignore"):
                    wrong &= differs(signature.also_right(*call.inputs, **call.attrs), out)
            masks.append(wrong)
    return masks


def _is_an_inputs_zero(call: Call, golden: Array, out: Array) -> Array:
    found = np.zeros(out.shape, bool)
    for name in call.signature.data:
        if call.input(name).dtype == out.dtype:
            found |= bits(call.input(name)) == bits(out)
    return np.asarray(found & (magnitude(golden) | magnitude(out) == 0))
