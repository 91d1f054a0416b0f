"""A second opinion on a mutant: random calls aimed at these kernels' thresholds, judged by plain numpy.

    TILED_KERNEL_LIBRARY=kernel.so python fuzzer.py OP SECONDS SEED

It uses nothing of npuref. It prints each call before making it, so after a failure, a crash or a hang the
last line is the call that shows the fault. It demands only what npuref's judge does.
"""

import functools
import math
import random
import signal
import sys
import time

import kernels
import ml_dtypes  # noqa: F401 (gives numpy the name "bfloat16")
import numpy as np

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = [*INTEGERS, *kernels.FRACTION_BITS, *kernels.FRACTION_BITS]
OUT_LAYOUTS = ["dense"] * 5 + ["permuted", "stepped", "padded", "permuted+stepped"]
IN_LAYOUTS = [*OUT_LAYOUTS, "broadcast", "constant", "windows"]
VALUES = ["bits", "numbers", "band", "few", "lone", "sorted"]
GUARD_BYTES = 4096
FILLER = 0xA5
HANG_SECONDS = 10
WRONG_RESULT = 3  # an exit status; Python itself uses 1 and 2

# These repeat the C sources.
CORES = 10
LOCAL_BYTES = 184 * 1024
MOST_BYTES_IN_A_COPY = 65535 * 32
COMMON_BYTES = [32, 256, 4096, 255 * 256, 65536, MOST_BYTES_IN_A_COPY]


def width_of(dtype):
    return np.dtype(dtype).itemsize


def bits_of(array):
    return array.view(f"u{array.itemsize}")


# Choosing calls


def draw_size(rng, thresholds, most):
    """A size near a multiple of a threshold, or near the limit, or of any magnitude."""
    most = max(most, 1)
    aimed = [size * tiles * cores for size in thresholds for tiles in (1, 2, 3) for cores in (1, 1, CORES)]
    aimed = [size for size in aimed if 0 < size <= most]
    if aimed and rng.random() < 0.5:
        size = max(rng.choices(aimed, k=2)) + rng.choice([0, 0, 0, -1, 1, 1, rng.randint(-40, 40)])
        return min(max(size, 1), most + 1)
    return rng.randint(most // 2 + 1, most) if rng.random() < 0.4 else round(most ** rng.random())


def draw_shape(rng, size, rank):
    """A shape with about `size` elements; exactly that many where it has small factors."""
    shape = []
    for _ in range(rank - 1):
        factors = [factor for factor in range(1, 41) if size % factor == 0]
        shape.append(rng.choice(factors) if rng.random() < 0.6 else round(size ** (rng.random() * 0.6)))
        size = max(1, size // shape[-1])
    return rng.sample([*shape, size], rank)


def draw_rank(rng, least, most):
    return rng.randint(least, most if rng.random() < 0.3 else min(most, least + 2))


def draw_call(op, rng):
    dtype = rng.choice(NUMBERS if op in ("floor", "median_dim") else [*NUMBERS, "bool"])
    call = {"dtype": dtype, "values": rng.choice(VALUES), "layout": rng.choice(IN_LAYOUTS)}
    call["out_layout"] = rng.choice(OUT_LAYOUTS)
    width = width_of(dtype)
    most = rng.choices([300, 20_000, 600_000, 3_000_000, 32_000_000], [30, 35, 27, 7, 1])[0] // width
    if most * width > 3_000_000 and rng.random() < 0.7:
        call.update(layout="dense", out_layout="dense")  # only dense routes have thresholds this large
    sizes = [size // width for size in COMMON_BYTES]
    if op == "floor":
        size = draw_size(rng, [*sizes, LOCAL_BYTES // 2 // width], most)
        call["shape"] = draw_shape(rng, size, draw_rank(rng, 0, 8))
    elif op == "signbit":
        call["out_dtype"] = rng.choice(["bool", rng.choice(NUMBERS)])
        out_width = width_of(call["out_dtype"])
        per_repeat = 256 // max(width, out_width)
        tiles = [
            LOCAL_BYTES // size // per_repeat * per_repeat for size in (out_width, 2 * width + out_width)
        ]
        size = draw_size(rng, [*sizes, *tiles, 255 * per_repeat], most * width // max(width, out_width))
        call["shape"] = draw_shape(rng, size, draw_rank(rng, 0, 8))
    elif op == "median_dim":
        most = min(most, 1_500_000)
        tile = LOCAL_BYTES // (2 * width + 16) // 32 * 32
        length = draw_size(rng, [1, 12, 256, tile // 2, tile, 65536], round(most ** rng.uniform(0.3, 1.2)))
        length = min(length, most)
        rows = draw_size(rng, [1, tile // length, 4096 // (length * width)], most // length)
        shape = draw_shape(rng, rows, draw_rank(rng, 0, 7))
        if length < 300 and rng.random() < 0.2:
            shape = [length]  # square, so that another dim leaves the outputs' shapes as they are
        axis = rng.randint(0, len(shape))
        shape.insert(axis, length)
        call.update(shape=shape if rng.random() < 0.98 else [], keepdim=rng.random() < 0.5)
        call["dim"] = (axis if call["shape"] else 0) - rng.choice([0, max(len(call["shape"]), 1)])
        call["index_layout"] = rng.choice(OUT_LAYOUTS)
    else:
        call.update(index_dtype=rng.choice(["int32", "int64"]), index_layout=rng.choice(IN_LAYOUTS))
        call["negative_index_support"] = rng.random() < 0.5
        slice_rank = draw_rank(rng, 0, 7)
        tuple_length = draw_rank(rng, 1, 8 - slice_rank)
        routes = [size // width for size in (3072, 36 * 1024, 320 * 1024)]
        slice_size = (
            draw_size(rng, [1, *sizes, *routes], rng.choice([40, most // 8, most])) if slice_rank else 1
        )
        batches = [20 * 1024 // (tuple_length * width_of(call["index_dtype"])), routes[1] // slice_size]
        tuples = draw_size(rng, [1, *batches], min(2 * most // slice_size + 2, 800_000 // tuple_length))
        slices = draw_size(rng, [1, 256, 65536, 92 * 1024 // width // slice_size], most // slice_size + 2)
        call["shape"] = draw_shape(rng, slices, tuple_length) + draw_shape(rng, slice_size, slice_rank)
        call["index_shape"] = [
            *draw_shape(rng, tuples, draw_rank(rng, 0, min(7, 8 - slice_rank))),
            tuple_length,
        ]
    if rng.random() < 0.02:
        make_empty(call, rng)
    return call


def make_empty(call, rng):
    """Put a 0 on an axis where the op allows one."""
    shape = call["shape"]
    axes = [(shape, axis) for axis in range(len(shape))]
    if "dim" in call and shape:
        del axes[call["dim"]]
    if "index_shape" in call:
        batch = call["index_shape"]
        axes = axes[batch[-1] :] + [(batch, axis) for axis in range(len(batch) - 1)]
    if axes:
        lengths, axis = rng.choice(axes)
        lengths[axis] = 0


def vary(op, call, rng):
    """The same call but for one thing, which a plan cached under too short a key would miss."""
    name = rng.choice([name for name in call if name != "values"])
    shape = call["shape"]
    if name == "dim":
        axes = [axis for axis, length in enumerate(shape) if length]
        return {**call, "dim": rng.choice(axes or [call["dim"]])}
    if name.endswith("shape"):
        lengths = list(call[name])
        axes = range(len(lengths) - (name == "index_shape"))
        if axes:
            axis = rng.choice([0, rng.choice(axes)])
            lengths[axis] = lengths[axis] - 1 if lengths[axis] > 1 else lengths[axis] + 1
        return {**call, name: lengths}
    others = [draw_call(op, rng)[name] for _ in range(4)]
    if name.endswith("dtype") and rng.random() < 0.7:
        others.sort(key=lambda dtype: width_of(dtype) != width_of(call[name]))
    return {**call, name: next((other for other in others if other != call[name]), call[name])}


# Making tensors


@functools.cache
def hard_bits(dtype):
    """Powers of two, whole numbers, zeros, infinities and NaNs, each with its neighbours and both signs."""
    size = 8 * width_of(dtype)
    centres = [0, *(1 << shift for shift in range(size))]
    if dtype in kernels.FRACTION_BITS:
        numbers = [0.5, 1.5, 3, *(2.0**power + half for power in range(55) for half in (0, 0.5, 1))]
        centres += bits_of(np.array(numbers).astype(dtype)).tolist()
        centres += bits_of(np.array([0, np.inf] * 10).astype(dtype)).tolist()
    near = [(centre + step) % 2**size for centre in centres for step in (-1, 0, 1)]
    return np.array(near + [bits ^ (1 << (size - 1)) for bits in near], f"u{size // 8}")


def draw_values(kind, dtype, count, rng):
    if dtype == "bool":
        return rng.integers(0, 2, count, dtype=bool)
    hard = hard_bits(dtype)
    bits = rng.bit_generator.random_raw(count * hard.itemsize // 8 + 1).view(hard.dtype)[:count]
    if kind == "band":
        bits >>= hard.dtype.type(rng.integers(1, 8 * hard.itemsize))
        bits += rng.choice(hard)
    elif kind == "few":
        bits = rng.choice(hard, rng.integers(1, 6)).take(rng.integers(0, 6, count, dtype="u1"), mode="wrap")
    elif kind == "sorted":
        bits = np.arange(count, dtype="u4").astype(hard.dtype) + rng.choice(hard)
    elif kind == "numbers":
        pool = np.where(rng.random(1009) < 0.3, rng.choice(hard, 1009), bits_of(moderate(dtype, 1009, rng)))
        bits = np.resize(pool, count)
    elif kind == "lone":
        bits = np.resize(bits_of(moderate(dtype, min(count, 50_021), rng)), count)
        bits[rng.integers(0, count, 1 + count // 5000)] = rng.choice(hard)
    if dtype in kernels.FRACTION_BITS and kind == "bits" and rng.random() < 0.7:
        bits &= ~hard.dtype.type(
            1 << kernels.FRACTION_BITS[dtype]
        )  # no NaN, which would decide every long row
    return bits.view(dtype)


def moderate(dtype, count, rng):
    return (rng.standard_normal(count) * 2.0 ** rng.integers(-2, 13, count)).astype("f4").astype(dtype)


def draw_strides(layout, shape):
    """In elements. They depend only on the arguments, so that a varied call keeps its other layouts."""
    rng = random.Random(f"{layout} {shape[1:]}")
    axes = list(reversed(range(len(shape))))
    chosen = rng.choice(axes or [0])
    if "permuted" in layout:
        rng.shuffle(axes)
    strides, step = [0] * len(shape), rng.choice([2, 3]) if "stepped" in layout else 1
    for axis in axes:
        if layout == "padded" and axis == max(chosen - 1, 0):
            step += rng.choice([1, 5, 32])
        strides[axis] = step if shape[axis] != 1 else rng.choice([step, step, 0, 7])
        if layout == "constant" or (layout == "broadcast" and axis == chosen):
            strides[axis] = 0
        elif layout != "windows" or axis != max(chosen, 1):
            step *= max(shape[axis], 1)
    return strides


class Guarded:
    """A tensor inside larger storage. Without `values`, the storage starts as filler."""

    def __init__(self, dtype, shape, layout, rng, values=None):
        width = width_of(dtype)
        strides = draw_strides(layout, shape)
        span = 1 + sum(max(length - 1, 0) * stride for length, stride in zip(shape, strides))
        start = GUARD_BYTES + width * int(rng.integers(0, 33))
        self.storage = np.full(start + span * width + GUARD_BYTES, FILLER, "u1")
        if values:
            self.storage[start:-GUARD_BYTES] = values(span).view("u1")
        self.array = np.ndarray(shape, dtype, self.storage, start, [stride * width for stride in strides])

    def surroundings_are_intact(self):
        """Call this last: it erases the tensor."""
        bits_of(self.array)[...] = bits_of(self.storage[: self.array.itemsize].view(self.array.dtype))[0]
        return (self.storage == FILLER).all()


def draw_indices(call, rng):
    shape, dtype, layout = call["index_shape"], call["index_dtype"], call["index_layout"]
    lengths = np.array(call["shape"][: shape[-1]])
    lowest = -lengths if call["negative_index_support"] else 0 * lengths
    indices = Guarded(dtype, shape, layout, rng, lambda n: rng.integers(max(lowest), min(lengths), n, dtype))
    if layout in OUT_LAYOUTS:  # no elements are shared, so each axis can use its whole range
        for axis, length in enumerate(lengths):
            indices.array[..., axis] = rng.integers(lowest[axis], length, shape[:-1], dtype)
    return indices


# Judging


def plain(array):
    """The same values in a dtype that numpy handles quickly."""
    return array.astype("f4") if array.dtype.name in ("float16", "bfloat16") else array


def floor_is_right(x, out):
    if x.dtype.name in INTEGERS:
        return np.array_equal(x, out)
    expected, got = np.asarray(np.floor(plain(x))), plain(out)
    return ((bits_of(expected) == bits_of(got)) | (np.isnan(expected) & np.isnan(got))).all()


def signbit_is_right(x, out):
    negative = (x.view(f"i{x.itemsize}") < 0) & (x.dtype.kind not in "ub")
    return np.array_equal(bits_of(out), negative * bits_of(np.ones((), out.dtype)))


def median_dim_is_right(x, dim, keepdim, out):
    rows = np.moveaxis(np.atleast_1d(plain(x)), dim, -1)
    length = rows.shape[-1]
    rows = rows.reshape(-1, length)
    values, positions = plain(out[0]).ravel(), out[1].ravel()
    if ((positions < 0) | (positions >= length)).any():
        return False
    expected = np.sort(rows, axis=1)[:, (length - 1) // 2]
    has_nan = (rows != rows).any(axis=1)
    found = rows[np.arange(len(rows)), positions]
    return all(np.where(has_nan, got != got, got == expected).all() for got in (values, found))


def gather_nd_is_right(params, indices, negative_index_support, out):
    return np.array_equal(bits_of(out), bits_of(params)[tuple(np.moveaxis(indices, -1, 0))])


DEFINITIONS = {
    "floor": floor_is_right,
    "signbit": signbit_is_right,
    "median_dim": median_dim_is_right,
    "gather_nd": gather_nd_is_right,
}


def passes(op, call, rng):
    dtype, shape = call["dtype"], call["shape"]
    inputs = [
        Guarded(dtype, shape, call["layout"], rng, lambda n: draw_values(call["values"], dtype, n, rng))
    ]
    if op == "gather_nd":
        inputs.append(draw_indices(call, rng))
        shape = call["index_shape"][:-1] + shape[call["index_shape"][-1] :]
    if op == "median_dim" and shape:
        axis = call["dim"] % len(shape)
        shape = shape[:axis] + [1] * call["keepdim"] + shape[axis + 1 :]
    outputs = [Guarded(call.get("out_dtype", dtype), shape, call["out_layout"], rng)]
    out = outputs[0].array
    if op == "median_dim":
        outputs.append(Guarded("int64", shape, call["index_layout"], rng))
        out = (out, outputs[1].array)

    arrays = [tensor.array for tensor in inputs]
    attrs = {name: call[name] for name in ("dim", "keepdim", "negative_index_support") if name in call}
    originals = [tensor.storage.copy() for tensor in inputs]
    signal.alarm(HANG_SECONDS)
    getattr(kernels, op)(*arrays, **attrs, out=out)
    signal.alarm(0)
    return (
        all(np.array_equal(tensor.storage, original) for tensor, original in zip(inputs, originals))
        and DEFINITIONS[op](*arrays, **attrs, out=out)
        and all(tensor.surroundings_are_intact() for tensor in outputs)
    )


def main(op, seconds, seed):
    np.seterr(all="ignore")  # signalling NaNs and overflowing casts are meant
    choices, data = random.Random(seed), np.random.default_rng(seed)
    call = draw_call(op, choices)
    while time.process_time() < seconds:
        print(call, flush=True)
        if not passes(op, call, data):
            sys.exit(WRONG_RESULT)
        small = math.prod(call["shape"]) * math.prod(call.get("index_shape", [])) < 100_000
        call = vary(op, call, choices) if small and choices.random() < 0.6 else draw_call(op, choices)


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), int(sys.argv[3]))
