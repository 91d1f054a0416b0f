"""Tensors inside storage that shows a stray write: a filler lies around and between their elements."""

from __future__ import annotations

from mmap import PAGESIZE
from typing import NamedTuple

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, Shape, bits
from ..._base.tensors import Spec, round_up, span
from ..._fast import blocks
from .layouts import geometry, shares_memory

#: Wider than a tile, so that a native kernel's overrun lands here and not in the heap.
GUARD_BYTES = 1 << 15
#: The vendor pads each allocation by up to this much, so a kernel may read that far past an input.
READABLE_BYTES = 64


class Placed(NamedTuple):
    """Where a tensor lies in a run of memory. Strides and the offset count elements of its storage."""

    spec: Spec
    layout: str
    strides: Shape
    offset: int
    #: Its storage, in bytes of the memory.
    first_byte: int
    end_byte: int
    is_input: bool
    #: Whether the page after the storage is to be made unreadable.
    is_fenced: bool

    def storage(self, memory: Array) -> Array:
        return memory[self.first_byte : self.end_byte]

    def view(self, memory: Array) -> Array:
        return self._view_of(self._elements(memory)).view(self.spec.dtype)

    def _elements(self, memory: Array) -> Array:
        return self.storage(memory).view(dtypes.unsigned(self.spec.dtype))

    def _view_of(self, elements: Array) -> Array:
        size = elements.itemsize
        steps = [stride * size for stride in self.strides]
        return np.ndarray(self.spec.shape, elements.dtype, elements, self.offset * size, steps)

    @property
    def has_gaps(self) -> bool:
        dense = geometry("dense", self.spec.shape)[0]
        return any(
            length > 1 and ours != theirs
            for length, ours, theirs in zip(self.spec.shape, self.strides, dense)
        )

    def _filler(self, count: int) -> Array:
        dtype = self.spec.dtype
        if dtype.kind == "b":
            # A copy may turn any other byte into 1. No constant would show a stray write of itself.
            period = np.array([1, 1, 0] if self.is_input else [0, 1], np.uint8)
            return np.tile(period, count // 2 + 2)[self.spec.size // 2 % 2 :][:count]
        # Rounding changes both fillers, and no op turns an input's into an output's. As an index, -1 does
        # not send a native kernel far astray.
        if dtypes.is_float(dtype):
            value = bits(np.array([-3.25 if self.is_input else 77.5], dtype))
        else:
            value = np.full(dtype.itemsize, 0xFF if self.is_input else 0x5B, np.uint8)
        return np.broadcast_to(value.view(dtypes.unsigned(dtype)), (count,))

    def _guards(self, count: int, padding: int = 1) -> list[slice]:
        if self.has_gaps:
            return [slice(0, count)]
        size = self.spec.dtype.itemsize
        end = self.offset + -(-round_up(self.spec.nbytes, padding) // size)
        return [slice(0, self.offset), slice(end, count)]

    def fill(self, memory: Array, x: Array) -> None:
        elements = self._elements(memory)
        filler = self._filler(len(elements))
        for guard in self._guards(len(elements)):
            elements[guard] = filler[guard]
        view, x = self._view_of(elements), bits(x)
        if x.size and shares_memory(self.layout, x.shape):
            once = tuple(slice(None if stride else 1) for stride in self.strides)
            view, x = blocks.part(view, once), blocks.part(x, once)
        blocks.copy(x, view)

    def stray_writes(self, memory: Array, padding: int = 1) -> list[int]:
        """The first and last place where the filler has changed, counted from the view's first element.

        This erases the view.
        """
        elements = self._elements(memory)
        filler = self._filler(len(elements))
        if self.has_gaps:
            own = filler[0] if filler.strides == (0,) else self._view_of(filler)
            self._view_of(elements)[...] = own
        found = [
            guard.start + place - self.offset
            for guard in self._guards(len(elements), padding)
            for place in differences(elements[guard], filler[guard])
        ]
        return found[:1] + found[-1:]


def place(spec: Spec, layout: str, after: int, is_input: bool, fence_after: int = 0) -> Placed:
    """Storage from the next page past byte `after`. With `fence_after`, it ends that soon after the view."""
    size = spec.dtype.itemsize
    strides, offset = geometry(layout, spec.shape)
    used = GUARD_BYTES + (offset + span(spec.shape, strides)) * size
    length = round_up(used + (fence_after or GUARD_BYTES), READABLE_BYTES)
    first = round_up(after + length, PAGESIZE) - length if fence_after else round_up(after, PAGESIZE)
    offset += GUARD_BYTES // size
    return Placed(spec, layout, strides, offset, first, first + length, is_input, bool(fence_after))


def fresh_memory(nbytes: int) -> Array:
    """Bytes that start at a page."""
    memory = np.empty(nbytes + PAGESIZE, np.uint8)
    return memory[-memory.ctypes.data % PAGESIZE :]


def guarded_copy(x: Array, layout: str) -> Array:
    placed = place(Spec(x.dtype, x.shape), layout, 0, is_input=True)
    memory = fresh_memory(placed.end_byte)
    placed.fill(memory, x)
    return placed.view(memory)


def differences(a: Array, b: Array) -> list[int]:
    """The first and last flat position at which two tensors differ in bits, or nothing."""

    def ends(block: blocks.Block) -> list[int]:
        changed = blocks.part(bits(a), block) != blocks.part(bits(b), block)
        return (
            (blocks.start(block, a.shape) + np.flatnonzero(changed)[[0, -1]]).tolist()
            if changed.any()
            else []
        )

    found = [end for block in blocks.each(ends, blocks.split(a.shape, blocks.capacity(2))) for end in block]
    return found[:1] + found[-1:]
