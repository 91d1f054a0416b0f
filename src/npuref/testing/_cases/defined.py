"""Values for an input of which only some have a result."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from ..._base.dtypes import Array, DType, bits, name_of
from ..._base.errors import OpError, Rule
from ..._ops.attributes import Attrs
from ..._ops.data_rules import is_defined
from ..._ops.op import Op
from .limits import Limits
from .values import landmarks, without


def only_defined(op: Op, name: str, x: Array, attrs: Attrs, limits: Limits) -> Array:
    """`x` with each value that has no result replaced by one that has, and that the limits allow."""
    if name not in op.signature.partly_defined:
        return x
    known = {**attrs, "target": limits.target, "for_a_case": True}
    flat, has_result = (
        x.flatten(),
        partial(is_defined, op.name, op.signature, name, attrs=known),
    )
    undefined = ~has_result(flat)
    if not undefined.any():
        return x
    tried = _tried(x.dtype)
    allowed = [
        without(each, limits.without) for each in (landmarks(x.dtype), tried, _edges(tried, has_result))
    ]
    pools = [pool for each in allowed if len(each) and len(pool := each[has_result(each)])]
    if not pools:
        call = "".join(f", {key}={value}" for key, value in attrs.items())
        detail = f"no usual value of {name} is defined for {name_of(x.dtype)}{call}"
        raise OpError(op.name, Rule.DEFINITION, f"the description is at fault: {detail}")
    # Each pool gets an equal share, and a value's own bits, well mixed, choose what replaces it.
    shares = np.concatenate([np.resize(bits(pool), max(map(len, pools))) for pool in pools])
    mixed_bits = bits(flat)[undefined].astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(33)
    bits(flat)[undefined] = shares[mixed_bits.astype(np.intp) % len(shares)]
    return flat.reshape(x.shape)


@cache
def _tried(dtype: DType) -> Array:
    """The landmarks and the whole numbers of 16 bits, in the order of their bits."""
    whole = np.arange(-(1 << 15), 1 << 15).astype(dtype)
    return np.union1d(bits(landmarks(dtype)), bits(whole)).view(dtype)


def _edges(tried: Array, has_result: Callable[[Array], Array]) -> Array:
    """Where only one of two neighbours has a result, halving finds the last value that is like each."""
    verdicts = has_result(tried)
    turns = np.flatnonzero(verdicts[:-1] != verdicts[1:])
    low, high = bits(tried)[turns], bits(tried)[turns + 1]
    while (high - low > 1).any():
        middle = low + (high - low) // 2
        is_like_low = has_result(middle.view(tried.dtype)) == verdicts[turns]
        low, high = np.where(is_like_low, middle, low), np.where(is_like_low, high, middle)
    return np.concatenate([low, high]).view(tried.dtype)
