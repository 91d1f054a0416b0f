"""Values that tell a right kernel from a wrong one. All are built from bits, which no cast can spoil."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, Shape, bits, name_of, order_keys
from ..._fast import blocks
from .stream import Stream

#: The kinds of value that a kernel may go without.
WORDS = ("nan", "negative-nan", "signalling-nan", "inf", "subnormal", "negative-zero")
#: A larger tensor repeats this many values: a prime, so that no misplaced tile lines up.
POOL = 1_048_583
#: The full level has every float32 pattern, in 256 parts of this many.
FLOAT32_PART = 1 << 24
FLOAT32_PARTS = tuple(f"all{number:03}" for number in range(256))
#: Kinds of values that start at each of the specials in turn.
SPECIALS = ("specials", *(f"specials{first}" for first in range(1, 15)))
#: The kinds that `data` is drawn in. docs/cases.md describes them.
KINDS = ("mixed", "specials", "modest", "positive", "negative", "constant", "crowded", "lonezero", "lonetiny")

# Where float16, bfloat16 and float32 overflow, turn subnormal and vanish.
_RANGE_ENDS = (-150, -149, -134, -133, -127, -126, -25, -24, -15, -14, 126, 127, 128)


def _from_bits(patterns: list[int], dtype: DType) -> Array:
    modulus = 2 * dtypes.sign_mask(dtype)
    return np.array([pattern % modulus for pattern in patterns], dtypes.unsigned(dtype)).view(dtype)


def _float_fields(dtype: DType) -> tuple[int, int]:
    """The bits in the mantissa, and the bias of the exponent."""
    width = dtypes.MANTISSA_BITS[name_of(dtype)]
    return width, dtypes.infinity_bits(dtype) >> width + 1


@cache
def specials(dtype: DType) -> Array:
    """A few values that are often handled wrongly, the most often first."""
    sign = dtypes.sign_mask(dtype)
    if dtype.kind == "b":
        return np.array([True, False])
    if not dtypes.is_float(dtype):
        return _from_bits([sign, 0, -1, sign - 1, 1, sign + 1, sign // 2 + 1], dtype)
    width, bias = _float_fields(dtype)
    one, infinity = bias << width, dtypes.infinity_bits(dtype)
    nan = infinity + (1 << width - 1)
    return _from_bits(
        [sign, sign + 1, sign + nan, infinity - 1, 0, sign + one, sign + infinity, nan, one - 1, infinity,
         sign + one + 1, one, sign + infinity + 1, 1, sign + infinity - 1],
        dtype,
    )  # fmt: skip


@cache
def landmarks(dtype: DType) -> Array:
    """Every pattern of 8 or 16 bits; for wider types, each edge of any type, with its neighbours."""
    unsigned = dtypes.unsigned(dtype)
    if dtype.kind == "b":
        return specials(dtype)
    if dtype.itemsize <= 2:
        return np.arange(1 << 8 * dtype.itemsize, dtype=unsigned).view(dtype)
    edges = _float_edges(dtype) if dtypes.is_float(dtype) else _integer_edges(dtype)
    anything = Stream(0, "landmarks").patterns(unsigned, (512,))
    centres = np.concatenate([bits(_from_bits(edges, dtype)), anything])
    one = unsigned.type(1)
    return np.unique(np.concatenate([centres - one, centres, centres + one])).view(dtype)


def _runs(width: int) -> list[int]:
    """Single bits, and runs of ones from the top: the ties and the largest values of narrower types."""
    return [1 << low for low in range(width)] + [(1 << width) - (1 << low) for low in range(width)]


def _float_edges(dtype: DType) -> list[int]:
    width, bias = _float_fields(dtype)
    top = 2 * bias + 1
    edges = [exponent << width for exponent in range(top + 1)]
    exponents = [0, top, *(bias + power for power in (*range(-2, width + 3), 30, 31, 32, 62, 63, 64))]
    exponents += [bias + power for power in _RANGE_ENDS if 0 < bias + power < top]
    edges += [(exponent << width) + mantissa for exponent in exponents for mantissa in _runs(width)]
    halves_and_tens = [half / 2 for half in range(1, 600)] + [float(10**power) for power in range(3, 20)]
    edges += bits(np.array(halves_and_tens, dtype)).tolist()
    return edges + [edge + dtypes.sign_mask(dtype) for edge in edges]


def _integer_edges(dtype: DType) -> list[int]:
    width = 8 * dtype.itemsize
    edges = [*range(300), *(10**power for power in range(3, 20))]
    edges += [(1 << high) + run for high in range(1, width) for run in (0, 2, *_runs(high)[::3])]
    return edges + [-edge for edge in edges]


@cache
def ascending(dtype: DType) -> Array:
    """The landmarks in ascending order, without NaNs, and with +0 for both zeros."""
    marks = landmarks(dtype)
    marks = marks[~dtypes.is_nan(marks)]
    return marks[np.unique(order_keys(marks)[0], return_index=True)[1]]


def shuffled_landmarks(stream: Stream, dtype: DType) -> Array:
    """The specials come first, for a tensor that has no room for them all."""
    marks = landmarks(dtype)
    return np.concatenate([specials(dtype), marks[stream.orders(marks.shape)]])


def specials_from(name: str, dtype: DType, count: int) -> Array:
    """The specials over and over, from the one that a name such as specials3 gives."""
    return repeated(np.roll(specials(dtype), -int(name.removeprefix("specials") or 0)), count).copy()


def nans(stream: Stream, dtype: DType, shape: Shape) -> Array:
    marks = landmarks(dtype)
    return stream.pick(marks[dtypes.is_nan(marks)], shape)


def fractions(stream: Stream, dtype: DType, shape: Shape) -> Array:
    """Values of either sign that rounding changes, and not to zero. For an integer type, any values."""
    drawn = stream.patterns(dtype, shape)
    if not dtypes.is_float(dtype):
        return drawn
    width, bias = _float_fields(dtype)
    unsigned, pattern = dtypes.unsigned(dtype).type, bits(drawn)
    # The highest exponents that leave a fraction, so that neighbours seldom round to the same number.
    exponents = 1 << (width // 2).bit_length() - 1
    pattern &= unsigned(dtypes.sign_mask(dtype) + (exponents << width) - 1)
    pattern += unsigned((bias + width - exponents) << width)
    pattern |= unsigned(1)
    return drawn


def crowded(stream: Stream, dtype: DType, count: int, length: int) -> Array:
    """Rows whose values differ only in their lowest bits, and so fall in one bucket of any histogram."""
    if dtype.kind == "b":
        return stream.patterns(dtype, (count, length))
    unsigned = dtypes.unsigned(dtype)
    free_bits = np.array([2, 4, 3 * dtype.itemsize, 4 * dtype.itemsize - 1])
    masks = ((1 << stream.pick(free_bits, (count, 1))) - 1).astype(unsigned)
    centres = bits(fractions(stream, dtype, (count, 1)))
    return np.asarray(centres ^ stream.patterns(unsigned, (count, length)) & masks).view(dtype)


def sprinkle(stream: Stream, x: Array, hard: Array, one_in: int) -> None:
    """Put values from `hard` at random places of a flat tensor."""
    places = np.flatnonzero(stream.chance(one_in, x.shape))
    bits(x)[places] = stream.pick(bits(hard), places.shape)


def mixed(stream: Stream, dtype: DType, count: int) -> Array:
    """Mostly values that show a skipped or misplaced element, among hard ones."""
    pool = fractions(stream, dtype, (min(count, POOL),))
    for hard in (landmarks(dtype), specials(dtype)):
        sprinkle(stream, pool, hard, 12)
    x = repeated(pool, count)
    for end in (x[:1], x[-1:]):
        end[...] = with_sign(fractions(stream, dtype, end.shape), negative=True)
    return x


def data(kind: str, stream: Stream, dtype: DType, count: int) -> Array:
    """For an op that computes with each element. An unknown kind gives `mixed`."""
    if kind in FLOAT32_PARTS:
        return repeated(float32_part(kind), count)
    if kind in SPECIALS:  # the hardest come last, where a kernel often has a separate loop for the tail
        return specials_from(kind, dtype, count)[::-1].copy()
    if kind == "landmarks":
        marks = shuffled_landmarks(stream, dtype)[:count]
        return np.concatenate([marks, mixed(stream, dtype, count - len(marks))])
    if kind == "modest":  # for a kernel that takes a short cut when all values are small and finite
        pool = np.append(np.arange(-24, 25) / 8, [-0.0] * 4) if dtypes.is_float(dtype) else np.arange(-6, 7)
        return repeated(pool.astype(dtype)[stream.orders(pool.shape)], count)
    if kind in ("lonezero", "lonetiny"):  # which a test of the whole tensor or of a tile may overlook
        x = with_sign(fractions(stream, dtype, (count,)), negative=False)
        x[count // 2 :][:1] = specials(dtype)[int(kind == "lonetiny")]
        return x
    if kind == "crowded":
        return crowded(stream, dtype, 1, count).reshape(-1)
    x = repeated(mixed(stream, dtype, 1 if kind == "constant" else count), count)
    return with_sign(x, kind == "negative") if kind in ("positive", "negative") else x


def to_be_moved(kind: str, stream: Stream, dtype: DType, count: int) -> Array:
    """For an op with indices: any bits, so that an element from a wrong place shows."""
    if kind in FLOAT32_PARTS:
        return repeated(float32_part(kind), count)
    if kind in SPECIALS:
        return specials_from(kind, dtype, count)
    x = stream.patterns(dtype, (count,))
    sprinkle(stream, x[:POOL], specials(dtype), 16)
    if kind == "landmarks":
        marks = shuffled_landmarks(stream, dtype)[:count]
        x[: len(marks)] = marks
    return x


def without(x: Array, words: Collection[str]) -> Array:
    """`x` with each kind of value in `words` replaced by the nearest other. The order of numbers stays."""
    if not dtypes.is_float(x.dtype) or not any(word in words for word in WORDS):
        return x
    x = np.array(x, order="C")
    flat = x.reshape(-1)
    blocks.each(lambda block: _replace(flat[block], words), blocks.split(flat.shape, blocks.capacity(8)))
    return x


def _replace(x: Array, words: Collection[str]) -> None:
    number, pattern, size = dtypes.unsigned(x.dtype).type, bits(x), dtypes.magnitude(x)
    sign, infinity = number(dtypes.sign_mask(x.dtype)), dtypes.infinity_bits(x.dtype)
    smallest = dtypes.smallest_normal_bits(x.dtype)

    def set_magnitude(where: Array, magnitude: int) -> None:
        pattern[where] = pattern[where] & sign | number(magnitude)

    if "signalling-nan" in words:
        pattern[size > infinity] |= number(dtypes.quiet_bit(x.dtype))
    if "negative-nan" in words:
        pattern[size > infinity] &= ~sign
    if "nan" in words:
        set_magnitude(size > infinity, infinity - 2)
    if "inf" in words:
        set_magnitude(size == infinity, infinity - 1)
    if "subnormal" in words:
        set_magnitude((size > 0) & (size < smallest), smallest)
    if "negative-zero" in words:
        pattern[size == 0] = 0


def with_sign(x: Array, negative: bool) -> Array:
    if x.dtype.kind == "b":
        return np.full(x.shape, negative)
    sign = dtypes.unsigned(x.dtype).type(dtypes.sign_mask(x.dtype))
    return np.asarray(bits(x) | sign if negative else bits(x) & ~sign).view(x.dtype)


def float32_part(name: str) -> Array:
    """The patterns of one of the parts all000 to all255."""
    first = int(name.removeprefix("all")) * FLOAT32_PART
    return (np.arange(FLOAT32_PART, dtype=np.uint32) + np.uint32(first)).view(np.float32)


def repeated(pool: Array, count: int) -> Array:
    """`count` rows that cycle through `pool`. Unlike np.resize, it is quick for any number of cycles."""
    if len(pool) >= count:
        return pool[:count]
    return np.tile(bits(pool), (-(-count // len(pool)),) + (1,) * (pool.ndim - 1))[:count].view(pool.dtype)
