"""Wrong medians that kernels are known to compute."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from .._base.dtypes import Array, bits, is_nan, order_keys, signed_bits
from .._base.tensors import as_rows
from .op import Mistake

NANS_LAST = "NaN was sorted last, as the Ascend950's sort may do"
NANS_BY_SIGN = "negative NaNs were sorted first and positive ones last, as the Ascend950's sort may do"


def _nans_last(x: Array) -> Array:
    keys, nans = order_keys(x)
    return keys if nans is None else np.where(nans, np.iinfo(keys.dtype).max, keys)


def _sorted(
    x: Array,
    dim: int,
    keepdim: bool,
    keys: Callable[[Array], Array] = _nans_last,
    upper: bool = False,
    finds_nans: bool = True,
) -> tuple[Array, Array]:
    rows = as_rows(x, dim, keepdim)
    indices = np.argsort(keys(rows), kind="stable")[..., (rows.shape[-1] - 1 + upper) // 2]
    nans = is_nan(rows) & finds_nans
    indices = np.where(nans.any(axis=-1), nans.argmax(axis=-1), indices)
    return np.take_along_axis(rows, indices[..., None], -1)[..., 0], indices.astype(np.int64)


def _averaged(x: Array, dim: int, keepdim: bool) -> tuple[Array, Array]:
    (lower, indices), (upper, _) = (_sorted(x, dim, keepdim, upper=each) for each in (False, True))
    return np.where(
        lower == upper, lower, (lower / 2 + upper.astype(np.float64) / 2).astype(x.dtype)
    ), indices


def _places_in_the_sorted_row(x: Array, dim: int, keepdim: bool) -> tuple[Array, Array]:
    (values, indices), middle = _sorted(x, dim, keepdim), (x.shape[dim] - 1) // 2
    return values, np.full_like(indices, middle) if middle else indices  # cleared indices would look the same


def _without_a_step_for_nans(words: str, keys: Callable[[Array], Array]) -> Mistake:
    return Mistake(partial(_sorted, keys=keys, finds_nans=False), "nan", f"the output fits this: {words}")


MISTAKES = {
    "the indices are places in the sorted row": Mistake(_places_in_the_sorted_row),
    "this is the upper median": Mistake(partial(_sorted, upper=True)),
    "the two middle values were averaged": Mistake(_averaged),
    "values were compared as unsigned bits": Mistake(partial(_sorted, keys=bits)),
    "values were compared as signed bits": Mistake(partial(_sorted, keys=signed_bits)),
    NANS_LAST: _without_a_step_for_nans(NANS_LAST, _nans_last),
    NANS_BY_SIGN: _without_a_step_for_nans(NANS_BY_SIGN, lambda x: order_keys(x)[0]),
}
