"""aclnn's two phases over the reference ops. Each call returns a status, last, as in pyACL."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Optional

import numpy as np

from ._base import dtypes, targets, validation
from ._base.dtypes import Array
from ._base.errors import (
    ACLNN_ERR_PARAM_INVALID,
    ACLNN_ERR_PARAM_NULLPTR,
    ACLNN_SUCCESS,
    SILENT_ON_DEVICE,
    OpError,
    Rule,
)
from ._base.tensors import as_bytes, is_dense, require_present, round_up, share_memory
from ._fast import blocks
from ._ops import find_op
from ._ops.attributes import Attrs, AttrType
from ._ops.casting import as_element, not_held
from ._ops.op import Op
from ._ops.parts import Call

ACL_SUCCESS = ACLNN_SUCCESS

_NUMBERS = dtypes.ACL_DATA_TYPES
ACL_FLOAT16, ACL_BF16, ACL_FLOAT, ACL_DOUBLE = (_NUMBERS[name] for name in dtypes.FLOATS)
ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64 = (_NUMBERS[name] for name in dtypes.SIGNED)
ACL_UINT8, ACL_UINT16, ACL_UINT32, ACL_UINT64 = (_NUMBERS[name] for name in dtypes.UNSIGNED)
ACL_BOOL = _NUMBERS["bool"]

ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND = 0, 1, dtypes.ACL_FORMAT_ND
ACL_FORMAT_NDHWC, ACL_FORMAT_NCDHW, ACL_FORMAT_NCL = 27, 30, 47
# These only give names to the axes. The vendor's other formats move the data, and are not modelled.
_PLAIN_FORMATS = (
    ACL_FORMAT_ND, ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_NDHWC, ACL_FORMAT_NCDHW, ACL_FORMAT_NCL
)  # fmt: skip

# A tensor has no type here.
_POINTERS = (None, AttrType.LIST, AttrType.NUMBER)
_ALIGNMENT = 512
_unread = threading.local()


@dataclass(eq=False)
class Executor:
    """A validated call that waits for phase two."""

    op: Op
    call: Call
    #: Inputs, then outputs, and the bytes of workspace that each one needs.
    tensors: list[Array]
    room: list[int]
    used: threading.Lock = field(default_factory=threading.Lock)


PhaseOne = tuple[int, Optional[Executor], int]


def _entry_points(name: str) -> tuple[Callable[..., PhaseOne], Callable[..., int]]:
    """An op's two functions. The first takes the arguments of its C header, and `target=`."""
    op, kinds = find_op(name), inspect.Parameter
    header = [kinds(op.signature.c_names[each], kinds.POSITIONAL_OR_KEYWORD) for each in op.signature.header]
    signature = inspect.Signature(
        [*header, kinds("target", kinds.KEYWORD_ONLY, default=targets.DEFAULT_CHIP)]
    )

    def phase_one(*args: Any, **keywords: Any) -> PhaseOne:
        given = signature.bind(*args, **keywords).arguments
        by_name = {each: given[op.signature.c_names[each]] for each in op.signature.header}
        return _plan(op, by_name, given.get("target", targets.DEFAULT_CHIP))

    def phase_two(workspace: Any, workspaceSize: int, executor: Executor | None, stream: Any = None) -> int:
        return _launch(op, workspace, workspaceSize, executor)

    vars(phase_one)["__signature__"] = signature
    phase_one.__name__ = phase_one.__qualname__ = f"{op.api}GetWorkspaceSize"
    phase_two.__name__ = phase_two.__qualname__ = op.api
    return phase_one, phase_two


aclnnFloorGetWorkspaceSize, aclnnFloor = _entry_points("floor")
aclnnInplaceFloorGetWorkspaceSize, aclnnInplaceFloor = _entry_points("floor_")
aclnnSignbitGetWorkspaceSize, aclnnSignbit = _entry_points("signbit")
aclnnMedianDimGetWorkspaceSize, aclnnMedianDim = _entry_points("median_dim")
aclnnGatherNdGetWorkspaceSize, aclnnGatherNd = _entry_points("gather_nd")

aclnnCeilGetWorkspaceSize, aclnnCeil = _entry_points("ceil")
aclnnTruncGetWorkspaceSize, aclnnTrunc = _entry_points("trunc")
aclnnRoundGetWorkspaceSize, aclnnRound = _entry_points("round")
aclnnMaximumGetWorkspaceSize, aclnnMaximum = _entry_points("maximum")
aclnnMinimumGetWorkspaceSize, aclnnMinimum = _entry_points("minimum")
aclnnEqTensorGetWorkspaceSize, aclnnEqTensor = _entry_points("eq")
aclnnGtTensorGetWorkspaceSize, aclnnGtTensor = _entry_points("gt")
aclnnSWhereGetWorkspaceSize, aclnnSWhere = _entry_points("where")
aclnnCastGetWorkspaceSize, aclnnCast = _entry_points("cast")
aclnnSortGetWorkspaceSize, aclnnSort = _entry_points("sort")
aclnnTopkGetWorkspaceSize, aclnnTopk = _entry_points("topk")
aclnnKthvalueGetWorkspaceSize, aclnnKthvalue = _entry_points("kthvalue")
aclnnArgMaxGetWorkspaceSize, aclnnArgMax = _entry_points("argmax")
aclnnArgMinGetWorkspaceSize, aclnnArgMin = _entry_points("argmin")
aclnnGatherGetWorkspaceSize, aclnnGather = _entry_points("gather")
aclnnIndexSelectGetWorkspaceSize, aclnnIndexSelect = _entry_points("index_select")
aclnnScatterGetWorkspaceSize, aclnnScatter = _entry_points("scatter")
aclnnScatterNdGetWorkspaceSize, aclnnScatterNd = _entry_points("scatter_nd")
aclnnScatterNdUpdateGetWorkspaceSize, aclnnScatterNdUpdate = _entry_points("scatter_nd_")
aclnnPermuteGetWorkspaceSize, aclnnPermute = _entry_points("permute")
aclnnFlipGetWorkspaceSize, aclnnFlip = _entry_points("flip")
aclnnConstantPadNdGetWorkspaceSize, aclnnConstantPadNd = _entry_points("pad")


def aclGetRecentErrMsg() -> str | None:
    """This thread's unread error messages, newest first and one a line, or None. Reading clears them."""
    return "\n".join(reversed(vars(_unread).pop("messages", ()))) or None


def aclCreateTensor(
    view_dims: Sequence[int],
    data_type: Any,
    strides: Sequence[int] | None,
    offset: int,
    *rest: Any,
    storage: Any = None,
    format: int = ACL_FORMAT_ND,
    storage_dims: Sequence[int] | None = None,
) -> Array | None:
    """A view of the bytes of `storage`. Strides (None for dense) and the offset count elements.

    After the offset comes `storage` alone, or `format, storage_dims, storage` as in C.
    A bad argument gives None, as it gives a null pointer in C, and leaves a message.
    """
    name = "aclCreateTensor"
    try:
        if len(rest) == 3:
            format, storage_dims, storage = rest
        elif len(rest) == 1:
            (storage,) = rest
        elif rest:
            raise OpError(
                name, Rule.ARGUMENT, "offset is followed by storage, or format, storage_dims, storage"
            )
        if not validation.is_integer(format) or format not in _PLAIN_FORMATS:
            raise OpError(name, Rule.ARGUMENT, f"format={format!r} is not modelled; use ACL_FORMAT_ND")
        return validation.checked_view(name, view_dims, data_type, strides, offset, storage, storage_dims)
    except OpError as error:
        _record(error)
        return None


def aclDestroyTensor(tensor: Any) -> int:
    """Does nothing, since Python frees a view. As in C, None is allowed and the storage stays."""
    return ACL_SUCCESS


def aclCreateIntArray(value: Sequence[int], size: int | None = None) -> tuple[int, ...] | None:
    """The first `size` integers of `value`, or all. Phase one takes a plain list too."""
    try:
        numbers: tuple[int, ...] = AttrType.LIST.plain(value)
        if size is not None and not (validation.is_integer(size) and 0 <= size <= len(numbers)):
            raise ValueError(f"size={size!r} is not in [0, {len(numbers)}]")
    except (ValueError, TypeError) as error:
        _record(OpError("aclCreateIntArray", Rule.ARGUMENT, str(error)))
        return None
    return numbers[:size]


def aclCreateScalar(value: Any, data_type: Any) -> int | float | None:
    """`value` as that dtype holds it. Phase one takes a plain number too."""
    try:
        number, dtype = AttrType.NUMBER.plain(value), dtypes.parse_acl(data_type)
        if reason := not_held(dtype, number):
            raise ValueError(f"value={value!r} {reason}")
    except ValueError as error:
        _record(OpError("aclCreateScalar", Rule.ARGUMENT, str(error)))
        return None
    held = as_element(number, dtype)
    return float(held) if dtypes.is_float(dtype) else int(held)


aclDestroyIntArray = aclDestroyScalar = aclDestroyTensor


def _record(error: OpError) -> int:
    vars(_unread).setdefault("messages", []).append(str(error))
    return error.status


def _plan(op: Op, given: Attrs, target: Any) -> PhaseOne:
    signature = op.signature
    try:
        for name in signature.header:
            if signature.type_in_c(name) in _POINTERS:
                require_present(op.name, name, given[name])
        for name, value in signature.fixed.items():
            if not np.array_equal(given[name], value):
                raise OpError(op.name, Rule.ARGUMENT, f"{name}={given[name]!r}, but npuref has only {value}")
        inputs = op.as_inputs([given[name] for name in signature.inputs])
        target = targets.resolve(op.name, target)
        call = op.plan(
            inputs, {name: _attribute(op, name, given[name]) for name in signature.attributes}, target
        )
        call = op.with_outputs(call, [given[name] for name in signature.outputs], target)
    except OpError as error:
        return 0, None, _record(error)
    # Views of our own, so that reshaping a tensor between the phases cannot undo the validation.
    tensors = [tensor.view() for tensor in (*inputs, *call.outputs)]
    idle = any(x.size == 0 for x in inputs)
    room = [0 if idle or is_dense(x) else round_up(x.nbytes, _ALIGNMENT) for x in tensors]
    return sum(room), Executor(op, call, tensors, room), ACLNN_SUCCESS


def _attribute(op: Op, name: str, value: Any) -> Any:
    """In C, a dtype is its aclDataType number."""
    if op.signature.types[name] is AttrType.DTYPE:
        with suppress(ValueError):  # the op then refuses it
            return dtypes.parse_acl(value)
    return value


def _launch(op: Op, workspace: Any, size: Any, executor: Executor | None) -> int:
    try:
        require_present(op.name, "executor", executor)
        if not isinstance(executor, Executor) or executor.op is not op:
            raise OpError(op.name, Rule.EXECUTOR, f"executor does not come from {op.api}GetWorkspaceSize")
        staged = _stage(executor, workspace, size)
        if not executor.used.acquire(blocking=False):
            raise OpError(op.name, Rule.EXECUTOR, "executor has already run, and runs only once")
        count = len(op.signature.inputs)
        for tensor, copy in zip(executor.tensors[:count], staged):
            if copy is not tensor:
                blocks.copy(tensor, copy)
        op.execute(executor.call._replace(inputs=staged[:count], outputs=staged[count:]))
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


__all__ = ["ACLNN_ERR_PARAM_INVALID", "ACLNN_ERR_PARAM_NULLPTR", "ACLNN_SUCCESS"]
__all__ += [name for name in dir() if name.startswith(("acl", "ACL_"))]
