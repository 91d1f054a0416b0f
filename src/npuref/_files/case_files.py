"""Turning a user's TTK CSV or ATK JSON into cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from .._base.dtypes import DType
from .._base.errors import OpError, Rule
from .._base.tensors import Spec
from .._ops.op import Op
from ..testing import Case
from ..testing.ranges import case_from_ranges
from . import atk_json, ttk_csv
from .folder import name_problem
from .rows import MAX_FILE_BYTES, Row, require_size
from .tensor_files import FileError

#: The part of a row to blame for a broken rule. For any other, it is the shapes.
_BLAME = {
    Rule.DTYPE: "dtypes",
    Rule.OUT_DTYPE: "out_dtypes",
    Rule.OUT_SHAPE: "out_shapes",
    **dict.fromkeys((Rule.ARGUMENT, Rule.DIM, Rule.NEGATIVE_INDICES), "attrs"),
}


def read_cases(
    path: Path, op: Op, target: str | None, dtypes: Sequence[DType] | None, seed: int
) -> tuple[list[Case], str]:
    """One case for each enabled row of `op`, and a line that counts the rows that were not taken as is."""
    with path.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FileError(path, f"it is past the limit of {MAX_FILE_BYTES >> 20} MiB for a case file")
    reader = atk_json if path.suffix.lower() == ".json" else ttk_csv
    skipped: Counter[str] = Counter()
    cases: dict[str, Case] = {}
    strided = 0
    for number, row in enumerate(reader.read_rows(path, data, op, skipped), 1):
        if dtypes and row.inputs[0].dtype not in dtypes:
            skipped["of other dtypes"] += 1
            continue
        name = row.name or f"{op.name}-row{number}"
        if problem := name_problem(name):
            raise row.error("name", problem)
        if name.lower() in cases:  # some file systems ignore letter case
            raise row.error("name", f"the case name {name!r} is used twice")
        cases[name.lower()] = _case(row, name, op, target, seed)
        strided += row.strided
    counts = [f"{len(cases)} rows of {op.name}"]
    counts += [f"skipped {count} {reason}" for reason, count in skipped.items() if count]
    counts += [f"{strided} strided, written dense"] if strided else []
    if not cases:
        raise FileError(path, "; ".join(counts))
    return list(cases.values()), f"{path}: {'; '.join(counts)}"


def _case(row: Row, name: str, op: Op, target: str | None, seed: int) -> Case:
    attrs = {**op.attributes, **row.attrs}
    try:
        specs = op.specs(row.inputs, attrs, target)
        shapes = row.out_shapes or [spec.shape for spec in specs]
        # A scalar may be declared as (1,), which has the same bytes.
        shapes = [() if (shape, spec.shape) == ((1,), ()) else shape for shape, spec in zip(shapes, specs)]
        declared = list(map(Spec, row.out_dtypes or [spec.dtype for spec in specs], shapes))
        op.check_results(declared, specs, target)
        if op.admit and not all(spec.size for spec in row.inputs):
            # An empty input may have no result, whatever the values of the others.
            op.admit([spec.zeros() for spec in row.inputs], op.with_defaults(attrs))
    except OpError as error:
        raise row.error(_BLAME.get(Rule(error.rule), "shapes"), error) from None
    with row.reading("shapes"):
        require_size(specs[0].shape)
    out_dtype = declared[0].dtype if op.any_out_dtype else None
    return case_from_ranges(op.name, name, row.inputs, attrs, row.ranges, seed, out_dtype)
