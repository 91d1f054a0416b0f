"""Generated case folders: TTK's offline layout, with a manifest. docs/files.md gives the format."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._base import dtypes
from .._base.dtypes import Array, name_of
from .._base.tensors import Spec
from .._ops import find_op
from .._ops.op import Attrs
from ..testing import Case, Report, check
from ..testing.plan import Plan
from ..testing.report import failure
from . import ttk_csv
from .tensor_files import FileError, TensorFile, raw_bytes, read, require_distinct, write_all

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
CASES_CSV = "cases.csv"


def name_problem(name: str) -> str | None:
    """Why a case cannot have this name. It is a folder's name, and a cell that no spreadsheet may run."""
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,118}[A-Za-z0-9-])?", name):
        return (
            f"the case name {name[:130]!r} must be 1 to 120 letters, digits and _.- "
            "that start with a letter or digit, and do not end with . or _"
        )
    return f"the case name {name!r} is taken by a file" if name.lower() in (MANIFEST, CASES_CSV) else None


def _checksum(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    body = {key: value for key, value in manifest.items() if key != "sha256"}
    return _checksum(json.dumps(body, sort_keys=True).encode())


@dataclass(frozen=True)
class StoredCase:
    """A case in a folder, with the checksums of its inputs and then its goldens."""

    root: Path
    case: Case
    checksums: Sequence[str] = ()

    @property
    def path(self) -> Path:
        return self.root / self.case.id

    def files(self, role: str) -> list[TensorFile]:
        """The files of one role: input, golden or output."""
        specs = self.case.plan.specs if role == "input" else self.case.output_specs
        return [
            TensorFile(self.path / f"{role}_{position}_{name_of(spec.dtype)}.bin", spec)
            for position, spec in enumerate(specs)
        ]

    def given_files(self) -> list[TensorFile]:
        return [*self.files("input"), *self.files("golden")]

    def entry(self) -> dict[str, Any]:
        tensors = [
            {"file": path.name, "dtype": name_of(dtype), "shape": list(shape), "sha256": checksum}
            for (path, (dtype, shape)), checksum in zip(self.given_files(), self.checksums)
        ]
        count = len(self.case.plan.specs)
        return {
            "id": self.case.id,
            "attributes": self.case.attrs,
            "inputs": tensors[:count],
            "goldens": tensors[count:],
        }

    def intact_inputs(self) -> list[Array]:
        """The inputs. Raises FileError if they or the goldens have changed, or stand in for an output."""
        files = self.given_files()
        tensors = [read(file) for file in files]
        for file, x, checksum in zip(files, tensors, self.checksums):
            if _checksum(raw_bytes(x)) != checksum:
                raise FileError(file.path, "damaged: its checksum is not the one it was written with")
        require_distinct([file.path for file in self.files("output")], [file.path for file in files])
        return tensors[: len(self.case.plan.specs)]

    def judge(self, options: Attrs) -> Report:
        """The verdict on the outputs. Raises FileError as `intact_inputs` does."""
        case = self.case
        return judge_files(
            case.op, case.id, self.intact_inputs(), self.files("output"), {**options, **case.attrs}
        )


def judge_files(
    op: str, title: str, inputs: Sequence[Array], files: Sequence[TensorFile], options: Attrs
) -> Report:
    """An output that is missing or malformed is the kernel's fault, and so a verdict rather than an error."""
    try:
        outputs = [read(file) for file in files]
    except FileError as error:
        there = all(file.path.exists() for file in files)
        return failure(title, "malformed output file" if there else "missing output file", str(error))
    return check(op, inputs, outputs, title=title, **options)


def write_case(root: Path, case: Case, options: Attrs) -> StoredCase:
    op, inputs = find_op(case.op), case.data()
    attrs = op.with_defaults({name: options[name] for name in op.options if name in options} | case.attrs)
    data = [raw_bytes(x) for x in (*inputs, *op.goldens(inputs, case.output_specs, attrs))]
    stored = StoredCase(root, case, [_checksum(chunk) for chunk in data])
    stored.path.mkdir()
    write_all({file.path: [chunk] for file, chunk in zip(stored.given_files(), data)})
    return stored


def write_index(root: Path, stored: Sequence[StoredCase], origin: Attrs, options: Attrs) -> None:
    """The manifest comes last, so that a folder without all its files never verifies."""
    cases = [each.case for each in stored]
    manifest = {"format_version": FORMAT_VERSION, "op": cases[0].op, **origin, "options": dict(options)}
    manifest["cases"] = [each.entry() for each in stored]
    manifest["sha256"] = _manifest_checksum(manifest)
    texts = {CASES_CSV: ttk_csv.as_text(cases), MANIFEST: json.dumps(manifest, indent=1) + "\n"}
    write_all({root / name: [text.encode()] for name, text in texts.items()})


def claim(root: Path, nbytes: int) -> bool:
    """Make sure that `root` is an empty folder with room for `nbytes`. Says whether it had to be made."""
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise FileError(root, "this exists and is not an empty folder; remove it or name another")
    free = shutil.disk_usage(next(path for path in (root, *root.absolute().parents) if path.exists())).free
    if nbytes > free:
        raise FileError(root, f"the cases need {nbytes:,} bytes, but the disk has {free:,} free")
    made = not root.exists()
    root.mkdir(parents=True, exist_ok=True)
    return made


def write_folder(root: Path, cases: Iterable[Case], nbytes: int, origin: Attrs, options: Attrs) -> None:
    """Write a whole folder, or else take back what was written."""
    made, begun, stored = claim(root, nbytes), [], []
    try:
        for case in cases:
            begun.append(StoredCase(root, case))
            stored.append(write_case(root, case, options))
        write_index(root, stored, origin, options)
    except BaseException:
        for each in begun:
            with suppress(OSError):
                for file in each.given_files():
                    file.path.unlink(missing_ok=True)
                each.path.rmdir()
        with suppress(OSError):
            (root / CASES_CSV).unlink(missing_ok=True)
            if made:
                root.rmdir()
        raise


def read_folder(root: Path) -> tuple[list[StoredCase], Attrs]:
    """A folder's cases, and the options that they are to be judged with."""
    path = root / MANIFEST
    if not path.is_file():
        raise FileError(
            path, "the file is missing: this is not a generated folder, or its gen did not finish"
        )
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
        if version != FORMAT_VERSION:
            raise FileError(
                path, f"format version {version!r} is unknown; this npuref reads {FORMAT_VERSION}"
            )
        if manifest["sha256"] != _manifest_checksum(manifest):
            raise FileError(path, "damaged: its checksum is not the one it was written with")
        stored = [_stored_case(root, manifest["op"], entry) for entry in manifest["cases"]]
        options = dict(manifest["options"])
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FileError(path, f"damaged: {type(error).__name__}: {error}") from None
    if not stored:
        raise FileError(path, "it lists no cases")
    return stored, options


def _stored_case(root: Path, op: str, entry: dict[str, Any]) -> StoredCase:
    if problem := name_problem(entry["id"]):
        raise FileError(root / MANIFEST, problem)
    tensors = entry["inputs"] + entry["goldens"]
    specs = tuple(Spec(dtypes.parse(tensor["dtype"]), tuple(tensor["shape"])) for tensor in entry["inputs"])
    out_dtype = dtypes.parse(entry["goldens"][0]["dtype"]) if find_op(op).any_out_dtype else None
    plan = Plan("stored", specs, lambda *_: stored.intact_inputs(), entry["attributes"], out_dtype=out_dtype)
    stored = StoredCase(root, Case(op, entry["id"], plan), [tensor["sha256"] for tensor in tensors])
    return stored
