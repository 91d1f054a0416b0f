"""Judge a kernel's results, or run it through cases made to expose its faults. See docs/."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._public import *

__all__ = [
    "Case", "Failure", "InvalidCase", "Outcome", "Report", "Summary", "aclnn_kernel", "assert_matches",
    "cases", "check", "compare", "invalid_cases", "program_kernel", "run_suite", "torch_kernel",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """The kit loads when one of its names is first used, so that a worker starts without it."""
    if name in ("strategies", "ttk"):
        return import_module(f".{name}", __name__)
    if name not in __all__:
        raise AttributeError(f"module 'npuref.testing' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module("._public", __name__), name))


def __dir__() -> list[str]:
    return __all__
