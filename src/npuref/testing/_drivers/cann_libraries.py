"""Finding CANN's runtime, and the library that has an op."""

from __future__ import annotations

import ctypes
import os
import re
from pathlib import Path
from typing import Any

from ..._base.errors import SetupError

_CUSTOM = "op_api/lib/libcust_opapi.so"
_OLDER = ("ops_infer", "ops_train", "math", "sparse", "fft", "rand")
_SET_ENV = "source set_env.sh in CANN's install folder, in this shell, and run this again"


def open_runtime() -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """The runtime and nnopbase. They are global, for custom libraries that do not name them."""
    folder = _library_folder()

    def first_of(*names: str) -> ctypes.CDLL:
        for name in names:
            if (folder / name).exists():
                return _open(folder / name, os.RTLD_GLOBAL)
        raise SetupError(f"CANN was not found: {folder} has no {' or '.join(names)}; {_SET_ENV}")

    return first_of("libacl_rt.so", "libascendcl.so"), first_of("libnnopbase.so")


def find_op(api: str, named: str | None) -> tuple[Any, Any, Path]:
    """Both phases, and the file that has them: the one that is named, or the first in torch_npu's order."""
    if named is not None and not os.path.isfile(named):
        raise SetupError(f"{named}: there is no such library; give the path of its .so file")
    paths, first = _search_order() if named is None else [Path(named)], f"{api}GetWorkspaceSize"
    for path in paths:
        library = _open(path)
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
        return phases[0], phases[1], file
    where = named or f"ASCEND_CUSTOM_OPP_PATH, the vendors' folders or {_library_folder()}"
    raise SetupError(
        f'{first} is not in {where}; name the library that has it, and check that it is extern "C"'
    )


def _library_folder() -> Path:
    if not os.environ.get("ASCEND_HOME_PATH"):
        raise SetupError(f"CANN was not found: ASCEND_HOME_PATH is not set; {_SET_ENV}")
    return Path(os.environ["ASCEND_HOME_PATH"], "lib64")


def _search_order() -> list[Path]:
    packages = [Path(each) for each in os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":") if each]
    vendors = Path(os.environ.get("ASCEND_OPP_PATH", os.devnull), "vendors")
    if (vendors / "config.ini").is_file():
        text = (vendors / "config.ini").read_text(errors="replace")
        for names in re.findall(r"^load_priority=(.*)", text, re.MULTILINE)[:1]:
            packages += [vendors / name.strip() for name in names.split(",") if name.strip()]
    custom = [path for package in packages if (path := package / _CUSTOM).is_file()]
    custom = [path for path in custom if path.stat().st_uid in (0, os.getuid())]
    folder = _library_folder()
    built_in = [*sorted(folder.glob("libopapi_*.so")), folder / "libopapi.so"]
    built_in += [folder / f"libaclnn_{name}.so" for name in _OLDER]
    return custom + [path for path in built_in if path.is_file()]


def _open(path: Path, scope: int = os.RTLD_LOCAL) -> ctypes.CDLL:
    try:
        # Lazily, as torch_npu does, so that an unused function that is missing does no harm.
        return ctypes.CDLL(str(path.absolute()), os.RTLD_LAZY | scope)
    except OSError as error:
        advice = f"; {_SET_ENV}" if "cannot open shared object" in str(error) else ""
        raise SetupError(f"cannot load {path}: {error}{advice}") from None


def _file_of(function: Any) -> Path:
    info = (ctypes.c_char_p * 4)()  # Dl_info, which starts with the file's name
    ctypes.CDLL(None).dladdr(ctypes.cast(function, ctypes.c_void_p), info)
    return Path(os.fsdecode(info[0] or b"")).resolve()
