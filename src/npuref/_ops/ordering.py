"""sort, topk, kthvalue, argmax and argmin. Each takes some places of a stable sort along `dim`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._base import dtypes, targets
from .._base.dtypes import NUMBERS, UNSIGNED, Array, bits, nans_first, nans_last, signed_bits
from .._base.errors import Rule
from .._base.targets import support
from .._base.tensors import Tensor, as_rows
from .._fast import blocks
from .._fast.rows.sorting import Keys, stable_sort
from . import order_proofs
from .attributes import Attrs
from .matching import Form
from .median_dim import median_dim, reduced, rules
from .op import Op
from .roles import Attr, Axis, Fixed, Flag, In, Out, Positions
from .signature import Signature

NANS_BY_THEIR_SIGN = "negative NaNs were taken as smallest, and positive ones as largest"


def _in_order(x: Array, dim: int, start: int, stop: int, descending: bool, keys: Keys) -> tuple[Array, Array]:
    """The elements at these places of the sort, and their positions."""
    values, order = stable_sort(blocks.dense(as_rows(x, dim)), keys, start, stop, descending)
    return (
        (np.moveaxis(values, -1, dim), np.moveaxis(order, -1, dim))
        if x.ndim
        else (values[0, ...], order[0, ...])
    )


def _sort(x: Array, dim: int, descending: bool, stable: bool, keys: Keys = nans_last) -> tuple[Array, Array]:
    return _in_order(x, dim, 0, as_rows(x, dim).shape[-1], descending, keys)


def _topk(x: Array, k: int, dim: int, largest: bool, keys: Keys = nans_last) -> tuple[Array, Array]:
    return _in_order(x, dim, 0, k, largest, keys)


def _kthvalue(x: Array, k: int, dim: int, keepdim: bool, keys: Keys = nans_last) -> tuple[Array, Array]:
    values, indices = _in_order(x, dim, k - 1, k, False, keys)
    return (values, indices) if keepdim or not x.ndim else (values.squeeze(dim), indices.squeeze(dim))


def _argmax(x: Array, dim: int, keepdim: bool, keys: Keys = nans_last) -> Array:
    return np.asarray(keys(as_rows(x, dim, keepdim)).argmax(-1))


def _argmin(x: Array, dim: int, keepdim: bool, keys: Keys = nans_first) -> Array:
    return np.asarray(keys(as_rows(x, dim, keepdim)).argmin(-1))


def _other_orders(definition: Callable[..., Any], nans: str, nan_keys: Keys) -> dict[str, Any]:
    orders: dict[str, Keys] = {
        nans: nan_keys,
        NANS_BY_THEIR_SIGN: lambda x: dtypes.order_keys(x)[0],
        "values were compared as unsigned bits": bits,
        "values were compared as signed bits": signed_bits,
    }
    return {words: partial(definition, keys=keys) for words, keys in orders.items()}


def _sort_rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    if target in _A2:
        rules(op, inputs, attrs, form, target)


_A2 = ("Ascend910B", "Ascend910_93")
_USUAL = (*targets.USUAL_FLOATS, *targets.USUAL_INTEGERS)
_SORTED = (*_USUAL, "bool")
_NO_SCALARS: dict[str | None, tuple[str, ...]] = dict.fromkeys(targets.ASCEND, ("scalar",))
_ROWS, _K = "*outer n *inner", "*outer k *inner"
_X = {"x": In(_ROWS)}
_DIM = Axis("n", scalar=True, help="the axis to work along")
_KEEPDIM = Flag(False, "keep that axis, with length 1")
_C_NAMES = {"x": "self", "values": "valuesOut", "indices": "indicesOut"}
_SIZE_WORDS = {"n": ("element", " along the axis"), "outer": ("row", ""), "inner": ("row", "")}
_SMALLEST = "NaNs were taken as smallest"
_ORDER = "NaNs are the largest, and -0 ties with +0."

sort = Op(
    name="sort",
    contract=f"The elements along `dim` in order, and their int64 positions. {_ORDER}\n\n"
    "The golden keeps ties in the order of their positions. A kernel must do so only with `stable`.",
    api="aclnnSort",
    signature=Signature(
        {
            **_X,
            "stable": Flag(False, "ties must keep their order"),
            "dim": _DIM,
            "descending": Flag(False, "put the largest first"),
            "values": Out(_ROWS),
            "indices": Positions(_ROWS, along="n", exact_if="stable"),
        },
        c_names=_C_NAMES,
        last_in_python=["stable"],
    ),
    support=support(
        dtypes.ALL, _SORTED, Ascend310P=_SORTED, Ascend910=_SORTED, Ascend950=(*_SORTED, *UNSIGNED)
    ),
    rules=_sort_rules,
    ruled_out=_NO_SCALARS,
    time_out_sizes=median_dim.time_out_sizes,
    unchecked={Rule.OUT_DTYPE: ("values",), Rule.RANK: ("x",), Rule.BF16_AXIS: ("x",)},
    definition=_sort,
    is_right=order_proofs.is_sorted,
    mistakes={
        **_other_orders(_sort, _SMALLEST, nans_first),
        "descending was ignored": lambda x, dim, descending, stable: _sort(x, dim, False, stable),
    },
    size_words=_SIZE_WORDS,
)
topk = Op(
    name="topk",
    contract=f"The `k` largest or smallest along `dim`, in order, and their int64 positions. {_ORDER}",
    api="aclnnTopk",
    signature=Signature(
        {
            **_X,
            "k": Attr(lambda n: range(n + 1), help="how many elements"),
            "dim": _DIM,
            "largest": Flag(True, "take the largest, as by default"),
            "sorted": Fixed(True),
            "values": Out(_K),
            "indices": Positions(_K, along="n"),
        },
        c_names=_C_NAMES,
    ),
    support=support(NUMBERS, (*_USUAL, "float64"), Ascend950=NUMBERS),
    ruled_out=_NO_SCALARS | dict.fromkeys(_A2, ("scalar", "inf")),  # the page bars -inf there
    definition=_topk,
    is_right=order_proofs.is_the_top,
    mistakes={
        **_other_orders(_topk, _SMALLEST, nans_first),
        "largest was ignored": lambda x, k, dim, largest: _topk(x, k, dim, True),
    },
    deciding_place=lambda length, attrs: length - attrs["k"] if attrs["largest"] else attrs["k"] - 1,
    size_words=_SIZE_WORDS,
)
kthvalue = Op(
    name="kthvalue",
    contract=f"The `k`-th smallest element along `dim`, counted from 1, and its int64 position. {_ORDER}",
    api="aclnnKthvalue",
    signature=Signature(
        {
            **_X,
            "k": Attr(lambda n: range(1, n + 1), help="which element, from 1"),
            "dim": _DIM,
            "keepdim": _KEEPDIM,
            "values": Out(reduced),
            "indices": Positions(reduced, along="n"),
        },
        c_names=_C_NAMES,
    ),
    support=support(NUMBERS, _USUAL, Ascend950=(*_USUAL, *UNSIGNED)),
    ruled_out=_NO_SCALARS,
    definition=_kthvalue,
    is_right=order_proofs.is_the_kth,
    mistakes={
        **_other_orders(_kthvalue, _SMALLEST, nans_first),
        "k was counted from 0": lambda x, k, dim, keepdim: _kthvalue(
            x, min(k + 1, x.shape[dim]), dim, keepdim
        ),
    },
    deciding_place=lambda length, attrs: attrs["k"] - 1,
    size_words=_SIZE_WORDS,
)

_ARG = Signature({**_X, "dim": _DIM, "keepdim": _KEEPDIM, "out": Positions(reduced, along="n")}, (), _C_NAMES)
_WINS = "element along `dim`, as int64. A NaN wins. The golden gives the first of several."

argmax = Op(
    name="argmax",
    contract=f"The position of the largest {_WINS}",
    api="aclnnArgMax",
    signature=_ARG,
    support=support(NUMBERS, (*_USUAL, "float64"), Ascend950=(*_USUAL, "float64", "uint16")),
    unchecked={Rule.OUT_DTYPE: ("out",)},
    definition=_argmax,
    is_right=partial(order_proofs.is_the_first, order_proofs.LARGEST),
    mistakes=_other_orders(_argmax, "NaNs were skipped", nans_first),
    deciding_place=lambda length, attrs: length - 1,
    size_words=_SIZE_WORDS,
)
argmin = Op(
    name="argmin",
    contract=f"The position of the smallest {_WINS}",
    api="aclnnArgMin",
    signature=_ARG,
    support=support(NUMBERS, (*_USUAL, "float64")),
    unchecked={Rule.OUT_DTYPE: ("out",)},
    definition=_argmin,
    is_right=partial(order_proofs.is_the_first, order_proofs.NAN_OR_SMALLEST),
    mistakes=_other_orders(_argmin, "NaNs were skipped", nans_last),
    deciding_place=lambda length, attrs: 0,
    size_words=_SIZE_WORDS,
)
