"""Making a kernel of what the user gives, and running one case on it."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._base.errors import OpError, Rule
from ..._base.validation import one_or_many, require_count
from ..._ops.op import Op
from .._cases.case import Case
from .._report import Report
from .aclnn import AclnnCaller
from .caller import Caller, Request
from .driver import Driver, Kernel, Settings
from .entering import require_entered, with_or_without_out
from .function import FunctionCaller
from .in_memory import MemoryDriver
from .process import require_posix
from .torch import TorchCaller

if TYPE_CHECKING:
    from .program.kernel import Program


class _Way(NamedTuple):
    """To reach a kernel on one device."""

    make: Callable[[Request], Caller]
    source: str
    device: str | None = None


class CalledKernel(Kernel):
    """A kernel that a caller reaches. Each job takes the next of `ways`."""

    def __init__(self, ways: Sequence[_Way], in_worker: bool) -> None:
        self._ways, self.in_worker = ways, in_worker
        self._kept: dict[object, MemoryDriver] = {}

    def source(self, job: int) -> str:
        return self._way(job).source

    def device(self, job: int) -> str | None:
        return self._way(job).device

    def _way(self, job: int) -> _Way:
        return self._ways[job % len(self._ways)]

    def start(self, op: Op, settings: Settings, job: int = 0) -> MemoryDriver:
        make, request = self._way(job).make, Request(op.api, op.signature, settings.pass_out)
        if not self.in_worker:
            return MemoryDriver(make(request), settings)
        require_posix("a kernel in a worker")
        from .worker import WorkerDriver

        return WorkerDriver(make, request, settings)

    def kept_running(self, op: Op, settings: Settings) -> Driver:
        """For one case at a time, as in pytest: a device may take seconds to start."""
        key = (op, settings.pass_out)
        if key not in self._kept:
            self._kept[key] = self.start(op, settings)
            weakref.finalize(self, self._kept[key].close)
        self._kept[key].settings = settings
        return self._kept[key]


def torch_kernel(function: Callable[..., Any] | str, device: Any = "cpu") -> Kernel:
    """A torch function, or its name as `"module:name"` or `"file.py:name"`, on a device such as `"npu:0"`."""
    devices, by_name = list(map(str, _devices("torch_kernel", device))), isinstance(function, str)

    def way(device: str) -> _Way:
        source = f"npuref.testing.torch_kernel({function!r}, device={device!r})" if by_name else "kernel"
        return _Way(partial(TorchCaller, function, device), source, device)

    return CalledKernel(list(map(way, devices)), by_name)


def aclnn_kernel(
    library: str | os.PathLike[str] | None = None, device: Any = 0, api: str | None = None
) -> Kernel:
    """The op in this aclnn library, or else the one that torch_npu would use, on this device.

    `api` is the name that the op has there, as in `"aclnnFloorCustom"`, if that is not the built-in op's.
    """
    if api is not None and not (isinstance(api, str) and api.isidentifier()):
        raise OpError("aclnn_kernel", Rule.ARGUMENT, f"api={api!r} is not a name such as aclnnFloorCustom")
    api = api and api.removesuffix("GetWorkspaceSize")
    if library == "":  # as from a variable that is not set; the search would test another file
        raise OpError("aclnn_kernel", Rule.ARGUMENT, "the library's path is empty")
    path = None if library is None else os.path.abspath(library)
    devices = [require_count("aclnn_kernel", "device", each, 0) for each in _devices("aclnn_kernel", device)]

    def way(device: int) -> _Way:
        source = f"npuref.testing.aclnn_kernel({path!r}, device={device}{f', api={api!r}' if api else ''})"
        return _Way(partial(AclnnCaller, path, api, device), source, str(device))

    return CalledKernel(list(map(way, devices)), True)


def program_kernel(
    command: Sequence[Any], *, inputs: Any = (), outputs: Any = (), device: Any = None
) -> Program:
    """A host program. `command` is its words, with placeholders such as `"{input0}"` or `"{list}"`.

    `inputs` and `outputs` are the paths at which it always reads and writes, if it does.
    """
    if isinstance(command, str) or not isinstance(command, Sequence) or not command:
        raise OpError(
            "program_kernel",
            Rule.ARGUMENT,
            f"command={command!r} is no list of words, as ['./run', '{{list}}'] is",
        )
    require_posix("a program")
    from .program.kernel import Program  # it locks files, as only POSIX does

    devices = [] if device is None else _devices("program_kernel", device)
    words, reads, writes, names = (
        list(map(str, one_or_many(each))) for each in (command, inputs, outputs, devices)
    )
    if names and not any("{device}" in word for word in words + reads + writes):
        raise OpError("program_kernel", Rule.ARGUMENT, "a device needs a command with {device} in it")
    return Program(words, reads, writes, names)


def _devices(function: str, given: Any) -> list[Any]:
    devices = one_or_many(given)
    if not devices or not all(str(each).strip() for each in devices):
        raise OpError(function, Rule.ARGUMENT, f"device={given!r} is empty")
    return devices


def as_kernel(op: Op, kernel: Any) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    by_name = isinstance(kernel, str) and ":" in kernel
    if not by_name and not callable(kernel):
        detail = f"kernel={kernel!r} is not callable, nor a name such as 'file.py:name' or 'module:name'"
        raise OpError(op.name, Rule.ARGUMENT, detail)
    return CalledKernel(
        [_Way(partial(FunctionCaller, kernel), repr(kernel) if by_name else "kernel")], by_name
    )


def run_one(case: Case, kernel: Any, **options: Any) -> Report:
    def run(settings: Settings) -> Report:
        with ExitStack() as stack:
            if isinstance(kernel, CalledKernel):
                driver = kernel.kept_running(case.op, settings)
            else:
                driver = stack.enter_context(closing(as_kernel(case.op, kernel).start(case.op, settings)))
            report = next(driver.run([case]))
        require_entered(case.op, driver.abilities, [report])
        return report

    return with_or_without_out(case.op, Settings.of(case.op, options), run)
