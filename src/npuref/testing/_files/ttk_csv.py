"""TTK's case CSV, at the kernel level, the aclnn level and the end-to-end level."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..._base.dtypes import ACL_DATA_TYPES, Array, DType, Shape, name_of
from ..._base.errors import FileError
from ..._base.tensors import Spec
from ..._ops.attributes import Attrs
from ..._ops.op import Op
from ..._ops.signature import plain_name
from .._cases.case import Case
from .._cases.layouts import ANY_LAYOUT, geometry, stated_layout
from .kernel_calls import own_attributes
from .literals import parse_literal
from .ranges import DEFAULT_ENDS
from .rows import (
    MAX_ROWS,
    ONLY_THESE,
    AnotherCall,
    Entry,
    Row,
    as_attribute,
    as_dtype,
    as_flag,
    as_list,
    as_range,
    as_scalar,
    as_shape,
    as_whole,
    brief,
    is_for_the_harness,
    main_position,
    refuse_near_misses,
    scalar_names,
    spells,
)
from .vendor_kernels import Kernel, kernel_named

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
    "scalar_dtypes": ("scalar_dtypes",),
    "scalar_ranges": ("scalar_data_ranges",),
}
#: Columns of TTK that do not affect a golden, although their names are close to one that does.
_LOOKALIKES = (
    "input_shapes", "input_dtypes", "input_ori_shapes", "input_ori_dtypes", "output_ori_shapes",
    "output_ori_dtypes", "output_inplace_indexes", "output_shape_unknown_indexes",
    "dyn_input_ranges", "dyn_output_ranges", "stc_input_dtypes", "tensor_storage_shapes",
    "tensor_view_formats", "tensor_formats", "output_data_ranges",
)  # fmt: skip
_NOTHING = ("", "()", "{}", "[]", "None")
_OP_COLUMN = re.compile(r"(op|api)[ _.-]*name", re.IGNORECASE)
_MAX_HEADER_LENGTH = 1 << 15
_WORD = re.compile(r"[A-Za-z][\w.]*")
#: A Chinese keyboard's wide characters, and curly quotes.
_TO_ASCII = {
    **{code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)},
    **dict(zip(map(ord, "\u2018\u2019\u201c\u201d"), map(ord, "''\"\""))),
}
_SAVE_AS_UTF8 = "save the file as CSV in UTF-8"

T = TypeVar("T")
Records = Iterator[tuple[int, list[str]]]


def read_entries(path: Path, data: bytes, op: Op, skipped: Counter[str]) -> Iterator[Entry]:
    # Only ASCII cells are read, so a remark in another encoding does no harm.
    records, header, level = _find_header(path, data.decode("utf-8-sig", "replace"))
    positions = _find_columns(path, header, level)
    columns = {part: f"column {names[0]}" for part, names in _RARE.items()} | {"files": "its input files"}
    columns |= {part: f"column {name}" for part, name in level.items()}
    is_ours, main = spells(op), main_position(op)

    @lru_cache(1024)
    def kernel_of(spelling: str) -> Kernel | None:
        return kernel_named(op, spelling) if level is _KERNEL else None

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
        return _fill(row, cells, op, kernel_of(cells["op"]), aclnn=level is _ACLNN)

    for line, record in records:
        spelling = cell(record, "op")
        if not spelling and not cell(record, "shapes"):
            skipped["without a call"] += bool("".join(record).strip())
        elif spelling and not (
            is_ours(spelling) or kernel_of(spelling) or _is_in_torch(op, spelling, cell(record, "attrs"))
        ):
            skipped["of other ops"] += 1
        elif _is_off(cell(record, "enabled")) and not is_overfull(record):
            skipped["disabled"] += 1
        else:
            dtypes = [word[0] for word in islice(_WORD.finditer(cell(record, "dtypes")), main + 1)]
            yield Entry(cell(record, "name"), dtypes[-1] if dtypes else "", partial(read, line, record))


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


def _fill(row: Row, cells: dict[str, str], op: Op, kernel: Kernel | None, aclnn: bool) -> Row:
    count, further = len(op.signature.inputs), len(kernel.tensors) if kernel else 0

    def items(part: str, nested: bool = False) -> Sequence[Any]:
        found = _entries(cells.get(part, ""), nested)
        if len(found) > count + further + len(op.signature.outputs):
            raise ValueError(f"{len(found)} entries are more than {op.name} has tensors")
        return found

    def shapes(part: str, count: int, more: int = 0) -> list[Shape]:
        with row.reading(part):
            return [as_shape(shape) for shape in _counted(items(part, nested=True), count, more, "shapes")]

    def dtypes(part: str, count: int, more: int = 0) -> list[DType]:
        with row.reading(part):
            names = list(items(part))
            return [
                as_dtype(op, name)
                for name in _counted(names * count if len(names) == 1 else names, count, more, "dtypes")
            ]

    total = len(op.signature.tensors) if aclnn else count
    if _is_end_to_end(cells["op"]):  # it lists the outputs only if it passes them as `out`
        with row.reading("shapes"):
            total = count if len(items("shapes", nested=True)) == count else total
    tensors = list(map(Spec, dtypes("dtypes", total, further), shapes("shapes", total, further)))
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
    with row.reading("ranges"):
        ranges = _for_each([as_range(item) for item in items("ranges", nested=True)], count + further)
        row.ranges = list(ranges[:count])
    with row.reading("attrs"):
        stated = _attributes(op, items("attrs"))
        if kernel:  # its last tensors may be left out
            present = [shape for shape in items("shapes", nested=True) if shape is not None]
            stated = own_attributes(op, kernel, stated, ranges[count : len(present)])
        for key, value in stated.items():
            row.add_attribute(as_attribute(op, key, value))
    if kernel and not kernel.is_the_op([spec.shape for spec in row.inputs], row.attrs):
        raise AnotherCall(f"with shapes for which {cells['op']} is another op")
    row.is_of_a_kernel = kernel is not None
    _read_scalars(row, cells, op)
    row.layouts |= _spelled_layouts(op, f"{cells.get('name', '')} {cells.get('remark', '')}")
    with row.reading("files"):
        row.input_files = _paths(cells.get("files", ""))[:count]
    row.names_goldens = cells.get("goldens", "") not in _NOTHING
    return row


def _attributes(op: Op, dicts: Sequence[Any]) -> Attrs:
    stated: dict[str, Any] = {}
    for attributes in dicts:
        if not isinstance(attributes, dict):
            raise ValueError(f"{brief(attributes)} is not a dict such as {{'dim': -1}}")
        if twice := stated.keys() & attributes.keys():
            raise ValueError(f"{min(twice)} is given twice")
        stated |= attributes
    return {key: value for key, value in stated.items() if not is_for_the_harness(op, key)}


def _read_scalars(row: Row, cells: dict[str, str], op: Op) -> None:
    """TTK draws an aclScalar from its range, unless it stands among the attributes."""
    if not (names := scalar_names(op)):
        return
    with row.reading("scalar_ranges"):
        entries = _entries(cells.get("scalar_ranges", ""), nested=True)
        ranges = _for_each(list(map(as_range, entries)), len(names))
    with row.reading("scalar_dtypes"):
        dtypes = _for_each(list(_entries(cells.get("scalar_dtypes", ""), nested=False)), len(names))
        for name, dtype, values in zip(names, dtypes, ranges):
            if name not in row.attrs and (dtype or values):
                ends = zip(values or (None, None), DEFAULT_ENDS)
                row.attrs[name] = row.one_of([default if end is None else end for end, default in ends])
            if dtype:
                row.attrs[name] = as_scalar(op, row.attrs[name], dtype)


def _for_each(entries: list[T], count: int) -> list[T | None]:
    """A lone entry applies to all."""
    return [*(entries * count if len(entries) == 1 else entries), *[None] * count][:count]


def _counted(items: Sequence[Any], count: int, more: int, what: str) -> Sequence[Any]:
    """The first `count` items, after which there may be `more`."""
    if not count <= len(items) <= count + more:
        raise ValueError(f"found {len(items)} {what}, but the call has {count + more} tensors")
    return items[:count]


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


def scalars(case: Case) -> list[Array]:
    """The call's aclScalars, each as float64 or int64."""
    return [np.array(case.attrs[name]) for name in scalar_names(case.op)]


def _as_written(attrs: Attrs) -> dict[str, Any]:
    return {
        name: ACL_DATA_TYPES[name_of(value)] if isinstance(value, np.dtype) else value
        for name, value in attrs.items()
    }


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
                "attrs": _as_written(case.attrs),
            }
        else:
            given = {**signature.fixed, **_as_written(case.attrs)}
            attrs = {signature.c_names[name]: given[name] for name in signature.header if name in given}
            tensors = described([case.tensors[name] for name in signature.tensors])
            parts = {"op": op.api, **tensors, "attrs": attrs, "outputs": tuple(_output_indexes(op))}
        table.append({level[part]: str(value) for part, value in {"name": case.id, **parts}.items()})
        if not has_kernel and (numbers := scalars(case)):
            table[-1]["scalar_dtypes"] = str(tuple(name_of(number.dtype) for number in numbers))
        # With strides in its own columns, TTK would want each whole storage as the input file.
        if has_layouts:
            table[-1]["remark"] = " ".join(f"{name}.{layout}" for name, layout in case.layouts.items())
    text = io.StringIO()
    writer = csv.DictWriter(text, list(table[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(table)
    return text.getvalue()
