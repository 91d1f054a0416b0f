"""The ways in which a tensor may lie in memory. docs/cases.md describes each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..._base.dtypes import Array, Shape, bits
from ..._base.tensors import MOST_ELEMENTS, overlaps_itself, span

#: What an output may be.
LAYOUTS = (
    "dense", "offset", "transposed", "stepped", "rotated", "padded", "spaced", "scrambled", "oddunit",
    "swapped",
)  # fmt: skip
#: Layouts whose elements share memory, which only an input may have.
OVERLAPPING = ("broadcast", "stretched", "uniform", "windows")
ALL_LAYOUTS = LAYOUTS + OVERLAPPING
#: A case file may state any strides and offset. Such a layout is spelt as in strides4x1at5.
_STATED = r"strides(?:\d+(?:x\d+)*)?at\d+"
ANY_LAYOUT = "|".join((*ALL_LAYOUTS, _STATED))


def stated_layout(strides: Sequence[int], offset: int) -> str:
    return f"strides{'x'.join(map(str, strides))}at{offset}"


def is_stated(layout: str) -> bool:
    return layout not in ALL_LAYOUTS


def suits(layout: str, shape: Shape) -> bool:
    """Whether a tensor of this shape can have this layout, within the limit on its storage."""
    if not is_stated(layout):
        return True
    if not re.fullmatch(_STATED, layout):
        return False
    strides, offset = geometry(layout, shape)
    return len(strides) == len(shape) and max((offset + span(shape, strides), *strides)) <= MOST_ELEMENTS


def shares_memory(layout: str, shape: Shape) -> bool:
    """Whether two elements may have one address."""
    if not is_stated(layout):
        return layout in OVERLAPPING
    addresses = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), shape, geometry(layout, shape)[0])
    return overlaps_itself(addresses)  # which reads no element


@lru_cache(maxsize=256)
def geometry(layout: str, shape: Shape) -> tuple[tuple[int, ...], int]:
    """Strides and offset, in elements."""
    if is_stated(layout):
        *stated, offset = map(int, re.findall(r"\d+", layout))
        return tuple(stated), offset
    order = list(range(len(shape)))  # from the outermost axis in memory to the innermost
    if layout == "transposed":
        order.reverse()
    elif layout == "swapped":
        order[:-1] = order[-2::-1]
    elif layout in ("rotated", "scrambled"):
        order = order[1:] + order[:1]
    repeated = {"broadcast": order[:1], "stretched": order[-1:], "uniform": order}.get(layout, ())
    strides = [0] * len(shape)
    pitch = {"stepped": 2, "scrambled": 3}.get(layout, 1)
    for axis in reversed(order):
        if axis in repeated:
            continue
        length = max(shape[axis], 1)
        strides[axis] = 2 * pitch if (layout, axis) == ("spaced", 0) else pitch
        if layout == "oddunit" and length == 1:
            strides[axis] = 2 * axis + 3
        if layout == "windows" and axis == len(shape) - 1:
            length = (length + 1) // 2
        # The odd element between rows keeps any two axes from merging into one.
        pitch = pitch * length + (layout in ("stepped", "padded", "scrambled"))
    return tuple(strides), 3 if layout in ("offset", "scrambled") else 0


def as_expanded(x: Array, layout: str) -> Array:
    """With its first slice again and again along each axis that has a stride of 0."""
    first = tuple(slice(None if stride else 1) for stride in geometry(layout, x.shape)[0])
    return np.broadcast_to(x[first], x.shape)


def as_stored(x: Array, layout: str) -> Array:
    """What a tensor of this layout holds: `x` if it can, or else what the first elements of `x` give."""
    if x.size == 0 or not shares_memory(layout, x.shape):
        return x
    strides = geometry(layout, x.shape)[0]
    steps = [stride * x.itemsize for stride in strides]
    first = np.resize(bits(x).flat[: span(x.shape, strides)], span(x.shape, strides))  # it may have gaps too
    written = np.ndarray(x.shape, first.dtype, first.copy(), 0, steps)
    written[...] = bits(x)
    stored = (
        written if np.array_equal(written, bits(x)) else np.ndarray(x.shape, first.dtype, first, 0, steps)
    )
    return stored.view(x.dtype)
