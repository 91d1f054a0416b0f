"""The record that describes an op, and the two phases that every call goes through."""

from __future__ import annotations

import warnings
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._base import targets, validation
from .._base.dtypes import INTEGERS, Array, DType, Shape, name_of
from .._base.errors import DeviceLimitWarning, OpError, Rule
from .._base.float_mode import in_default_float_mode
from .._base.tensors import Spec, Tensor, as_array, as_output, same_view, share_memory
from .._fast import blocks
from .attributes import Attrs
from .data_rules import refuse_bad_data
from .matching import Form, dtype_of, match
from .parts import Call, Parts
from .signature import Signature

#: A call in which no tensor has more elements than this is computed by the plain definition.
SMALL = 128
#: `unchecked` for an op that the vendor has for complex numbers too.
TAKES_COMPLEX = {Rule.DTYPE: ("complex64",)}


class Proof(NamedTuple):
    """A way to judge a result without computing the right one."""

    #: (call, exact) -> which elements of each output are wrong.
    wrong: Callable[[Call, bool], Sequence[Array]]
    #: (call) -> how many positions along the free axes to judge at once.
    block_size: Callable[[Call], int]


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """An op. Calling it gives the validated golden. It needs a `definition` or a `fill`."""

    name: str
    contract: str | None
    api: str
    signature: Signature
    #: The dtypes of its data on each target.
    support: targets.Support
    #: (*inputs, **attrs) -> the results, in plain numpy. A large call is cut into parts for it.
    definition: Callable[..., Any] | None = None
    #: A quicker way for all but small calls. It writes the results into the call's outputs.
    fill: Callable[[Call], None] | None = None
    #: The same as `support`, for each input of coordinates, and each output that may have other dtypes.
    tensor_support: Mapping[str, targets.Support] = field(default_factory=dict)
    #: (op's name, inputs, attrs, form, target). Refuses what the vendor rules out beyond the signature.
    rules: Callable[[str, Sequence[Tensor], Attrs, Form, str | None], None] | None = None
    #: (op's name, call). Refuses inputs that have no result.
    check_data: Callable[[str, Call], None] = refuse_bad_data
    proof: Proof | None = None
    #: (call, exact) -> whether its data has a result and its outputs are right, by a quick check.
    #: It is given no empty tensor. After a false, `check_data` and the golden say what is wrong.
    is_right: Callable[[Call, bool], bool] | None = None
    #: Wrong definitions that kernels are known to follow, by the words that name each as a cause.
    #: A tuple has the ways in which one mistake is made.
    mistakes: Mapping[str, Callable[..., Any] | tuple[Callable[..., Any], ...]] = field(default_factory=dict)
    #: (a row's length, attrs) -> the place in the sorted row at which a hard value tests the op.
    deciding_place: Callable[[int, Attrs], int] | None = None
    #: For each target, more words of `without` that its kernels of this op need not take.
    ruled_out: Mapping[str | None, tuple[str, ...]] = field(default_factory=dict)
    #: For a name, what its size counts and where, as in "3 elements in a slice".
    size_words: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    #: What CANN's kernel of this name takes. For anything else, the aclnn API casts or uses other kernels.
    kernel_dtypes: tuple[str, ...] = ()
    #: (tensor's name, dtype) -> whether an Ascend kernel need not take that tensor with strides.
    dense_on_ascend: Callable[[str, DType], bool] = lambda name, dtype: False
    #: For each dtype, the number of elements past which an Ascend device may time out.
    time_out_sizes: Mapping[str, int] = field(default_factory=dict)
    #: For a rule, the tensors or dtypes with which the vendor's own code lets a call break it.
    unchecked: Mapping[Rule, tuple[str, ...]] = field(default_factory=dict)
    is_built_in: bool = True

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
        signature, by_position = self.signature, self.signature.by_position
        out = keywords.pop("out", None) if signature.outs else None
        if keywords or not len(signature.inputs) <= len(args) <= len(by_position):
            given = vars(self)["__signature__"].bind(*args, **keywords).arguments
        else:  # `bind` would take longer than a small call
            given = dict(zip(by_position, args))
        tensors = list(map(given.pop, signature.inputs))
        call = self.plan(self.as_inputs(tensors), given, target := targets.resolve(self.name, target))
        if out is None and signature.outs == signature.outputs:
            results = self.goldens(call)
        else:
            named = dict(zip(signature.inputs, tensors), **self._by_name(out, call.form))
            results = [named[name] for name in signature.outputs]
            self.execute(call := self.with_outputs(call, results, target))
            # A torch tensor comes back as itself only if it is changed in place.
            results = [
                mine if name in signature.inputs or isinstance(mine, np.ndarray) else view
                for name, mine, view in zip(signature.outputs, results, call.outputs)
            ]
        return results[0] if len(results) == 1 else _results(signature.outputs, results)

    def _by_name(self, out: Any, form: Form) -> dict[str, Any]:
        """The tensors of `out`, or new ones."""
        names = self.signature.outs
        if out is None and names:
            specs = dict(zip(self.signature.outputs, form.outputs))
            return {name: np.empty(specs[name].shape, specs[name].dtype) for name in names}
        if len(names) > 1 and not (isinstance(out, (tuple, list)) and len(out) == len(names)):
            detail = f"out is a {type(out).__name__}, not {'a pair' if len(names) == 2 else 'a tuple'}"
            raise OpError(self.name, Rule.ARGUMENT, f"{detail} ({', '.join(names)})")
        return dict(zip(names, out if len(names) > 1 else [out]))

    def as_inputs(self, tensors: Sequence[Any]) -> list[Array]:
        return [as_array(self.name, name, x) for name, x in zip(self.signature.inputs, tensors)]

    def checked(self, attrs: Attrs) -> dict[str, Any]:
        """All attributes and options, each in its plain form."""
        signature = self.signature
        every = {**signature.attributes, **signature.options, **attrs}
        for name, value in every.items():
            if name not in signature.types:
                takes = ", ".join(signature.types) or "nothing but tensors"
                raise OpError(self.name, Rule.ARGUMENT, f"{name} does not apply; this op takes {takes}")
            try:
                every[name] = signature.types[name].plain(value)
            except (ValueError, TypeError):
                detail = f"{name}={value!r} is not {signature.types[name].value}"
                raise OpError(self.name, Rule.ARGUMENT, detail) from None
        return every

    def bind(self, inputs: Sequence[Any], attrs: Attrs, target: str | None = None) -> Call:
        """The call, if the rules allow it. They read no data, so the inputs may be specs."""
        attrs = self.checked(attrs)
        form = _form(self, target, tuple(attrs.items()), *[(x.dtype, x.shape) for x in inputs])
        if self.rules and target:
            self.rules(self.name, inputs, attrs, form, target)
        return Call(self.signature, form, inputs, attrs)

    def plan(self, inputs: Sequence[Any], attrs: Attrs, target: str | None) -> Call:
        """`bind` for a call that is about to be made."""
        call = self.bind(inputs, attrs, target)
        if target and self.may_time_out(inputs[0], target):
            dtype = name_of(inputs[0].dtype)
            text = (
                f"{self}: {target} may time out on more than {self.time_out_sizes[dtype]:,} {dtype} elements"
            )
            warnings.warn(text, DeviceLimitWarning, stacklevel=3)
        return call

    def may_time_out(self, x: Tensor, target: str | None) -> bool:
        return target in targets.ASCEND and x.size > self.time_out_sizes.get(name_of(x.dtype), x.size)

    def parse_index_dtype(self, spelling: Any, target: str | None) -> DType | None:
        """The dtype that a kernel states for its indices or positions."""
        if spelling is None:
            return None
        if not (self.signature.indexes or self.signature.positions):
            raise OpError(
                self.name, Rule.ARGUMENT, "index_dtype does not apply, since this op has no indices"
            )
        dtype = validation.parse_dtype(self.name, spelling)
        for support in [self.tensor_support[name] for name in self.signature.indexes] or [{target: INTEGERS}]:
            validation.require_dtype(self.name, "index_dtype", Spec(dtype, ()), support, target)
        return dtype

    def output_specs(
        self, form: Form, index_dtype: DType | None = None, others: Attrs | None = None
    ) -> tuple[Spec, ...]:
        """For a kernel that has its own dtype for positions, or `others` for the outputs of those names."""
        own = dict.fromkeys(self.signature.positions, index_dtype) if index_dtype else {}
        own.update(others or {})
        return tuple(
            Spec(own.get(name, x.dtype), x.shape) for name, x in zip(self.signature.outputs, form.outputs)
        )

    def check_outputs(self, outputs: Sequence[Tensor], specs: Sequence[Spec], target: str | None) -> None:
        for name, out, spec in zip(self.signature.outputs, outputs, specs):
            if name in self.tensor_support and out.dtype != spec.dtype:
                validation.require_dtype(
                    self.name, name, out, self.tensor_support[name], target, Rule.OUT_DTYPE
                )
            else:
                validation.require_same_dtype(self.name, name, out, spec.dtype, Rule.OUT_DTYPE)
            validation.require_result_shape(self.name, name, out, spec)

    def with_outputs(self, call: Call, tensors: Sequence[Any], target: str | None) -> Call:
        """The end of phase one, which is everything that shapes, dtypes and strides decide."""
        outputs = {name: as_output(self.name, name, x) for name, x in zip(self.signature.outputs, tensors)}
        self.check_outputs(list(outputs.values()), call.form.outputs, target)
        for name, out in outputs.items():
            validation.require_writable(self.name, name, out)
        for one, other in combinations(outputs, 2):
            if share_memory(outputs[one], outputs[other]):
                raise OpError(
                    self.name, Rule.OVERLAP, f"{one} and {other} share memory, but each needs its own"
                )
        return Call(call.signature, call.form, call.inputs, call.attrs, list(outputs.values()))

    def execute(self, call: Call) -> None:
        """Phase two: read the data and fill the outputs."""
        self.check_data(self.name, call)
        inputs = [
            x.copy() if _is_overwritten(call, name, x) else x
            for name, x in zip(self.signature.inputs, call.inputs)
        ]
        self.compute(Call(call.signature, call.form, inputs, call.attrs, call.outputs))

    def goldens(self, call: Call, specs: Sequence[Spec] = ()) -> list[Array]:
        """The results, in new C-ordered arrays."""
        self.check_data(self.name, call)
        return self.computed(call, specs or call.form.outputs)

    def computed(self, call: Call, specs: Sequence[Tensor]) -> list[Array]:
        """`goldens` for a call whose data has been checked, or for a part of one."""
        outputs = [np.empty(x.shape, x.dtype) for x in specs]
        self.compute(Call(call.signature, call.form, call.inputs, call.attrs, outputs))
        return outputs

    @in_default_float_mode
    def compute(self, call: Call) -> None:
        largest = max([out.size for out in call.outputs])
        if self.definition and 0 < largest <= SMALL and call.inputs[0].size <= SMALL:
            self._fill_by_definition(call)
        elif largest and self.fill:
            self.fill(call)
        elif largest:
            parts = Parts(call)
            blocks.each(
                lambda block: self._fill_by_definition(parts[block]), parts.blocks(blocks.capacity(8))
            )

    def _fill_by_definition(self, call: Call) -> None:
        for out, result in zip(call.outputs, self._by_definition(call)):
            blocks.copy(result, out)

    def _by_definition(self, call: Call) -> list[Array]:
        assert self.definition
        with np.errstate(all="ignore"):  # signalling NaNs
            results = self.definition(*call.inputs, **call.attrs)
        return [np.asarray(x) for x in (results if isinstance(results, tuple) else [results])]

    def expected(self, part: Call) -> list[Array]:
        """`computed` for a part under judgement. It may give views of the inputs, and so saves a copy."""
        if self.fill or not all(out.size for out in part.outputs):
            return self.computed(part, part.outputs)
        results = map(blocks.dense, self._by_definition(part))
        return [x.astype(out.dtype, copy=False) for x, out in zip(results, part.outputs)]


@lru_cache(maxsize=4096)  # matching takes longer than a small call
def _form(
    op: Op, target: str | None, attrs: tuple[tuple[str, Any], ...], *inputs: tuple[DType, Shape]
) -> Form:
    signature = op.signature
    specs = {name: Spec(*x) for name, x in zip(signature.inputs, inputs)}
    main = signature.data[0]
    validation.require_dtype(op.name, main, specs[main], op.support, target)
    for name, spec in specs.items():
        if name in signature.indexes:
            validation.require_dtype(op.name, name, spec, op.tensor_support[name], target)
        else:
            wanted = dtype_of(signature, name, {**dict(attrs), "dtype": specs[main].dtype})
            validation.require_same_dtype(op.name, name, spec, wanted, Rule.DTYPE)
    return match(op.name, signature, list(specs.values()), dict(attrs), targets.highest_rank(target))


def _is_overwritten(call: Call, name: str, x: Array) -> bool:
    """Whether writing one block could change what a later block reads from `x`."""
    labels, stays = call.form.labels, not call.signature.source
    return any(
        share_memory(x, out)
        and not (stays and labels[name] == labels[output] and (x is out or same_view(x, out)))
        for output, out in zip(call.signature.outputs, call.outputs)
    )


@cache
def _results_type(names: tuple[str, ...]) -> Any:
    def reduced(results: Any) -> Any:  # pickle cannot find this class by its name
        return _results, (names, list(results))

    return type("Results", (namedtuple("Results", names, rename=True),), {"__reduce__": reduced})


def _results(names: tuple[str, ...], tensors: Sequence[Any]) -> Any:
    return _results_type(names)(*tensors)
