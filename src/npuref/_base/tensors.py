"""Seeing what callers pass as numpy arrays, and how those lie in memory."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Union

import numpy as np

from . import dtypes
from .dtypes import Array, DType, Shape
from .errors import OpError, Rule

# np.shares_memory is exact but may take exponential time. Past this effort we assume the worst.
_OVERLAP_EFFORT = 100_000
#: Of a tensor that npuref is asked to make.
MOST_ELEMENTS = 1 << 32


class Spec(NamedTuple):
    """A dense tensor without its data."""

    dtype: DType
    shape: Shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def zeros(self) -> Array:
        """Zeros that take no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)


def shape_text(shape: Shape) -> str:
    """A shape as case ids and the command line write it."""
    return "x".join(map(str, shape)) or "scalar"


def parse_shape(text: str) -> Shape:
    inner = text.strip().lower().strip("()[]").rstrip(",")
    if inner == "scalar" or text.strip() in ("()", "[]"):
        return ()
    lengths = [length.strip() for length in re.split("[x,]", inner)]
    if not all(length.isdecimal() for length in lengths):
        raise ValueError(f"{text!r} is not a shape such as 8x2048, 8,2048 or scalar")
    return tuple(map(int, lengths))


def is_too_large(shape: Shape) -> bool:
    """An empty axis does not help, since a result may lack that axis."""
    return math.prod(filter(None, shape)) > MOST_ELEMENTS


def round_up(number: int, step: int) -> int:
    return -(-number // step) * step


#: What validation takes. It reads no data, so a Spec will do.
Tensor = Union[Array, Spec]


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")  # whoever holds a torch tensor has imported torch
    return torch is not None and isinstance(value, torch.Tensor)


def require_present(op: str, name: str, value: object) -> None:
    if value is None:
        raise OpError(op, Rule.MISSING, f"{name} is None, but is required")


def as_array(op: str, name: str, value: Any) -> Array:
    """A plain ndarray over the memory of an array or torch tensor, or one made from a list or number."""
    if type(value) is np.ndarray:
        return value
    require_present(op, name, value)
    if hasattr(value, "mask") and isinstance(value, np.ndarray):
        raise OpError(op, Rule.ARGUMENT, f"{name} is a masked array, but only plain tensors are allowed")
    try:
        if is_torch(value):
            return _from_torch(value.detach())
        return _from_list(value) if isinstance(value, (list, tuple)) else np.asarray(value)
    except (TypeError, ValueError, RuntimeError, Warning) as error:
        raise OpError(
            op, Rule.ARGUMENT, f"{name} is not an array, a regular list or a CPU torch tensor: {error}"
        ) from None


def _from_list(value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype == object and any(isinstance(item, (list, tuple, np.ndarray)) for item in array.flat):
        raise ValueError("its rows differ in length")  # numpy 1.23 only warns about this
    rounded = array.dtype == np.float64 and (array >= 2.0**63).any()
    if rounded and all(isinstance(item, (int, np.integer)) for item in np.array(value, object).flat):
        raise ValueError("numpy would round its integers past int64 to floats; pass a uint64 array")
    return array


def _from_torch(tensor: Any) -> Array:
    torch = sys.modules["torch"]
    if tensor.dtype == torch.bfloat16:
        return np.asarray(tensor.view(torch.int16).numpy()).view(dtypes.parse("bfloat16"))
    return np.asarray(tensor.numpy())


def as_torch(x: Array) -> Any:
    """A torch tensor over the same memory. The caller has imported torch."""
    torch = sys.modules["torch"]
    return torch.from_numpy(dtypes.signed_bits(x)).view(getattr(torch, dtypes.name_of(x.dtype)))


def as_output(op: str, name: str, value: Any) -> Array:
    """Like as_array, but never a copy, in which the result would be lost."""
    if value is None or isinstance(value, np.ndarray) or is_torch(value):
        return as_array(op, name, value)
    kind = type(value).__name__
    raise OpError(op, Rule.WRITABLE, f"{name} is a {kind}, but only an array or torch tensor can be written")


def as_bytes(op: str, name: str, buffer: Any) -> Array:
    """The bytes of a dense array, torch tensor or other buffer, never copied."""
    require_present(op, name, buffer)
    if isinstance(buffer, np.ndarray) or is_torch(buffer):
        array = as_array(op, name, buffer)
        if array.flags.c_contiguous and not array.dtype.hasobject:
            return array.reshape(-1).view(np.uint8)
    else:
        with suppress(TypeError, ValueError, BufferError):
            return np.frombuffer(buffer, np.uint8)
    raise OpError(op, Rule.ARGUMENT, f"{name} is a {type(buffer).__name__}, but not a contiguous buffer")


def is_dense(tensor: Tensor) -> bool:
    return isinstance(tensor, Spec) or tensor.flags.c_contiguous


def span(shape: Shape, strides: Sequence[int]) -> int:
    """The elements of storage from a view's first to its last. Strides count elements, from 0 up."""
    return 0 if 0 in shape else 1 + sum((length - 1) * stride for length, stride in zip(shape, strides))


def as_rows(x: Array, dim: int, keepdim: bool = False) -> Array:
    """A view of `x` that has the shape of a reduction's results, and then the reduced axis."""
    if x.ndim == 0:
        return x[None]
    axis = int(dim) % x.ndim
    if keepdim:
        return x[..., None].swapaxes(axis, -1)
    return x.transpose((*range(axis), *range(axis + 1, x.ndim), axis))


def memory_order(x: Array) -> list[int]:
    """The axes, from the widest stride to the narrowest."""
    return sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))


def share_memory(a: Array, b: Array) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_OVERLAP_EFFORT))
    except RuntimeError:  # TooHardError, which numpy 2 moved
        return True


def same_view(a: Array, b: Array) -> bool:
    """Whether two arrays of one shape have each element at the same address."""
    return a.itemsize == b.itemsize and a.strides == b.strides and a.ctypes.data == b.ctypes.data


def overlaps_itself(x: Array) -> bool:
    """Whether two elements share memory. If any two do, so do two that first differ by a step from 0."""
    if x.flags.forc:
        return False
    # With the widest stride first, each usual layout is settled by its bounds alone.
    x = x.transpose(memory_order(x))
    for axis in range(x.ndim):
        rest = x[(0,) * axis]
        if share_memory(rest[:1], rest[1:]):
            return True
    return False
