"""The ways in which a tensor may lie in memory. docs/cases.md describes each."""

from __future__ import annotations

import numpy as np

from .._base.dtypes import Array, Shape, bits

#: What an output may be.
LAYOUTS = (
    "dense", "offset", "transposed", "stepped", "rotated", "padded", "spaced", "scrambled", "oddunit",
    "swapped",
)  # fmt: skip
#: Layouts whose elements share memory, which only an input may have.
OVERLAPPING = ("broadcast", "stretched", "uniform", "windows")


def geometry(layout: str, shape: Shape) -> tuple[tuple[int, ...], int]:
    """Strides and offset, in elements."""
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


def as_stored(x: Array, layout: str) -> Array:
    """What a tensor of this layout holds, if its storage is filled from the first elements of `x`."""
    if layout not in OVERLAPPING or x.size == 0:
        return x
    strides = [stride * x.itemsize for stride in geometry(layout, x.shape)[0]]
    storage = np.ascontiguousarray(bits(x))
    return np.ndarray(x.shape, storage.dtype, storage, 0, strides).view(x.dtype)
