"""The record that describes an op, and the two phases that every call goes through."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from .._base import targets, validation
from .._base.dtypes import INTEGERS, Array, DType, name_of
from .._base.errors import DeviceLimitWarning, OpError, Rule
from .._base.float_mode import in_default_float_mode
from .._base.tensors import Spec, Tensor, as_array, as_output, same_view, share_memory
from .._fast.tables import Table
from .signature import Attrs, Role, Signature

#: A call in which no tensor has more elements than this is computed by the plain definition.
SMALL = 128


class ValuesAndIndices(NamedTuple):
    values: Array
    indices: Array


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """An op. Calling it gives the validated golden."""

    name: str
    contract: str | None
    #: Decides which cases are made, and how a result is judged.
    kind: Literal["elementwise", "axis", "indexed"]
    api: str
    signature: Signature
    #: The dtypes of the first input on each target.
    support: targets.Support
    #: (op, inputs, attrs, target) -> the outputs' dtypes and shapes. Refuses a bad call, and reads no data.
    rules: Callable[[Op, Sequence[Tensor], Attrs, str | None], tuple[Spec, ...]]
    #: (*inputs, **attrs) -> the result or results, in plain numpy.
    definition: Callable[..., Any]
    #: (inputs, outputs, attrs). Gives what the definition gives, sooner.
    fast: Callable[[Sequence[Array], Sequence[Array], Attrs], None] | None = None
    #: (op, inputs, attrs). Refuses inputs that have no result, before anything is written.
    check_data: Callable[[Op, Sequence[Array], Attrs], None] = lambda op, inputs, attrs: None
    #: (rows, values, their positions or None) -> which are right, without computing the right ones. An op
    #: that has a proof gives all calls to `fast`, which holds each answer to it.
    proof: Callable[[Table, Array, Array | None], Array] | None = None
    #: The dtypes of an input of coordinates on each target.
    index_support: targets.Support = field(default_factory=dict)
    #: What CANN's kernel of this name takes. For anything else, the aclnn API casts or uses other kernels.
    kernel_dtypes: tuple[str, ...] = ()
    #: (tensor's name, dtype) -> whether an Ascend kernel need not take that tensor with strides.
    dense_on_ascend: Callable[[str, DType], bool] = lambda name, dtype: False
    #: For each dtype, the number of elements past which an Ascend device may time out.
    time_out_sizes: Mapping[str, int] = field(default_factory=dict)
    #: For an op from `define`: the built-in op that it is like, and for each attribute that it adds,
    #: (inputs, attrs) -> the values that this can take.
    like: Op | None = None
    choices: Mapping[str, Callable[[Sequence[Tensor], Attrs], Sequence[int]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # To help(), inspect and pickle, an op looks like a function.
        vars(self).update(__name__=self.name, __doc__=self.contract, __module__="npuref")
        vars(self).update(__signature__=self.signature.for_python())

    def __repr__(self) -> str:
        return f"<npuref op {self.name}>"

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name

    def __call__(self, /, *args: Any, target: str | None = None, **keywords: Any) -> Any:
        signature = self.signature
        tensors, attrs, out = self._bind(args, keywords)
        if signature.in_place:
            out = tensors[0]
        inputs = self.as_inputs(tensors)
        target = targets.resolve(self.name, target)
        if out is None:
            results = self.goldens(inputs, self.plan(inputs, attrs, target), attrs)
        else:
            given = (out,) if len(signature.outputs) == 1 else out
            outputs = self._as_outputs(given)
            self.validate(inputs, outputs, attrs, target)
            self.execute(inputs, outputs, attrs)
            results = [mine if isinstance(mine, np.ndarray) else view for mine, view in zip(given, outputs)]
        if signature.in_place:
            return out
        return results[0] if len(results) == 1 else ValuesAndIndices(*results)

    def _bind(self, args: Sequence[Any], keywords: Attrs) -> tuple[Sequence[Any], dict[str, Any], Any]:
        """The inputs, the attributes and `out`."""
        signature, count = self.signature, len(self.signature.inputs)
        attrs = {**signature.attributes, **signature.options, **dict(zip(signature.attributes, args[count:]))}
        if not keywords and count <= len(args) <= count + len(signature.attributes):
            return args[:count], attrs, None  # `bind` would take longer than a small call
        given = vars(self)["__signature__"].bind(*args, **keywords).arguments
        attrs = {name: given.get(name, default) for name, default in attrs.items()}
        return [given[name] for name in signature.inputs], attrs, given.get("out")

    def _as_outputs(self, given: Any) -> list[Array]:
        names = self.signature.outputs
        if not isinstance(given, (tuple, list)) or len(given) != len(names):
            detail = f"out is a {type(given).__name__}, not a pair ({', '.join(names)})"
            raise OpError(self.name, Rule.ARGUMENT, detail)
        return [as_output(self.name, name, tensor) for name, tensor in zip(names, given)]

    def as_inputs(self, tensors: Sequence[Any]) -> list[Array]:
        return [as_array(self.name, name, x) for name, x in zip(self.signature.inputs, tensors)]

    def with_defaults(self, attrs: Attrs) -> dict[str, Any]:
        known = {**self.signature.attributes, **self.signature.options}
        for name in attrs:
            if name not in known:
                takes = ", ".join(known) or "nothing but tensors"
                raise OpError(self.name, Rule.ARGUMENT, f"{name} does not apply; this op takes {takes}")
        return {**known, **attrs}

    def specs(self, inputs: Sequence[Tensor], attrs: Attrs, target: str | None = None) -> tuple[Spec, ...]:
        """The dtypes and shapes of the results, if the rules allow the call."""
        attrs = self.with_defaults(attrs)
        validation.require_dtype(self.name, self.signature.inputs[0], inputs[0], self.support, target)
        for name in self.signature.flags:
            validation.require_flag(self.name, name, attrs[name])
        return self.rules(self, inputs, attrs, target)

    def parse_index_dtype(self, spelling: Any, target: str | None) -> DType | None:
        """The dtype that a kernel states for its indices or positions."""
        if spelling is None:
            return None
        if not self.signature.names(Role.INDICES, Role.POSITIONS):
            raise OpError(
                self.name, Rule.ARGUMENT, "index_dtype does not apply, since this op has no indices"
            )
        dtype = validation.parse_dtype(self.name, spelling)
        support = self.index_support or {target: INTEGERS}
        validation.require_dtype(self.name, "index_dtype", Spec(dtype, ()), support, target)
        return dtype

    def with_dtypes(self, specs: Sequence[Spec], cast: DType | None, index: DType | None) -> tuple[Spec, ...]:
        """The results' specs for a kernel whose cast output or positions have another dtype."""
        own = {name: cast for name in self.signature.names(Role.CAST_OUTPUT) if cast is not None}
        own |= {name: index for name in self.signature.names(Role.POSITIONS) if index is not None}
        return tuple(Spec(own.get(name, x.dtype), x.shape) for name, x in zip(self.signature.outputs, specs))

    def may_time_out(self, x: Tensor, target: str | None) -> bool:
        return target in targets.ASCEND and x.size > self.time_out_sizes.get(name_of(x.dtype), x.size)

    def plan(self, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec, ...]:
        """`specs` for a call that is about to be made."""
        specs = self.specs(inputs, attrs, target)
        if target and self.may_time_out(inputs[0], target):
            dtype = name_of(inputs[0].dtype)
            text = (
                f"{self}: {target} may time out on more than {self.time_out_sizes[dtype]:,} {dtype} elements"
            )
            warnings.warn(text, DeviceLimitWarning, stacklevel=3)
        return specs

    def check_outputs(self, outputs: Sequence[Tensor], specs: Sequence[Spec], target: str | None) -> None:
        for name, out, spec in zip(self.signature.outputs, outputs, specs):
            if self.signature.casts_output:
                if out.dtype != spec.dtype:
                    support = (self.like or self).support
                    validation.require_dtype(self.name, name, out, support, target, Rule.OUT_DTYPE)
            else:
                validation.require_result_dtype(self.name, name, out, spec)
            validation.require_result_shape(self.name, name, out, spec)

    def validate(
        self, inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs, target: str | None
    ) -> None:
        """Phase one: everything that shapes, dtypes and strides decide."""
        self.check_outputs(outputs, self.plan(inputs, attrs, target), target)
        for name, out in zip(self.signature.outputs, outputs):
            validation.require_writable(self.name, name, out)
        if len(outputs) == 2 and share_memory(*outputs):
            names = " and ".join(self.signature.outputs)
            raise OpError(self.name, Rule.OVERLAP, f"{names} share memory, but each needs its own")

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
        """Phase two: read the data and fill the outputs."""
        self.check_data(self, inputs, attrs)
        self.compute([x.copy() if self._is_overwritten(x, outputs) else x for x in inputs], outputs, attrs)

    def _is_overwritten(self, x: Array, outputs: Sequence[Array]) -> bool:
        """Whether writing one block could change what a later block reads from `x`."""
        safe_in_place = self.kind == "elementwise"
        return any(share_memory(x, out) and not (safe_in_place and same_view(x, out)) for out in outputs)

    def goldens(self, inputs: Sequence[Array], specs: Sequence[Spec], attrs: Attrs) -> list[Array]:
        """The results of a validated call, in new C-ordered arrays."""
        self.check_data(self, inputs, attrs)
        outputs = [np.empty(shape, dtype) for dtype, shape in specs]
        self.compute(inputs, outputs, attrs)
        return outputs

    @in_default_float_mode
    def compute(self, inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
        if outputs[0].size == 0:
            return
        if self.fast and (inputs[0].size > SMALL or outputs[0].size > SMALL or self.proof):
            self.fast(inputs, outputs, attrs)
            return
        with np.errstate(all="ignore"):  # signalling NaNs
            results = self.definition(*inputs, **attrs)
        for out, result in zip(outputs, results if len(outputs) > 1 else [results]):
            out[...] = result
