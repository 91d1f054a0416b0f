"""maximum, minimum, eq, gt and where."""

from functools import partial

import numpy as np

from .parts import (
    Faults,
    bits,
    flushed,
    is_float,
    is_nan,
    native,
    other_nans,
    select,
    through_int32,
    total_order,
)


def eq(x, other):
    return native(x) == native(other)


def gt(x, other):
    return native(x) > native(other)


def beats(op, x, other):
    return gt(x, other) if op == "maximum" else gt(other, x)


def extreme(op, x, other):
    """Of two zeros it takes the second."""
    return select(beats(op, x, other) | is_nan(x), x, other)


def extreme_of_the_other_zero(op, x, other):
    """maximum prefers -0, and minimum +0."""
    a, b = total_order(x), total_order(other)
    other_zero = eq(x, other) & (a < b if op == "maximum" else a > b)
    return other_nans(select(other_zero, x, extreme(op, x, other)))


RIGHT = {
    **{
        op: {
            "plain": partial(extreme, op),
            "the other zero and another NaN": partial(extreme_of_the_other_zero, op),
        }
        for op in ("maximum", "minimum")
    },
    "eq": {"plain": eq},
    "gt": {"plain": gt},
    "where": {"plain": select},
}
FAULTY = Faults()


@FAULTY.of("maximum", "minimum")
def cuts_int64_to_int32(op, x, other):
    """It loses the high word. The vendor's benchmark for generated kernels passes such a maximum."""
    return extreme(op, through_int32(x), through_int32(other))


@FAULTY.of("maximum", "minimum")
def drops_a_nan(op, x, other):
    """A number wins against a NaN (pytorch/pytorch 143976; mindspore-ai/mindspore 368 and 369)."""
    return select(beats(op, x, other) | is_nan(other), x, other)


@FAULTY.of("maximum", "minimum")
def drops_a_nan_of_one_sign(op, x, other):
    """One compare-and-swap serves both ops, so each NaN loses in one of them (tenstorrent/tt-metal 51470)."""
    return select(beats(op, total_order(x), total_order(other)), x, other)


@FAULTY.of("maximum", "minimum")
def cannot_broadcast_its_first_input(op, x, other):
    """It repeats x as a flat list. The vendor's benchmark for generated kernels passes such a maximum."""
    shape = np.broadcast_shapes(x.shape, other.shape)
    return extreme(op, np.resize(bits(x), shape).view(x.dtype), other)


@FAULTY.of("gt")
def takes_the_sign_of_a_wrapped_difference(x, other):
    """In int32 the difference overflows, so 2**31 - 1 is not above -1 (tenstorrent/tt-metal 27829)."""
    return np.subtract(x, other) > 0 if x.dtype == np.int32 else gt(x, other)


@FAULTY.of("eq")
def subtracts_infinities(x, other):
    """It tests a float32 difference for 0, so no infinity equals itself (tenstorrent/tt-metal 36636)."""
    return np.subtract(x, other) == 0 if x.dtype == np.float32 else eq(x, other)


@FAULTY.of("eq")
def tells_the_zeros_apart(x, other):
    """In float32, -0 does not equal +0 (tenstorrent/tt-metal 36636)."""
    return eq(x, other) & (bits(x) == bits(other)) if x.dtype == np.float32 else eq(x, other)


@FAULTY.of("eq", "gt")
def flushes_subnormals(op, x, other):
    """A float32 subnormal compares as zero, as in XLA on a CPU (r-xla/anvl 541)."""
    return RIGHT[op]["plain"](flushed(x), flushed(other))


@FAULTY.of("where")
def multiplies_when_it_broadcasts(condition, x, other):
    """0 times an infinity or a NaN that is not chosen gives a NaN (tenstorrent/tt-metal 39181)."""
    out = select(condition, x, other)
    if not is_float(x) or condition.shape == x.shape == other.shape:
        return out
    return select(np.isfinite(native(select(condition, other, x))), out, np.array(np.nan).astype(x.dtype))


@FAULTY.of("where")
def loses_a_negative_zero_of_x(condition, x, other):
    """It takes a zero in x to mean "not chosen", and writes +0 there (microsoft/onnxruntime 32191)."""
    return select(condition, select(native(x) == 0, np.zeros((), x.dtype), x), other)


@FAULTY.of("where")
def loses_a_broadcast_negative_zero(condition, x, other):
    """A -0 in `other` becomes +0, if `other` is broadcast against x (microsoft/onnxruntime 32191)."""
    if other.size < x.size:
        other = select(native(other) == 0, np.zeros((), x.dtype), other)
    return select(condition, x, other)
