"""A numpy function as the kernel."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._base.dtypes import Array
from ..._base.errors import SetupError
from ..._base.loading import load
from ..._ops.signature import Attrs
from .._memory import Placed
from .driver import Abilities
from .in_memory import Caller, KernelFailed, Request


class FunctionCaller(Caller):
    def __init__(self, function_or_name: Any, request: Request) -> None:
        self.function = load(function_or_name) if isinstance(function_or_name, str) else function_or_name
        if not callable(self.function):
            raise SetupError(f"{function_or_name} is not a function")
        self.input_count = len(request.signature.inputs)
        takes_outputs = _has_out(self.function) if request.pass_out is None else request.pass_out
        name = getattr(self.function, "__name__", type(self.function).__name__)
        self.abilities = Abilities(
            function_or_name if isinstance(function_or_name, str) else f"the function {name}",
            takes_outputs=bool(takes_outputs) or request.signature.in_place,
            reads_host_memory=True,
        )

    def call(self, memory: Array, tensors: Sequence[Placed], attrs: Attrs) -> Sequence[Any]:
        return self.call_with([tensor.view(memory) for tensor in tensors], attrs)

    def call_with(self, views: Sequence[Any], attrs: Attrs) -> Sequence[Any]:
        inputs, outputs = views[: self.input_count], tuple(views[self.input_count :])
        out = {"out": outputs if len(outputs) > 1 else outputs[0]} if outputs else {}
        before = [(view.dtype, view.shape) for view in views]
        try:
            result = self.function(*inputs, **attrs, **out)
        except (Exception, SystemExit) as error:
            raise KernelFailed.raised(error) from None
        if before != [(view.dtype, view.shape) for view in views]:
            raise KernelFailed("changed a view", "the kernel changed the dtype or shape of a tensor")
        return list(result) if isinstance(result, (tuple, list)) else [result]


def _has_out(function: Callable[..., Any]) -> bool:
    if isinstance(function, np.ufunc):
        return True
    with suppress(ValueError, TypeError):
        out = inspect.signature(function).parameters.get("out")
        return out is not None and out.kind in (out.POSITIONAL_OR_KEYWORD, out.KEYWORD_ONLY)
    return "out=None" in (function.__doc__ or "")  # as PyTorch's built-in functions have it
