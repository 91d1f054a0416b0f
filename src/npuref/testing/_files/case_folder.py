"""One case's files: their names, writing them, and judging the outputs among them."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..._base.dtypes import Array, name_of
from ..._base.errors import FileError, FormatError
from ..._base.tensor_files import TensorFile, raw_bytes, read, write_all
from ..._base.tensors import Spec, shape_text
from ..._ops.attributes import Attrs, as_text
from ..._ops.op import Op
from .._cases.case import Case
from .._judge.verdict import judge
from .._report import Outcome, Report, failure
from .rows import file_stem
from .ttk_csv import scalars

FORMAT_VERSION = 5


def checksum(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


class CaseFolder(NamedTuple):
    case: Case
    path: Path
    #: Of the folder's format. In the first, a golden's name lacks its shape.
    version: int = FORMAT_VERSION

    def files(self, role: str) -> list[TensorFile]:
        """The files of one role: input, scalar, golden or output."""
        specs = self.case.specs if role == "input" else self.case.output_specs
        if role == "scalar":
            specs = tuple(Spec(x.dtype, ()) for x in scalars(self.case))
        names = [file_stem(role, position, spec.dtype) for position, spec in enumerate(specs)]
        if role == "golden" and self.version > 1:  # TTK demands the shape there, and refuses it elsewhere
            names = [f"{name}__shape_{shape_text(spec.shape)}" for name, spec in zip(names, specs)]
        return [TensorFile(self.path / f"{name}.bin", spec) for name, spec in zip(names, specs)]

    def write(self, role: str, tensors: Sequence[Array]) -> None:
        self.path.mkdir(exist_ok=True)
        write_all({file.path: [raw_bytes(x)] for file, x in zip(self.files(role), tensors)})

    def placeholders(self) -> dict[str, str]:
        """What a program is told about the case, in its command or in a line of the list."""
        found = {"case": str(self.path)}
        for position, (path, (dtype, shape)) in enumerate(self.files("input")):
            found |= {f"dtype{position}": name_of(dtype), f"shape{position}": shape_text(shape)}
            found[f"input{position}"] = str(path)
        found |= {f"output{position}": str(file.path) for position, file in enumerate(self.files("output"))}
        return found | {name: as_text(value) for name, value in self.case.attrs.items()}

    def judge(self, inputs: Sequence[Array], options: Attrs, goldens: Sequence[Array] = ()) -> Report:
        case = self.case
        return judge_files(
            case.op, case.id, inputs, self.files("output"), {**options, **case.attrs}, case.limits.padding,
            index_dtype=case.limits.index_dtype, goldens=goldens,
        )  # fmt: skip


def case_list(folders: Sequence[CaseFolder], root: Path) -> bytes:
    """The tab-separated list of cases, for a file in `root`."""
    rows = [CaseFolder(each.case, each.path.relative_to(root)).placeholders() for each in folders]
    return "".join("\t".join(cells) + "\n" for cells in (rows[0], *(row.values() for row in rows))).encode()


def judge_files(
    op: Op,
    title: str,
    inputs: Sequence[Array],
    files: Sequence[TensorFile],
    options: Attrs,
    padding: int,
    **more: Any,
) -> Report:
    """An output that is missing or malformed is the kernel's fault, and so a verdict rather than an error."""
    try:
        outputs = [read(file, padding) for file in files]
    except FormatError:
        raise
    except FileError as error:
        there = all(file.path.exists() for file in files)
        return failure(
            Outcome.WRONG_FORM, title, "malformed output file" if there else "missing output file", str(error)
        )
    attrs = dict(options)
    return judge(op, title, inputs, outputs, attrs, exact=attrs.pop("exact", False), **more)
