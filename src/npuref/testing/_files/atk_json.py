"""ATK's case JSON."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from ..._base.errors import FileError
from ..._base.tensors import Spec
from ..._ops.attributes import AttrType
from ..._ops.op import Op
from .literals import parse_literal
from .ranges import Normal, Values
from .rows import (
    MAX_CELL_LENGTH,
    MAX_NESTING,
    MAX_ROWS,
    ONLY_THESE,
    Entry,
    Row,
    as_attribute,
    as_dtype,
    as_list,
    as_number,
    as_range,
    as_shape,
    brief,
    is_for_the_harness,
    refuse_near_misses,
    spells,
)

_FIELDS = {
    "name": "id", "op": "aclnn_name", "inputs": "inputs", "files": "id",
    "attrs": "attr inputs", "ranges": "range_values",
    "shapes": "shape", "out_shapes": "shape", "dtypes": "dtype", "out_dtypes": "dtype",
}  # fmt: skip
_COLUMNS = {part: f"field {name}" for part, name in _FIELDS.items()}
#: A mean or a deviation up to this cannot overflow float64.
_HUGE = 1e300
_TOO_DEEP = f"it is nested past the limit of {MAX_NESTING} levels"


def read_entries(path: Path, data: bytes, op: Op, skipped: Counter[str]) -> Iterator[Entry]:
    is_ours = spells(op)
    for number, case in enumerate(_load(path, data)):
        fields = case if isinstance(case, dict) else {}
        api = fields.get("aclnn_name")
        if api and isinstance(api, str) and not is_ours(api):
            skipped["of other ops"] += 1
            continue
        label = fields.get("id")
        label = int(label) if isinstance(label, float) and label.is_integer() else label
        label = label if isinstance(label, (str, int, float)) else number
        read = partial(_read, path, number, label, case, op)
        yield Entry(f"{op.name}-{label}", _first_dtype(fields.get("inputs")), read)


def _load(path: Path, data: bytes) -> list[Any]:
    try:
        # Python needs quadratic time for a very long integer.
        document = json.loads(
            data, parse_int=lambda text: int(text) if len(text) <= MAX_CELL_LENGTH else float(text)
        )
    except RecursionError:
        raise FileError(path, _TOO_DEEP) from None
    except UnicodeDecodeError:
        raise FileError(path, "its encoding is not UTF-8; save it as UTF-8") from None
    except ValueError as error:
        raise FileError(path, f"this is not valid JSON: {error}") from None
    if not isinstance(document, list):
        raise FileError(path, f"an ATK file is a JSON array of cases; {ONLY_THESE}")
    if len(document) > MAX_ROWS:
        raise FileError(path, f"it is past the limit of {MAX_ROWS:,} entries")
    return document


def _type_of(item: Any) -> str:
    kind = item.get("type") if isinstance(item, dict) else None
    return kind.strip().lower() if isinstance(kind, str) else ""


def _first_dtype(inputs: Any) -> str:
    for item in inputs if isinstance(inputs, list) else ():
        if _type_of(item) == "tensor":
            dtype = item.get("dtype")
            return dtype if isinstance(dtype, str) else ""
    return ""


def _is_too_deep(case: Any) -> bool:
    level = [case]
    for _ in range(MAX_NESTING):
        nests = [item for item in level if type(item) in (dict, list)]
        level = list(chain.from_iterable(nest.values() if type(nest) is dict else nest for nest in nests))
    return bool(level)


def _read(path: Path, number: int, label: object, case: Any, op: Op) -> Row:
    row = Row(f"{path}: entry {number + 1} (id {brief(label)})", _COLUMNS)
    if _is_too_deep(case):
        raise FileError(row.place, _TOO_DEEP)
    if not isinstance(case, dict):
        raise FileError(row.place, f"{brief(case)} is not an object")
    if not case.get("aclnn_name") or not isinstance(case["aclnn_name"], str):
        raise row.error("op", f"it is missing, or is not text; {ONLY_THESE}")
    with row.reading("name"):
        refuse_near_misses(case, {"id"} - case.keys())

    by_type: dict[str, list[dict[str, Any]]] = {"tensor": [], "attr": []}
    with row.reading("inputs"):
        for item in as_list(case.get("inputs"), "a list"):
            if _type_of(item) not in by_type:
                raise ValueError(f"{brief(item)} is not an object whose type is tensor or attr")
            by_type[_type_of(item)].append(item)
        if len(by_type["tensor"]) not in (len(op.signature.inputs), len(op.signature.tensors)):
            raise ValueError(
                f"found {len(by_type['tensor'])} tensors, but {op.name} takes {len(op.signature.inputs)}"
            )
    _read_tensors(row, by_type["tensor"], len(op.signature.inputs))
    _read_attributes(row, by_type["attr"], op)
    return row


def _read_tensors(row: Row, items: list[dict[str, Any]], input_count: int) -> None:
    tensors, emptied = [], False
    for item in items:
        with row.reading("dtypes"):
            dtype = as_dtype(item.get("dtype"))
        with row.reading("shapes"):
            shape = as_shape(item.get("shape"))
        with row.reading("ranges"):
            values = _range_values(item)
            row.ranges.append(None if values in (["null"], ["default"]) else _as_values(values))
        if values == ["null"] and 0 not in shape:  # ATK's word for an empty tensor, whatever its shape says
            shape, emptied = (0, *shape[1:]), True
        tensors.append(Spec(dtype, shape))
    row.inputs, row.ranges = tensors[:input_count], row.ranges[:input_count]
    row.declare_outputs(tensors[input_count:])
    if emptied:
        row.out_shapes = []


def _read_attributes(row: Row, items: list[dict[str, Any]], op: Op) -> None:
    items = [item for item in items if not is_for_the_harness(op, item.get("name"))]
    # An attribute without a name is known by its place.
    for item, in_order in zip(items, chain(op.signature.attributes, repeat(None))):
        with row.reading("attrs"):
            refuse_near_misses(item, {"name"} - item.keys())
            name, values = item.get("name") or in_order, _range_values(item)
            if op.signature.types.get(op.signature.attribute_named(str(name)) or "") is AttrType.LIST:
                values = [values]
            ends = [as_attribute(op, name, value) for value in values[:2]]
            if len(values) not in (1, 2) or ends[0] != ends[-1]:
                raise ValueError(f"{name} has the range {brief(values)}, but needs one value")
            row.add_attribute(ends[0])


def _range_values(item: dict[str, Any]) -> list[Any]:
    refuse_near_misses(item, {"range_values"} - item.keys())
    values = item.get("range_values")
    while isinstance(values, list) and len(values) == 1:
        values = values[0]
    if isinstance(values, str) and values.startswith(("(", "[")):
        values = parse_literal(values)
    return list(values) if isinstance(values, (list, tuple)) else [values]


def _as_values(values: list[Any]) -> Values:
    if len(values) != 1 or not isinstance(values[0], dict):
        return as_range(values)
    (given,) = values
    if given.get("name") != "nd":
        raise ValueError(f"the distribution {brief(given.get('name'))} is not known; only 'nd' (normal) is")
    return Normal(_ends(given, "mean", -_HUGE), _ends(given, "std", 0))


def _ends(distribution: dict[str, Any], key: str, lowest: float) -> tuple[float, float]:
    value = distribution.get(key)
    ends = [as_number(end) for end in (value if isinstance(value, list) else [value]) if end is not None]
    if len(ends) not in (1, 2) or not lowest <= ends[0] <= ends[-1] <= _HUGE:
        raise ValueError(f"{key} is {brief(value)}, but must be [low, high] between {lowest} and {_HUGE}")
    return ends[0], ends[-1]
