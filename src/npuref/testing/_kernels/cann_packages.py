"""Packages of custom ops. A package's library holds only host code, and CANN looks for the kernel by itself.

It takes the first kernel of that op type: from ASCEND_CUSTOM_OPP_PATH, then from the packages of
vendors/config.ini, and then from the built-in ones.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..._base import targets
from ..._base.errors import SetupError
from ..._ops.signature import plain_name

_VARIABLE = "ASCEND_CUSTOM_OPP_PATH"
_LIBRARY = Path("op_api/lib/libcust_opapi.so")
_KERNELS = Path("op_impl/ai_core/tbe/kernel")


def registered() -> list[Path]:
    """In the order in which CANN and torch_npu search them."""
    packages = [Path(each) for each in os.environ.get(_VARIABLE, "").split(":") if each]
    vendors = Path(os.environ.get("ASCEND_OPP_PATH", os.devnull), "vendors")
    if (vendors / "config.ini").is_file():
        text = (vendors / "config.ini").read_text(errors="replace")
        for names in re.findall(r"^load_priority=(.*)", text, re.MULTILINE)[:1]:
            packages += [vendors / name.strip() for name in names.split(",") if name.strip()]
    return [package for package in packages if package.is_dir()]


def libraries() -> list[Path]:
    return [path for package in registered() if (path := package / _LIBRARY).is_file()]


def package_of(library: Path) -> Path | None:
    """The library may be a link into a package, or a package's link to a build folder."""
    for folder in (library.absolute().parent, library.parent.resolve(), library.resolve().parent):
        if folder.parts[-2:] == _LIBRARY.parent.parts:
            return folder.parents[1].resolve()
    return None


def put_first(package: Path | None) -> None:
    """Only a worker calls this, so the user's own process keeps its environment."""
    if package is None:
        return
    if ":" in str(package):
        raise SetupError(
            f"{package}: CANN cannot find the kernels of a package whose path has a colon; move it"
        )
    others = [each for each in os.environ.get(_VARIABLE, "").split(":") if each not in ("", str(package))]
    os.environ[_VARIABLE] = ":".join([str(package), *others])


def require_kernels_for(package: Path, api: str, chip: str) -> None:
    """If it has none for this chip, CANN would run another package's kernel."""
    target = targets.of_chip(chip)
    files = _kernels(package)
    built_for = sorted({file.parts[0] for file in _named_after(api, files) or files})
    is_for_it = (
        targets.spelled(name) == target if target else chip.lower().startswith(name) for name in built_for
    )
    if (package / _KERNELS).is_dir() and not any(is_for_it):
        others = f"; it has some for {', '.join(built_for)}" * bool(built_for)
        raise SetupError(f"{package} has no kernel for {api} on this {chip}{others}")


def about_other_kernels(package: Path | None, api: str, is_built_in: bool) -> Iterator[str]:
    """Says where the kernel came from, if that may not be the library's own package."""
    first = ", ".join(str(each) for each in registered() if each.resolve() != package)
    if is_built_in and first:
        yield f"If {first} has a kernel of this op's type, CANN ran it in place of the built-in one."
    elif not is_built_in and not (package and _named_after(api, _kernels(package))):
        # This is no refusal, since an API may launch a kernel of any name: aclnnPermute launches transpose.
        if package:
            lacking = f"No kernel in {package} is named after {api}"
        else:
            lacking = f"This library is no PACKAGE/{_LIBRARY}"
        elsewhere = f"{first} or the built-in ops" if first else "the built-in ops"
        yield f"{lacking}. Unless the kernel is there all the same, CANN took it from {elsewhere}."


def _kernels(package: Path) -> list[Path]:
    """As CHIP/OP_TYPE/FILE. The glob module, unlike pathlib, passes over what is hidden."""
    root = package / _KERNELS
    names = [name for depth in (2, 3, 4) for name in glob.glob(glob.escape(str(root)) + "/*" * depth)]
    files = [Path(name).relative_to(root) for name in names if os.path.isfile(name)]
    return [file for file in files if file.parts[0] != "config"]


def _named_after(api: str, kernels: list[Path]) -> list[Path]:
    """As floor/Floor_1f.o is after aclnnInplaceFloor."""
    compiled = (file for file in kernels if file.suffix == ".o")
    return [file for file in compiled if plain_name(file.parent.name) in plain_name(api)]
