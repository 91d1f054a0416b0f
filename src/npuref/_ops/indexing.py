"""gather, index_select, scatter and scatter_nd: ops that move bits to or from the places of an index."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._base import targets, validation
from .._base.dtypes import ALL, FLOATS, Array, bits
from .._base.errors import OpError, Rule
from .._base.targets import USUAL_FLOATS, USUAL_INTEGERS, support
from .._base.tensors import Tensor
from .._fast import blocks, take
from .._fast.rows import along
from .attributes import Attrs
from .matching import Form
from .op import TAKES_COMPLEX, Op
from .parts import Call, Parts
from .roles import Axis, Fixed, In, Index, InOut, Out
from .signature import Signature


def _gather(x: Array, index: Array, dim: int) -> Array:
    return along.take(x, take.from_the_front(index, x.shape[dim]), dim)


def _index_select(x: Array, index: Array, dim: int) -> Array:
    if not x.ndim:
        return x
    positions, table = index.reshape(-1).astype(np.intp), bits(x)
    if blocks.is_plain(table):
        return table.take(positions, dim, mode="wrap").view(x.dtype)  # the default mode is slower
    return table[(slice(None),) * (dim % x.ndim) + (positions,)].view(x.dtype)


def _scatter(x: Array, index: Array, src: Array, dim: int) -> Array:
    out = np.array(x, order="C")
    along.put(out, index, src, dim)
    return out


def _is_gathered(call: Call, exact: bool) -> bool:
    """Checking the index part by part, and not before, saves a pass over memory."""
    dim, size = call.attrs["dim"], along.block_size(call.inputs[0])

    def gathered(x: Array, index: Array) -> Array | None:
        inside = along.inside(index, x.shape[dim])
        return None if inside is None else along.take(x, inside, dim)

    # A part of whole rows needs only its own rows of x, which then fit the cache.
    rows_fit = along.ROWS_TOGETHER * call.outputs[0].shape[dim] <= size
    return Parts(call, "m" if rows_fit else None).all_have_the_bits_of(gathered, size)


def _is_scattered(call: Call, exact: bool) -> bool:
    """The places are distinct and hold `src`, and no other has changed."""
    dim = call.attrs["dim"]

    def in_part(part: Call) -> bool:
        (x, index, src), out = part.inputs, blocks.dense(part.outputs[0])
        if (inside := along.inside(index, x.shape[dim])) is None:
            return False
        restored = along.put_back(out, inside, src, dim)
        if index.size == out.size:
            return blocks.are_the_same(restored, out)
        is_named = restored == bits(out)
        return np.count_nonzero(is_named) == index.size and bool((is_named | (bits(x) == bits(out))).all())

    return Parts(call).all(in_part, along.block_size(call.inputs[0]))


def _scatter_nd(x: Array, indices: Array, updates: Array) -> Array:
    out = x.copy()
    bits(out)[tuple(np.moveaxis(indices, -1, 0))] = bits(updates)
    return out


def _fill_scatter_nd(call: Call) -> None:
    (x, indices, updates), (out,) = call.inputs, call.outputs
    if out is not x:
        blocks.copy(bits(x), bits(out))
    take.put_slices(out, indices, updates)


def _is_scattered_nd(call: Call, exact: bool) -> bool:
    """The places are distinct and hold the updates, and no other has changed."""
    (x, indices, updates), (out,) = call.inputs, call.outputs
    depth = indices.shape[-1]
    # A few tuples are not worth a mark for each slice of a large table.
    is_worth_it = along.suits_marks(math.prod(x.shape[:depth]), indices.size // depth)
    return is_worth_it and take.has_only_these_changes(x, out, indices, updates)


def _scatter_nd_rules(
    op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None
) -> None:
    validation.require_rank(op, "updates", inputs[2].shape, 1)


def _in_place_rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    validation.require_rank(op, "indices", inputs[1].shape, 2)
    if (length := len(form.lengths["table"])) > 7:
        raise OpError(op, Rule.TUPLE_LENGTH, f"indices has tuples of length {length}, but {target} takes 7")


_ROWS, _PICKED = "*outer n *inner", "*outer m *inner"
_DIM = Axis("n", help="the axis that the index counts along")
_INDEX = {"index": targets.INDEX_SUPPORT}
_SIZE_WORDS = {"n": ("element", " along the axis of x"), "m": ("element", " along the axis of index")}
_SHORTER = "`index` has the rank of `x`, and is no longer on any axis but `dim`."

gather = Op(
    name="gather",
    contract=f"The elements of `x` at the positions of `index` along `dim`, bit for bit. {_SHORTER}",
    api="aclnnGather",
    signature=Signature(
        {
            "x": In(_ROWS, longer=True),
            "dim": _DIM,
            "index": Index(_PICKED, into="n", negative=True),
            "out": Out(_PICKED),
        },
        c_names={"x": "self"},
    ),
    support=support(ALL, ALL, Ascend310P=(), Ascend910=()),
    tensor_support=_INDEX,
    ruled_out={None: ("negative-indices",)},  # the vendor takes them, but PyTorch does not
    definition=_gather,
    is_right=_is_gathered,
    size_words=_SIZE_WORDS,
)
index_select = Op(
    name="index_select",
    contract="The slices of `x` at the positions along `dim` that the list `index` has, bit for bit.",
    api="aclnnIndexSelect",
    signature=Signature(
        {
            "x": In(_ROWS),
            "dim": replace(_DIM, scalar=True),
            "index": Index("m", into="n"),
            "out": Out(_PICKED),
        },
        c_names={"x": "self"},
    ),
    support=support(ALL, ALL),
    tensor_support=_INDEX,
    dense_on_ascend=lambda name, dtype: name != "x",
    unchecked=TAKES_COMPLEX,
    definition=_index_select,
    size_words=_SIZE_WORDS,
)
scatter = Op(
    name="scatter",
    contract=f"A copy of `x` that has the elements of `src` at the positions of `index` along `dim`.\n\n"
    f"{_SHORTER} `src` may be longer than `index`. No place may be named twice.",
    api="aclnnScatter",
    signature=Signature(
        {
            "x": In(_ROWS, longer=True),
            "dim": _DIM,
            "index": Index(_PICKED, into="n", unique=True),
            "src": In(_PICKED, longer=True),
            "reduce": Fixed(0),
            "out": Out(_ROWS),
        },
        c_names={"x": "self"},
    ),
    support=support(ALL, (*FLOATS, *USUAL_INTEGERS, "bool"), Ascend310P=(), Ascend910=()),
    tensor_support=_INDEX,
    unchecked=TAKES_COMPLEX,
    definition=_scatter,
    is_right=_is_scattered,
    size_words=_SIZE_WORDS,
)

_UPDATED = (*USUAL_FLOATS, "int8", "int64", "bool")
_UPDATES = {"indices": Index("*tuples #table", into="table", unique=True), "updates": In("*tuples *slice")}

scatter_nd = Op(
    name="scatter_nd",
    contract="A copy of `x` that has `updates` in the slices that the tuples of `indices` name.\n\n"
    "The tuples are distinct, and no coordinate is negative.",
    api="aclnnScatterNd",
    signature=Signature(
        {"x": In("*table *slice"), **_UPDATES, "out": Out("*table *slice")}, (), {"x": "data"}
    ),
    support=support(ALL, (*USUAL_FLOATS, "bool"), Ascend310P=(), Ascend910=()),
    tensor_support={"indices": targets.INDEX_SUPPORT},
    rules=_scatter_nd_rules,
    definition=_scatter_nd,
    fill=_fill_scatter_nd,
    is_right=_is_scattered_nd,
    size_words={"tuples": ("tuple", ""), "slice": ("element", " in a slice"), "table": ("slice", " in x")},
)
scatter_nd_ = replace(
    scatter_nd,
    name="scatter_nd_",
    contract="`scatter_nd` in place. Returns `x`.",
    api="aclnnScatterNdUpdate",
    signature=Signature({"x": InOut("*table *slice"), **_UPDATES}, (), {"x": "varRef"}),
    support=support(ALL, _UPDATED, Ascend310P=(), Ascend910=(), Ascend950=(*_UPDATED, "uint8")),
    rules=_in_place_rules,
    unchecked={Rule.DTYPE: ("int16", "int32"), Rule.RANK: ("x", "indices", "updates")},
)
