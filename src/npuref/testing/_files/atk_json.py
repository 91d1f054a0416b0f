"""ATK's case JSON."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, repeat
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
    as_scalar,
    as_shape,
    brief,
    is_for_the_harness,
    main_position,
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
        yield Entry(f"{op.name}-{label}", _main_dtype(op, fields.get("inputs")), read)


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


def _main_dtype(op: Op, inputs: Any) -> str:
    tensors = (item for item in (inputs if isinstance(inputs, list) else ()) if _type_of(item) == "tensor")
    dtype = next(islice(tensors, main_position(op), None), dict[str, Any]()).get("dtype")
    return dtype if isinstance(dtype, str) else ""


def _is_attribute(item: Any) -> bool:
    """An array is a list that has an object for each element."""
    if isinstance(item, list):
        return all(_type_of(element) in ("attrs", "attr_tuple") for element in item)
    return _type_of(item) in ("attr", "scalar")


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

    tensors: list[Any] = []
    attributes: list[Any] = []
    with row.reading("inputs"):
        for item in as_list(case.get("inputs"), "a list"):
            if _type_of(item) != "tensor" and not _is_attribute(item):
                raise ValueError(
                    f"{brief(item)} is not an object whose type is tensor or attr or scalar, "
                    "nor a list of attrs"
                )
            (attributes if _is_attribute(item) else tensors).append(item)
        if len(tensors) not in (len(op.signature.inputs), len(op.signature.tensors)):
            raise ValueError(f"found {len(tensors)} tensors, but {op.name} takes {len(op.signature.inputs)}")
    _read_tensors(row, tensors, op)
    _read_attributes(row, attributes, op)
    return row


def _read_tensors(row: Row, items: list[dict[str, Any]], op: Op) -> None:
    tensors, emptied, input_count = [], False, len(op.signature.inputs)
    for item in items:
        with row.reading("dtypes"):
            dtype = as_dtype(op, item.get("dtype"))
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


def _read_attributes(row: Row, items: list[Any], op: Op) -> None:
    signature = op.signature
    items = [item for item in items if not is_for_the_harness(op, _named_part(item).get("name"))]
    # An attribute without a name is known by its place in the C header.
    in_the_header = (name for name in signature.header if name not in signature.tensors)
    for item, in_order in zip(items, chain(in_the_header, repeat(None))):
        with row.reading("attrs"):
            refuse_near_misses(_named_part(item), {"name"} - _named_part(item).keys())
            name = _named_part(item).get("name") or in_order
            if isinstance(item, list):
                value = [row.one_of(_range_values(element)) for element in item]
            elif signature.types.get(signature.attribute_named(str(name)) or "") is AttrType.LIST:
                value = _range_values(item)
            else:
                value = row.one_of(_range_values(item))
            given = as_scalar(op, value, item.get("dtype")) if _type_of(item) == "scalar" else value
            row.add_attribute(as_attribute(op, name, given))


def _named_part(item: Any) -> dict[str, Any]:
    return next(iter(item), {}) if isinstance(item, list) else dict(item)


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
