"""The compiled kernel that TILED_KERNEL_LIBRARY names, as a numpy kernel. No array is copied."""

import ctypes
import functools
import os

LIBRARY_VARIABLE = "TILED_KERNEL_LIBRARY"
FRACTION_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}
UNSIGNED, SIGNED, FLOAT = range(3)


class Tensor(ctypes.Structure):
    """As in device.h."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        *((name, ctypes.c_int64) for name in ("kind", "width", "fraction_bits", "rank")),
        *((name, ctypes.c_int64 * 8) for name in ("shape", "strides")),
    )


def _describe(array):
    fraction_bits = FRACTION_BITS.get(array.dtype.name, 0)
    kind = FLOAT if fraction_bits else SIGNED if array.dtype.kind == "i" else UNSIGNED
    return Tensor(
        array.ctypes.data, kind, array.itemsize, fraction_bits, array.ndim, array.shape, array.strides
    )


_load = functools.cache(ctypes.CDLL)


def _run(arrays, *attributes):
    run = _load(os.environ[LIBRARY_VARIABLE]).run
    run.restype = None
    run((Tensor * len(arrays))(*map(_describe, arrays)), *map(int, attributes))


def floor(x, out):
    _run([x, out])


def signbit(x, out):
    _run([x, out])


def median_dim(x, dim, keepdim, out):
    _run([x, *out], dim)  # keepdim only adds a unit axis to the outputs


def gather_nd(params, indices, negative_index_support, out):
    _run([params, indices, out], negative_index_support)
