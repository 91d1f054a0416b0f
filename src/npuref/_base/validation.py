"""The rules that ops share. They read shapes, dtypes and strides, never data."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from . import dtypes
from .dtypes import Array, DType, Shape, name_of
from .errors import OpError, Rule
from .targets import MAX_RANK, Support
from .tensors import Spec, Tensor, as_bytes, overlaps_itself, span


def supported_dtypes(op: str, support: Support, target: str | None) -> tuple[str, ...]:
    if target not in support:
        others = ", ".join(filter(None, support))
        raise OpError(op, Rule.TARGET_SUPPORT, f"target={target!r} lacks this op; it runs on {others}")
    return support[target]


def parse_dtype(op: str, spelling: Any) -> DType:
    try:
        return dtypes.parse(spelling)
    except ValueError as error:
        raise OpError(op, Rule.DTYPE, str(error)) from None


def one_or_many(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def require_dtype(
    op: str, name: str, tensor: Tensor, support: Support, target: str | None, rule: Rule = Rule.DTYPE
) -> None:
    allowed = supported_dtypes(op, support, target)
    if name_of(tensor.dtype) not in allowed:
        where = f" on {target}" if target else ""
        raise OpError(
            op, rule, f"{name} has dtype {name_of(tensor.dtype)}; allowed{where}: {', '.join(allowed)}"
        )


def require_rank(op: str, name: str, shape: Shape, lowest: int = 0, highest: int = MAX_RANK) -> None:
    if not lowest <= len(shape) <= highest:
        raise OpError(
            op, Rule.RANK, f"{name} of shape {shape} has rank {len(shape)}, outside [{lowest}, {highest}]"
        )


def is_integer(value: object) -> bool:
    return isinstance(value, (int, np.integer)) and not isinstance(value, (bool, np.timedelta64))


def require_dim(op: str, name: str, dim: int, tensor: str, shape: Shape) -> int:
    """Return `dim` counted from the front. A scalar has the dims of a vector."""
    rank = len(shape) or 1
    if not -rank <= dim < rank:
        raise OpError(
            op, Rule.DIM, f"{name}={dim} is outside [{-rank}, {rank - 1}] for {tensor} of shape {shape}"
        )
    return dim % rank


def require_flag(op: str, name: str, value: object) -> None:
    if not (isinstance(value, (bool, np.bool_)) or (is_integer(value) and value in (0, 1))):
        raise OpError(op, Rule.ARGUMENT, f"{name}={value!r} is not True or False")


def require_count(op: str, name: str, value: Any, lowest: int = 1) -> int:
    if not is_integer(value) or value < lowest:
        raise OpError(op, Rule.ARGUMENT, f"{name}={value!r} is not a whole number from {lowest} up")
    return int(value)


def require_choice(op: str, name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OpError(op, Rule.ARGUMENT, f"{name}={value!r} is not one of {', '.join(choices)}")


def require_same_dtype(op: str, name: str, tensor: Tensor, dtype: DType, rule: Rule) -> None:
    if tensor.dtype != dtype:
        raise OpError(op, rule, f"{name} has dtype {name_of(tensor.dtype)}, but must be {name_of(dtype)}")


def require_result_shape(op: str, name: str, out: Tensor, result: Spec) -> None:
    if out.shape != result.shape:
        raise OpError(op, Rule.OUT_SHAPE, f"{name} has shape {out.shape}, but must be {result.shape}")


def require_writable(op: str, name: str, out: Array) -> None:
    # Overlap comes first because numpy warns when asked whether some broadcast views are writable.
    if overlaps_itself(out):
        raise OpError(
            op,
            Rule.OVERLAP,
            f"{name} of shape {out.shape} and byte strides {out.strides} has elements that share memory, "
            "but each needs its own",
        )
    if not out.flags.writeable:
        raise OpError(op, Rule.WRITABLE, f"{name} is read-only, but must be writable")


def checked_view(
    op: str, shape: Any, data_type: Any, strides: Any, offset: Any, storage: Any, storage_dims: Any
) -> Array:
    """A view of `storage`, which must hold all of it. Strides and the offset count elements."""
    data = as_bytes(op, "storage", storage)
    try:
        dtype = dtypes.parse_acl(data_type)
    except ValueError as error:
        raise OpError(op, Rule.DTYPE, f"data_type {error}, nor its aclDataType number") from None
    if storage_dims is not None:
        declared = math.prod(_counts(op, "storage_dims", storage_dims)) * dtype.itemsize
        if declared > data.size:
            detail = f"storage_dims={storage_dims} needs {declared} bytes, but storage has {data.size}"
            raise OpError(op, Rule.VIEW, detail)
        data = data[:declared]
    shape = _counts(op, "view_dims", shape)
    (offset,) = _counts(op, "offset", [offset])
    strides = None if strides is None else _counts(op, "strides", strides)
    # numpy checks this too, but in arithmetic that overflows.
    needed = math.prod(shape) if strides is None else span(shape, strides)
    if (offset + needed) * dtype.itemsize <= data.size:
        with suppress(ValueError, OverflowError):  # strides of another length, or more axes than numpy has
            steps = None if strides is None else [step * dtype.itemsize for step in strides]
            return np.ndarray(shape, dtype, data, offset * dtype.itemsize, steps)
    raise OpError(
        op,
        Rule.VIEW,
        f"view_dims={shape}, strides={strides} and offset={offset} are not a view within the "
        f"{data.size // dtype.itemsize} {name_of(dtype)} elements of storage",
    )


def _counts(op: str, name: str, values: Any) -> Shape:
    listed = values.tolist() if isinstance(values, np.ndarray) else values
    if not isinstance(listed, (list, tuple)) or not all(is_integer(n) and n >= 0 for n in listed):
        raise OpError(op, Rule.ARGUMENT, f"{name}={values!r}, but only whole numbers from 0 up are allowed")
    return tuple(map(int, listed))
