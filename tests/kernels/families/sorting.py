"""sort, topk, kthvalue, argmax and argmin."""

from functools import partial

import numpy as np

from .parts import Faults, bits, is_float, is_nan, native, select, short_mantissa, through_int32, total_order


def keys_with_nans_by_sign(x):
    return total_order(select(native(x) == 0, np.zeros((), x.dtype), x))


def keys(x, nan_is_largest=True):
    """Unsigned keys in the order of the sort: the zeros tie, and so do the NaNs."""
    key = keys_with_nans_by_sign(x)
    return select(is_nan(x), np.array(np.iinfo(key.dtype).max if nan_is_largest else 0, key.dtype), key)


def rows(x, dim):
    return np.moveaxis(np.atleast_1d(x), dim, -1)


def order(x, dim, descending, key=keys, last=False):
    """The positions that sort each row, along the last axis. With `last`, the last of some ties is first."""
    row_keys = ~key(rows(x, dim)) if descending else key(rows(x, dim))
    if last:
        return row_keys.shape[-1] - 1 - np.argsort(row_keys[..., ::-1], kind="stable")
    return np.argsort(row_keys, kind="stable")


def placed(result, x, dim, keepdim=True):
    """A result whose rows lie along the last axis, in the shape of the output."""
    result = np.moveaxis(result, -1, dim).copy()
    return result if keepdim and x.ndim else result.squeeze(dim)


def picked(x, positions, dim, keepdim=True):
    values = np.take_along_axis(bits(rows(x, dim)), positions, -1).view(x.dtype)
    return placed(values, x, dim, keepdim), placed(positions.astype(np.int64), x, dim, keepdim)


def sort(x, dim, descending=False, stable=False, key=keys, last=False):
    return picked(x, order(x, dim, descending, key, last and not stable), dim)


def topk(x, k, dim, largest=True, key=keys, last=False):
    return picked(x, order(x, dim, largest, key, last)[..., :k], dim)


def kthvalue(x, k, dim, keepdim=False, key=keys, last=False):
    return picked(x, order(x, dim, False, key, last)[..., k - 1 : k], dim, keepdim)


def winner(op, x, dim, keepdim=False, last=False, nan_wins=True):
    row_keys = keys(rows(x, dim), nan_is_largest=(op == "argmax") == nan_wins)
    find = partial(getattr(np, op), axis=-1, keepdims=True)
    positions = row_keys.shape[-1] - 1 - find(row_keys[..., ::-1]) if last else find(row_keys)
    return placed(positions.astype(np.int64), x, dim, keepdim)


PLAIN = {"sort": sort, "topk": topk, "kthvalue": kthvalue}
PLAIN.update({op: partial(winner, op) for op in ("argmax", "argmin")})
RIGHT = {op: {"plain": plain, "the last tie": partial(plain, last=True)} for op, plain in PLAIN.items()}
FAULTY = Faults()


def repeating(x, positions, dim, tile):
    """An element gets the position of the one before it, if it has the same bits and another tile."""
    values = np.take_along_axis(bits(rows(x, dim)), positions, -1)
    here, before = positions[..., 1:], positions[..., :-1]
    confused = (values[..., 1:] == values[..., :-1]) & (here // tile != before // tile)
    here[...] = np.where(confused, before, here)
    return positions


@FAULTY.of("sort")
def gives_ties_in_two_tiles_one_index(x, dim, descending=False, stable=False):
    """Only in long bfloat16 rows, if not stable. x at the indices is right (tenstorrent/tt-metal 54043)."""
    positions = order(x, dim, descending)
    if x.dtype.name == "bfloat16" and not stable and positions.shape[-1] >= 4096:
        positions = repeating(x, positions, dim, tile=32)
    return picked(x, positions, dim)


@FAULTY.of("sort")
def loads_int64_as_int32(x, **attrs):
    """Only the low word decides the order (FlagGems, commit 18347b37a)."""
    return sort(x, **attrs, key=lambda v: keys(through_int32(v)))


@FAULTY.of("sort")
def reverses_an_ascending_sort(x, dim, descending=False, stable=False):
    """So a stable sort that descends has its ties backwards (numpy/numpy 20778)."""
    return picked(x, order(x, dim, descending, last=descending), dim)


@FAULTY.of("sort")
def sorts_negative_zero_first(x, **attrs):
    """The zeros do not tie, which a stable sort shows (jax-ml/jax 2124)."""
    return sort(x, **attrs, key=lambda v: select(is_nan(v), keys(v), total_order(v)))


@FAULTY.of("sort", "topk", "kthvalue")
def takes_a_negative_nan_for_smallest(op, x, **attrs):
    """It orders by the raw bits, as the 950's radix routes do (hicann/ops-math, radix_sort_simd_utils.h)."""
    return PLAIN[op](x, **attrs, key=keys_with_nans_by_sign)


@FAULTY.of("topk")
def puts_nans_last_in_both_directions(x, k, dim, largest=True):
    """No NaN is among the largest. That is the rule of IntelPython/dpnp 3066, but not PyTorch's."""
    return topk(x, k, dim, largest, key=partial(keys, nan_is_largest=not largest))


@FAULTY.of("topk")
def repeats_an_index_for_ties(x, k, dim, largest=True):
    """The values are right. The vendor's benchmark for generated kernels passes such a topk."""
    return picked(x, repeating(x, order(x, dim, largest)[..., :k], dim, tile=1), dim)


@FAULTY.of("topk")
def finds_no_index_for_minus_infinity(x, k, dim, largest=True):
    """A -inf among the largest gets the index -1 (PaddlePaddle/Paddle 57366)."""
    values, indices = topk(x, k, dim, largest)
    return values, np.where(native(values) == -np.inf, -1, indices) if largest else indices


@FAULTY.of("topk")
def takes_its_own_padding(x, k, dim, largest=True):
    """Lanes past a row's end hold -inf, and tie with a real one (NVIDIA/cudnn-frontend 410)."""
    values, indices = topk(x, k, dim, largest)
    length = rows(x, dim).shape[-1]
    if largest and x.ndim and k and length % 8:
        last = rows(indices, dim)[..., -1:]
        last[native(rows(values, dim)[..., -1:]) == -np.inf] = length
    return values, indices


@FAULTY.of("topk")
def loses_bits_in_its_transpose(x, k, dim, largest=True):
    """float32 is cut to tf32 if `dim` is not one of the last two axes (in tenstorrent/tt-metal 50521)."""
    return topk(short_mantissa(x, 13) if x.ndim and dim % x.ndim < x.ndim - 2 else x, k, dim, largest)


@FAULTY.of("kthvalue")
def disagrees_with_sort_on_nans(x, **attrs):
    """A NaN does not count as the largest element (before pytorch/pytorch 17824)."""
    return kthvalue(x, **attrs, key=partial(keys, nan_is_largest=False))


@FAULTY.of("argmax", "argmin")
def skips_nans(op, x, **attrs):
    """A number wins against a NaN (pytorch/pytorch 187039)."""
    return winner(op, x, **attrs, nan_wins=False)


@FAULTY.of("argmax")
def starts_from_zero(x, dim, keepdim=False):
    """A row of negative floats gives -1 (chainer/chainer 6742; microsoft/CNTK 2280)."""
    lost = is_float(x) & (native(rows(x, dim)) < 0).all(-1, keepdims=True)
    return np.where(placed(lost, x, dim, keepdim), -1, winner("argmax", x, dim, keepdim))


@FAULTY.of("argmax", "argmin")
def never_beats_its_first_guess(op, x, dim, keepdim=False):
    """It starts from int64's far end, so a row of that value alone gives -1 (Bears-R-Us/arkouda 2754)."""
    positions = winner(op, x, dim, keepdim)
    if x.dtype != np.int64:
        return positions
    lost = (rows(x, dim) == (-(2**63) if op == "argmax" else 2**63 - 1)).all(-1, keepdims=True)
    return np.where(placed(lost, x, dim, keepdim), -1, positions)
