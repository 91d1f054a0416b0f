"""A kept folder as the source of a run's cases and options. docs/failures.md describes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..._base.errors import FileError
from ..._ops.op import Op
from .._cases.case import CUT, FROM_FILES, Case
from .._cases.fitting import fitted
from .._cases.limits import Limits
from .._cases.only import spelled_by
from .._options import declared
from .case_files import read_cases
from .case_folder import checksum
from .folder import DAMAGED, StoredCase, read_folder
from .rows import CASE_FILES, MANIFEST


class KeptFolder:
    def __init__(self, root: Path, op: Op) -> None:
        self._stored, manifest = read_folder(root)
        if manifest["op"] != op.name:
            raise FileError(root / MANIFEST, f"these cases are for {manifest['op']}, not for {op}")
        #: The options that decide the cases' data, and those for running and judging them.
        self.choosing = {"seed": manifest["seed"], "target": manifest["target"]} | {
            name: value for name, value in manifest["limits"].items() if name in declared(Limits)
        }
        self.running = {**manifest["options"], **manifest["run_options"]}
        #: A copy of the user's own file, if the cases came from one.
        self.case_file = next((root / name for name in CASE_FILES if name in manifest["files"]), None)
        if self.case_file and checksum(self.case_file.read_bytes()) != manifest["files"][self.case_file.name]:
            raise FileError(self.case_file, DAMAGED)
        self.notes: list[str] = list(map(str, manifest["notes"]))
        by_size = sorted(self._stored, key=lambda each: each.folder.case.nbytes)
        #: Each is the id of a failure, after those of any calls that it needs before it.
        self.runs: list[list[str]] = manifest["runs"] or [[each.folder.case.id] for each in by_size]

    def cases(self, template: Case, invalid: Sequence[Any]) -> tuple[list[Any], list[str]]:
        """Those that the limits of `template` allow, and notes on any that are changed or left out."""
        ids = dict.fromkeys(name for run in self.runs for name in run)
        found = {case.id: case for case in invalid if case.id in ids}
        made_dense = 0
        for case in self._as_they_failed(template, [name for name in ids if name not in found]):
            if within := fitted(replace(case, limits=template.limits)):
                is_changed = within.layouts != case.layouts
                found[case.id] = _with_data_of(case, within) if is_changed else within
                made_dense += is_changed
        cases = [
            replace(found[name], follows=place > 0) if isinstance(found[name], Case) else replace(found[name])
            for run in self.runs
            for place, name in enumerate(run)
            if name in found
        ]
        notes = list(self.notes)
        if made_dense:
            notes.append(f"{made_dense} kept cases were run without strides that they had.")
        if lacking := len(ids) - len(found):
            notes.append(f"{lacking} kept cases were not run, since the kernel or the limits rule them out.")
        return cases, notes

    def _as_they_failed(self, template: Case, ids: Sequence[str]) -> list[Case]:
        """Whatever the kernel that is named now can take."""
        # A row may declare the kernel's own dtype for positions.
        own = template.limits.index_dtype if template.op.signature.positions else None
        template = replace(template, limits=Limits(index_dtype=own).in_force(template.op))
        known = {each.folder.case.id: _from_files(template, each) for each in self._stored}
        if self.case_file and (
            rows := {each for name in ids if name not in known for each in (name, name.rpartition(CUT)[0])}
        ):
            from_rows = read_cases(self.case_file, template, False, rows.__contains__)[0]
            known = {case.id: case for case in from_rows} | known
        return [case for name in ids if (case := known.get(name) or spelled_by(template, known, name))]


def _with_data_of(case: Case, dense: Case) -> Case:
    return replace(dense, name=case.id, origin=None, values=FROM_FILES, build=lambda *_: case.data())


def _from_files(template: Case, stored: StoredCase) -> Case:
    case = stored.folder.case
    results = dict(zip(case.op.signature.outputs, case.form.outputs))
    return replace(
        template,
        name=case.id,
        specs=case.specs,
        attributes=case.attrs,
        layouts=stored.layouts,
        out_dtypes={name: dtype for name, dtype in case.out_dtypes.items() if dtype != results[name].dtype},
        values=FROM_FILES,
        build=lambda *_: stored.tensors("input"),
    )
