"""Wrong medians that kernels are known to compute."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._base.dtypes import Array, bits, is_nan, nans_last, order_keys, signed_bits
from .._base.tensors import as_rows

NANS_LAST = "NaN was sorted last, as the Ascend950's sort may do"
NANS_BY_SIGN = "negative NaNs were sorted first and positive ones last, as the Ascend950's sort may do"


def _sorted(
    x: Array,
    dim: int,
    keepdim: bool,
    keys: Callable[[Array], Array] = nans_last,
    place: Callable[[int], int] = lambda n: (n - 1) // 2,
    finds_nans: bool = True,
) -> tuple[Array, Array]:
    rows = as_rows(x, dim, keepdim)
    indices = np.argsort(keys(rows), kind="stable")[..., place(rows.shape[-1])]
    nans = is_nan(rows) & finds_nans
    indices = np.where(nans.any(axis=-1), nans.argmax(axis=-1), indices)
    return np.take_along_axis(rows, indices[..., None], -1)[..., 0], indices.astype(np.int64)


def _averaged(x: Array, dim: int, keepdim: bool, wide: bool) -> tuple[Array, Array]:
    (lower, indices), upper = _sorted(x, dim, keepdim), _sorted(x, dim, keepdim, place=lambda n: n // 2)[0]
    mean = (lower.astype(np.float64) + upper.astype(np.float64) if wide else lower + upper) / 2
    return np.where(lower == upper, lower, np.asarray(mean).astype(x.dtype)), indices


def _places_in_the_sorted_row(x: Array, dim: int, keepdim: bool) -> tuple[Array, Array]:
    values, indices = _sorted(x, dim, keepdim)
    return values, np.full_like(indices, (x.shape[dim] - 1) // 2)


def _by_bits(keys: Callable[[Array], Array]) -> tuple[Callable[..., Any], ...]:
    return partial(_sorted, keys=keys), partial(_sorted, keys=keys, finds_nans=False)


MISTAKES: dict[str, Any] = {
    "the indices are places in the sorted row": _places_in_the_sorted_row,
    "this is the upper median": partial(_sorted, place=lambda n: n // 2),
    "the place in the sorted row is one too high": partial(_sorted, place=lambda n: min((n + 1) // 2, n - 1)),
    "the two middle values were averaged": (partial(_averaged, wide=True), partial(_averaged, wide=False)),
    "values were compared as unsigned bits": _by_bits(bits),
    "values were compared as signed bits": _by_bits(signed_bits),
    NANS_LAST: partial(_sorted, finds_nans=False),
    NANS_BY_SIGN: partial(_sorted, keys=lambda x: order_keys(x)[0], finds_nans=False),
}
