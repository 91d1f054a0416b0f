"""The record that describes an op, and the two phases that every call goes through."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base import targets, validation
from .._base.dtypes import Array
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, Tensor, as_array, as_output, same_view, share_memory

#: Attributes and options by name.
Attrs = Mapping[str, Any]


def plain_name(name: str) -> str:
    """A name without its letter case and separators."""
    return "".join(filter(str.isalnum, name.lower()))


@dataclass(frozen=True)
class Op:
    name: str
    #: The aclnn name, and its arguments in the C header: inputs, then attributes, then outputs.
    api: str
    header: tuple[str, ...]
    #: Whether CANN has a kernel of this name, or only builds the API from other kernels.
    has_kernel: bool
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    support: targets.Support
    #: (op, inputs, attrs, target) -> output specs. Reads no data.
    infer: Callable[[str, Sequence[Tensor], Attrs, str | None], tuple[Spec, ...]]
    #: (inputs, outputs, attrs). Cannot fail.
    compute: Callable[[Sequence[Array], Sequence[Array], Attrs], None]
    #: (inputs, attrs). Refuses inputs that have no result, before anything is written.
    admit: Callable[[Sequence[Array], Attrs], None] | None = None
    #: Defaults of what a kernel is given (None: no default), and of what only the reference is.
    attributes: Attrs = field(default_factory=dict)
    options: Attrs = field(default_factory=dict)
    elementwise: bool = False
    in_place: bool = False
    #: Whether `out` may have any dtype that an input may have.
    any_out_dtype: bool = False

    @property
    def tensor_count(self) -> int:
        """The tensors in the C header, where one that is changed in place stands once."""
        return len(self.header) - len(self.attributes)

    def with_defaults(self, attrs: Attrs) -> dict[str, Any]:
        known = {**self.attributes, **self.options}
        for name in attrs:
            if name not in known:
                takes = ", ".join(known) or "nothing but tensors"
                raise OpError(self.name, Rule.ARGUMENT, f"{name} does not apply; this op takes {takes}")
        return {**known, **attrs}

    def attribute_named(self, spelling: str) -> str | None:
        """Our name for an attribute that TTK, ATK or the C header spells its own way."""
        return next((name for name in self.attributes if plain_name(name) == plain_name(spelling)), None)

    def as_inputs(self, tensors: Sequence[Any]) -> list[Array]:
        return [as_array(self.name, name, x) for name, x in zip(self.inputs, tensors)]

    def specs(self, inputs: Sequence[Tensor], attrs: Attrs, target: Any = None) -> tuple[Spec, ...]:
        """The dtypes and shapes of the results, for a caller that may leave out attributes."""
        return self.infer(self.name, inputs, self.with_defaults(attrs), targets.resolve(self.name, target))

    def check_results(self, outputs: Sequence[Tensor], specs: Sequence[Spec], target: str | None) -> None:
        """Hold outputs to the dtypes and shapes that `infer` gave."""
        for name, out, spec in zip(self.outputs, outputs, specs):
            if self.any_out_dtype:
                validation.require_dtype(self.name, name, out, self.support, target, Rule.OUT_DTYPE)
            else:
                validation.require_result_dtype(self.name, name, out, spec)
            validation.require_result_shape(self.name, name, out, spec)

    def validate(self, inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs, target: Any) -> None:
        """Phase one: everything that shapes, dtypes and strides decide."""
        target = targets.resolve(self.name, target)
        specs = self.infer(self.name, inputs, attrs, target)
        if not self.in_place:
            self.check_results(outputs, specs, target)
        for name, out in zip(self.outputs, outputs):
            validation.require_writable(self.name, name, out)
        if len(outputs) == 2 and share_memory(*outputs):
            names = " and ".join(self.outputs)
            raise OpError(self.name, Rule.OVERLAP, f"{names} share memory, but each needs its own")

    def execute(self, inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
        """Phase two: read the data and fill the outputs."""
        if self.admit:
            self.admit(inputs, attrs)
        self.compute([x.copy() if self._clobbered(x, outputs) else x for x in inputs], outputs, attrs)

    def _clobbered(self, x: Array, outputs: Sequence[Array]) -> bool:
        """Whether writing one block could change what a later block reads from `x`."""
        return any(share_memory(x, out) and not (self.elementwise and same_view(x, out)) for out in outputs)

    def goldens(self, inputs: Sequence[Array], specs: Sequence[Spec], attrs: Attrs) -> list[Array]:
        """The results of a validated call, in new C-ordered arrays."""
        if self.admit:
            self.admit(inputs, attrs)
        outputs = [np.empty(shape, dtype) for dtype, shape in specs]
        self.compute(inputs, outputs, attrs)
        return outputs

    def call(self, tensors: Sequence[Any], attrs: Attrs, out: Any = None, target: Any = None) -> list[Array]:
        """Both phases, into `out` or into new C-ordered arrays."""
        inputs = self.as_inputs(tensors)
        if out is None:
            specs = self.infer(self.name, inputs, attrs, targets.resolve(self.name, target))
            return self.goldens(inputs, specs, attrs)
        given = (out,) if len(self.outputs) == 1 else out
        if not isinstance(given, (tuple, list)) or len(given) != len(self.outputs):
            names = ", ".join(self.outputs)
            raise OpError(self.name, Rule.ARGUMENT, f"out is a {type(out).__name__}, not a pair ({names})")
        outputs = [as_output(self.name, name, tensor) for name, tensor in zip(self.outputs, given)]
        self.validate(inputs, outputs, attrs, target)
        self.execute(inputs, outputs, attrs)
        return [mine if isinstance(mine, np.ndarray) else view for mine, view in zip(given, outputs)]
