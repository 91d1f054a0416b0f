"""median_dim."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, bits, name_of
from .._base.errors import DeviceLimitWarning, OpError, Rule
from .._base.tensors import Spec, Tensor
from .._fast import blocks, counting, selection
from .._fast.tables import Table
from .op import Attrs, Op

_FIRST_CHIPS = ("float16", "float32", "int8", "int16", "int32", "int64", "uint8")
_LATER_CHIPS = ("float16", "bfloat16", *_FIRST_CHIPS[1:])
SUPPORT: targets.Support = {
    None: dtypes.NUMBERS,
    "Ascend310P": _FIRST_CHIPS,
    "Ascend910": _FIRST_CHIPS,
    "Ascend910B": _LATER_CHIPS,
    "Ascend910_93": _LATER_CHIPS,
    "Ascend950": _LATER_CHIPS,
}
_DEVICE_LIMITS = {**dict.fromkeys(dtypes.INTEGERS, 725_000_000), "int64": 150_000_000}
_INT64 = np.dtype(np.int64)
_MOST_BY_DEFINITION = 256


class Median(NamedTuple):
    values: Array
    indices: Array


def median_dim(
    x: Any, dim: int, keepdim: bool = False, *, out: Any = None, target: str | None = None
) -> Median:
    """The element at position (n - 1) // 2 of a stable ascending sort along `dim`, and where it was.

    -0 and +0 tie. A row with a NaN gives its first NaN. The value is the input's element, bit for bit.
    A scalar gives itself at position 0. `out` is a pair, for the values and the int64 indices.
    """
    return Median(*MEDIAN_DIM.call((x,), {"dim": dim, "keepdim": keepdim}, out, target))


def infer(op: str, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec, Spec]:
    (x,) = inputs
    validation.require_dtype(op, "x", x, SUPPORT, target)
    validation.require_rank(op, "x", x.shape)
    axis = validation.require_dim(op, attrs["dim"], x.shape)
    validation.require_flag(op, "keepdim", attrs["keepdim"])
    if target in targets.ASCEND:
        dtype = name_of(x.dtype)
        if dtype == "bfloat16" and (not x.shape or x.shape[axis] == 1):
            raise OpError(
                op,
                Rule.BF16_AXIS,
                f"dim={attrs['dim']} of x of shape {x.shape} has length 1, "
                f"but bfloat16 needs a longer axis on {target}",
            )
        if x.size > _DEVICE_LIMITS.get(dtype, x.size):
            message = f"{op}: {target} may time out on more than {_DEVICE_LIMITS[dtype]:,} {dtype} elements"
            warnings.warn(message, DeviceLimitWarning, stacklevel=4)
    kept = (1,) if attrs["keepdim"] and x.shape else ()
    shape = x.shape[:axis] + kept + x.shape[axis + 1 :]
    return Spec(x.dtype, shape), Spec(_INT64, shape)


def admit(inputs: Sequence[Array], attrs: Attrs) -> None:
    (x,), dim = inputs, attrs["dim"]
    if x.ndim and x.shape[dim] == 0:
        detail = f"dim={dim} of x of shape {x.shape} is empty, but a median needs at least one element"
        raise OpError("median_dim", Rule.EMPTY_AXIS, detail)


def as_rows(x: Array, attrs: Attrs) -> Array:
    """A view of `x` that has the shape of the outputs, and then the reduced axis."""
    if x.ndim == 0:
        return x[None]
    axis = int(attrs["dim"]) % x.ndim
    if attrs["keepdim"]:
        return x[..., None].swapaxes(axis, -1)
    return x.transpose((*range(axis), *range(axis + 1, x.ndim), axis))


def definition(x: Array, dim: int, keepdim: bool = False) -> tuple[Array, Array]:
    """The first NaN of each row, or else the element at (n - 1) // 2 of its stable ascending sort."""
    rows = as_rows(x, {"dim": dim, "keepdim": keepdim})
    keys, nans = dtypes.order_keys(rows)  # integers, because numpy sorts bfloat16 wrongly
    indices = np.argsort(keys, kind="stable")[..., (rows.shape[-1] - 1) // 2]
    if nans is not None:
        indices = np.where(nans.any(axis=-1), nans.argmax(axis=-1), indices)
    return np.take_along_axis(rows, indices[..., None], -1)[..., 0], indices.astype(_INT64)


def _is_median(table: Table, values: Array, positions: Array | None = None) -> Array:
    """Whether a sort puts each value in the middle: its ties take the places after all that is ahead of it.

    With `positions`, the sort is stable and only that very element counts. NaNs are counted ahead of all
    numbers, so in a row with a NaN the first place is wanted instead.
    """
    ahead, ties, nans = counting.around(table, values, positions)
    middle = (table.length - 1) // 2
    wanted = middle if nans is None else np.where(nans, 0, middle)
    return np.asarray((ahead <= wanted) & (wanted < ahead + ties))


def verdict(rows: Array, values: Array, positions: Array, exact: bool) -> tuple[Array, Array]:
    """Which of a kernel's values, and which of its positions, are wrong for one block of rows."""
    shape, table = values.shape, counting.table(rows)
    values, positions = values.reshape(-1), positions.reshape(-1).astype(np.int64)
    in_range = bits(positions) < table.length
    positions[~in_range] = 0
    held = table.take(positions)
    right_positions = in_range & _is_median(table, held, positions if exact else None)
    as_held = bits(values) == bits(held)
    right_values = right_positions & as_held
    if not right_values.all():  # some value is not vouched for by its position
        right_values = _is_median(table, values)
        if exact:  # a zero must have the sign of the stable element
            right_values &= as_held | ~right_positions | dtypes.is_nan(values)
    return ~right_values.reshape(shape), ~right_positions.reshape(shape)


def verdict_block_size(rows: Array) -> int:
    """How many rows to give `verdict` at a time."""
    return counting.block_size(rows)


def block_size(inputs: Sequence[Array], attrs: Attrs) -> int:
    """Rows in a block of the judge's report, where an element costs a few masks."""
    return blocks.capacity(4 * max(as_rows(inputs[0], attrs).shape[-1], 8))


def compute(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    """Select, and give out only what the counts confirm."""
    rows = as_rows(inputs[0], attrs)

    def fill(block: blocks.Block, table: Table) -> None:
        if rows.size <= _MOST_BY_DEFINITION:
            positions = definition(table.rows, -1)[1].reshape(-1)
        else:
            positions = selection.kth_positions(table, (table.length - 1) // 2)
        in_range = bits(positions).max() < table.length
        if not (in_range and _is_median(table, values := table.take(positions), positions).all()):
            raise RuntimeError("median_dim: an answer failed its check. npuref is at fault, not your call")
        for output, found in zip(outputs, (values, positions)):
            blocks.part(output, block)[...] = found.reshape(table.rows.shape[:-1])

    if rows.size:
        selection.each_table(fill, rows)


MEDIAN_DIM = Op(
    name="median_dim",
    api="aclnnMedianDim",
    header=("self", "dim", "keepDim", "valuesOut", "indicesOut"),
    has_kernel=False,
    inputs=("x",),
    outputs=("values", "indices"),
    support=SUPPORT,
    infer=infer,
    compute=compute,
    admit=admit,
    attributes={"dim": None, "keepdim": False},
)
