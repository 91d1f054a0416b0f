"""TTK's case CSV, at the kernel level and at the aclnn level."""

from __future__ import annotations

import csv
import io
import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .._base.dtypes import DType, Shape, name_of
from .._base.tensors import Spec
from .._ops import find_op, op_spelled
from .._ops.op import Op, plain_name
from ..testing import Case
from ..testing.ranges import Range
from .literals import parse_literal
from .rows import Row, as_attribute, as_dtype, as_flag, as_list, as_range, as_shape, as_whole, brief
from .tensor_files import FileError

_COMMON = {
    "name": "testcase_name",
    "attrs": "attributes",
    "ranges": "input_data_ranges",
    "enabled": "is_enabled",
}
_KERNEL = {
    **_COMMON, "op": "op_name", "shapes": "input_shapes", "dtypes": "input_dtypes",
    "out_shapes": "output_shapes", "out_dtypes": "output_dtypes",
}  # fmt: skip
_ACLNN = {
    **_COMMON, "op": "api_name", "shapes": "tensor_view_shapes", "dtypes": "tensor_dtypes",
    "out_shapes": "tensor_view_shapes", "out_dtypes": "tensor_dtypes", "outputs": "output_tensor_indexes",
    "strides": "tensor_view_strides", "offsets": "tensor_view_offsets",
}  # fmt: skip
_NOTHING = ("", "()", "{}", "[]", "None")


def read_rows(path: Path, data: bytes, op: Op, skipped: Counter[str]) -> Iterator[Row]:
    # Only ASCII cells are read, so a remark in a legacy encoding does no harm.
    records, header, level = _find_header(path, data.decode("utf-8-sig", "replace"))
    positions = {
        part: header.index(plain_name(name)) for part, name in level.items() if plain_name(name) in header
    }
    for part, name in level.items():
        count = header.count(plain_name(name))
        if count > 1 or (count == 0 and part in ("shapes", "dtypes")):
            raise FileError(path, f"the header has {count} columns named {name}, but needs one")
    columns = {part: f"column {name}" for part, name in level.items()}
    for line, typed in records:
        record = [unicodedata.normalize("NFKC", cell) for cell in typed]  # a Chinese keyboard's wide brackets
        cells = {part: record[at].strip() if at < len(record) else "" for part, at in positions.items()}
        row = Row(f"{path}: line {line}", columns, cells.get("name", ""))
        if not cells["op"] and not cells["shapes"]:
            skipped["without a call"] += any(cell.strip() for cell in record)
        elif not cells["op"]:
            raise row.error("op", "the cell is empty")
        elif op_spelled(cells["op"]) is not op:
            skipped["of other ops"] += 1
        elif any(cell.strip() for cell in record[len(header) :]):
            raise FileError(
                row.place, "more cells than the header has; quote each cell that holds a separator"
            )
        else:
            with row.reading("enabled"):
                enabled = as_flag(cells.get("enabled") or True)
            if enabled:
                yield _fill(row, cells, op, aclnn=level is _ACLNN)
            skipped["disabled"] += not enabled


def _records(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the line that it starts on."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for record in reader:
            yield line, record
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(f"{path}: line {line}", f"this is not valid CSV: {error}") from None


def _find_header(path: Path, text: str) -> tuple[Iterator[tuple[int, list[str]]], list[str], dict[str, str]]:
    """The header is the first line with a column for the op, and shows the separator. Above it is a title."""
    lines = io.StringIO(text, newline="").readlines()
    for number, line in enumerate(lines[:100]):
        for separator in ",;\t|":
            for level in (_ACLNN, _KERNEL):
                if plain_name(level["op"]) in map(plain_name, line.split(separator)):
                    records = _records(path, "\n" * number + "".join(lines[number:]), separator)
                    header = next(record for _, record in records if record)
                    names = [plain_name(name) for name in header]
                    if plain_name(level["op"]) in names:
                        return records, names, level
    raise FileError(
        path, "no header with an op_name or api_name column in its first 100 lines; is it UTF-8 CSV?"
    )


def _entries(cell: str, nested: bool) -> Sequence[Any]:
    """A cell's entries, one for each tensor. A lone entry may lack the tuple around it."""
    value = parse_literal(cell or "()")
    if value is None or value == {}:
        return ()
    if not isinstance(value, tuple):
        return (value,)
    given = [entry for entry in value if entry is not None]
    return (value,) if nested and given and not any(isinstance(entry, tuple) for entry in given) else value


def _fill(row: Row, cells: dict[str, str], op: Op, aclnn: bool) -> Row:
    def items(part: str, nested: bool = False) -> Sequence[Any]:
        return _entries(cells.get(part, ""), nested)

    def shapes(part: str, count: int) -> list[Shape]:
        with row.reading(part):
            return [as_shape(shape) for shape in _counted(items(part, nested=True), count, "shapes")]

    def dtypes(part: str, count: int) -> list[DType]:
        with row.reading(part):
            names = list(items(part))
            return [
                as_dtype(name)
                for name in _counted(names * count if len(names) == 1 else names, count, "dtypes")
            ]

    count = len(op.inputs)
    total = op.tensor_count if aclnn else count
    tensors = list(map(Spec, dtypes("dtypes", total), shapes("shapes", total)))
    row.inputs = tensors[:count]
    if aclnn:
        row.declare_outputs(tensors[count:])
        with row.reading("outputs"):
            said = [as_whole(index) for index in items("outputs")]
            if said and sorted(i + total * (i < 0) for i in said) != _output_indexes(op):
                raise ValueError(f"the outputs of {op.api} are the tensors {_output_indexes(op)}, not {said}")
        with row.reading("strides"):
            row.strided = any(map(_is_strided, tensors, items("strides", nested=True)))
        with row.reading("offsets"):
            row.strided |= any(items("offsets"))
    else:
        if cells.get("out_shapes", "") not in _NOTHING:
            row.out_shapes = shapes("out_shapes", len(op.outputs))
        if cells.get("out_dtypes", "") not in _NOTHING:
            row.out_dtypes = dtypes("out_dtypes", len(op.outputs))
    with row.reading("attrs"):
        for attributes in items("attrs"):
            if not isinstance(attributes, dict):
                raise ValueError(f"{brief(attributes)} is not a dict such as {{'dim': -1}}")
            for key, value in attributes.items():
                row.attrs.update(as_attribute(op, key, value))
    with row.reading("ranges"):
        ranges = [as_range(item) for item in items("ranges", nested=True)]
        if len(ranges) > count + len(op.outputs):
            raise ValueError(f"{len(ranges)} ranges are more than {op.name} has tensors")
        row.ranges = (ranges * count if len(ranges) == 1 else ranges + [Range()] * count)[:count]
    return row


def _counted(items: Sequence[Any], count: int, what: str) -> Sequence[Any]:
    if len(items) != count:
        raise ValueError(f"found {len(items)} {what}, but the call has {count} tensors")
    return items


def _is_strided(spec: Spec, strides: Any) -> bool:
    return any(
        length > 1 and as_whole(stride) != math.prod(spec.shape[axis + 1 :])
        for axis, (length, stride) in enumerate(zip(spec.shape, as_list(strides or (), "a tuple of strides")))
    )


def _output_indexes(op: Op) -> list[int]:
    return list(range(op.tensor_count - len(op.outputs), op.tensor_count))


def as_text(cases: Sequence[Case]) -> str:
    """The CSV with which TTK runs these cases, at the kernel level if CANN has such a kernel."""
    op = find_op(cases[0].op)
    level = _KERNEL if op.has_kernel else _ACLNN

    def described(specs: Sequence[Spec], prefix: str = "") -> dict[str, Any]:
        shapes, names = zip(*((spec.shape, name_of(spec.dtype)) for spec in specs))
        return {f"{prefix}shapes": shapes, f"{prefix}dtypes": names}

    table = []
    for case in cases:
        inputs, outputs = case.plan.specs, case.output_specs
        if op.has_kernel:
            parts = {"op": op.name, **described(inputs), **described(outputs, "out_"), "attrs": case.attrs}
        else:
            attrs = {key: case.attrs[name] for key in op.header if (name := op.attribute_named(key))}
            tensors = described(inputs if op.in_place else inputs + outputs)
            parts = {"op": op.api, **tensors, "attrs": attrs, "outputs": tuple(_output_indexes(op))}
        table.append({level[part]: str(value) for part, value in {"name": case.id, **parts}.items()})
    text = io.StringIO()
    writer = csv.DictWriter(text, list(table[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(table)
    return text.getvalue()
