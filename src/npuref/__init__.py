"""A golden reference for testing NPU kernels."""

from importlib import import_module
from typing import Any

from ._base.dtypes import ALL as DTYPES
from ._base.errors import DeviceLimitWarning, FileError, OpError, SetupError
from ._base.version import __version__
from ._ops import built_in as _built_in
from ._ops.define import define
from ._ops.floor import floor, floor_
from ._ops.gather_nd import gather_nd
from ._ops.median_dim import median_dim
from ._ops.roles import Attr, Axis, Fixed, Flag, In, Index, InOut, Out, Positions
from ._ops.signbit import signbit

# The further ops are not listed, since `import *` would then hide Python's own round.
__all__ = [
    "DTYPES", "Attr", "Axis", "DeviceLimitWarning", "FileError", "Fixed", "Flag", "In", "InOut", "Index",
    "OpError", "Out", "Positions", "SetupError", "__version__", "define", "floor", "floor_", "gather_nd",
    "median_dim", "signbit",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """`npuref.testing`, the facades and the further ops cost nothing until they are used."""
    if name in ("aclnn", "armnn", "testing"):
        return import_module(f".{name}", __name__)
    if not name.startswith("_") and name in _built_in():
        return globals().setdefault(name, _built_in()[name])
    raise AttributeError(f"module 'npuref' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_built_in()})
