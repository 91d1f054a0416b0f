"""Generated case folders: TTK's offline layout, with a manifest. docs/files.md gives the format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ..._base import dtypes
from ..._base.dtypes import Array, name_of
from ..._base.errors import FileError
from ..._base.tensor_files import raw_bytes, read, require_distinct, write_all
from ..._base.tensors import Spec
from ..._base.validation import require_count
from ..._ops import find_op
from ..._ops.attributes import Attrs, as_json
from ..._ops.define import define, described
from ..._ops.op import Op
from ..._ops.signature import from_json
from .._cases.case import CUT, Case
from .._cases.choice import Choice
from .._cases.layouts import ANY_LAYOUT
from .._cases.limits import Limits
from .._report import Report
from . import ttk_csv
from .case_folder import FORMAT_VERSION, CaseFolder, case_list, checksum
from .rows import CASE_LIST, FOLDER_FILES, MANIFEST, TTK_CASES, folder_name, name_problem

DAMAGED = "damaged: its checksum is not the one it was written with"


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    body = {key: value for key, value in manifest.items() if key != "sha256"}
    return checksum(json.dumps(body, sort_keys=True).encode())


class Kept(NamedTuple):
    """What only a kept folder has."""

    #: By id, how each stored case failed.
    causes: Mapping[str, str]
    runs: Sequence[Sequence[str]]
    run_options: Attrs
    #: What a replay must say.
    notes: Sequence[str]
    #: The contents of further files, by name.
    files: Mapping[str, bytes]


def write_folder(
    root: Path,
    op: Op,
    cases: Iterable[Case],
    chosen_with: Attrs,
    choice: Choice,
    left_out: Sequence[str],
    options: Attrs,
    kept: Kept | None = None,
) -> None:
    """Write all the files into a claimed folder, or else take back what was written."""
    folders: list[CaseFolder] = []
    try:
        entries = []
        for case in cases:
            folders.append(CaseFolder(case, root / folder_name(case.id)))
            entries.append(_write_case(folders[-1], options))
            entries[-1] |= {"failed_with": kept.causes.get(case.id, "")} if kept else {}
        limits = dict(chosen_with)
        manifest = {
            "format_version": FORMAT_VERSION,
            "op": op.name,
            **({} if op.is_built_in else {"signature": op.signature.as_json()}),
        }
        manifest |= {"seed": limits.pop("seed", 0), "target": limits.pop("target", None)}
        if "case_file" in limits:
            manifest["case_file"] = Path(limits.pop("case_file")).name
        else:
            manifest["level"] = limits.pop("level", "standard")
        manifest |= {"chosen": choice._asdict(), "limits": limits, "left_out": list(left_out)}
        manifest |= {"options": dict(options), "cases": entries}
        if kept:
            manifest |= {"runs": kept.runs, "run_options": kept.run_options, "notes": kept.notes}
            manifest["files"] = {name: checksum(contents) for name, contents in kept.files.items()}
        manifest["sha256"] = _manifest_checksum(manifest)
        files = dict(kept.files if kept else {})
        if folders:  # or else only invalid calls have failed
            files[TTK_CASES] = ttk_csv.as_text([each.case for each in folders]).encode()
            files[CASE_LIST] = case_list(folders, root)
        # The manifest comes last, so that a folder without all its files never verifies.
        files[MANIFEST] = json.dumps(manifest, indent=1).encode() + b"\n"
        write_all({root / name: [contents] for name, contents in files.items()})
    except BaseException:
        for folder in folders:
            with suppress(OSError):
                for file in folder.files("input") + folder.files("scalar") + folder.files("golden"):
                    file.path.unlink(missing_ok=True)
                folder.path.rmdir()
        for name in FOLDER_FILES:
            with suppress(OSError):
                (root / name).unlink()
        raise


def _write_case(folder: CaseFolder, options: Attrs) -> dict[str, Any]:
    """Gives the case's entry in the manifest."""
    case, op = folder.case, folder.case.op
    inputs = case.data()
    call = op.bind(
        inputs, {name: options[name] for name in op.signature.options if name in options} | case.attrs
    )
    entry: dict[str, Any] = {"id": case.id, "attributes": as_json(case.attrs), "layouts": dict(case.layouts)}
    folder.write("scalar", ttk_csv.scalars(case))  # only TTK reads these
    if not op.is_built_in:
        entry["axes"] = {name: " ".join(case.form.words[name]) for name in op.signature.outs}
    for role, tensors in (("input", inputs), ("golden", op.goldens(call, case.output_specs))):
        folder.write(role, tensors)
        entry[f"{role}s"] = [
            {
                "file": path.name,
                "dtype": name_of(dtype),
                "shape": list(shape),
                "sha256": checksum(raw_bytes(x)),
            }
            for (path, (dtype, shape)), x in zip(folder.files(role), tensors)
        ]
    return entry


class StoredCase(NamedTuple):
    folder: CaseFolder
    #: Of its inputs and then its goldens.
    checksums: Sequence[str]
    #: In a kept folder, the cause for which it was kept.
    failed_with: str
    #: The files are dense. These are what the tensors had in memory.
    layouts: Mapping[str, str]

    def tensors(self, role: str) -> list[Array]:
        """The inputs or the goldens. Raises FileError if they have changed."""
        files = self.folder.files(role)
        tensors = list(map(read, files))
        first = 0 if role == "input" else len(self.folder.case.specs)
        for file, x, wanted in zip(files, tensors, self.checksums[first:]):
            if checksum(raw_bytes(x)) != wanted:
                raise FileError(file.path, DAMAGED)
        return tensors

    def judge(self, options: Attrs) -> Report:
        """Raises FileError if an input or a golden stands in for an output."""
        folder, inputs, goldens = self.folder, self.tensors("input"), self.tensors("golden")
        ours = [file.path for file in folder.files("input") + folder.files("golden")]
        require_distinct([file.path for file in folder.files("output")], ours)
        # A built-in op is judged afresh, since its options may have changed since `gen`.
        report = folder.judge(inputs, options, () if folder.case.op.is_built_in else goldens)
        if self.failed_with and not all(file.path.exists() for file in folder.files("output")):
            return report.with_lines(f"this case was kept for this cause: {self.failed_with}")
        return report


def read_folder(root: Path) -> tuple[list[StoredCase], dict[str, Any]]:
    """A folder's cases, and its manifest."""
    path = root / MANIFEST
    if not path.is_file():
        raise FileError(
            path, "the file is missing: this is not a generated or kept folder, or it was not finished"
        )
    try:
        manifest = {"left_out": [], "notes": [], **(written := json.loads(path.read_bytes()))}
        version = manifest["format_version"]
        if version not in range(1, FORMAT_VERSION + 1):
            raise FileError(
                path, f"format version {version!r} is unknown; this npuref reads 1 to {FORMAT_VERSION}"
            )
        if manifest["sha256"] != _manifest_checksum(written):
            raise FileError(path, DAMAGED)
        manifest["chosen"] = (
            Choice(**manifest["chosen"]) if version > 1 else Choice("the folder", len(manifest["cases"]))
        )
        for name in ("options", "limits", "run_options", "files"):
            manifest[name] = dict(manifest.get(name, {}))
        stored = [_stored_case(root, manifest, entry) for entry in manifest["cases"]]
        manifest["runs"] = [[str(name) for name in run] for run in manifest.get("runs", ())]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise FileError(path, f"damaged: {type(error).__name__}: {error}") from None
    if not (stored or manifest.get("runs")):
        raise FileError(path, "it lists no cases")
    return stored, manifest


def _not_stored(*args: Any, **attrs: Any) -> NoReturn:
    raise NotImplementedError("a folder holds only its files")


def _stored_op(manifest: dict[str, Any], entry: dict[str, Any]) -> Op:
    """A folder has its goldens, so a user's definition is never needed, and no code is ever imported."""
    name = manifest["op"]
    if "like" in manifest:  # before version 3
        return define(name, _not_stored, like=manifest["like"])
    if "signature" not in manifest:
        return find_op(name)
    # A function may have given an output's axes, and a kernel may have asked for another dtype.
    roles = dict(manifest["signature"])
    outputs = [tensor for tensor, role in roles.items() if role["role"] in ("InOut", "Out", "Positions")]
    for tensor, golden in zip(outputs, entry["goldens"]):
        settings = {"axes": entry["axes"].get(tensor, roles[tensor]["axes"])}
        roles[tensor] = (
            roles[tensor] | settings | ({"dtype": golden["dtype"]} if roles[tensor].get("dtype") else {})
        )
    return described(name, from_json(roles))


def _stored_case(root: Path, manifest: dict[str, Any], entry: dict[str, Any]) -> StoredCase:
    op = _stored_op(manifest, entry)
    if problem := name_problem(entry["id"], is_ours=True):
        raise FileError(root / MANIFEST, problem)
    path = root / folder_name(entry["id"])

    def spec(tensor: dict[str, Any]) -> Spec:
        shape = tuple(require_count(op.name, "a length", length, 0) for length in tensor["shape"])
        return Spec(dtypes.parse(tensor["dtype"]), shape)

    def inputs(case: Case, stream: object) -> list[Array]:
        return [read(file) for file in CaseFolder(case, path).files("input")]

    goldens = dict(zip(op.signature.outputs, (spec(golden).dtype for golden in entry["goldens"])))
    positions = next((goldens[name] for name in op.signature.positions), None)
    case = Case(
        op,
        inputs,
        Limits(
            index_dtype=positions,
            padding=require_count(op.name, "padding", manifest["limits"].get("padding", 1)),
        ),
        specs=tuple(map(spec, entry["inputs"])),
        attributes=op.checked({name: entry["attributes"][name] for name in op.signature.attributes}),
        out_dtypes={name: dtype for name, dtype in goldens.items() if name in op.tensor_support},
        name=entry["id"],
    )
    checksums = [tensor["sha256"] for tensor in entry["inputs"] + entry["goldens"]]
    if len(checksums) != len(case.specs + case.output_specs):
        raise ValueError(f"{case.id} lists {len(checksums)} tensors")
    version = manifest["format_version"]
    # Before version 4, only the id has the layouts.
    in_the_id = re.findall(rf"-(\w+)\.({ANY_LAYOUT})\b", case.id.rpartition(CUT)[2])
    layouts = {
        name: str(layout)
        for name, layout in dict(entry["layouts"] if version > 3 else in_the_id).items()
        if name in case.tensors
    }
    return StoredCase(CaseFolder(case, path, version), checksums, str(entry.get("failed_with", "")), layouts)
