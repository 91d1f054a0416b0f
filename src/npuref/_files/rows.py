"""What TTK's rows and ATK's cases have in common, and the limits on both."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from .._base import dtypes
from .._base.dtypes import DType, Shape
from .._base.tensors import Spec
from .._ops.op import Op
from ..testing.ranges import Range
from .tensor_files import FileError

MAX_FILE_BYTES = 16 << 20
MAX_CELL_LENGTH = 4096
MAX_NESTING = 16
MAX_ELEMENTS = 1 << 32


@dataclass
class Row:
    """One call of the chosen op, as a case file gives it."""

    #: The file and the line or case, and each field's own name in that file.
    place: str
    columns: dict[str, str]
    name: str = ""
    inputs: list[Spec] = field(default_factory=list)
    #: As far as the file declares them.
    out_shapes: list[Shape] = field(default_factory=list)
    out_dtypes: list[DType] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    ranges: list[Range] = field(default_factory=list)
    strided: bool = False

    def declare_outputs(self, specs: Sequence[Spec]) -> None:
        self.out_shapes, self.out_dtypes = [spec.shape for spec in specs], [spec.dtype for spec in specs]

    def error(self, part: str, cause: object) -> FileError:
        return FileError(f"{self.place}, {self.columns[part]}", str(cause))

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        """Blame a ValueError on one part of this row."""
        try:
            yield
        except ValueError as error:
            raise self.error(part, error) from None


def brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def as_list(value: Any, what: str) -> Sequence[Any]:
    if not isinstance(value, (list, tuple)):
        raise ValueError(f"{brief(value)} is not {what}")
    return value


def as_number(value: Any) -> float:
    """A number, or its text, inf and nan included. An int stays one, and so keeps every digit."""
    if isinstance(value, (int, float)):
        return value
    if isinstance(value, str):
        for convert in (int, float):
            with suppress(ValueError):
                return convert(value[:MAX_CELL_LENGTH])
    raise ValueError(f"{brief(value)} is not a number")


def as_whole(value: Any) -> int:
    number = as_number(value)
    if isinstance(number, bool) or (isinstance(number, float) and not number.is_integer()):
        raise ValueError(f"{brief(value)} is not a whole number")
    return int(number)


def as_flag(value: Any) -> bool:
    words = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False}
    if isinstance(value, str) and value.strip().lower() in words:
        return words[value.strip().lower()]
    try:
        return as_number(value) != 0
    except ValueError:
        raise ValueError(f"{brief(value)} is not True or False") from None


def as_shape(value: Any) -> Shape:
    shape = tuple(as_whole(length) for length in as_list(value, "a shape such as (8, 2048)"))
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {brief(shape)} has a negative length")
    return require_size(shape)


def require_size(shape: Shape) -> Shape:
    if len(shape) > 64 or math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise ValueError(
            f"the shape {brief(shape)} is past the limit of {MAX_ELEMENTS:,} elements, or of rank"
        )
    return shape


def as_dtype(value: Any) -> DType:
    return dtypes.parse(value[:60] if isinstance(value, str) else brief(value))


def as_range(value: Any) -> Range:
    """(low, high, extras...) with None for a default end, or one value for a constant."""
    items = list(value) if isinstance(value, (list, tuple)) else [value]
    low, high, *extras = items * 2 if len(items) == 1 else items or [None, None]
    low, high = (default if end is None else as_number(end) for end, default in zip((low, high), Range()[:2]))
    if low > high:
        raise ValueError(f"the range from {brief(low)} to {brief(high)} is empty")
    numbers = tuple(map(as_number, extras))
    if (low != low) != (high != high):  # one NaN end: draw the other, and plant the NaN
        end = low if low == low else high
        return Range(end, end, (math.nan, *numbers))
    return Range(low, high, numbers)


def as_attribute(op: Op, spelling: Any, value: Any) -> dict[str, Any]:
    name = op.attribute_named(str(spelling))
    if name is None:
        known = ", ".join(op.attributes) or "none"
        raise ValueError(f"{op.name} has no attribute {brief(spelling)}; it has {known}")
    return {name: as_flag(value) if isinstance(op.attributes[name], bool) else as_whole(value)}
