"""Tensors laid out in the ways that kernels get wrong, inside storage that shows a stray write."""

from __future__ import annotations

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array, Shape, bits
from .._base.tensors import Spec, span
from .._fast import blocks

#: What an output may be. An input may also be one of BROADCASTS.
LAYOUTS = ("dense", "offset", "transposed", "stepped", "rotated", "padded", "spaced", "scrambled")
BROADCASTS = ("broadcast", "stretched")

_GUARD_BYTES = 1 << 15  # wider than a tile, so that a native kernel's overrun lands here and not in the heap
_ALIGNMENT = 512


def geometry(layout: str, shape: Shape) -> tuple[list[int], int]:
    """Strides and offset, in elements. docs/testing.md describes each layout."""
    order = list(range(len(shape)))  # from the outermost axis in memory to the innermost
    if layout == "transposed":
        order.reverse()
    elif layout in ("rotated", "scrambled"):
        order = order[1:] + order[:1]
    strides = [0] * len(shape)
    pitch = {"stepped": 2, "scrambled": 3}.get(layout, 1)
    for axis in reversed(order):
        if (layout, axis) in (("broadcast", 0), ("stretched", len(shape) - 1)):
            continue
        strides[axis] = 2 * pitch if (layout, axis) == ("spaced", 0) else pitch
        # The odd element between rows keeps any two axes from merging into one.
        pitch = pitch * max(shape[axis], 1) + (layout in ("stepped", "padded", "scrambled"))
    return strides, 3 if layout in ("offset", "scrambled") else 0


def as_stored(x: Array, layout: str) -> Array:
    """What a tensor of this layout holds after being given `x`: along a broadcast axis, x's first slice."""
    if layout not in BROADCASTS or x.ndim == 0:
        return x
    return np.broadcast_to(x[:1] if layout == "broadcast" else x[..., :1], x.shape)


class Guarded:
    """A view, and around and between its elements a filler that no right kernel touches."""

    def __init__(self, spec: Spec, layout: str, is_input: bool) -> None:
        dtype, shape = spec
        strides, offset = geometry(layout, shape)
        guards = (2 * _GUARD_BYTES + _ALIGNMENT) // dtype.itemsize
        storage = np.empty(offset + span(shape, strides) + guards, dtype)
        # Floor changes both fillers, and no op turns an input's into an output's. As an index, -1 does
        # not send a native kernel far astray.
        if dtypes.is_float(dtype):
            self._filler = bits(np.array([-3.25 if is_input else 77.5], dtype))
        else:
            self._filler = np.full(dtype.itemsize, 0xFF if is_input else 0x5B, np.uint8).view(
                bits(storage).dtype
            )
        self._storage = bits(storage)
        self._storage[...] = self._filler
        start = _GUARD_BYTES + -storage.ctypes.data % _ALIGNMENT + offset * dtype.itemsize
        steps = [stride * dtype.itemsize for stride in strides]
        self.view: Array = np.ndarray(shape, self._storage.dtype, self._storage, start, steps).view(dtype)
        self._start = start // dtype.itemsize

    @classmethod
    def holding(cls, x: Array, layout: str) -> Guarded:
        guarded = cls(Spec(x.dtype, x.shape), layout, is_input=True)
        blocks.copy(bits(x), bits(guarded.view))
        return guarded

    def strays(self) -> Array:
        """Where the filler has changed, in elements from the view's first. This erases the view."""
        bits(self.view)[...] = self._filler[0]
        return differences(self._storage, np.broadcast_to(self._filler, self._storage.shape)) - self._start


def differences(a: Array, b: Array) -> Array:
    """The first and last flat position at which two tensors differ in bits, or nothing."""
    found: list[int] = []
    for block in blocks.split(a.shape, blocks.capacity(8)):
        places = np.flatnonzero(blocks.part(bits(a), block) != blocks.part(bits(b), block))
        found += (blocks.start(block, a.shape) + places[:: max(len(places) - 1, 1)]).tolist()
    return np.array(found[:1] + found[-1:], np.int64)
