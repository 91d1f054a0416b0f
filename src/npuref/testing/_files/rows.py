"""What TTK's rows and ATK's cases have in common, and the limits on both."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ..._base import dtypes
from ..._base.dtypes import DType, Shape, name_of
from ..._base.errors import FileError
from ..._base.tensors import MOST_ELEMENTS, Spec, is_too_large
from ..._ops import is_spelled
from ..._ops.attributes import AttrType
from ..._ops.casting import as_element, not_held
from ..._ops.op import Op
from ..._ops.signature import plain_name
from .._cases.case import CUT
from .ranges import DEFAULT_ENDS, Range, Values
from .vendor_kernels import WITH_FURTHER_DTYPES

#: The files that lie beside the cases in a generated folder.
MANIFEST, TTK_CASES, CASE_LIST, REPORT = "manifest.json", "cases.csv", "cases.tsv", "npuref-report.txt"
#: The names for a kept folder's copy of a TTK CSV, and of an ATK JSON.
CASE_FILES = "npuref-case-file.csv", "npuref-case-file.json"
FOLDER_FILES = MANIFEST, TTK_CASES, CASE_LIST, REPORT, *CASE_FILES

MAX_FILE_BYTES = 16 << 20
MAX_ROWS = 1_000_000
MAX_CASES = 10_000
MAX_CELL_LENGTH = 4096
MAX_NESTING = 16

ONLY_THESE = "npuref reads only TTK's case CSV and ATK's case JSON"
OTHER_DTYPE_HINT = (
    "To leave rows out by the dtype of their first input, name the dtypes that you want with --dtype"
)
#: Attributes that tell the vendor's test tools how to lay a tensor out, and that no op is given.
_FOR_THE_HARNESS = ("format", "iscontiguous", "dynamicshape")
#: Complex numbers and 8-bit floats, by name or as an aclDataType number.
_FURTHER_DTYPE = re.compile(r"(?i)(acl_|dt_|torch\.)?(complex\d+|hif(loat)?8|(float|fp)8\w*)|1[67]|3[3-7]")
# A letter or digit, and then those, a few signs, and any character beyond ASCII.
_NAME = re.compile(r"[^\W_][\w.() \x80-\U0010ffff-]*(?<![._ ])")


class AnotherCall(Exception):
    """The vendor takes this call, but it is not one of the op. The text goes on from "skipped 3"."""


class Entry(NamedTuple):
    """A row before it is read: only what decides whether it is wanted. Making one never fails."""

    #: Empty if the row has none.
    name: str
    #: The main input's, as the file spells it. Empty if it cannot be found.
    dtype: str
    read: Callable[[], Row]


@dataclass
class Row:
    """One call of the chosen op, as a case file gives it."""

    #: The file and the line or case, and each field's own name in that file.
    place: str
    columns: dict[str, str]
    inputs: list[Spec] = field(default_factory=list)
    #: As far as the file declares them.
    out_shapes: list[Shape] = field(default_factory=list)
    out_dtypes: list[DType] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    #: One for each input. None where the file states no range.
    ranges: list[Values] = field(default_factory=list)
    #: By the tensor's name. Those left out are dense.
    layouts: dict[str, str] = field(default_factory=dict)
    #: For each input, as far as they are given: the file that holds its values, or None.
    input_files: list[str | None] = field(default_factory=list)
    names_goldens: bool = False
    is_of_a_kernel: bool = False
    has_a_ranged_attribute: bool = False

    def declare_outputs(self, specs: Sequence[Spec]) -> None:
        self.out_shapes, self.out_dtypes = [spec.shape for spec in specs], [spec.dtype for spec in specs]

    def add_attribute(self, attribute: dict[str, Any]) -> None:
        if twice := attribute.keys() & self.attrs.keys():
            raise self.error("attrs", f"{min(twice)} is given twice")
        self.attrs.update(attribute)

    def one_of(self, values: Sequence[Any]) -> Any:
        """One value for an attribute that may be given as a range."""
        if len(values) not in (1, 2):
            raise ValueError(f"an attribute needs one value or [low, high], not {brief(values)}")
        self.has_a_ranged_attribute |= repr(values[0]) != repr(values[-1])
        return values[-1]

    def error(self, part: str, cause: object) -> FileError:
        return FileError(f"{self.place}, {self.columns[part]}", str(cause))

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        """Blame a ValueError on one part of this row."""
        try:
            yield
        except ValueError as error:
            raise self.error(part, error) from None


def name_problem(name: str, is_ours: bool = False) -> str | None:
    """Why a case cannot have this name. It gives a folder's name, and a cell that no spreadsheet may run.

    An id of ours spells out its call, and so may be longer.
    """
    if not (
        (is_ours or len(name) <= 120)
        and _NAME.fullmatch(name.replace(CUT, "-"))
        and name.replace("\N{IDEOGRAPHIC SPACE}", " ").isprintable()
    ):
        return (
            f"the case name {name[:130]!r} must be 1 to 120 letters, digits, spaces and _.-() "
            "that start with a letter or digit, and do not end with . or _"
        )
    return f"the case name {name!r} is taken by a file" if name.lower() in FOLDER_FILES else None


def folder_name(case_name: str) -> str:
    """The name under which TTK looks for a case's files. It is the case's own, if that is short and plain."""
    plain = re.sub(r"[^\w.-]+", "_", case_name, flags=re.ASCII).strip("._") or "case"
    if plain == case_name and len(plain) <= 120:
        return plain
    return f"{plain[:96]}-{hashlib.sha256(case_name.encode()).hexdigest()[:12]}"


def file_stem(role: str, position: int, dtype: DType) -> str:
    return f"{role}_{position}_{name_of(dtype)}"


def brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def spells(op: Op) -> Callable[[str], bool]:
    """A test for the names of `op` that is quick enough for every row of a large file."""
    return lru_cache(1024)(partial(is_spelled, op))


def refuse_near_misses(unknown: Iterable[str], absent: Collection[str]) -> None:
    """Unknown columns and fields are ignored, but not one that seems to be meant as an `absent` one."""
    meanings = {plain_name(name): name for name in absent}
    for spelling in unknown if meanings else ():
        plain = plain_name(spelling)
        stem = "range" if "range" in plain else plain.removesuffix("s")
        close = [name for name in meanings if len(stem) > 3 and stem in name]
        close = close or get_close_matches(plain[:60], meanings, cutoff=0.75)
        if close:
            raise ValueError(
                f"{brief(spelling)} is not known, but is close to {meanings[close[0]]}. "
                "Use that name, or a very different one to have it ignored"
            )


def as_list(value: Any, what: str) -> Sequence[Any]:
    if not isinstance(value, (list, tuple)):
        raise ValueError(f"{brief(value)} is not {what}")
    return value


def as_number(value: Any) -> float:
    """A number, or its text, inf and nan included. An int stays one, and so keeps every digit."""
    if isinstance(value, (int, float)):
        return value
    if isinstance(value, str) and len(value) <= MAX_CELL_LENGTH:
        try:
            return int(value) if value.strip().lstrip("+-").replace("_", "").isdecimal() else float(value)
        except ValueError:
            pass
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
    shape = tuple(map(as_whole, as_list(value, "a shape such as (8, 2048)")))
    if min(shape, default=0) < 0:
        raise ValueError(f"the shape {brief(shape)} has a negative length")
    return require_size(shape)


def require_size(shape: Shape) -> Shape:
    if len(shape) > 64 or is_too_large(shape):
        raise ValueError(
            f"the shape {brief(shape)} is past the limit of {MOST_ELEMENTS:,} elements, or of rank"
        )
    return shape


def as_dtype(op: Op, value: Any) -> DType:
    text = value[:60] if isinstance(value, str) else brief(value)
    if op.is_built_in and op.name in WITH_FURTHER_DTYPES and _FURTHER_DTYPE.fullmatch(text.strip()):
        raise AnotherCall("with complex numbers or 8-bit floats")
    try:
        return dtypes.parse_acl(text)
    except ValueError as error:
        raise ValueError(f"{error}. {OTHER_DTYPE_HINT}") from None


def as_scalar(op: Op, value: Any, dtype: Any) -> float:
    """An aclScalar has a dtype of its own, which holds the number first."""
    number, own = as_number(value), as_dtype(op, dtype)
    if not_held(own, number):
        raise AnotherCall("with a scalar that does not fit its own dtype")
    held: float = AttrType.NUMBER.plain(as_element(number, own).item())
    return held


def scalar_names(op: Op) -> list[str]:
    """The attributes that the C header has as aclScalars."""
    return [name for name in op.signature.attributes if op.signature.types[name] is AttrType.NUMBER]


def main_position(op: Op) -> int:
    return op.signature.inputs.index(op.signature.data[0])


def as_range(value: Any) -> Range | None:
    """(low, high, extras...) with None for an end that is not stated, or one value for a constant."""
    items = list(value) if isinstance(value, (list, tuple)) else [value]
    first, second, *others = items * 2 if len(items) == 1 else items or [None, None]
    if first is None and second is None and not others:
        return None
    if first is True and second is False:  # the two values of a bool, which have no order
        first, second = second, first
    low, high = (
        default if end is None else as_number(end) for end, default in zip((first, second), DEFAULT_ENDS)
    )
    if low > high:
        raise ValueError(f"the range from {brief(low)} to {brief(high)} is empty")
    extras = tuple(map(as_number, others))
    if (low != low) != (high != high):  # one NaN end: draw the other, and plant the NaN
        end = low if low == low else high
        return Range(end, end, (math.nan, *extras))
    return Range(None if first is None else low, None if second is None else high, extras)


def is_for_the_harness(op: Op, spelling: Any) -> bool:
    return plain_name(str(spelling)) in _FOR_THE_HARNESS and not op.signature.attribute_named(str(spelling))


def require_fixed(name: str, value: Any, wanted: Any) -> None:
    """For an argument that the vendor's call has, and the op has not. None: it must be absent."""
    if isinstance(wanted, int):
        value = as_flag(value) if isinstance(wanted, bool) else as_whole(value)
    if value != wanted:
        raise AnotherCall(f"with the attribute {name}" if wanted is None else f"whose {name} is not {wanted}")


def as_attribute(op: Op, spelling: Any, value: Any) -> dict[str, Any]:
    name = op.signature.attribute_named(str(spelling))
    if name is None:
        known = ", ".join(op.signature.attributes) or "none"
        raise ValueError(f"{op.name} has no attribute {brief(spelling)}; it has {known}")
    if name in op.signature.fixed:
        require_fixed(name, value, op.signature.fixed[name])
        return {}
    readers: dict[AttrType, Callable[[Any], Any]] = {
        AttrType.FLAG: as_flag,
        AttrType.INT: as_whole,
        AttrType.NUMBER: as_number,
        AttrType.DTYPE: partial(as_dtype, op),
        AttrType.LIST: lambda value: tuple(map(as_whole, as_list(value, AttrType.LIST.value))),
    }
    return {name: readers[op.signature.types[name]](value)}
