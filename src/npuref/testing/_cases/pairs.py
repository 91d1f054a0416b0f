"""Values for an op with several data inputs. What tests it is how two values relate, more than each alone."""

from __future__ import annotations

import numpy as np

from ..._base.dtypes import Array, bits, sign_mask
from . import values
from .stream import Stream

# These kinds say what all values are like, which pairs would undo.
_LEFT_ALONE = ("modest", "constant", "lonezero", "lonetiny", *values.FLOAT32_PARTS)


def paired(kind: str, stream: Stream, main: Array, other: Array) -> tuple[Array, Array]:
    """Both, with many elements changed so that they meet an equal or a near one in the other."""
    if kind in _LEFT_ALONE or main.dtype.kind == "b" or not (main.size and other.size):
        return main, other
    if kind in values.SPECIALS and main.shape != other.shape:  # they meet each other as it is
        return main, other
    ours, theirs = (x.reshape(-1)[: values.POOL].copy() for x in (main, other))
    if main.shape != other.shape:  # any element may meet any other
        one = values.fractions(stream, main.dtype, (1,))
        few = np.concatenate([one, one, _near(stream, np.repeat(one, 2))])
        for flat in (ours, theirs):
            values.sprinkle(stream, flat, few, 2)
    elif kind in values.SPECIALS:
        theirs = _turned_each_round(theirs, len(values.specials(main.dtype)))
    else:
        values.sprinkle(stream, theirs, values.specials(main.dtype), 12)
        for change in (lambda x: x, lambda x: _near(stream, x)):
            places = np.flatnonzero(stream.chance(3, ours.shape))
            bits(theirs)[places] = bits(change(ours[places]))
        if kind == "landmarks":
            ours, theirs = _with_all_pairs_of_specials(ours, theirs)
    return values.repeated(ours, main.size).reshape(main.shape), values.repeated(theirs, other.size).reshape(
        other.shape
    )


def _near(stream: Stream, x: Array) -> Array:
    """The next value up or down, the opposite one, or one that differs in any one bit."""
    number = bits(x).dtype.type
    one_bit = number(1) << stream.below(8 * x.itemsize, x.shape).astype(number)
    ways = [bits(x) + number(1), bits(x) - number(1), bits(x) ^ number(sign_mask(x.dtype)), bits(x) ^ one_bit]
    return np.asarray(np.choose(stream.below(len(ways), x.shape), ways)).view(x.dtype)


def _turned_each_round(x: Array, period: int) -> Array:
    """For values that repeat: each then meets all the others."""
    places = np.arange(x.size)
    return np.asarray(x[(places + places // period + 1) % min(period, x.size)])


def _with_all_pairs_of_specials(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """In place of the last elements, if those are a small share."""
    specials = values.specials(ours.dtype)
    if (count := len(specials) ** 2) <= ours.size // 2:
        ours[-count:], theirs[-count:] = np.repeat(specials, len(specials)), np.tile(specials, len(specials))
    return ours, theirs
