"""The named rules, and the errors that npuref raises."""

from __future__ import annotations

from enum import Enum

ACLNN_SUCCESS = 0
ACLNN_ERR_PARAM_NULLPTR = 161001
ACLNN_ERR_PARAM_INVALID = 161002


class Rule(str, Enum):
    """Every reason for refusing a call. docs/ops.md describes each."""

    MISSING = "missing-argument"
    ARGUMENT = "argument-value"
    TARGET_UNKNOWN = "target-unknown"
    TARGET_SUPPORT = "target-support"
    DTYPE = "dtype-support"
    RANK = "rank-range"
    SHAPE = "shape-match"
    DIM = "dim-range"
    CONTIGUOUS = "contiguous-input"
    BF16_AXIS = "bf16-axis"
    EMPTY_AXIS = "empty-axis"
    TUPLE_LENGTH = "tuple-length"
    NEGATIVE_INDICES = "negative-indices"
    INDEX = "index-range"
    VALUE = "value-range"
    OUT_DTYPE = "out-dtype"
    OUT_SHAPE = "out-shape"
    WRITABLE = "writable"
    OVERLAP = "overlap"
    VIEW = "view-bounds"
    WORKSPACE = "workspace"
    EXECUTOR = "executor"
    DEFINITION = "definition"


#: The vendor's ops answer these with success, and write nothing.
SILENT_ON_DEVICE = frozenset({Rule.EMPTY_AXIS.value})


class OpError(ValueError):
    """A refused call: the `op`, the `rule` that it broke, and the aclnn `status` for that."""

    def __init__(self, op: str, rule: str, detail: str) -> None:
        self.op = op
        self.rule: str = Rule(rule).value
        self.detail = detail
        self.status = ACLNN_ERR_PARAM_NULLPTR if rule == Rule.MISSING else ACLNN_ERR_PARAM_INVALID
        super().__init__(op, self.rule, detail)

    def __str__(self) -> str:
        return f"{self.op}: {self.detail} [{self.rule}]"


class SetupError(Exception):
    """The kernel cannot be reached, so there is no verdict on it."""


class FileError(Exception):
    """A file that is missing, or does not hold what it should."""

    def __init__(self, place: object, cause: str) -> None:
        super().__init__(f"{place}: {cause}")


class FormatError(FileError):
    """A file that may hold a right tensor, but in a form that npuref cannot read or write."""


class DeviceLimitWarning(UserWarning):
    """The result is right, but the target may time out on a tensor this large."""
