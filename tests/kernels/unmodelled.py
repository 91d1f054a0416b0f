"""Faulty kernels that fit none of npuref's mistakes. Many agree with one on some inputs."""

import numpy as np

from npuref import floor, median_dim, signbit

from .parts import (
    at_positions,
    bits,
    flat_gather,
    is_float,
    on,
    on_inputs,
    on_rows,
    only_if,
    rounding,
    sorting,
    spoiling,
    wide,
    writing,
    zero_from,
)


def skips_its_last_merge(rows):
    half = (rows.shape[-1] + 1) // 2
    orders = np.argsort(rows[..., :half], kind="stable"), np.argsort(rows[..., half:], kind="stable") + half
    return np.concatenate(orders, -1)[..., (rows.shape[-1] - 1) // 2]


def by_positions(find):
    return lambda x, dim, keepdim: at_positions(x, dim, keepdim, find(np.moveaxis(np.atleast_1d(x), dim, -1)))


def mostly_zeros(flat, *_):
    flat[np.arange(flat.size) % 16 > 0] = 0


def swaps_neighbours(flat, *_):
    pairs = bits(flat)[: flat.size // 2 * 2].reshape(-1, 2)
    pairs[...] = pairs[:, ::-1].copy()


def flips_the_last(flat, *_):
    flat[-1:] = ~flat[-1:]


def of_bits(test):
    return lambda x: np.asarray(test(bits(x), 8 * x.itemsize) != 0)


UNMODELLED = {
    "floor": {
        "zeroes its last element": spoiling("floor", zero_from(lambda size, _: size - 1)),
        "adds to out": writing("floor", lambda out, result: np.add(out, result, out)),
        "ceil less one": rounding(lambda x: np.ceil(x) - 1),
        "rounds halves up": rounding(lambda x: np.floor(x + 0.5)),
        "rounds away from zero": rounding(lambda x: np.copysign(np.ceil(np.abs(x)), x)),
        "truncates below 100": rounding(lambda x: np.where(np.abs(x) < 100, np.trunc(x), np.floor(x) + 1)),
        "flushes all below a thousandth": rounding(lambda x: np.floor(np.where(np.abs(x) < 1e-3, x * 0, x))),
        "drops the lowest bit first": on_inputs(
            "floor", lambda x: np.asarray(bits(x) & ~np.ones((), bits(x).dtype)).view(x.dtype)
        ),
        "clips at 1000": rounding(lambda x: np.floor(x).clip(-1000, 1000)),
        "NaN becomes -1": rounding(lambda x: np.where(np.isnan(x), -1, np.floor(x))),
        "drops the sign": lambda x: np.asarray(np.abs(floor(x))) if is_float(x.dtype) else floor(x),
        "swaps neighbours": spoiling("floor", swaps_neighbours),
    },
    "signbit": {
        "reads the lowest bit": of_bits(lambda pattern, width: pattern % 2),
        "reads the second bit": of_bits(lambda pattern, width: pattern // 2 ** (width - 2) % 2),
        "x > 0": lambda x: np.asarray(wide(x) > 0),
        "x < 1": lambda x: np.asarray(wide(x) < 1),
        "x < -1": lambda x: np.asarray(wide(x) < -1),
        "always true": lambda x: np.ones(x.shape, bool),
        "flips the last element": spoiling("signbit", flips_the_last),
        "reverses its output": lambda x: signbit(x).reshape(-1)[::-1].reshape(x.shape),
    },
    "median_dim": {
        "ignores the last element": on_rows(lambda rows: rows[..., : max(rows.shape[-1] - 1, 1)]),
        "skips its last merge": only_if(on("int32"), by_positions(skips_its_last_merge), median_dim),
        "takes the maximum": sorting(place=lambda n: n - 1),
        "takes two thirds": sorting(place=lambda n: 2 * n // 3),
        "compares sizes": on_rows(
            lambda rows: np.abs(rows) if rows.dtype.kind in "iu" else np.abs(wide(rows))
        ),
        "does not sort": by_positions(lambda rows: np.full(rows.shape[:-1], rows.shape[-1] // 2)),
    },
    "gather_nd": {
        "gives mostly zeros": spoiling("gather_nd", mostly_zeros),
        "takes the next slice": flat_gather(lambda flat: flat + 1),
        "takes the last tuple for all": flat_gather(lambda flat: flat * 0 + flat.ravel()[-1:].sum()),
        "negative coordinates lose their sign": flat_gather(coordinates=lambda t, axes: np.abs(t)),
        "rotates each tuple": flat_gather(coordinates=lambda t, axes: np.roll(t % axes, 1, -1) % axes),
        "halves each value": on_inputs("gather_nd", lambda x: np.asarray(bits(x) >> 1).view(x.dtype)),
    },
}
