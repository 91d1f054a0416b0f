"""permute, flip and pad: ops that move bits into a new tensor, to places that their attributes decide."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations, product
from typing import Any

import numpy as np

from .._base.dtypes import ALL, FLOATS, Array, DType, Shape, bits, is_float, unsigned
from .._base.errors import OpError, Rule
from .._base.targets import ASCEND, USUAL_INTEGERS, support
from .._base.tensors import MOST_ELEMENTS, Tensor, is_too_large
from .._fast import blocks
from .._fast.blocks import Block
from .attributes import Attrs
from .casting import as_element, not_held
from .matching import Form
from .op import TAKES_COMPLEX, Op
from .roles import Attr, In, Out
from .signature import Signature

Dims = tuple[int, ...]

# Elements in the result of a case, unless its input is about as large.
_MOST_PADDED = 1 << 22
# The cases of a high rank take about this many of its permutations.
_PERMUTATIONS = 60
_WIDTHS = ((1, 2), (0, 1), (3, 0), (16, 16), (0, 0), (37, 1030), (2, -1), (-1, 0), (-2, -3), (1, -1))


def _from_both_ends(lists: Sequence[Dims], rank: int) -> list[Dims]:
    """Some of the lists count from the back, and some from either end."""
    return [
        tuple(dim - rank * (turn % 5 == 2 or (turn % 5 == 4 and dim % 2)) for dim in dims)
        for turn, dims in enumerate(lists)
    ]


def _some_permutations(shape: Shape) -> list[Dims]:
    """Those that kernels have routes of their own for stand at the ends, which the cases use most."""
    axes = tuple(range(len(shape)))
    usual = [axes[:-2] + axes[:-3:-1], axes[::-1], axes[1:] + axes[:1], axes[-1:] + axes[:-1]]
    step = math.factorial(len(axes)) // _PERMUTATIONS | 1
    return _from_both_ends([*usual, *list(permutations(axes))[::step], *usual[::-1]], len(axes))


def _some_subsets(shape: Shape) -> list[Dims]:
    axes = range(len(shape) or 1)
    subsets = [tuple(axis for axis in axes if mask >> axis & 1) for mask in range(1 << len(axes))]
    return _from_both_ends([(axes[-1],), (0,), *subsets[::-1], (axes[-1],), subsets[-1][::-1]], len(axes))


def _not_distinct(shape: Shape, dims: Dims) -> str | None:
    rank = len(shape) or 1
    if not all(-rank <= dim < rank for dim in dims):
        return f"has a dim outside [{-rank}, {rank - 1}], for x of shape {shape}"
    return "names an axis twice" if len({dim % rank for dim in dims}) < len(dims) else None


def _no_permutation(shape: Shape, dims: Dims) -> str | None:
    return _not_distinct(shape, dims) if len(dims) == len(shape) else f"must name each axis of {shape} once"


def _flip(x: Array, dims: Dims) -> Array:
    return np.flip(x, dims) if x.ndim else x


def _source_of_permuted(x: Array, block: Block, dims: Dims) -> tuple[Array, Attrs]:
    cuts = {dim % x.ndim: cut for dim, cut in zip(dims, block)}
    return x[tuple(cuts[axis] for axis in range(x.ndim))], {"dims": dims}


def _source_of_flipped(x: Array, block: Block, dims: Dims) -> tuple[Array, Attrs]:
    return _flip(_flip(x, dims)[block], dims), {"dims": dims}


def _widths(rank: int, pad: Dims) -> list[tuple[int, int]]:
    """What comes before and after each axis, from the first axis on."""
    return [*zip(pad[::2], pad[1::2]), *[(0, 0)] * (rank - len(pad) // 2)][::-1]


def _padded_shape(shape: Shape, pad: Dims) -> Shape:
    return tuple(before + length + after for length, (before, after) in zip(shape, _widths(len(shape), pad)))


def _no_widths(shape: Shape, pad: Dims) -> str | None:
    if len(pad) % 2 or len(pad) > 2 * len(shape):
        return f"must have two numbers for each of the last axes of {shape}"
    if is_too_large(_padded_shape(shape, pad)) and not is_too_large(shape):
        return f"gives a result past the limit of {MOST_ELEMENTS:,} elements"
    left = (
        length + min(before, 0) + min(after, 0)
        for length, (before, after) in zip(shape, _widths(len(shape), pad))
    )
    return f"cuts off more than x of shape {shape} has" if min(left, default=0) < 0 else None


def _some_pads(shape: Shape) -> list[Dims]:
    """For one axis and for several, with the usual ones at the ends. None gives a huge result."""
    rank = len(shape)
    usual = [
        (1, 2),
        (0, 1, 1, 0) * (rank // 2) + (1, 1) * (rank % 2),
        (0, 0) * (rank - 1) + (2, 1),
        (1, 1, 1, 1),
    ]
    others: list[Dims] = [()]
    for (first, widths), count in product(enumerate(_WIDTHS), range(1, rank + 1)):
        others += [(0, 0) * (count - 1) + widths, sum((_WIDTHS * 2)[first : first + count], ())]
    most = max(2 * math.prod(shape), _MOST_PADDED)
    allowed = (pad for pad in (*usual[:2], *dict.fromkeys(others), *usual[2:]) if not _no_widths(shape, pad))
    return [pad for pad in allowed if math.prod(_padded_shape(shape, pad)) <= most]


def _some_values(dtype: DType) -> list[float]:
    """A double holds each, since that is how PyTorch passes it on."""
    if is_float(dtype):
        return [0, -2.5, 0.1, 7, -0.0, -math.inf]
    if dtype.kind == "b":
        return [0, 1]
    return [value for value in (0, 1, 100, -3, 2**24 + 1, 2**40 + 1) if not not_held(dtype, value)]


@lru_cache(maxsize=8, typed=True)  # each part asks again
def _filling(value: float, sign: float, dtype: DType) -> int:
    """`sign` keeps -0 apart from 0 in the cache."""
    return int(bits(as_element(value, dtype)))


def _pad(x: Array, pad: Dims, value: float) -> Array:
    out, widths = np.empty(_padded_shape(x.shape, pad), unsigned(x.dtype)), _widths(x.ndim, pad)
    _inner(out, widths)[...] = _inner(bits(x), [(-before, -after) for before, after in widths])
    filling = _filling(value, math.copysign(1, value), x.dtype)
    for axis, (before, after) in enumerate(widths):
        turned = out.swapaxes(0, axis)
        turned[: max(before, 0)] = turned[len(turned) - max(after, 0) :] = filling
    return out.view(x.dtype)


def _inner(x: Array, widths: Sequence[tuple[int, int]]) -> Array:
    """A view that lacks so many elements at the ends of each axis. A negative width counts as 0."""
    cuts = (slice(max(before, 0), length - max(after, 0)) for length, (before, after) in zip(x.shape, widths))
    return blocks.part(x, tuple(cuts))


def _source_of_padded(x: Array, block: Block, pad: Dims, value: float) -> tuple[Array, Attrs]:
    cuts, own_pad = [], list[int]()
    for length, (before, after), cut in zip(x.shape, _widths(x.ndim, pad), block):
        # The block's ends, counted as positions of x.
        start, stop = cut.start - before, min(cut.stop - before, length + after)
        first, last = (min(max(end, 0), length) for end in (start, stop))
        cuts.append(slice(first, last))
        in_front = min(max(first - start, 0), stop - start)
        own_pad[:0] = in_front, stop - start - in_front - (last - first)
    return x[tuple(cuts)], {"pad": tuple(own_pad), "value": value}


def _pad_rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    if max(attrs["pad"], default=0) > 0 and 0 in form.outputs[0].shape:
        raise OpError(
            op, Rule.ARGUMENT, f"pad={attrs['pad']} adds to an empty result, which {target} refuses"
        )


def _list(choices: Any, refuses: Any, help: str) -> Attr:
    return Attr(choices, type=list, any_value=True, help=help, refuses=refuses)


permute = Op(
    name="permute",
    contract="A copy of `x` whose axis i is the axis `dims[i]` of `x`, bit for bit.",
    api="aclnnPermute",
    signature=Signature(
        {
            "x": In("*shape"),
            "dims": _list(_some_permutations, _no_permutation, "axes, as in --dims=2,0,1"),
            "out": Out(lambda shape, dims: [shape[dim] for dim in dims]),
        },
        c_names={"x": "self"},
        source=_source_of_permuted,
    ),
    support=support(ALL, ALL, Ascend310P=()),
    unchecked=TAKES_COMPLEX,
    definition=lambda x, dims: x.transpose(dims),
)
flip = Op(
    name="flip",
    contract="A copy of `x` that runs backwards along each of `dims`, bit for bit.",
    api="aclnnFlip",
    signature=Signature(
        {"x": In("*shape"), "dims": _list(_some_subsets, _not_distinct, ""), "out": Out("*shape")},
        c_names={"x": "self"},
        source=_source_of_flipped,
    ),
    support=support(ALL, (*FLOATS, *USUAL_INTEGERS, "bool"), Ascend310P=(), Ascend910=(), Ascend950=ALL),
    ruled_out=dict.fromkeys(ASCEND, ("scalar",)),
    dense_on_ascend=lambda name, dtype: name == "out",
    unchecked=TAKES_COMPLEX,
    definition=_flip,
)
pad = Op(
    name="pad",
    contract="A copy of `x`, bit for bit, with `value` before and after it on its last axes.\n\n"
    "`pad` has the two widths of the last axis first. A negative width cuts elements off.",
    api="aclnnConstantPadNd",
    signature=Signature(
        {
            "x": In("*shape"),
            "pad": _list(_some_pads, _no_widths, "two widths for each axis, from the last, as in --pad=1,2"),
            "value": Attr(_some_values, 0, float, True, "what to fill in", not_held),
            "out": Out(_padded_shape),
        },
        c_names={"x": "self"},
        source=_source_of_padded,
    ),
    support=support(ALL, ALL),
    rules=_pad_rules,
    unchecked=TAKES_COMPLEX,
    definition=_pad,
    mistakes={"value was ignored, and zeros were filled in": lambda x, pad, value: _pad(x, pad, 0)},
)
