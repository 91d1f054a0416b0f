"""The element at position (n - 1) // 2 of a stable ascending sort along `dim`, and where it was.

-0 and +0 tie. A row with a NaN gives its first NaN. The value is the input's element, bit for bit.
A scalar gives itself at position 0. `out` is a pair, for the values and the int64 indices.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, bits, name_of
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, Tensor, as_rows
from .._fast import blocks, counting, selection
from .._fast.tables import Table
from .op import SMALL, Op
from .signature import Attrs, Parameter, Role, Signature

_INT64 = np.dtype(np.int64)


def definition(x: Array, dim: int, keepdim: bool) -> tuple[Array, Array]:
    rows = as_rows(x, dim, keepdim)
    keys, nans = dtypes.order_keys(rows)  # integers, because numpy sorts bfloat16 wrongly
    indices = np.argsort(keys, kind="stable")[..., (rows.shape[-1] - 1) // 2]
    if nans is not None:
        indices = np.where(nans.any(axis=-1), nans.argmax(axis=-1), indices)
    return np.take_along_axis(rows, indices[..., None], -1)[..., 0], indices.astype(_INT64)


def proof(table: Table, values: Array, positions: Array | None) -> Array:
    """Whether a sort puts each value in the middle: its ties take the places after all that is ahead of it.

    With `positions`, the sort is stable and only that very element counts. NaNs are counted ahead of all
    numbers, so in a row with a NaN the first place is wanted instead.
    """
    ahead, ties, nans = counting.around(table, values, positions)
    middle = (table.length - 1) // 2
    wanted = middle if nans is None else np.where(nans, 0, middle)
    return np.asarray((ahead <= wanted) & (wanted < ahead + ties))


def rules(op: Op, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec, Spec]:
    (x,) = inputs
    validation.require_rank(op.name, "x", x.shape)
    axis = validation.require_dim(op.name, attrs["dim"], x.shape)
    if target in targets.ASCEND and name_of(x.dtype) == "bfloat16" and (not x.shape or x.shape[axis] == 1):
        detail = (
            f"dim={attrs['dim']} of x of shape {x.shape} has length 1, but bfloat16 needs more on {target}"
        )
        raise OpError(op.name, Rule.BF16_AXIS, detail)
    kept = (1,) if attrs["keepdim"] and x.shape else ()
    shape = x.shape[:axis] + kept + x.shape[axis + 1 :]
    return Spec(x.dtype, shape), Spec(_INT64, shape)


def check_data(op: Op, inputs: Sequence[Array], attrs: Attrs) -> None:
    (x,), dim = inputs, attrs["dim"]
    if x.ndim and x.shape[dim] == 0:
        detail = f"dim={dim} of x of shape {x.shape} is empty, but the result needs at least one element"
        raise OpError(op.name, Rule.EMPTY_AXIS, detail)


def fast(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    """Select, and give out only what the proof confirms."""
    rows = as_rows(inputs[0], attrs["dim"], attrs["keepdim"])

    def fill(block: blocks.Block, table: Table) -> None:
        if rows.size <= SMALL:
            positions = definition(table.rows, -1, False)[1].reshape(-1)
        else:
            positions = selection.kth_positions(table, (table.length - 1) // 2)
        in_range = bits(positions).max() < table.length
        if not (in_range and proof(table, values := table.take(positions), positions).all()):
            raise RuntimeError("median_dim: an answer failed its check. npuref is at fault, not your call")
        for output, found in zip(outputs, (values, positions)):
            blocks.part(output, block)[...] = found.reshape(table.rows.shape[:-1])

    selection.each_table(fill, rows)


_FIRST_CHIPS = ("float16", "float32", "int8", "int16", "int32", "int64", "uint8")
_LATER_CHIPS = ("float16", "bfloat16", *_FIRST_CHIPS[1:])

median_dim = Op(
    name="median_dim",
    contract=__doc__,
    kind="axis",
    api="aclnnMedianDim",
    signature=Signature(
        Parameter(Role.INPUT, "x", "self"),
        Parameter(Role.ATTRIBUTE, "dim", "dim", help="the axis to reduce"),
        Parameter(Role.ATTRIBUTE, "keepdim", "keepDim", False, "keep that axis, with length 1"),
        Parameter(Role.OUTPUT, "values", "valuesOut"),
        Parameter(Role.POSITIONS, "indices", "indicesOut"),
    ),
    support={
        None: dtypes.NUMBERS,
        **dict.fromkeys(("Ascend310P", "Ascend910"), _FIRST_CHIPS),
        **dict.fromkeys(("Ascend910B", "Ascend910_93", "Ascend950"), _LATER_CHIPS),
    },
    time_out_sizes={**dict.fromkeys(dtypes.INTEGERS, 725_000_000), "int64": 150_000_000},
    rules=rules,
    check_data=check_data,
    definition=definition,
    proof=proof,
    fast=fast,
)
