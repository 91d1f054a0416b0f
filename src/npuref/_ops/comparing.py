"""maximum, minimum, eq, gt and where: ops on tensors that broadcast as in numpy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, zip_longest
from typing import Any

import numpy as np

from .._base import dtypes
from .._base.dtypes import ALL, FLOATS, Array, bits, is_float, is_nan, name_of
from .._base.errors import OpError, Rule
from .._base.targets import USUAL_INTEGERS, Support, support
from .._base.tensors import Tensor
from .._fast import blocks
from .._fast.floats import choose, compare, extreme
from .attributes import Attrs
from .matching import Form
from .op import Op
from .parts import Call, Parts
from .roles import In, Out
from .signature import Signature

_PAIR = {"x": In("*shape", broadcasts=True), "other": In("*shape", broadcasts=True)}
_C_NAMES = {"x": "self"}
# The vendor promotes inputs of two dtypes, and casts the result.
_UNCHECKED = {Rule.DTYPE: ("other",), Rule.OUT_DTYPE: ("out",)}
_USUAL = (*FLOATS, *USUAL_INTEGERS, "bool")
_FIRST_MINIMUM = ("float16", "float32", "float64", *USUAL_INTEGERS)
_MOST_RUNS = 5


def _with_bits(view: Callable[[Array], Array], definition: Callable[..., Array]) -> Callable[..., Array]:
    def mistake(x: Array, other: Array) -> Array:
        result = np.asarray(definition(view(x), view(other)))
        return result if result.dtype.kind == "b" else result.view(x.dtype)

    return mistake


def _by_bits(definition: Callable[..., Array]) -> dict[str, Any]:
    return {
        "values were compared as unsigned bits": _with_bits(bits, definition),
        "values were compared as signed bits": _with_bits(dtypes.signed_bits, definition),
    }


def _is_as_in_numpy(ufunc: np.ufunc, call: Call, exact: bool) -> bool:
    """numpy's own result is right too, whichever zeros and NaNs it has. For 16-bit floats it is slow."""
    x = call.inputs[0]
    is_quick = x.itemsize > 2 or not is_float(x.dtype)
    return is_quick and Parts(call).all_have_the_bits_of(ufunc, blocks.capacity(x.itemsize))


def _extreme_op(name: str, which: str, ufunc: np.ufunc, wins: np.ufunc, on_targets: Support) -> Op:
    definition = partial(extreme, ufunc)
    return Op(
        name=name,
        contract=f"The {which} of `x` and `other`. A NaN gives a NaN. Of -0 and +0, either is right.",
        api=f"aclnn{name.title()}",
        signature=Signature({**_PAIR, "out": Out("*shape", any_nan=True, either_zero=True)}, (), _C_NAMES),
        support=on_targets,
        unchecked=_UNCHECKED,
        definition=definition,
        is_right=partial(_is_as_in_numpy, ufunc),
        mistakes={
            "a NaN was ignored": lambda x, other: choose(compare(wins, x, other) | is_nan(other), x, other),
            "a NaN in x was ignored": lambda x, other: choose(compare(wins, x, other), x, other),
            "a NaN in other was ignored": lambda x, other: choose(compare(wins, other, x), other, x),
            **_by_bits(definition),
        },
    )


def _comparison(name: str, sign: str, ufunc: np.ufunc, mistakes: dict[str, Any], on_targets: Support) -> Op:
    definition = partial(compare, ufunc)
    return Op(
        name=name,
        contract=f"Where `x {sign} other`, as bools. -0 equals +0, and a NaN gives false.",
        api=f"aclnn{name.title()}Tensor",
        signature=Signature({**_PAIR, "out": Out("*shape", "bool")}, (), _C_NAMES),
        support=on_targets,
        unchecked={**_UNCHECKED, Rule.DTYPE: ("other", "complex64")},
        definition=definition,
        mistakes={**mistakes, **_by_bits(definition)},
    )


def _minimum_rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    x, other = inputs
    agree = [ours == theirs for ours, theirs in zip_longest(x.shape[::-1], other.shape[::-1], fillvalue=1)]
    if name_of(x.dtype) in ("float64", "int16") and len(list(groupby(agree))) > _MOST_RUNS:
        detail = f"{x.shape} and {other.shape} agree and differ in more than {_MOST_RUNS} runs of axes"
        raise OpError(op, Rule.SHAPE, f"{detail}, which {target} refuses for {name_of(x.dtype)}")


def _difference(x: Array, other: Array) -> Array:
    return np.asarray(x - other) if x.dtype.kind != "b" else np.asarray(x > other)


def _by_arithmetic(condition: Array, x: Array, other: Array) -> Array:
    return np.asarray(x * condition.astype(x.dtype) + other * (~condition).astype(x.dtype))


maximum = _extreme_op("maximum", "larger", np.maximum, np.greater_equal, support(ALL, _USUAL))
minimum = replace(
    _extreme_op(
        "minimum",
        "smaller",
        np.minimum,
        np.less_equal,
        support(ALL, _USUAL, Ascend310P=_FIRST_MINIMUM, Ascend910=_FIRST_MINIMUM),
    ),
    rules=_minimum_rules,
    unchecked={**_UNCHECKED, Rule.DTYPE: ("other", "bool")},
)
eq = _comparison(
    "eq",
    "==",
    np.equal,
    {"a NaN was equal to a NaN": lambda x, other: (x == other) | (is_nan(x) & is_nan(other))},
    support(
        ALL,
        _USUAL,
        Ascend310P=(),
        Ascend910=(*_FIRST_MINIMUM, "bool", "uint32", "uint64"),
        Ascend950=(*_USUAL, "uint64"),
    ),
)
gt = _comparison(
    "gt",
    ">",
    np.greater,
    {
        "this is x >= other": partial(compare, np.greater_equal),
        "this is not (x <= other), which is true for a NaN": lambda x, other: ~(x <= other),
        "this is the sign of x - other, which can wrap": lambda x, other: _difference(x, other) > 0,
    },
    support(ALL, ALL),
)
where = Op(
    name="where",
    contract="The element of `x` where `condition` is true, and that of `other` elsewhere, bit for bit.",
    api="aclnnSWhere",
    signature=Signature(
        {"condition": In("*shape", "bool", broadcasts=True), **_PAIR, "out": Out("*shape")}, (), _C_NAMES
    ),
    support=support(ALL, ALL),
    unchecked={**_UNCHECKED, Rule.DTYPE: ("other", "bfloat16", "complex64")},
    definition=choose,
    mistakes={
        "x and other were swapped": lambda condition, x, other: choose(condition, other, x),
        "both inputs were multiplied and added, so the one that is not chosen can show": _by_arithmetic,
    },
)
