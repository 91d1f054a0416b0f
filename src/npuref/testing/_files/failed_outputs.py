"""A kernel's outputs for the cases that fail, until it is known which of them are to be kept."""

from __future__ import annotations

import tempfile
from pathlib import Path

from .._cases.case import Case
from .case_folder import CaseFolder


class FailedOutputs:
    def __init__(self, root: Path) -> None:
        #: A program runs here too, so that its outputs need only be renamed.
        self.root = root
        self.folders: dict[Case, CaseFolder] = {}

    def new_folder(self, case: Case) -> CaseFolder | None:
        """None if the case has failed before."""
        if case in self.folders:
            return None
        self.folders[case] = CaseFolder(case, Path(tempfile.mkdtemp(dir=self.root)))
        return self.folders[case]
