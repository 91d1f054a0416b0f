"""What numpy leaves room for: the further ops with only the numpy calls that they cannot do without.

These validate nothing, and do too little: they ignore NaNs, ties and positions outside their axis. All that
can be made ready is made before the clock starts. Each function gives a list of jobs for the threads.
"""

from functools import partial

import numpy as np

from npuref._base.dtypes import bits, is_float, signed_bits
from npuref._base.tensors import as_rows
from npuref._fast import blocks, take
from npuref._fast.blocks import are_the_same
from npuref._fast.rows import along
from npuref._ops import find_op
from npuref._ops.parts import Parts

#: Elements in a job. The quickest of these counts.
SIZES = (1 << 17, 1 << 19, 1 << 21)

_UFUNCS = {"maximum": np.maximum, "minimum": np.minimum, "eq": np.equal, "gt": np.greater}


def run(jobs):
    blocks.each(lambda job: job(), jobs)


def _is_half(x):
    return is_float(x.dtype) and x.itemsize == 2


def _keys(x):
    """numpy is 20 times slower on 16-bit floats. This is the shortest way to integers in their order."""
    if not _is_half(x):
        return x
    keys = signed_bits(x) >> 15
    keys &= 0x7FFF
    keys ^= signed_bits(x)
    return keys


def judging(name, inputs, outputs, attrs, size):
    op = find_op(name)
    call = op.bind(inputs, attrs)._replace(outputs=outputs)
    if name in ("topk", "kthvalue", "argmax", "argmin"):
        return _counting(name, call, size)
    if name.startswith("scatter_nd"):
        return _scatter_nd(call, size)
    if name == "sort" and inputs[0].ndim == 1:
        cuts = blocks.split(inputs[0].shape, size)
        return [partial(_sort, call._replace(outputs=[x[cut] for x in outputs])) for cut in cuts]
    parts = Parts(call)
    work = {"sort": _sort, "scatter": _scatter}.get(name, partial(_computing, op))
    return [partial(work, parts[block]) for block in parts.blocks(size)]


def _computing(op, part):
    x, (out,) = part.inputs[0], part.outputs
    if op.name in ("eq", "gt") or (op.name in _UFUNCS and not _is_half(x)):
        return are_the_same(_UFUNCS[op.name](*map(_keys, part.inputs)), out)
    if op.name in ("ceil", "trunc", "round") and not is_float(x.dtype):
        return are_the_same(x, out)
    if op.name == "cast" and not (_is_half(x) or out.dtype == np.float16):
        return are_the_same(op.signature.also_right(x, out.dtype), out)
    if op.name == "gather":
        return are_the_same(along.take(*part.inputs, part.attrs["dim"]), out)
    return are_the_same(op.expected(part)[0], out)


def _sort(part):
    held = along.take(part.inputs[0], part.outputs[1], part.attrs["dim"])
    keys = _keys(held).reshape(-1)
    return are_the_same(held, part.outputs[0]), (keys[1:] < keys[:-1]).any()


def _scatter(part):
    (_, index, src), out = part.inputs, blocks.dense(part.outputs[0])
    places = along.places(out.shape, index, part.attrs["dim"])
    return along.marked(out.shape, places).all(), are_the_same(along.take_flat(out, places), src)


def _scatter_nd(call, size):
    (x, tuples, updates), (out,) = call.inputs, call.outputs
    axes = x.shape[: tuples.shape[-1]]
    table, marks = bits(out).reshape(-1, *updates.shape[1:]), np.zeros(np.prod(axes), bool)

    def holds(cut):
        rows = take.flatten(tuples[cut], axes, False)
        marks[rows] = True
        return are_the_same(table.take(rows, 0, mode="wrap"), updates[cut])

    def changes(cut):
        return np.count_nonzero(bits(x)[cut] != bits(out)[cut])

    jobs = [partial(holds, cut[0]) for cut in blocks.split(updates.shape, size // 4)]
    jobs += [partial(changes, cut) for cut in blocks.split(x.shape, size)]
    return jobs[::2] + jobs[1::2]


def _counting(name, call, size):
    """Each element meets the answer of its row once, or twice for a k-th value."""
    (x,), dim = call.inputs, call.attrs["dim"]
    shape = [1 if axis == dim else length for axis, length in enumerate(x.shape)]
    last = call.outputs[-1].take([-1], dim) if name == "topk" else call.outputs[-1].reshape(shape)
    answers = np.broadcast_to(_keys(np.take_along_axis(x, last, dim)), x.shape)

    def count(cut):
        if name.startswith("arg") and x.shape[-1] > 256:
            return (signed_bits(x) if _is_half(x) else x)[cut].max(dim)
        keys = _keys(x[cut])
        comparisons = (np.less, np.equal) if name == "kthvalue" else (np.less,)
        return [np.count_nonzero(each(keys, answers[cut])) for each in comparisons]

    return [partial(count, cut) for cut in blocks.split(x.shape, size)]


def sorting(x, dim, size):
    """numpy's quickest stable sort of keys that are ready, and the writing of both results."""
    keys = np.ascontiguousarray(as_rows(signed_bits(x), dim))
    length = keys.shape[-1]
    room = (length - 1).bit_length()
    packed = keys.astype(np.int32 if 8 * x.itemsize + room < 32 else np.int64) << room | np.arange(
        length, dtype=np.int32
    )

    def with_results(work, cuts):
        values, indices = np.empty_like(keys), np.empty(keys.shape, np.int64)
        run([partial(work, cut, values[cut], indices[cut]) for cut in cuts])

    def by_packing(cut, values, indices):
        ordered = np.sort(packed[cut])
        np.bitwise_and(ordered, (1 << room) - 1, indices)
        np.right_shift(ordered, room, values, casting="unsafe")

    def by_radix(cut, values, indices):
        indices[...], values[...] = keys[cut].argsort(kind="stable"), keys[cut]

    # One long row is sorted as a piece for each thread, and the pieces are never merged.
    cuts = blocks.split(keys.shape, max(size, length // (blocks.thread_count() if x.ndim == 1 else 1)))
    return [partial(with_results, work, cuts) for work in [by_packing, by_radix][: 1 + (x.itemsize <= 2)]]
