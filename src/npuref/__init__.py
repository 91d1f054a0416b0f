"""A golden reference for testing NPU kernels."""

from ._base.errors import DeviceLimitWarning, OpError
from ._ops.floor import floor, floor_
from ._ops.gather_nd import gather_nd
from ._ops.median_dim import median_dim
from ._ops.signbit import signbit

__all__ = ["DeviceLimitWarning", "OpError", "floor", "floor_", "gather_nd", "median_dim", "signbit"]
