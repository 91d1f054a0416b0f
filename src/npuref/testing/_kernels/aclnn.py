"""An aclnn library as the kernel, through ctypes. It has not met a real device."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.dtypes import ACL_DATA_TYPES, ACL_FORMAT_ND, Array, name_of
from ..._base.errors import SetupError
from ..._base.tensors import Spec
from ..._ops.attributes import Attrs, AttrType
from .._cases.memory import GUARD_BYTES, Placed, place
from .._report import Outcome
from . import cann_libraries, cann_packages
from .caller import Abilities, Caller, KernelFailed, Request

_TO_DEVICE, _TO_HOST = 1, 2
_HUGE_PAGES_FIRST = 0
_ALREADY_INITIALISED = 100002
_JUNK = 0xCB
_FAULTS = {
    507014: "AI Core time-out", 507015: "AI Core fault", 507017: "AI CPU time-out", 507018: "AI CPU fault",
    507034: "vector core time-out", 507035: "vector core fault", 207001: "out of memory",
    561002: "its tiling function refused the call",
}  # fmt: skip
_BROKEN_INSTALL = {
    561107: "ASCEND_OPP_PATH is not set, or is wrong",
    561108: "a list of kernels cannot be read",
    561112: "a package of kernels is missing",
}

_LENGTHS = POINTER(c_int64)
_SHAPE = (_LENGTHS, c_uint64)  # and its rank
#: Each function's result, and then its arguments.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "aclInit": (c_int, c_char_p),
    "aclFinalize": (c_int,),
    "aclGetRecentErrMsg": (c_char_p,),
    "aclrtGetSocName": (c_char_p,),
    "aclrtGetDeviceCount": (c_int, POINTER(c_uint32)),
    "aclrtSetDevice": (c_int, c_int),
    "aclrtResetDevice": (c_int, c_int),
    "aclrtCreateStream": (c_int, POINTER(c_void_p)),
    "aclrtSynchronizeStream": (c_int, c_void_p),
    "aclrtDestroyStream": (c_int, c_void_p),
    "aclrtMalloc": (c_int, POINTER(c_void_p), c_size_t, c_int),
    "aclrtFree": (c_int, c_void_p),
    "aclrtMemcpy": (c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_int),
    "aclrtMemset": (c_int, c_void_p, c_size_t, c_int, c_size_t),
    "aclCreateTensor": (c_void_p, *_SHAPE, c_int, _LENGTHS, c_int64, c_int, *_SHAPE, c_void_p),
    "aclDestroyTensor": (c_int, c_void_p),
    "aclCreateIntArray": (c_void_p, _LENGTHS, c_uint64),
    "aclDestroyIntArray": (c_int, c_void_p),
    "aclCreateScalar": (c_void_p, c_void_p, c_int),
    "aclDestroyScalar": (c_int, c_void_p),
    "aclDestroyAclOpExecutor": (c_int, c_void_p),
}
#: Any other argument is a pointer.
_C_TYPES: dict[AttrType | None, Any] = {AttrType.FLAG: c_bool, AttrType.INT: c_int64, AttrType.DTYPE: c_int}


class AclnnCaller(Caller):
    def __init__(self, library: str | None, api: str | None, device: int, request: Request) -> None:
        self._signature, self._api = request.signature, api or request.api
        if library:  # as early as possible, since CANN reads its variables only once
            cann_packages.put_first(cann_packages.package_of(Path(library)))
        self._acl = _bind(cann_libraries.open_runtime())
        self._first, self._second, file, package, notes = cann_libraries.find_op(self._api, library)
        cann_packages.put_first(package)
        arguments = [
            _C_TYPES.get(self._signature.type_in_c(name), c_void_p) for name in self._signature.header
        ]
        self._first.argtypes = [*arguments, POINTER(c_uint64), POINTER(c_void_p)]
        self._second.argtypes = [c_void_p, c_uint64, c_void_p, c_void_p]
        self._stream = c_void_p()
        with ExitStack() as undo:
            self._open_device(device, undo)
            chip = (self._acl["aclrtGetSocName"]() or b"").decode(errors="replace") or None
            if package and chip:
                cann_packages.require_kernels_for(package, self._api, chip)
            self._undo = undo.pop_all()
        description = f"{self._api} in {file}, on device {device} ({chip or 'an unknown chip'})"
        self.abilities = Abilities(description, has_phase_one=True, chip=chip, notes=tuple(notes))

    def _open_device(self, device: int, undo: ExitStack) -> None:
        status = self._acl["aclInit"](None)
        if status != _ALREADY_INITIALISED:  # if it was, ending it is for whoever began it
            self._require("aclInit", status)
            undo.callback(self._acl["aclFinalize"])
        count = c_uint32()
        self._ours("aclrtGetDeviceCount", byref(count))
        if device >= count.value:
            raise SetupError(
                f"there is no device {device}: this host has {count.value}, counted from 0; see npu-smi info"
            )
        self._ours("aclrtSetDevice", device)
        undo.callback(self._acl["aclrtResetDevice"], device)
        self._ours("aclrtCreateStream", byref(self._stream))
        undo.callback(self._acl["aclrtDestroyStream"], self._stream)

    def close(self) -> None:
        self._undo.close()

    def call(self, memory: Array, tensors: Sequence[Placed], attrs: Attrs) -> Sequence[Any]:
        with ExitStack() as undo:
            addresses = {
                tensor: self._upload(tensor.storage(memory), undo) for tensor in sorted(tensors, key=_start)
            }
            status, size, executor = self._plan(
                [self._describe(x, addresses[x], undo) for x in tensors], attrs, undo
            )
            self._kernels(f"{self._api}GetWorkspaceSize", status, is_fatal=False)
            self._launch(size, executor, undo)
            for tensor in tensors:
                self._download(addresses[tensor], tensor.storage(memory))
        return []

    def phase_one(self, specs: Sequence[Spec | None], attrs: Attrs) -> int:
        def described(spec: Spec) -> int:
            tensor = place(spec, "dense", 0, is_input=True)
            return self._describe(tensor, self._upload(np.zeros(tensor.end_byte, np.uint8), undo), undo)

        with ExitStack() as undo:
            status, _, executor = self._plan([spec and described(spec) for spec in specs], attrs, undo)
            if status == 0 and executor and "aclDestroyAclOpExecutor" in self._acl:
                self._acl["aclDestroyAclOpExecutor"](executor)
            self._message()  # so that it is not taken for a later call's
        return status

    def _plan(self, tensors: Sequence[Any], attrs: Attrs, undo: ExitStack) -> tuple[int, int, c_void_p]:
        attrs = {
            name: self._argument(self._signature.types[name], value, undo) for name, value in attrs.items()
        }
        size, executor = c_uint64(), c_void_p()
        status = self._first(*self._signature.in_header_order(tensors, attrs), byref(size), byref(executor))
        self._require_a_whole_install(f"{self._api}GetWorkspaceSize", status)
        return status, size.value, executor

    def _argument(self, kind: AttrType, value: Any, undo: ExitStack) -> Any:
        if kind is AttrType.LIST:
            value = self._acl["aclCreateIntArray"](_lengths(value), len(value))
            undo.callback(self._acl["aclDestroyIntArray"], value)
        elif kind is AttrType.NUMBER:
            number = np.array(value)
            value = self._acl["aclCreateScalar"](number.ctypes.data, ACL_DATA_TYPES[name_of(number.dtype)])
            undo.callback(self._acl["aclDestroyScalar"], value)
        return ACL_DATA_TYPES[name_of(value)] if kind is AttrType.DTYPE else value

    def _launch(self, size: int, executor: c_void_p, undo: ExitStack) -> None:
        workspace, guard = c_void_p(), np.empty(GUARD_BYTES, np.uint8)
        if size:
            room = min(size + GUARD_BYTES, 1 << 62)
            status = self._acl["aclrtMalloc"](byref(workspace), room, _HUGE_PAGES_FIRST)
            self._kernels(f"aclrtMalloc for its workspace of {size:,} bytes", status)
            undo.callback(self._acl["aclrtFree"], workspace)
            self._ours("aclrtMemset", workspace, room, _JUNK, room)
        self._kernels(self._api, self._second(workspace, size, executor, self._stream))
        self._kernels("aclrtSynchronizeStream", self._acl["aclrtSynchronizeStream"](self._stream))
        if workspace.value:
            self._download(workspace.value + size, guard)
            if len(changed := np.flatnonzero(guard != _JUNK)):
                detail = f"the kernel wrote up to {changed[-1] + 1:,} bytes past its workspace of {size:,}"
                raise KernelFailed(Outcome.TRESPASSED, "wrote past its workspace", detail)

    def _upload(self, storage: Array, undo: ExitStack) -> int:
        address = c_void_p()
        self._ours("aclrtMalloc", byref(address), storage.size, _HUGE_PAGES_FIRST)
        undo.callback(self._acl["aclrtFree"], address)
        self._ours("aclrtMemcpy", address, storage.size, storage.ctypes.data, storage.size, _TO_DEVICE)
        return address.value or 0

    def _download(self, address: int, storage: Array) -> None:
        status = self._acl["aclrtMemcpy"](storage.ctypes.data, storage.size, address, storage.size, _TO_HOST)
        self._kernels("aclrtMemcpy from the device", status)

    def _describe(self, tensor: Placed, address: int, undo: ExitStack) -> int:
        """As torch_npu does: the storage is one axis, guards included, and the view lies in it."""
        dtype, shape = tensor.spec
        elements = (tensor.end_byte - tensor.first_byte) // dtype.itemsize
        view = (_lengths(shape), len(shape), ACL_DATA_TYPES[name_of(dtype)], _lengths(tensor.strides))
        storage = (ACL_FORMAT_ND, _lengths([elements]), 1, address)
        described: int | None = self._acl["aclCreateTensor"](*view, tensor.offset, *storage)
        if not described:
            raise SetupError(f"aclCreateTensor refused {name_of(dtype)} of shape {shape}. {self._message()}")
        undo.callback(self._acl["aclDestroyTensor"], described)
        return described

    def _message(self) -> str:
        return str((self._acl["aclGetRecentErrMsg"]() or b"").decode(errors="replace").strip())

    def _ours(self, name: str, *args: Any) -> None:
        self._require(name, self._acl[name](*args))

    def _require(self, name: str, status: int) -> None:
        """For a call whose failure says nothing about the kernel."""
        if status:
            raise SetupError(
                f"{_with_status(name, status)}; check the device with npu-smi info. {self._message()}"
            )

    def _require_a_whole_install(self, name: str, status: int) -> None:
        if status in _BROKEN_INSTALL:
            raise SetupError(
                f"{name} gave status {status}, so CANN's install is broken: {_BROKEN_INSTALL[status]}. "
                f"{self._message()}"
            )

    def _kernels(self, name: str, status: int, is_fatal: bool = True) -> None:
        """For a call whose failure is the kernel's. A wild kernel may have damaged any device memory."""
        self._require_a_whole_install(name, status)
        if status:
            cause, lines = _with_status(name, status), self._message().splitlines()[:12]
            raise KernelFailed(Outcome.GAVE_UP, cause, "\n  ".join([cause, *lines]), is_fatal)


def _bind(libraries: Sequence[Any]) -> dict[str, Any]:
    functions = {}
    for name, (result, *arguments) in _PROTOTYPES.items():
        if found := [getattr(library, name) for library in libraries if hasattr(library, name)]:
            functions[name] = found[0]
            found[0].restype, found[0].argtypes = result, arguments
        elif name != "aclDestroyAclOpExecutor":  # older releases lack it
            raise SetupError(f"CANN's runtime has no {name}; check that ASCEND_HOME_PATH is a whole install")
    return functions


def _with_status(name: str, status: int) -> str:
    return f"{name} gave status {status}" + (f" ({_FAULTS[status]})" if status in _FAULTS else "")


def _lengths(values: Sequence[int]) -> Any:
    return (c_int64 * len(values))(*values) if values else None


def _start(tensor: Placed) -> int:
    return tensor.first_byte
