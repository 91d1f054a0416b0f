"""A golden reference for testing NPU kernels."""

from importlib import import_module
from types import ModuleType

from ._base.dtypes import ALL as DTYPES
from ._base.errors import DeviceLimitWarning, FileError, OpError, SetupError
from ._base.version import __version__
from ._ops.define import define
from ._ops.floor import floor, floor_
from ._ops.gather_nd import gather_nd
from ._ops.median_dim import median_dim
from ._ops.roles import Attr, Axis, Flag, In, Index, InOut, Out, Positions
from ._ops.signbit import signbit

__all__ = [
    "DTYPES", "Attr", "Axis", "DeviceLimitWarning", "FileError", "Flag", "In", "InOut", "Index", "OpError",
    "Out", "Positions", "SetupError", "__version__", "define", "floor", "floor_", "gather_nd", "median_dim",
    "signbit",
]  # fmt: skip


def __getattr__(name: str) -> ModuleType:
    """`npuref.testing` and the facades work after a plain `import npuref`, and cost nothing until then."""
    if name in ("aclnn", "armnn", "testing"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'npuref' has no attribute {name!r}")
