"""Everything that the kit knows about one op, and the comparisons that ops share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array, DType, Shape, bits
from .._base.errors import Rule
from .._base.tensors import Spec
from .._fast.blocks import Block
from .._ops.op import Attrs, Op
from .plan import Plan


class Piece(NamedTuple):
    """One block of a call under judgement. Its outputs are flat."""

    inputs: Sequence[Array]
    attrs: Attrs
    expected: Sequence[Array]
    actual: Sequence[Array]
    #: The inputs of the whole call.
    whole: Sequence[Array]


class Refusal(NamedTuple):
    """A call that breaks one rule. None stands for a missing tensor."""

    rule: Rule
    label: str
    inputs: Sequence[Spec | None]
    attrs: Attrs
    outputs: Sequence[Spec | None]


#: Whether a piece is just what one fault would give.
Cause = Callable[[Piece], bool]
#: Chooses a whole number between two others, both included.
Choose = Callable[[int, int], int]


@dataclass(frozen=True)
class Family:
    op: Op
    #: (dtypes, target) -> the cases. Those that the target refuses are dropped afterwards.
    plans: Callable[[Sequence[DType], str | None], Iterable[Plan]]
    #: (dtype, target, choose, shapes) -> the inputs and attributes of one call, valid or nearly so.
    sketch: Callable[[DType, str | None, Choose, Callable[[int, int], Shape]], tuple[list[Spec], Attrs]]
    #: (dtype, target) -> the invalid calls that are peculiar to this op.
    refusals: Callable[[DType, str | None], Iterable[Refusal]]
    #: (inputs, attrs) -> elements of an output in a block.
    block_size: Callable[[Sequence[Array], Attrs], int]
    #: (inputs, attrs, block) -> the call whose outputs, flattened, are that block.
    narrow: Callable[[Sequence[Array], Attrs, Block], tuple[Sequence[Array], Attrs]]
    #: (piece, exact) -> which elements of each output are wrong.
    wrong: Callable[[Piece, bool], Sequence[Array]]
    #: (piece of one element) -> what the report shows of the inputs, under this heading.
    describe: Callable[[Piece], str]
    heading: str
    #: The first that fits every piece is named.
    causes: Mapping[str, Cause]
    #: (specs, attrs) -> for each input that holds coordinates, the lowest and highest along its last axis.
    bounds: Callable[[Sequence[Spec], Attrs], Mapping[int, tuple[Array, Array]]] = lambda specs, attrs: {}
    #: (plan, target) -> the plan, with only such layouts as the op must take there.
    adapt: Callable[[Plan, str | None], Plan] = lambda plan, target: plan


def differs(expected: Array, actual: Array, *, any_nan: bool = False, any_zero: bool = False) -> Array:
    """Where the bits differ, except between two NaNs or two zeros if those count as the same."""
    wrong: Array = bits(expected) != bits(actual)
    if (any_nan or any_zero) and dtypes.is_float(expected.dtype) and wrong.any():
        left, right = dtypes.magnitude(expected), dtypes.magnitude(actual)
        if any_nan:
            wrong &= np.minimum(left, right) <= dtypes.infinity_bits(expected.dtype)
        if any_zero:
            wrong &= (left | right) != 0
    return wrong


def flush_subnormals(x: Array) -> Array:
    if not dtypes.is_float(x.dtype):
        return x
    subnormal = dtypes.magnitude(x) < dtypes.smallest_normal_bits(x.dtype)
    return np.where(subnormal, np.zeros(1, bits(x).dtype), bits(x)).view(x.dtype)


def through(x: Array, narrow: str) -> Array:
    """`x` after a round trip through another dtype."""
    return x.astype(narrow).astype(x.dtype)


def show(x: Array, position: int) -> str:
    """One element of a flat tensor, and its bits."""
    element = x[position : position + 1]
    pattern = int(bits(element)[0])
    if dtypes.is_nan(element)[0]:
        text = "-nan" if pattern >= dtypes.sign_mask(x.dtype) else "nan"
    elif dtypes.name_of(x.dtype) == "bfloat16":
        text = str(element.astype(np.float32)[0])
    else:
        text = str(element[0])
    return f"{text} (0x{pattern:0{2 * x.itemsize}x})"
