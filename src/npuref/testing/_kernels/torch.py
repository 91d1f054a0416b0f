"""A torch function as the kernel, on any device."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from typing import Any

import numpy as np

from ..._base.dtypes import Array, name_of
from ..._base.errors import SetupError
from ..._ops.attributes import Attrs
from ..._ops.signature import Signature, parameters_of
from .._cases.memory import Placed
from .._report import Outcome
from . import cpu_fallback
from .caller import KernelFailed, Request
from .function import FunctionCaller
from .torch_schema import schema_call

#: torch_npu warns only once in a process, so a function that has run on the CPU must be remembered.
_RAN_ON_THE_CPU: list[tuple[Any, str, SetupError]] = []


class TorchCaller(FunctionCaller):
    def __init__(self, function_or_name: Any, device: str, request: Request) -> None:
        self._given, self._in_worker = (function_or_name, device), isinstance(function_or_name, str)
        if self._in_worker:
            os.environ.update(cpu_fallback.FORBID)
        try:
            self.torch = import_module("torch")
            if device.startswith("npu"):
                import_module("torch_npu")
            self.device = self.torch.device(device)
            if self.device.index is not None and self.device.type != "cpu":
                getattr(self.torch, self.device.type).set_device(self.device)
            self._touch_the_device()
        except Exception as error:
            raise SetupError(
                f"PyTorch cannot use the device {device!r}: {type(error).__name__}: {error}"
            ) from None
        super().__init__(function_or_name, request)
        chip = self._chip() if device.startswith("npu") else None
        where = f"{device} ({chip})" if chip else device
        self.abilities = self.abilities._replace(
            description=f"{self.abilities.description}, on {where} with PyTorch {self.torch.__version__}",
            takes_other_dtypes=False,  # torch refuses such an out
            reads_host_memory=self.device.type == "cpu",
            unusual_dtypes=("uint16", "uint32", "uint64"),  # PyTorch has few kernels for these
            chip=chip,
            is_an_object=False,
        )

    def _touch_the_device(self) -> None:
        self.torch.zeros(1).to(self.device).cpu()

    def _chip(self) -> str | None:
        """torch_npu gives what aclrtGetSocName does."""
        with suppress(AttributeError, RuntimeError):
            return str(self.torch.npu.get_device_name(self.device.index))
        return None

    def adapted(self, function: Callable[..., Any], request: Request) -> tuple[Callable[..., Any], bool]:
        call = schema_call(function, request.signature, request.pass_out)
        if call:
            return call.run, call.takes_outputs
        body = function.forward if isinstance(function, self.torch.nn.Module) else function
        if hasattr(body, "schema"):  # TorchScript
            names = [each.name for each in body.schema.arguments if each.name != "self" or body is function]
            takes_outputs = "out" in names if request.pass_out is None else request.pass_out
        else:
            # PyTorch's own functions show no parameters, but have them in the order of the C header.
            names = list(request.signature.header if inspect.isbuiltin(body) else parameters_of(body))
            takes_outputs = super().adapted(body, request)[1]
        return _in_its_order(function, names, request.signature), takes_outputs

    def call(self, memory: Array, tensors: Sequence[Placed], attrs: Attrs) -> Sequence[Any]:
        # Each whole storage goes there and back as bytes. A copy of the view would lose its offset and its
        # gaps, and a copy of bools would change their bytes. Only an unreadable page must stay in place.
        hosts = [self.torch.from_numpy(tensor.storage(memory)) for tensor in tensors]
        storages = {}
        for number in sorted(range(len(tensors)), key=lambda number: tensors[number].first_byte):
            storages[number] = hosts[number].to(self.device, copy=not tensors[number].is_fenced)
        views = [self._view(storages[number], tensor) for number, tensor in enumerate(tensors)]
        attrs = {
            name: getattr(self.torch, str(value)) if isinstance(value, np.dtype) else value
            for name, value in attrs.items()
        }
        try:
            with self._kept_on_the_device():
                results = self.call_with(views, attrs)
            for number, host in enumerate(hosts):
                host.copy_(storages[number])
            return [self._fetched(result, storages[0].device) for result in results]
        except (KernelFailed, RuntimeError) as error:  # a device reports a fault at the next copy
            failed = error if isinstance(error, KernelFailed) else KernelFailed.raised(error)
            raise KernelFailed(failed.outcome, failed.cause, failed.detail, self._is_broken()) from None

    @contextmanager
    def _kept_on_the_device(self) -> Iterator[None]:
        for function, device, earlier in _RAN_ON_THE_CPU:
            if (function, device) == self._given:
                raise earlier
        on_stderr = nullcontext() if self._in_worker else cpu_fallback.refused_on_stderr()
        in_pytorch = cpu_fallback.refused_in_pytorch(self.torch, self.device.type)
        try:
            with in_pytorch, on_stderr, cpu_fallback.refused_in_warnings():
                yield
        except cpu_fallback.RanOnTheCpu as error:
            _RAN_ON_THE_CPU.append((*self._given, error))
            raise

    def _fetched(self, result: Any, device: Any) -> Any:
        is_tensor = isinstance(result, self.torch.Tensor)
        place = result.device if is_tensor else self.torch.device("cpu")
        if place != device and result is not None:
            raise KernelFailed(
                Outcome.WRONG_FORM,
                "a result is not on the device",
                f"a result is on {place}, and not on {device}",
            )
        return result.cpu().resolve_neg() if is_tensor else result

    def _view(self, storage: Any, tensor: Placed) -> Any:
        elements = storage.view(getattr(self.torch, name_of(tensor.spec.dtype)))
        return elements.as_strided(tensor.spec.shape, tensor.strides, tensor.offset)

    def _is_broken(self) -> bool:
        try:
            self._touch_the_device()
        except RuntimeError:
            return True
        return False


def _in_its_order(
    function: Callable[..., Any], names: Sequence[str], signature: Signature
) -> Callable[..., Any]:
    """For a function that has an attribute before some tensor, as torch.gather(x, dim, index) has."""
    if not signature.attributes.keys() & names[: len(signature.inputs)]:
        return function

    def call(*args: Any, **keywords: Any) -> Any:
        tensors, by_position = list(args), []
        for name in names:
            if tensors:
                by_position.append(keywords.pop(name) if name in signature.attributes else tensors.pop(0))
        return function(*by_position, *tensors, **keywords)

    return call
