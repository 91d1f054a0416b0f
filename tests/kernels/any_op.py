"""Faults that a kernel of any op may have."""

import numpy as np

import npuref

from .parts import (
    as_if_dense,
    bits,
    on_inputs,
    only_if,
    shifted,
    spoiling,
    store,
    writing,
    zero_from,
)


def block_tail(size, itemsize):
    return size - size % (32 // itemsize)


def last_chunk_at_a_multiple(size, itemsize):
    return size - 4096 if size and size % 4096 == 0 else size


def core_remainder(size, itemsize):
    return size - size % 40 if size > 8192 else size


def other_tail(op, tail_kernel):
    def spoil(flat, x):
        start = block_tail(x.size, x.itemsize)
        flat[start:] = tail_kernel(x.reshape(-1)[start:])

    return spoiling(op, spoil)


def skip_last(out, result):
    last = (-1,) * out.ndim
    kept = bits(out)[last].copy() if out.size else None
    store(out, result)
    if out.size:
        bits(out)[last] = kept


def overrun(out, result):
    store(shifted(out, 1), result)
    store(out, result)


def underrun(out, result):
    store(shifted(out, -1), result)
    store(out, result)


def ignore_strides(out, result):
    store(as_if_dense(out), result)


def stale(op):
    seen = {}

    def kernel(*inputs, **attrs):
        key = repr([(x.shape, x.dtype) for x in inputs]), repr(attrs)
        result = seen.get(key, getattr(npuref, op)(*inputs, **attrs))
        seen.clear()
        seen[key] = result
        return result

    return kernel


def refuses(condition, op):
    return only_if(condition, lambda *_, **__: 1 / 0, getattr(npuref, op))


def swap_buffers(flat, *_):
    if flat.size >= 3 * 16384:
        flat[2 * 16384 : 3 * 16384] = flat[:16384]


def seam(flat, *_):
    if flat.size > 100_000:
        flat[flat.size // 24 :: flat.size // 24] = 0


def lone_tail(flat, *_):
    if flat.size > 1024 and flat.size % 1024 == 1:
        flat[-1] = 0


def repeat_limit(flat, *_):
    """A vector instruction repeats at most 255 times over 256 bytes."""
    per_repeat = 256 // flat.itemsize
    if flat.size // per_repeat == 256:
        flat[...] = 0


def fewer_than_cores(flat, *_):
    if 1 < flat.size < 8:
        flat[...] = 0


def collapses_outer_axes(x):
    """Takes all axes but the last for one."""
    if x.ndim < 3 or 0 in x.strides or x.strides[-2] != max(x.strides[-2:]) or x.strides[0] < x.strides[1]:
        return x
    steps = [x.strides[-2] * int(np.prod(x.shape[axis + 1 : -1])) for axis in range(x.ndim - 1)]
    return np.lib.stride_tricks.as_strided(x, x.shape, (*steps, x.strides[-1]))


def short_strides(x):
    """Strides in 16 bits."""
    steps = [stride // x.itemsize % 65536 * x.itemsize for stride in x.strides]
    return np.lib.stride_tricks.as_strided(x, x.shape, steps)


def zero_stride_as_one(x):
    return np.lib.stride_tricks.as_strided(x, x.shape, [stride or x.itemsize for stride in x.strides])


def pads_to_a_block(out, result):
    if out.flags.c_contiguous and out.size:
        padded = -(-out.nbytes // 32) * 32 // out.itemsize
        np.lib.stride_tricks.as_strided(out.reshape(-1), (padded,), (out.itemsize,))[...] = 0
    store(out, result)


def stale_plan(op, key):
    """The last call's strides and shapes are used again if `key` of the inputs is the same."""
    last = {}

    def kernel(*inputs, **attrs):
        x, name = inputs[0], repr(key(inputs[0]))
        shape, strides = last.get(name, (x.shape, x.strides))
        last.clear()
        last[name] = shape, strides
        if shape == x.shape and max(strides, default=0) <= max(x.strides, default=0):
            x = np.lib.stride_tricks.as_strided(x, shape, strides)
        elif shape != x.shape and x.flags.c_contiguous and len(shape) == x.ndim > 1:
            x = x.reshape(shape).swapaxes(0, 1).reshape(x.shape)
        return getattr(npuref, op)(x, *inputs[1:], **attrs)

    return kernel


def stale_buffer(flat, *_):
    flat[634_880:] = flat[: max(flat.size - 634_880, 0)].copy()


def if_strided_so(condition):
    """Misreads a tensor whose strides, in elements, meet the condition."""

    def change(x):
        meets = x.size > 1 and condition(x, [stride // x.itemsize for stride in x.strides])
        return np.asarray(~bits(x)).view(x.dtype) if meets and x.dtype != bool else x

    return change


def output_below(op):
    def kernel(*inputs, out, **attrs):
        if (out[0] if op == "median_dim" else out).ctypes.data > inputs[0].ctypes.data:
            getattr(npuref, op)(*inputs, **attrs, out=out)

    return kernel


def faults_of(op):
    return {
        "a plan is cached under the shape alone": stale_plan(op, lambda x: (x.shape, x.dtype)),
        "a stale buffer from 634,880 elements on": spoiling(op, stale_buffer),
        "16-bit count of blocks": spoiling(
            op, zero_from(lambda size, itemsize: size % (65536 * 32 // itemsize))
        ),
        "last chunk lost at three times a power of two": spoiling(
            op, zero_from(lambda size, _: size - 9 * (size % 3072 == 0))
        ),
        "all strides 0 mishandled": on_inputs(
            op, if_strided_so(lambda x, steps: x.ndim > 1 and not any(steps))
        ),
        "overlapping windows mishandled": on_inputs(
            op,
            if_strided_so(
                lambda x, steps: (
                    x.ndim > 1 and steps[-1] == 1 and 0 < steps[-2] < x.shape[-1] > 1 < x.shape[-2]
                )
            ),
        ),
        "a unit axis with an odd stride mishandled": on_inputs(
            op, if_strided_so(lambda x, steps: x.flags.c_contiguous and x.shape[-1] == 1 and steps[-1] > 1)
        ),
        "an output below its input is taken to overlap it": output_below(op),
        "tail block lost": spoiling(op, zero_from(block_tail)),
        "last chunk lost at an exact multiple": spoiling(op, zero_from(last_chunk_at_a_multiple)),
        "remainder of a core split lost": spoiling(op, zero_from(core_remainder)),
        "16-bit element count": spoiling(op, zero_from(lambda size, _: size % 65536)),
        "input strides ignored": on_inputs(op, as_if_dense),
        "input offset ignored": on_inputs(op, lambda x: shifted(x, -(x.ctypes.data % 32 // x.itemsize))),
        "output strides ignored": writing(op, ignore_strides),
        "last element unwritten": writing(op, skip_last),
        "writes past the end": writing(op, overrun),
        "writes before the start": writing(op, underrun),
        "stale result for a repeated shape": stale(op),
        "rank 8 refused": refuses(lambda x, *_: x.ndim == 8, op),
        "empty refused": refuses(lambda *inputs: inputs[-1].size == 0, op),
        "a double buffer is reused too soon": spoiling(op, swap_buffers),
        "one element lost at each seam between cores": spoiling(op, seam),
        "a tail of one is lost": spoiling(op, lone_tail),
        "exactly 256 repeats wrap to none": spoiling(op, repeat_limit),
        "fewer elements than cores": spoiling(op, fewer_than_cores),
        "outer axes taken for contiguous": on_inputs(op, collapses_outer_axes),
        "16-bit strides": on_inputs(op, short_strides),
        "stride 0 read as 1": on_inputs(op, zero_stride_as_one),
        "strides of the fifth axis on ignored": on_inputs(op, lambda x: as_if_dense(x) if x.ndim > 4 else x),
        "output padded to a block": writing(op, pads_to_a_block),
        "accumulates into out": writing(
            op, lambda out, result: np.bitwise_or(bits(out), bits(result), bits(out))
        ),
    }
