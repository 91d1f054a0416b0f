"""A golden reference for testing NPU kernels."""

from .core.floor import floor, floor_
from .core.gather_nd import gather_nd
from .core.median_dim import median_dim
from .core.signbit import signbit
from .errors import DeviceLimitWarning, OpError

__all__ = ["DeviceLimitWarning", "OpError", "floor", "floor_", "gather_nd", "median_dim", "signbit"]
