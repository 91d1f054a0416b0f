"""ATK's case JSON."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from .._base.tensors import Spec
from .._ops import op_spelled
from .._ops.op import Op
from .rows import MAX_NESTING, Row, as_attribute, as_dtype, as_list, as_number, as_range, as_shape, brief
from .tensor_files import FileError

_FIELDS = {
    "name": "id", "op": "aclnn_name", "inputs": "inputs", "attrs": "attr inputs", "ranges": "range_values",
    "shapes": "shape", "out_shapes": "shape", "dtypes": "dtype", "out_dtypes": "dtype",
}  # fmt: skip


def read_rows(path: Path, data: bytes, op: Op, skipped: Counter[str]) -> Iterator[Row]:
    columns = {part: f"field {name}" for part, name in _FIELDS.items()}
    for number, case in enumerate(_load(path, data)):
        if not isinstance(case, dict):
            raise FileError(f"{path}: entry {number + 1}", f"{brief(case)} is not an object")
        label = case.get("id", number)
        label = int(label) if isinstance(label, float) and label.is_integer() else label
        row = Row(f"{path}: entry {number + 1} (id {brief(label)})", columns, f"{op.name}-{label}")
        if not case.get("aclnn_name"):
            raise row.error("op", "it is missing")
        if op_spelled(str(case["aclnn_name"])) is op:
            yield _fill(row, case.get("inputs"), op)
        else:
            skipped["of other ops"] += 1


def _load(path: Path, data: bytes) -> list[Any]:
    too_deep = FileError(path, f"it is nested past the limit of {MAX_NESTING} levels")
    try:
        document = json.loads(data, parse_int=as_number)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise FileError(path, f"this is not valid JSON: {error}") from None
    level = [document]
    for _ in range(MAX_NESTING + 1):
        nests = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, (dict, list))
        )
        level = [child for nest in nests for child in nest]
    if level:
        raise too_deep
    if not isinstance(document, list):
        raise FileError(path, "an ATK file is a JSON array of cases")
    return document


def _fill(row: Row, inputs: Any, op: Op) -> Row:
    by_type: dict[str, list[dict[str, Any]]] = {"tensor": [], "attr": []}
    with row.reading("inputs"):
        for item in as_list(inputs, "a list"):
            kind = str(item.get("type")).strip().lower() if isinstance(item, dict) else ""
            if kind not in by_type:
                raise ValueError(f"{brief(item)} is not an object whose type is tensor or attr")
            by_type[kind].append(item)
        if len(by_type["tensor"]) not in (len(op.inputs), op.tensor_count):
            raise ValueError(f"found {len(by_type['tensor'])} tensors, but {op.name} takes {len(op.inputs)}")

    tensors = []
    for item in by_type["tensor"]:
        with row.reading("dtypes"):
            dtype = as_dtype(item.get("dtype"))
        with row.reading("shapes"):
            tensors.append(Spec(dtype, as_shape(item.get("shape"))))
        with row.reading("ranges"):
            row.ranges.append(as_range(_range_values(item)))
    row.inputs = tensors[: len(op.inputs)]
    row.declare_outputs(tensors[len(op.inputs) :])

    # An attribute without a name is known by its place.
    for item, in_order in zip(by_type["attr"], chain(op.attributes, repeat(None))):
        with row.reading("attrs"):
            name, values = item.get("name") or in_order, _range_values(item)
            choices = [as_attribute(op, name, value) for value in values]
            if not choices or any(choice != choices[0] for choice in choices):
                raise ValueError(f"{name} has the range {brief(values)}, but needs one value")
            row.attrs.update(choices[0])
    return row


def _range_values(item: dict[str, Any]) -> list[Any]:
    values = item.get("range_values")
    while isinstance(values, list) and len(values) == 1:
        values = values[0]
    return values if isinstance(values, list) else [values]
