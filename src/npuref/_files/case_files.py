"""Turning a user's TTK CSV or ATK JSON into cases."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from .._base.dtypes import DType
from .._base.errors import OpError, Rule
from .._base.tensors import Spec
from .._ops.op import Attrs, Op
from ..testing import Case
from ..testing.ranges import case_from_ranges
from . import atk_json, ttk_csv
from .folder import name_problem
from .rows import MAX_CASES, MAX_FILE_BYTES, OTHER_DTYPE_HINT, Entry, Row, as_dtype, require_size
from .tensor_files import FileError

#: The part of a row to blame for a broken rule. For any other, it is the shapes.
_BLAME = {
    Rule.DTYPE: "dtypes",
    Rule.OUT_DTYPE: "out_dtypes",
    Rule.OUT_SHAPE: "out_shapes",
    **dict.fromkeys((Rule.ARGUMENT, Rule.DIM, Rule.NEGATIVE_INDICES), "attrs"),
}


def read_cases(
    path: Path,
    op: Op,
    target: str | None,
    dtypes: Sequence[DType] | None,
    seed: int,
    wanted: Callable[[str], bool] = lambda name: True,
) -> tuple[list[Case], str]:
    """One case for each enabled row of `op`, and a line that counts the rows that were not taken as is.

    A row that `dtypes` leaves out, or whose case name is not `wanted`, is not read, and so cannot be refused.
    """
    with path.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FileError(path, f"it is past the limit of {MAX_FILE_BYTES >> 20} MiB for a case file")
    if not data.strip():
        raise FileError(path, "the file is empty")
    reader = atk_json if path.suffix.lower() == ".json" else ttk_csv
    skipped: Counter[str] = Counter()
    cases: dict[str, Case] = {}
    strided = 0
    for entry in _choose(path, reader.read_entries(path, data, op, skipped), op, dtypes, wanted, skipped):
        name, row = entry.name, entry.read()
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
            return as_dtype(spelling) not in (dtypes or ())
        except ValueError:
            return True

    chosen: list[Entry] = []
    for number, entry in enumerate(entries, 1):
        name = entry.name or f"{op.name}-row{number}"
        if not wanted(name):
            skipped["with other names"] += 1
        elif dtypes and entry.dtype and has_other_dtype(entry.dtype):
            skipped["of other dtypes"] += 1
        elif len(chosen) < MAX_CASES:
            chosen.append(entry._replace(name=name))
        else:
            raise FileError(
                path,
                f"it is past the limit of {MAX_CASES:,} cases of {op.name} in one run. "
                "Split the file, or choose with --dtype or --only",
            )
    return chosen


def _case(row: Row, name: str, op: Op, target: str | None, seed: int) -> Case:
    attrs = {**op.attributes, **row.attrs}
    try:
        specs = op.specs(row.inputs, attrs, target)
        shapes = row.out_shapes or [spec.shape for spec in specs]
        # A scalar may be declared as (1,), which has the same bytes.
        shapes = [() if (shape, spec.shape) == ((1,), ()) else shape for shape, spec in zip(shapes, specs)]
        declared = list(map(Spec, row.out_dtypes or [spec.dtype for spec in specs], shapes))
        op.check_results(declared, specs, target)
    except OpError as error:
        hint = f". {OTHER_DTYPE_HINT}" if error.rule == Rule.DTYPE else ""
        raise row.error(_BLAME.get(Rule(error.rule), "shapes"), f"{error}{hint}") from None
    _refuse_empty_without_result(row, op, attrs)
    with row.reading("shapes"):
        require_size(specs[0].shape)
    out_dtype = declared[0].dtype if op.any_out_dtype else None
    return case_from_ranges(op.name, name, row.inputs, attrs, row.ranges, seed, out_dtype)


def _refuse_empty_without_result(row: Row, op: Op, attrs: Attrs) -> None:
    """An empty input may have no result, whatever the values of the others."""
    if not op.admit or all(spec.size for spec in row.inputs):
        return
    # One row of each input gives the same answer, and takes no time when another input is huge.
    samples = [spec.zeros()[(slice(1),) * (len(spec.shape) - 1) + (...,)] for spec in row.inputs]
    try:
        op.admit(samples, op.with_defaults(attrs))
    except OpError as error:
        shapes = " and ".join(str(spec.shape) for spec in row.inputs)
        cause = f"{op.name} has no result for {shapes}, since it reads along an empty axis [{error.rule}]"
        raise row.error("shapes", cause) from None
