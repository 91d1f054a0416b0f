"""TTK's case CSV, at the kernel level, the aclnn level and the end-to-end level."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from ..._base.dtypes import DType, Shape, name_of
from ..._base.errors import FileError
from ..._base.tensors import Spec
from ..._ops.attributes import as_json
from ..._ops.op import Op
from ..._ops.signature import plain_name
from .._cases.case import Case
from .._cases.layouts import ANY_LAYOUT, geometry, stated_layout
from .literals import parse_literal
from .ranges import Values
from .rows import (
    MAX_ROWS,
    ONLY_THESE,
    Entry,
    Row,
    as_attribute,
    as_dtype,
    as_flag,
    as_list,
    as_range,
    as_shape,
    as_whole,
    brief,
    is_for_the_harness,
    refuse_near_misses,
    spells,
)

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
#: Columns that few files have, so that no other name is taken for a misspelling of one.
_RARE = {
    "remark": ("remark",),
    "files": ("manual_input_binaries", "manual_tensor_binaries"),
    "goldens": ("manual_golden_binaries",),
}
#: Columns of TTK that do not affect a golden, although their names are close to one that does.
_LOOKALIKES = (
    "input_shapes", "input_dtypes", "input_ori_shapes", "input_ori_dtypes", "output_ori_shapes",
    "output_ori_dtypes", "output_inplace_indexes", "output_shape_unknown_indexes", "scalar_data_ranges",
    "dyn_input_ranges", "dyn_output_ranges", "stc_input_dtypes", "tensor_storage_shapes",
    "tensor_view_formats", "tensor_formats", "output_data_ranges",
)  # fmt: skip
_NOTHING = ("", "()", "{}", "[]", "None")
_OP_COLUMN = re.compile(r"(op|api)[ _.-]*name", re.IGNORECASE)
_MAX_HEADER_LENGTH = 1 << 15
_FIRST_WORD = re.compile(r"[A-Za-z][\w.]*")
#: A Chinese keyboard's wide characters, and curly quotes.
_TO_ASCII = {
    **{code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)},
    **dict(zip(map(ord, "\u2018\u2019\u201c\u201d"), map(ord, "''\"\""))),
}
_SAVE_AS_UTF8 = "save the file as CSV in UTF-8"

Records = Iterator[tuple[int, list[str]]]


def read_entries(path: Path, data: bytes, op: Op, skipped: Counter[str]) -> Iterator[Entry]:
    # Only ASCII cells are read, so a remark in another encoding does no harm.
    records, header, level = _find_header(path, data.decode("utf-8-sig", "replace"))
    positions = _find_columns(path, header, level)
    columns = {"files": "its input files"} | {part: f"column {name}" for part, name in level.items()}
    is_ours = spells(op)

    def cell(record: list[str], part: str) -> str:
        at = positions.get(part)
        text = record[at] if at is not None and at < len(record) else ""
        plain = text if text.isascii() else text.translate(_TO_ASCII)
        is_chinese_text = part in ("name", "files") and not plain.isascii()
        return (text if is_chinese_text else plain).strip()

    def is_overfull(record: list[str]) -> bool:
        return bool("".join(record[len(header) :]).strip())

    def read(line: int, record: list[str]) -> Row:
        row = Row(f"{path}: line {line}", columns)
        cells = {part: cell(record, part) for part in positions}
        for part, text in cells.items():
            if "\N{REPLACEMENT CHARACTER}" in text and part != "remark":
                raise row.error(part, f"the encoding of this cell is not UTF-8; {_SAVE_AS_UTF8}")
        if not cells["op"]:
            raise row.error("op", "the cell is empty")
        if is_overfull(record):
            raise FileError(
                row.place, "more cells than the header has; quote each cell that holds a separator"
            )
        with row.reading("enabled"):
            as_flag(cells.get("enabled") or True)
        return _fill(row, cells, op, aclnn=level is _ACLNN)

    for line, record in records:
        spelling = cell(record, "op")
        if not spelling and not cell(record, "shapes"):
            skipped["without a call"] += bool("".join(record).strip())
        elif spelling and not (is_ours(spelling) or _is_in_torch(op, spelling, cell(record, "attrs"))):
            skipped["of other ops"] += 1
        elif _is_off(cell(record, "enabled")) and not is_overfull(record):
            skipped["disabled"] += 1
        else:
            dtype = _FIRST_WORD.search(cell(record, "dtypes"))
            yield Entry(cell(record, "name"), dtype[0] if dtype else "", partial(read, line, record))


def _is_in_torch(op: Op, spelling: str, attributes: str) -> bool:
    """An end-to-end row names a function, as in torch.floor. torch.median is ours only if it has a dim."""
    if not _is_end_to_end(spelling):
        return False
    name = spelling.rpartition(".")[2].lower()
    return name == op.name.lower() or (
        f"{name}_dim" == op.name and bool(re.search(r"(?i)\bdim\b", attributes))
    )


def _is_end_to_end(spelling: str) -> bool:
    return spelling.lower().startswith(("torch.", "torch_npu."))


def _is_off(cell: str) -> bool:
    try:
        return bool(cell) and not as_flag(cell)
    except ValueError:
        return False  # it is refused when the row is read


def _records(path: Path, lines: Iterator[str], first_line: int, separator: str) -> Records:
    """Each record that is not empty, with the line that it starts on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    lines_read = count = 0
    try:
        for record in reader:
            if any(record):
                count += 1
                if count > MAX_ROWS + 1:  # and the header
                    raise FileError(path, f"it is past the limit of {MAX_ROWS:,} rows")
                yield first_line + lines_read, record
            lines_read = reader.line_num
    except csv.Error as error:
        place = f"{path}: line {first_line + lines_read}"
        raise FileError(place, f"this is not valid CSV: {error}") from None


def _find_header(path: Path, text: str) -> tuple[Records, list[str], dict[str, str]]:
    """The header is the first line with a column for the op, and shows the separator. Above it is a title."""
    lines = io.StringIO(text, newline="")
    for number, line in enumerate(islice(lines, 100), 1):
        if len(line) > _MAX_HEADER_LENGTH or not _OP_COLUMN.search(line):
            continue
        for separator in ",;\t|":
            names = set(map(plain_name, set(line.split(separator))))
            for level in (_ACLNN, _KERNEL):
                if plain_name(level["op"]) in names:
                    records = _records(path, chain([line], lines), number, separator)
                    return records, next(records)[1], level
    if text.startswith("PK\x03\x04"):
        raise FileError(path, f"this is a workbook or another zip file; {_SAVE_AS_UTF8}")
    if "\0" in text and _OP_COLUMN.search(text.replace("\0", "")):
        raise FileError(path, f"its encoding is UTF-16 or UTF-32; {_SAVE_AS_UTF8}")
    raise FileError(
        path, f"no header with an op_name or api_name column in its first 100 lines; {ONLY_THESE}"
    )


def _find_columns(path: Path, header: list[str], level: dict[str, str]) -> dict[str, int]:
    """The position of each part of a row that the header has."""
    names = [plain_name(name) for name in header]
    positions = {}
    for part, name in level.items():
        count = names.count(plain_name(name))
        if count > 1 or (count == 0 and part in ("op", "shapes", "dtypes")):
            raise FileError(path, f"the header has {count} columns named {name}, but needs one")
        if count:
            positions[part] = names.index(plain_name(name))
    for part, spellings in _RARE.items():
        for name in set(map(plain_name, spellings)).intersection(names):
            positions[part] = names.index(name)
    known = {"", *map(plain_name, chain(level.values(), _LOOKALIKES, *_RARE.values()))}
    unknown = [spelling.strip() for spelling, name in zip(header, names) if name not in known]
    try:
        refuse_near_misses(unknown, [name for part, name in level.items() if part not in positions])
    except ValueError as error:
        raise FileError(path, f"the column {error}") from None
    return positions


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
        found = _entries(cells.get(part, ""), nested)
        if len(found) > len(op.signature.inputs) + len(op.signature.outputs):
            raise ValueError(f"{len(found)} entries are more than {op.name} has tensors")
        return found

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

    count = len(op.signature.inputs)
    total = len(op.signature.tensors) if aclnn else count
    if _is_end_to_end(cells["op"]):  # it lists the outputs only if it passes them as `out`
        with row.reading("shapes"):
            total = count if len(items("shapes", nested=True)) == count else total
    tensors = list(map(Spec, dtypes("dtypes", total), shapes("shapes", total)))
    row.inputs = tensors[:count]
    if aclnn:
        row.declare_outputs(tensors[count:])
        with row.reading("outputs"):
            said = [as_whole(index) for index in items("outputs")]
            if (
                said
                and total == len(op.signature.tensors)
                and sorted(i + total * (i < 0) for i in said) != _output_indexes(op)
            ):
                raise ValueError(f"the outputs of {op.api} are the tensors {_output_indexes(op)}, not {said}")
        with row.reading("offsets"):
            offsets = chain([as_whole(offset or 0) for offset in items("offsets")], repeat(0))
        with row.reading("strides"):
            strides = chain(items("strides", nested=True), repeat(None))
            row.layouts = dict(zip(op.signature.tensors, map(_layout, tensors, strides, offsets)))
    else:
        if cells.get("out_shapes", "").strip("'\"").upper() == "ELEWISE":
            row.out_shapes = [row.inputs[0].shape] * len(op.signature.outputs)
        elif cells.get("out_shapes", "") not in _NOTHING:
            row.out_shapes = shapes("out_shapes", len(op.signature.outputs))
        if cells.get("out_dtypes", "") not in _NOTHING:
            row.out_dtypes = dtypes("out_dtypes", len(op.signature.outputs))
    with row.reading("attrs"):
        for attributes in items("attrs"):
            if not isinstance(attributes, dict):
                raise ValueError(f"{brief(attributes)} is not a dict such as {{'dim': -1}}")
            for key, value in attributes.items():
                if not is_for_the_harness(op, key):
                    row.add_attribute(as_attribute(op, key, value))
    row.layouts |= _spelled_layouts(op, f"{cells.get('name', '')} {cells.get('remark', '')}")
    with row.reading("files"):
        row.input_files = _paths(cells.get("files", ""))[:count]
    row.names_goldens = cells.get("goldens", "") not in _NOTHING
    with row.reading("ranges"):
        ranges: list[Values] = [as_range(item) for item in items("ranges", nested=True)]
        row.ranges = [*(ranges * count if len(ranges) == 1 else ranges), *[None] * count][:count]
    return row


def _counted(items: Sequence[Any], count: int, what: str) -> Sequence[Any]:
    if len(items) != count:
        raise ValueError(f"found {len(items)} {what}, but the call has {count} tensors")
    return items


def _layout(spec: Spec, strides: Any, offset: int) -> str:
    dense = geometry("dense", spec.shape)[0]
    stated = tuple(map(as_whole, as_list(strides or dense, "a tuple of strides")))
    is_dense = all(length < 2 or ours == theirs for length, ours, theirs in zip(spec.shape, dense, stated))
    return "dense" if is_dense and not offset else stated_layout(stated, offset)


def _spelled_layouts(op: Op, text: str) -> dict[str, str]:
    """Words such as x.transposed, as an id or the remark of a kept case has them."""
    return dict(re.findall(rf"(?<![^- ])({'|'.join(op.signature.tensors)})\.({ANY_LAYOUT})(?![^- ])", text))


def _paths(cell: str) -> list[str | None]:
    if cell in _NOTHING:
        return []
    paths = list(_entries(cell, nested=False)) if cell[0] in "(['\"" else [cell]
    if not all(path is None or isinstance(path, str) for path in paths):
        raise ValueError(f"{brief(cell)} is not a path for each input, as in ('x.bin',)")
    return paths


def _output_indexes(op: Op) -> list[int]:
    return sorted(map(op.signature.tensors.index, op.signature.outputs))


def as_text(cases: Sequence[Case]) -> str:
    """The CSV with which TTK runs these cases: at the kernel level if CANN's kernel takes them all."""
    op = cases[0].op
    signature = op.signature
    has_kernel = all(name_of(case.dtype) in op.kernel_dtypes and not case.out_dtypes for case in cases)
    level = _KERNEL if has_kernel else _ACLNN

    def described(specs: Sequence[Spec], prefix: str = "") -> dict[str, Any]:
        shapes, names = zip(*((spec.shape, name_of(spec.dtype)) for spec in specs))
        return {f"{prefix}shapes": shapes, f"{prefix}dtypes": names}

    table, has_layouts = [], any(case.layouts for case in cases)
    for case in cases:
        inputs, outputs = case.specs, case.output_specs
        if has_kernel:
            parts = {
                "op": op.name,
                **described(inputs),
                **described(outputs, "out_"),
                "attrs": as_json(case.attrs),
            }
        else:
            attrs = {signature.c_names[name]: value for name, value in as_json(case.attrs).items()}
            tensors = described([case.tensors[name] for name in signature.tensors])
            parts = {"op": op.api, **tensors, "attrs": attrs, "outputs": tuple(_output_indexes(op))}
        table.append({level[part]: str(value) for part, value in {"name": case.id, **parts}.items()})
        # With strides in its own columns, TTK would want each whole storage as the input file.
        if has_layouts:
            table[-1]["remark"] = " ".join(f"{name}.{layout}" for name, layout in case.layouts.items())
    text = io.StringIO()
    writer = csv.DictWriter(text, list(table[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(table)
    return text.getvalue()
