"""ATK's case JSON."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..core import op_spelled
from ..core.op import Op
from ..tensors import Spec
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
    with row.reading("inputs"):
        kinds = [
            str(item.get("type")).strip().lower() if isinstance(item, dict) else ""
            for item in as_list(inputs, "a list")
        ]
        if set(kinds) - {"tensor", "attr"}:
            raise ValueError("each input must be an object whose type is tensor or attr")
        if kinds.count("tensor") not in (len(op.inputs), len(op.header) - len(op.attributes)):
            raise ValueError(f"found {kinds.count('tensor')} tensors, but {op.name} takes {len(op.inputs)}")
    unnamed = iter(op.attributes)
    for kind, item in zip(kinds, inputs):
        values = item.get("range_values")
        while isinstance(values, list) and len(values) == 1:
            values = values[0]
        if kind == "attr":
            with row.reading("attrs"):
                in_order = next(unnamed, None)
                name = item.get("name") or in_order
                choices = [
                    as_attribute(op, name, value)
                    for value in (values if isinstance(values, list) else [values])
                ]
                if not choices or any(choice != choices[0] for choice in choices):
                    raise ValueError(f"{name} has the range {brief(values)}, but needs one value")
                row.attrs.update(choices[0])
            continue
        with row.reading("dtypes"):
            dtype = as_dtype(item.get("dtype"))
        with row.reading("shapes"):
            spec = Spec(dtype, as_shape(item.get("shape")))
        (row.inputs if len(row.inputs) < len(op.inputs) else row.outputs).append(spec)
        with row.reading("ranges"):
            row.ranges.append(as_range(values))
    return row
