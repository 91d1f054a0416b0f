"""aclnn's two phases over the reference ops. Each call returns a status, last, as in pyACL."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Optional

import numpy as np

from ._base import validation
from ._base.dtypes import Array
from ._base.errors import (
    ACLNN_ERR_PARAM_INVALID,
    ACLNN_ERR_PARAM_NULLPTR,
    ACLNN_SUCCESS,
    SILENT_ON_DEVICE,
    OpError,
    Rule,
)
from ._base.targets import DEFAULT_CHIP
from ._base.tensors import as_bytes, as_output, is_dense, require_present, share_memory
from ._fast import blocks
from ._ops.floor import FLOOR, FLOOR_
from ._ops.gather_nd import GATHER_ND
from ._ops.median_dim import MEDIAN_DIM
from ._ops.op import Attrs, Op
from ._ops.signbit import SIGNBIT

__all__ = [
    "ACLNN_ERR_PARAM_INVALID", "ACLNN_ERR_PARAM_NULLPTR", "ACLNN_SUCCESS", "aclCreateTensor",
    "aclGetRecentErrMsg", "aclnnFloor", "aclnnFloorGetWorkspaceSize", "aclnnGatherNd",
    "aclnnGatherNdGetWorkspaceSize", "aclnnInplaceFloor", "aclnnInplaceFloorGetWorkspaceSize",
    "aclnnMedianDim", "aclnnMedianDimGetWorkspaceSize", "aclnnSignbit", "aclnnSignbitGetWorkspaceSize",
]  # fmt: skip

_ALIGNMENT = 512
_unread = threading.local()


@dataclass(eq=False)
class Executor:
    """A validated call that waits for phase two."""

    op: Op
    #: Inputs, then outputs, and the bytes of workspace that each one needs.
    tensors: list[Array]
    room: list[int]
    attrs: Attrs
    used: threading.Lock = field(default_factory=threading.Lock)


PhaseOne = tuple[int, Optional[Executor], int]


def aclnnFloorGetWorkspaceSize(self: Any, out: Any, *, target: str | None = DEFAULT_CHIP) -> PhaseOne:
    return _plan(FLOOR, [self], [], [out], target)


def aclnnFloor(workspace: Any, workspaceSize: int, executor: Executor | None, stream: Any = None) -> int:
    return _launch(FLOOR, workspace, workspaceSize, executor)


def aclnnInplaceFloorGetWorkspaceSize(selfRef: Any, *, target: str | None = DEFAULT_CHIP) -> PhaseOne:
    return _plan(FLOOR_, [selfRef], [], [selfRef], target)


def aclnnInplaceFloor(
    workspace: Any, workspaceSize: int, executor: Executor | None, stream: Any = None
) -> int:
    return _launch(FLOOR_, workspace, workspaceSize, executor)


def aclnnSignbitGetWorkspaceSize(self: Any, out: Any, *, target: str | None = DEFAULT_CHIP) -> PhaseOne:
    return _plan(SIGNBIT, [self], [], [out], target)


def aclnnSignbit(workspace: Any, workspaceSize: int, executor: Executor | None, stream: Any = None) -> int:
    return _launch(SIGNBIT, workspace, workspaceSize, executor)


def aclnnMedianDimGetWorkspaceSize(
    self: Any, dim: int, keepDim: bool, valuesOut: Any, indicesOut: Any, *, target: str | None = DEFAULT_CHIP
) -> PhaseOne:
    return _plan(MEDIAN_DIM, [self], [dim, keepDim], [valuesOut, indicesOut], target)


def aclnnMedianDim(workspace: Any, workspaceSize: int, executor: Executor | None, stream: Any = None) -> int:
    return _launch(MEDIAN_DIM, workspace, workspaceSize, executor)


def aclnnGatherNdGetWorkspaceSize(
    self: Any, indices: Any, negativeIndexSupport: bool, out: Any, *, target: str | None = DEFAULT_CHIP
) -> PhaseOne:
    return _plan(GATHER_ND, [self, indices], [negativeIndexSupport], [out], target)


def aclnnGatherNd(workspace: Any, workspaceSize: int, executor: Executor | None, stream: Any = None) -> int:
    return _launch(GATHER_ND, workspace, workspaceSize, executor)


def aclGetRecentErrMsg() -> str | None:
    """This thread's unread error messages, one a line, or None. Reading clears them."""
    return "\n".join(vars(_unread).pop("messages", ())) or None


def aclCreateTensor(
    view_dims: Sequence[int], data_type: Any, strides: Sequence[int] | None, offset: int, storage: Any
) -> Array | None:
    """A view of the bytes of `storage`. Strides (None for dense) and the offset count elements.

    A bad argument gives None, as it gives a null pointer in C, and leaves a message.
    """
    try:
        return validation.checked_view("aclCreateTensor", view_dims, data_type, strides, offset, storage)
    except OpError as error:
        _record(error)
        return None


def _record(error: OpError) -> int:
    vars(_unread).setdefault("messages", []).append(str(error))
    return error.status


def _plan(op: Op, inputs: list[Any], values: list[Any], outputs: list[Any], target: Any) -> PhaseOne:
    attrs = op.with_defaults(dict(zip(op.attributes, values)))
    try:
        for name, tensor in zip(op.inputs + op.outputs, inputs + outputs):
            require_present(op.name, name, tensor)
        inputs = op.as_inputs(inputs)
        outputs = [as_output(op.name, name, tensor) for name, tensor in zip(op.outputs, outputs)]
        op.validate(inputs, outputs, attrs, target)
    except OpError as error:
        return 0, None, _record(error)
    # Views of our own, so that reshaping a tensor between the phases cannot undo the validation.
    tensors = [tensor.view() for tensor in inputs + outputs]
    idle = any(x.size == 0 for x in inputs)
    room = [0 if idle or is_dense(x) else -(-x.nbytes // _ALIGNMENT) * _ALIGNMENT for x in tensors]
    return sum(room), Executor(op, tensors, room, attrs), ACLNN_SUCCESS


def _launch(op: Op, workspace: Any, size: Any, executor: Executor | None) -> int:
    try:
        require_present(op.name, "executor", executor)
        if not isinstance(executor, Executor) or executor.op is not op:
            raise OpError(op.name, Rule.EXECUTOR, f"executor does not come from {op.api}GetWorkspaceSize")
        staged = _stage(executor, workspace, size)
        if not executor.used.acquire(blocking=False):
            raise OpError(op.name, Rule.EXECUTOR, "executor has already run, and runs only once")
        count = len(op.inputs)
        for tensor, copy in zip(executor.tensors[:count], staged):
            if copy is not tensor:
                blocks.copy(tensor, copy)
        op.execute(staged[:count], staged[count:], executor.attrs)
        for tensor, copy in zip(executor.tensors[count:], staged[count:]):
            if copy is not tensor:
                blocks.copy(copy, tensor)
    except OpError as error:
        if error.rule not in SILENT_ON_DEVICE:
            return _record(error)
    return ACLNN_SUCCESS


def _stage(executor: Executor, workspace: Any, size: Any) -> list[Array]:
    """Each tensor itself or, if it is strided, its dense stand-in within the workspace."""
    op, needed = executor.op.name, sum(executor.room)
    if needed:
        space = as_bytes(op, "workspace", workspace)
        validation.require_writable(op, "workspace", space)
    if not validation.is_integer(size) or size < needed or (needed and space.size < size):
        held = f" and the workspace holds {space.size} bytes" if needed else ""
        raise OpError(op, Rule.WORKSPACE, f"workspaceSize={size!r}{held}, but {needed} bytes are needed")
    staged, start = [], 0
    for tensor, room in zip(executor.tensors, executor.room):
        if needed and share_memory(space[:needed], tensor):
            raise OpError(op, Rule.OVERLAP, "workspace shares memory with a tensor, but needs its own")
        staged.append(np.ndarray(tensor.shape, tensor.dtype, space, start) if room else tensor)
        start += room
    return staged
