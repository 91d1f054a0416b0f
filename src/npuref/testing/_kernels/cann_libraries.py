"""Finding CANN's runtime, and the library that has an op."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path
from typing import Any, NamedTuple

from ..._base.errors import SetupError
from . import cann_packages

_OLDER = ("ops_infer", "ops_train", "math", "sparse", "fft", "rand")
_SET_ENV = "source set_env.sh in CANN's install folder, in this shell, and run this again"


class FoundOp(NamedTuple):
    phase_one: Any
    phase_two: Any
    file: Path
    #: The custom package that has the library, if it lies in one.
    package: Path | None
    notes: list[str]


def open_runtime() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """The runtime and nnopbase. They are global, for custom libraries that do not name them."""
    folder = _library_folder()

    def first_of(*names: str) -> ctypes.CDLL:
        for name in names:
            if (folder / name).exists():
                return _open(folder / name, is_global=True)
        raise SetupError(f"CANN was not found: {folder} has no {' or '.join(names)}; {_SET_ENV}")

    return first_of("libacl_rt.so", "libascendcl.so"), first_of("libnnopbase.so")


def find_op(api: str, named: str | None) -> FoundOp:
    """The op in the library that is named, or else in the first one that has it, in torch_npu's order."""
    if named is not None and not os.path.isfile(named):
        raise SetupError(f"{named}: there is no such library; give the path of its .so file")
    first, skipped = f"{api}GetWorkspaceSize", list[str]()
    custom = cann_packages.libraries() if named is None else []
    for path in [*custom, *_built_in()] if named is None else [Path(named)]:
        library = _open_or_skip(path, skipped) if path in custom else _open(path)
        phases = [getattr(library, name) for name in (first, api) if hasattr(library, name)]
        if not phases:
            continue
        # A look-up also searches the libraries that this one needs.
        files = {_file_of(phase) for phase in phases}
        if len(phases) < 2 or len(files) > 1:
            raise SetupError(f"{path} has only one of {first} and {api}, but both must be in one file")
        (file,) = files
        if named is not None and not file.samefile(named):
            raise SetupError(f"{named} has no {api} of its own. To test the one in {file}, name that file")
        package = cann_packages.package_of(path) if file.samefile(path) else None
        is_built_in = file.parent == _library_folder().resolve()
        notes = [*skipped, *cann_packages.about_other_kernels(package, api, is_built_in)]
        return FoundOp(phases[0], phases[1], file, package, notes)
    where = named or f"ASCEND_CUSTOM_OPP_PATH, the vendors' folders or {_library_folder()}"
    advice = 'name the library that has it, give its own name with --api, and check that it is extern "C"'
    raise SetupError(" ".join([f"{first} is not in {where}; {advice}.", *skipped]))


def _library_folder() -> Path:
    if not os.environ.get("ASCEND_HOME_PATH"):
        raise SetupError(f"CANN was not found: ASCEND_HOME_PATH is not set; {_SET_ENV}")
    return Path(os.environ["ASCEND_HOME_PATH"], "lib64")


def _built_in() -> list[Path]:
    folder = _library_folder()
    paths = [*sorted(folder.glob("libopapi_*.so")), folder / "libopapi.so"]
    paths += [folder / f"libaclnn_{name}.so" for name in _OLDER]
    return [path for path in paths if path.is_file()]


def _open_or_skip(path: Path, skipped: list[str]) -> ctypes.CDLL | None:
    try:
        if path.stat().st_uid not in (0, os.getuid()):
            raise SetupError(f"neither you nor root owns {path}")
        return _open(path)
    except SetupError as error:
        skipped.append(f"A custom library was skipped, as torch_npu does: {error}.")
        return None


def _open(path: Path, is_global: bool = False) -> ctypes.CDLL:
    try:
        # Lazily, as torch_npu does, so that an unused function that is missing does no harm.
        return ctypes.CDLL(
            str(path.absolute()), os.RTLD_LAZY | (os.RTLD_GLOBAL if is_global else os.RTLD_LOCAL)
        )
    except OSError as error:
        raise SetupError(
            f"cannot load {path}: {error}; if it lacks one of CANN's libraries, {_SET_ENV}"
        ) from None


def _file_of(function: Any) -> Path:
    info = (ctypes.c_char_p * 4)()  # Dl_info, which starts with the file's name
    ctypes.CDLL(None).dladdr(ctypes.cast(function, ctypes.c_void_p), info)
    return Path(os.fsdecode(info[0] or b"")).resolve()
