"""The element at position (n - 1) // 2 of a stable ascending sort along `dim`, and where it was.

-0 and +0 tie. A row with a NaN gives its first NaN. The value is the input's element, bit for bit.
A scalar gives itself at position 0. `out` is a pair, for the values and the int64 indices.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._base import dtypes, targets
from .._base.dtypes import Array, bits, name_of
from .._base.errors import OpError, Rule
from .._base.tensors import Tensor, as_rows
from .._fast import blocks
from .._fast.rows import counting, median_selection
from .._fast.rows.row_blocks import RowBlock
from .attributes import Attrs
from .matching import Form
from .median_mistakes import MISTAKES
from .op import SMALL, Op, Proof
from .parts import Call
from .roles import Axis, Flag, In, Out, Positions
from .signature import Signature


def definition(x: Array, dim: int, keepdim: bool) -> tuple[Array, Array]:
    rows = as_rows(x, dim, keepdim)
    keys, nans = dtypes.order_keys(rows)  # integers, because numpy sorts bfloat16 wrongly
    indices = np.argsort(keys, kind="stable")[..., (rows.shape[-1] - 1) // 2]
    if nans is not None:
        indices = np.where(nans.any(axis=-1), nans.argmax(axis=-1), indices)
    return np.take_along_axis(rows, indices[..., None], -1)[..., 0], indices.astype(np.int64)


def is_the_median(rows: RowBlock, values: Array, positions: Array | None) -> Array:
    """Whether a sort puts each value in the middle: its ties take the places after all that is ahead of it.

    With `positions`, the sort is stable and only that very element counts. NaNs are counted ahead of all
    numbers, so in a row with a NaN the first place is wanted instead.
    """
    ahead, ties, nans = counting.around(rows, values, positions)
    middle = (rows.length - 1) // 2
    wanted = middle if nans is None else np.where(nans, 0, middle)
    return np.asarray((ahead <= wanted) & (wanted < ahead + ties))


def _rows(call: Call) -> Array:
    return as_rows(call.inputs[0], call.attrs["dim"], call.attrs["keepdim"])


def wrong(call: Call, exact: bool) -> tuple[Array, Array]:
    """Nothing is selected here, so a fault in selecting cannot decide a verdict."""
    rows, shape = counting.row_block(_rows(call)), call.outputs[0].shape
    values, positions = call.outputs[0].reshape(-1), call.outputs[1].reshape(-1).astype(np.int64)
    in_range = bits(positions) < rows.length
    positions[~in_range] = 0
    held = rows.take(positions)
    right_positions = in_range & is_the_median(rows, held, positions if exact else None)
    as_held = bits(values) == bits(held)
    right_values = right_positions & as_held
    if not right_values.all():  # some value is not vouched for by its position
        right_values = is_the_median(rows, values, None)
        if exact:  # a zero must have the sign of the stable element
            right_values &= as_held | ~right_positions | dtypes.is_nan(values)
    return ~right_values.reshape(shape), ~right_positions.reshape(shape)


def fill(call: Call) -> None:
    """Select, and give out only what the counts confirm."""
    every_row = _rows(call)

    def fill_block(block: blocks.Block, rows: RowBlock) -> None:
        if every_row.size <= SMALL:
            positions = definition(rows.rows, -1, False)[1].reshape(-1)
        else:
            positions = median_selection.kth_positions(rows, (rows.length - 1) // 2)
        in_range = bits(positions).max() < rows.length
        if not (in_range and is_the_median(rows, values := rows.take(positions), positions).all()):
            raise RuntimeError("median_dim: an answer failed its check. npuref is at fault, not your call")
        for output, found in zip(call.outputs, (values, positions)):
            blocks.part(output, block)[...] = found.reshape(rows.rows.shape[:-1])

    median_selection.each_row_block(fill_block, every_row)


def rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    (x,) = inputs
    if target in targets.ASCEND and name_of(x.dtype) == "bfloat16" and form.lengths["n"] in ((), (1,)):
        detail = (
            f"dim={attrs['dim']} of x of shape {x.shape} has length 1, but bfloat16 needs more on {target}"
        )
        raise OpError(op, Rule.BF16_AXIS, detail)


def reduced(keepdim: bool) -> str:
    return "*outer 1 *inner" if keepdim else "*outer *inner"


_FIRST_CHIPS = ("float16", "float32", "int8", "int16", "int32", "int64", "uint8")
_LATER_CHIPS = ("float16", "bfloat16", *_FIRST_CHIPS[1:])

median_dim = Op(
    name="median_dim",
    contract=__doc__,
    api="aclnnMedianDim",
    signature=Signature(
        {
            "x": In("*outer n *inner"),
            "dim": Axis("n", scalar=True, help="the axis to reduce"),
            "keepdim": Flag(False, "keep that axis, with length 1"),
            "values": Out(reduced),
            "indices": Positions(reduced, along="n"),
        },
        c_names={"x": "self", "keepdim": "keepDim", "values": "valuesOut", "indices": "indicesOut"},
    ),
    support={
        None: dtypes.NUMBERS,
        **dict.fromkeys(("Ascend310P", "Ascend910"), _FIRST_CHIPS),
        **dict.fromkeys(("Ascend910B", "Ascend910_93", "Ascend950"), _LATER_CHIPS),
    },
    time_out_sizes={**dict.fromkeys(dtypes.INTEGERS, 725_000_000), "int64": 150_000_000},
    rules=rules,
    fill=fill,
    proof=Proof(wrong, lambda call: counting.block_size(_rows(call))),
    mistakes=MISTAKES,
    deciding_place=lambda length, attrs: (length - 1) // 2,
    size_words={"n": ("element", " along the axis"), "outer": ("row", ""), "inner": ("row", "")},
)
