"""Turning a user's TTK CSV or ATK JSON into cases."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

from ..._base.dtypes import Array, DType, name_of
from ..._base.errors import FileError, OpError, Rule
from ..._base.tensor_files import TensorFile, read_exactly
from ..._base.tensors import Spec
from ..._ops.op import Op
from .._cases.case import FROM_FILES, Case
from .._cases.fitting import has_a_result, is_within_limits, with_allowed_layouts
from .._cases.stream import Stream
from . import atk_json, other_calls, ranges, ttk_csv
from .rows import (
    MAX_CASES,
    MAX_CELL_LENGTH,
    MAX_FILE_BYTES,
    OTHER_DTYPE_HINT,
    AnotherCall,
    Entry,
    Row,
    as_dtype,
    file_stem,
    folder_name,
    main_position,
    name_problem,
    require_size,
)

T = TypeVar("T")

#: The part of a row to blame for a broken rule. For any other, it is the shapes.
_BLAME = {
    Rule.DTYPE: "dtypes",
    Rule.OUT_DTYPE: "out_dtypes",
    Rule.OUT_SHAPE: "out_shapes",
    **dict.fromkeys((Rule.ARGUMENT, Rule.DIM, Rule.NEGATIVE_INDICES), "attrs"),
}


def read_cases(
    path: Path, template: Case, filter_dtypes: bool, wanted: Callable[[str], bool]
) -> tuple[list[Case], int, str]:
    """A case for each enabled row of the op, how many were not `wanted`, and a line that counts the rows.

    A row that the dtypes leave out, or whose case name is not `wanted`, is not even checked.
    """
    op, dtypes = template.op, template.limits.dtypes if filter_dtypes else None
    template = replace(template, limits=replace(template.limits, takes_other_dtypes=True, takes_outputs=True))
    with path.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FileError(path, f"it is past the limit of {MAX_FILE_BYTES >> 20} MiB for a case file")
    if not data.strip():
        raise FileError(path, "the file is empty")
    reader = atk_json if path.suffix.lower() == ".json" else ttk_csv
    skipped: Counter[str] = Counter()
    cases: dict[str, Case] = {}
    taken: Counter[str] = Counter()
    for entry in _choose(path, reader.read_entries(path, data, op, skipped), op, dtypes, wanted, skipped):
        try:
            name, row = entry.name, entry.read()
            is_ours = name.startswith(f"{op.name}-{name_of(row.inputs[main_position(op)].dtype)}-")
            if problem := name_problem(name, is_ours and len(name) <= MAX_CELL_LENGTH):
                raise row.error("name", problem)
            if name.lower() in cases:  # some file systems ignore letter case
                raise row.error("name", f"the case name {name!r} is used twice")
            stated = _case(row, replace(template, name=name))
        except AnotherCall as reason:
            skipped[str(reason)] += 1
            continue
        files = _input_files(path, row, stated)
        case = cases[name.lower()] = with_allowed_layouts(_with_files(row, stated, files))
        taken["strided, made dense"] += case.layouts != stated.layouts
        taken["with a range for an attribute, whose end is used"] += row.has_a_ranged_attribute
        taken["with inputs from files"] += any(files)
        taken["with goldens of their own, which are not used"] += row.names_goldens
    skipped["outside the limits"] = len(cases)
    cases = {name: case for name, case in cases.items() if is_within_limits(case)}
    skipped["outside the limits"] -= len(cases)
    counts = [f"{len(cases)} rows of {op.name}"]
    counts += [f"skipped {count} {reason}" for reason, count in skipped.items() if count]
    counts += [f"{count} {words}" for words, count in taken.items() if count]
    if not cases:
        raise FileError(path, "; ".join(counts))
    return list(cases.values()), skipped["with other names"], f"{path}: {'; '.join(counts)}"


def _choose(
    path: Path,
    entries: Iterable[Entry],
    op: Op,
    dtypes: Sequence[DType] | None,
    wanted: Callable[[str], bool],
    skipped: Counter[str],
) -> list[Entry]:
    @lru_cache(1024)
    def has_other_dtype(spelling: str) -> bool:
        try:
            return as_dtype(op, spelling) not in (dtypes or ())
        except (ValueError, AnotherCall):
            return True

    chosen: list[Entry] = []
    for number, entry in enumerate(entries, 1):
        name = entry.name or f"{op.name}-row{number}"
        if dtypes and entry.dtype and has_other_dtype(entry.dtype):
            skipped["of other dtypes"] += 1
        elif not wanted(name):
            skipped["with other names"] += 1
        elif len(chosen) < MAX_CASES:
            chosen.append(entry._replace(name=name))
        else:
            raise FileError(
                path,
                f"it is past the limit of {MAX_CASES:,} cases of {op.name} in one run. "
                "Split the file, or choose with --dtype or --only",
            )
    return chosen


def _case(row: Row, template: Case) -> Case:
    op, target = template.op, template.limits.target
    other_calls.skip_by_inputs(op, row)
    try:
        call = op.bind(row.inputs, row.attrs, target)
        specs = op.output_specs(call.form, template.limits.index_dtype)
        out_dtypes = _for_each_output(op, row.out_dtypes, [spec.dtype for spec in specs])
        out_shapes = _for_each_output(op, row.out_shapes, [spec.shape for spec in specs])
        declared = list(map(Spec, out_dtypes, out_shapes))
        # A scalar may be declared as (1,), which has the same bytes.
        declared = [
            Spec(own.dtype, ()) if (own.shape, spec.shape) == ((1,), ()) else own
            for own, spec in zip(declared, specs)
        ]
        other_calls.skip_by_outputs(op, row, declared, specs)
        op.check_outputs(declared, specs, target)
    except OpError as error:
        other_calls.skip_by_error(op, row, error)
        hint = f". {OTHER_DTYPE_HINT}" if error.rule == Rule.DTYPE else ""
        raise row.error(_BLAME.get(Rule(error.rule), "shapes"), f"{error}{hint}") from None
    with row.reading("shapes"):
        for spec in specs:
            require_size(spec.shape)
    case = replace(
        template,
        specs=tuple(row.inputs),
        attributes=call.attrs,
        build=partial(ranges.build, row.ranges),
        layouts={name: layout for name, layout in row.layouts.items() if layout != "dense"},
        out_dtypes={
            name: own.dtype
            for name, own, spec in zip(op.signature.outputs, declared, specs)
            if own.dtype != spec.dtype
        },
    )
    if not has_a_result(case):
        other_calls.skip_repeated_places(case)
        rule = Rule.INDEX if op.signature.indexes else Rule.EMPTY_AXIS
        shapes = " and ".join(str(spec.shape) for spec in row.inputs)
        raise row.error(
            "shapes", f"{op} has no result for {shapes}: an axis is empty or too short [{rule.value}]"
        )
    return case


def _for_each_output(op: Op, declared: Sequence[T], usual: Sequence[T]) -> list[T]:
    """A row declares all outputs, or those that are no inputs, or none."""
    names = op.signature.outputs if len(declared) == len(usual) else op.signature.outs
    return list((dict(zip(op.signature.outputs, usual)) | dict(zip(names, declared))).values())


def _input_files(case_file: Path, row: Row, case: Case) -> list[TensorFile | None]:
    """Those that the row names, or else the case's own in a generated folder. None: the values are drawn."""
    beside, files = case_file.parent, list["TensorFile | None"]()
    for position, (spec, named) in enumerate(zip_longest(case.specs, row.input_files)):
        if named:  # TTK starts from the current folder
            files.append(TensorFile(Path(named if os.path.exists(named) else beside / named), spec))
            continue
        stored = beside / folder_name(case.id) / f"{file_stem('input', position, spec.dtype)}.bin"
        files.append(TensorFile(stored, spec) if row.ranges[position] is None and stored.is_file() else None)
    return files


def _with_files(row: Row, case: Case, files: Sequence[TensorFile | None]) -> Case:
    def build(same: Case, stream: Stream) -> list[Array]:
        drawn = [spec.zeros() for spec in case.specs] if all(files) else case.build(same, stream)
        return [read_exactly(file) if file else x for file, x in zip(files, drawn)]

    if not any(files):
        return case
    try:
        inputs = build(case, Stream(case.seed, case.id))
        case.op.check_data(case.op.name, case.op.bind(inputs, case.attrs))
    except (FileError, OpError) as error:
        raise row.error("files", error) from None
    return replace(case, build=build, values=FROM_FILES)
