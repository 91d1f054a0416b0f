"""A numpy function as the kernel."""

from __future__ import annotations

import inspect
import math
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._base.dtypes import Array
from ..._base.errors import SetupError
from ..._base.loading import load
from ..._ops.attributes import Attrs
from .._cases.memory import Placed
from .._report import Outcome
from .caller import Abilities, Caller, KernelFailed, Request


class FunctionCaller(Caller):
    def __init__(self, function_or_name: Any, request: Request) -> None:
        if isinstance(function_or_name, str):
            function, file = load(function_or_name)
            description = f"{function_or_name} in {file}" if file else function_or_name
        else:
            function = function_or_name
            description = f"the function {getattr(function, '__name__', type(function).__name__)}"
        if not callable(function):
            raise SetupError(f"{function_or_name} is not a function")
        self._signature = request.signature
        self._function, takes_outputs = self.adapted(function, request)
        self.abilities = Abilities(
            description,
            takes_outputs=takes_outputs or not request.signature.outs,
            reads_host_memory=True,
            is_an_object=function is function_or_name,
        )

    def adapted(self, function: Callable[..., Any], request: Request) -> tuple[Callable[..., Any], bool]:
        """What to call as `f(*inputs, **attrs)`, and whether to add `out=`."""
        return function, _has_out(function) if request.pass_out is None else bool(request.pass_out)

    def call(self, memory: Array, tensors: Sequence[Placed], attrs: Attrs) -> Sequence[Any]:
        return self.call_with([tensor.view(memory) for tensor in tensors], attrs)

    def call_with(self, views: Sequence[Any], attrs: Attrs) -> Sequence[Any]:
        count = len(self._signature.inputs)
        inputs, outputs = views[:count], tuple(views[count:])
        out = {"out": outputs if len(outputs) > 1 else outputs[0]} if outputs else {}
        before = [(view.dtype, view.shape) for view in views]
        try:
            result = self._function(*inputs, **attrs, **out)
        except (Exception, SystemExit) as error:
            raise KernelFailed.raised(
                error, Outcome.NOT_ENTERED if _refused_the_arguments(error) else Outcome.RAISED
            ) from None
        if before != [(view.dtype, view.shape) for view in views]:
            raise KernelFailed(
                Outcome.TRESPASSED, "changed a view", "the kernel changed the dtype or shape of a tensor"
            )
        results = list(result) if isinstance(result, (tuple, list)) else [result]
        if not self.abilities.takes_outputs:
            return results
        by_name = dict(zip(self._signature.tensors, views))
        if len(results) == len(self._signature.outs):  # it need not return what it changes in place
            results = [
                by_name[name] if name in self._signature.inputs else results.pop(0)
                for name in self._signature.outputs
            ]
        return _other_tensors(results, [by_name[name] for name in self._signature.outputs])


def _other_tensors(results: Sequence[Any], written: Sequence[Any]) -> list[Any]:
    """What a caller would take for the outputs, unless it is those that were written. A status is none."""
    tensors = [x for x in results if hasattr(x, "__array__") and not np.isscalar(x)][: len(written)]
    if all(x is ours for x, ours in zip(tensors, written)):
        return []
    # A kernel that works on flat views returns one.
    tensors = [
        x.reshape(ours.shape) if getattr(x, "shape", None) == (math.prod(ours.shape),) else x
        for x, ours in zip(tensors, written)
    ]
    return [*tensors, *written[len(tensors) :]]


def _has_out(function: Callable[..., Any]) -> bool:
    if isinstance(function, np.ufunc):
        return True
    with suppress(ValueError, TypeError):
        out = inspect.signature(function).parameters.get("out")
        return out is not None and out.kind in (out.POSITIONAL_OR_KEYWORD, out.KEYWORD_ONLY)
    return "out=None" in (function.__doc__ or "")  # as PyTorch's built-in functions have it


def _refused_the_arguments(error: BaseException) -> bool:
    """Whether the call got no further than decorators, which pass on whatever they are given."""
    _, *frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    lacks_out = isinstance(error, KeyError) and error.args == ("out",)
    is_from_a_schema = type(error) is RuntimeError and any(
        frame.f_globals.get("__name__") == "torch._ops" for frame in frames[-1:]
    )
    return (isinstance(error, TypeError) or lacks_out or is_from_a_schema) and all(
        (each.varargs or each.varkw) and "out" not in each.args
        for each in (inspect.getargs(frame.f_code) for frame in frames)
    )
