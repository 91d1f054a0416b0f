"""permute, flip and pad."""

import numpy as np

from .parts import Faults, bits, is_float, short_mantissa


def permute(x, dims):
    return x.transpose(dims).copy()


def flip(x, dims):
    return (np.flip(x, tuple(dims)) if x.ndim else x).copy()


def padded(x, pad, value=0):
    shape, source, target = list(x.shape), [slice(None)] * x.ndim, [slice(None)] * x.ndim
    for axis, before, after in zip(reversed(range(x.ndim)), pad[::2], pad[1::2]):
        kept = max(x.shape[axis] + min(before, 0) + min(after, 0), 0)
        source[axis] = slice(max(-before, 0), max(-before, 0) + kept)
        target[axis] = slice(max(before, 0), max(before, 0) + kept)
        shape[axis] += before + after
    filler = np.array(float(value)).astype(x.dtype) if is_float(x) else np.array(int(value), x.dtype)
    out = np.full(shape, bits(filler))
    out[tuple(target)] = bits(x)[tuple(source)]
    return out.view(x.dtype)


RIGHT = {"permute": {"plain": permute}, "flip": {"plain": flip}, "pad": {"plain": padded}}
FAULTY = Faults()


@FAULTY.of("permute")
def drops_10_bits_of_float32(x, dims):
    """The low bits become 0. The vendor's benchmark for generated kernels passes such a transpose."""
    return permute(short_mantissa(x, 10), dims)


@FAULTY.of("permute")
def moves_the_last_axis_as_tf32(x, dims):
    """float32 loses 13 bits, but only if the last axis moves (tenstorrent/tt-metal 34011 and 53410)."""
    return permute(short_mantissa(x, 13) if x.ndim and dims[-1] % x.ndim != x.ndim - 1 else x, dims)


@FAULTY.of("permute")
def garbles_a_row_of_integers(x, dims):
    """32-bit integers are lost when 1 x n becomes n x 1 (tenstorrent/tt-metal 17701)."""
    out = permute(x, dims)
    if x.dtype.name in ("int32", "uint32") and x.ndim == 2 and x.shape[0] == 1 < out.shape[0]:
        return short_mantissa(out.view(np.float32), 13).view(x.dtype)
    return out


@FAULTY.of("flip")
def flips_the_leading_axes_as_one(x, dims):
    """If the last axis stays, each axis before a flipped one is flipped too (flagos-ai/FlagGems 5374)."""
    last = max((d % x.ndim for d in dims if x.ndim), default=-1)
    return flip(x, range(last + 1) if last < x.ndim - 1 else dims)


@FAULTY.of("flip")
def ignores_negative_dims(x, dims):
    """An axis that is counted from the end is not flipped (helmholtz-analytics/heat 2030)."""
    return flip(x, [d for d in dims if d >= 0])


@FAULTY.of("flip")
def refuses_no_dims(x, dims):
    """It raises where it should copy (pytorch/pytorch 49982)."""
    if not len(dims):
        raise IndexError("there is no axis to flip")
    return flip(x, dims)


@FAULTY.of("pad")
def takes_the_value_as_a_double(x, pad, value=0):
    """An int64 value beyond 2**53 is rounded (pytorch/pytorch 184064)."""
    return padded(x, pad, min(int(float(value)), 2**63 - 1) if x.dtype == np.int64 else value)


@FAULTY.of("pad")
def fills_large_frames(x, pad, value=0):
    """At rank 5, a pad of axis 2 wipes out frames of 65,536 elements or more (pytorch/pytorch 194922)."""
    if x.ndim == 5 and any(pad[4:6]) and x.shape[3] * x.shape[4] >= 65536:
        x = np.broadcast_to(padded(np.empty(0, x.dtype), (1, 0), value), x.shape)
    return padded(x, pad, value)


@FAULTY.of("pad")
def refuses_to_crop_everything(x, pad, value=0):
    """If one pad adds while others leave an axis empty, it raises (pytorch/pytorch 161901)."""
    out = padded(x, pad, value)
    if x.size and not out.size and max(pad) > 0:
        raise ValueError("an axis of the result has no elements")
    return out
