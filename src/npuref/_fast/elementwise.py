"""Any elementwise function on a large tensor: in blocks, and by a table for 16-bit floats.

numpy has no fast arithmetic for those, but they have only 65,536 patterns.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from .._base.dtypes import Array, DType, bits, is_float, name_of, unsigned
from . import blocks

Function = Callable[[Array], Array]

_PATTERNS = 1 << 16
# Below this many elements, the table is quicker than unpacking pairs.
_FEWEST_FOR_PAIRS = 4096


def suits_a_table(x: Array) -> bool:
    return is_float(x.dtype) and x.itemsize == 2 and x.size >= _PATTERNS


def all_patterns(dtype: DType) -> Array:
    return np.arange(1 << 8 * dtype.itemsize, dtype=unsigned(dtype)).view(dtype)


def look_up(table: Array, x: Array, out: Array) -> None:
    """`table` has the result for each of `all_patterns`."""
    blocks.map_elements(partial(_look_up, table.astype(out.dtype, copy=False)), x, out, scratch=8)


def round_floats(function: Function, ufunc: np.ufunc, x: Array, out: Array) -> None:
    """`out[...] = function(x)`, for one that rounds to whole numbers, as `ufunc` does with no temporary."""
    if name_of(x.dtype) == "bfloat16":
        blocks.map_elements(partial(_round_pairs, _table(function, x.dtype), ufunc), x, out, scratch=4)
    elif x.itemsize == 2:
        look_up(_table(function, x.dtype), x, out)
    else:
        blocks.map_elements(partial(_round, ufunc), x, out)


def apply(function: Function, x: Array, out: Array) -> None:
    """`out[...] = function(x)`, in blocks or by a table."""
    if is_looked_up(x, out.dtype):
        look_up(_table(function, x.dtype), x, out)
    else:
        blocks.map_elements(partial(_apply, function), x, out, scratch=8)


def is_looked_up(x: Array, to: DType) -> bool:
    """Between float16 and another dtype of up to 16 bits, all patterns are computed once."""
    return max(x.itemsize, to.itemsize) <= 2 and np.float16 in (x.dtype, to) and x.size >= _PATTERNS


def _apply(function: Function, x: Array, out: Array) -> None:
    with np.errstate(all="ignore"):
        out[...] = function(x)


def below_zero(x: Array, out: Array) -> None:
    """Which integers are negative."""
    _test(lambda block, to: np.less(block, 0, to), x, out)


def between(x: Array, lowest: int, highest: int, out: Array) -> None:
    """Which integers lie in a closed range."""
    _test(lambda block, to: np.logical_and(block >= lowest, block <= highest, to), x, out)


def _test(test: Callable[[Array, Any], Any], x: Array, out: Array) -> None:
    """Write the outcome of `test(block, out=)` as bools, or as 0 and 1 of another dtype."""
    if out.dtype.kind == "b":
        blocks.map_elements(test, x, out)
    else:
        one = bits(np.ones(1, out.dtype))
        blocks.map_elements(lambda block, to: np.multiply(test(block, None), one, bits(to)), x, out)


@lru_cache(maxsize=16)
def _table(function: Function, dtype: DType) -> Array:
    with np.errstate(all="ignore"):
        return function(all_patterns(dtype))


def _look_up(table: Array, x: Array, out: Array) -> None:
    bits(table).take(bits(x), None, bits(out), "wrap")  # the default mode would buffer `out`


def _round(ufunc: np.ufunc, x: Array, out: Array) -> None:
    with np.errstate(invalid="ignore"):  # signalling NaNs
        ufunc(x, out)


def _round_pairs(table: Array, ufunc: np.ufunc, x: Array, out: Array) -> None:
    """A bfloat16 is the upper half of a float32, also once it is rounded. Each 32-bit word holds two."""
    if x.size < _FEWEST_FOR_PAIRS or x.size % 2 or not (x.flags.c_contiguous and out.flags.c_contiguous):
        _look_up(table, x, out)
        return
    words = x.reshape(-1).view(np.uint32)
    low, high = words << 16, words & 0xFFFF0000
    for half in (low.view(np.float32), high.view(np.float32)):
        _round(ufunc, half, half)
    low >>= 16
    np.bitwise_or(low, high, out.reshape(-1).view(np.uint32))
