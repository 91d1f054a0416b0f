"""A torch function as the kernel, on any device. Only this module imports torch."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ..._base.dtypes import Array, name_of
from ..._base.errors import SetupError
from ..._ops.signature import Attrs
from .._memory import Placed
from .function import FunctionCaller
from .in_memory import KernelFailed, Request


class TorchCaller(FunctionCaller):
    def __init__(self, function_or_name: Any, device: str, request: Request) -> None:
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
        self.abilities = self.abilities._replace(
            description=f"{self.abilities.description}, on {device} with PyTorch {self.torch.__version__}",
            casts_outputs=False,  # torch.signbit refuses such an out
            reads_host_memory=self.device.type == "cpu",
            unusual_dtypes=("uint16", "uint32", "uint64"),  # PyTorch has few kernels for these
        )

    def _touch_the_device(self) -> None:
        self.torch.zeros(1).to(self.device).cpu()

    def call(self, memory: Array, tensors: Sequence[Placed], attrs: Attrs) -> Sequence[Any]:
        # Each whole storage goes there and back as bytes. A copy of the view would lose its offset and its
        # gaps, and a copy of bools would change their bytes. Only an unreadable page must stay in place.
        hosts = [self.torch.from_numpy(tensor.storage(memory)) for tensor in tensors]
        storages = {}
        for number in sorted(range(len(tensors)), key=lambda number: tensors[number].first_byte):
            storages[number] = hosts[number].to(self.device, copy=not tensors[number].is_fenced)
        views = [self._view(storages[number], tensor) for number, tensor in enumerate(tensors)]
        try:
            results = self.call_with(views, attrs)
            for number, host in enumerate(hosts):
                host.copy_(storages[number])
            if self.abilities.takes_outputs:
                return []
            return [x.cpu().resolve_neg() if isinstance(x, self.torch.Tensor) else x for x in results]
        except (KernelFailed, RuntimeError) as error:  # a device reports a fault at the next copy
            failed = error if isinstance(error, KernelFailed) else KernelFailed.raised(error)
            raise KernelFailed(failed.cause, failed.detail, self._is_broken()) from None

    def _view(self, storage: Any, tensor: Placed) -> Any:
        elements = storage.view(getattr(self.torch, name_of(tensor.spec.dtype)))
        return elements.as_strided(tensor.spec.shape, tensor.strides, tensor.offset)

    def _is_broken(self) -> bool:
        try:
            self._touch_the_device()
        except RuntimeError:
            return True
        return False
