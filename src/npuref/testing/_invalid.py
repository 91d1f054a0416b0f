"""Calls that a kernel's host side must refuse. Each breaks one rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import dtypes, targets
from .._base.dtypes import Array, DType, name_of
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, shape_text
from .case import choose_dtypes
from .families import find_family
from .family import Family, Refusal


@dataclass(frozen=True, repr=False, eq=False)
class InvalidCase:
    op: str
    id: str
    rule: str
    status: int
    #: None stands for a missing tensor. An op that works in place has no outputs.
    inputs: list[Array | None]
    attrs: dict[str, Any]
    outputs: list[Array | None]

    def __repr__(self) -> str:
        return self.id

    @property
    def args(self) -> list[Any]:
        """The arguments of phase one, in the order of the C header."""
        return [*self.inputs, *self.attrs.values(), *self.outputs]

    def check(self, phase_one: Callable[..., Any]) -> None:
        """Raise AssertionError unless `phase_one(*args)` gives `status`, alone or last in a tuple."""
        __tracebackhide__ = True
        answer = phase_one(*self.args)
        status = answer[-1] if isinstance(answer, tuple) else answer
        if status != self.status:
            raise AssertionError(f"{self.id}: got status {status!r}, but [{self.rule}] demands {self.status}")


def invalid_cases(op: str, *, target: str | None = targets.DEFAULT_CHIP) -> list[InvalidCase]:
    """Calls for each rule that the vendor documents a status for and enforces, and for no other."""
    family = find_family(op)
    target = targets.resolve(op, target)
    dtype = choose_dtypes(family.op, target, "float32")[0]

    def tensors(specs: Sequence[Spec | None]) -> list[Array | None]:
        return [None if spec is None else np.zeros(spec.shape, spec.dtype) for spec in specs]

    return [
        InvalidCase(
            op,
            f"{op}-{rule.value}-{label}",
            rule.value,
            OpError(op, rule, "").status,
            tensors(inputs),
            dict(attrs),
            [] if family.op.in_place else tensors(outputs),
        )
        for rule, label, inputs, attrs, outputs in (
            *_common_refusals(family, dtype, target),
            *family.refusals(dtype, target),
        )
    ]


def _common_refusals(family: Family, dtype: DType, target: str | None) -> Iterator[Refusal]:
    """A valid call, with one thing at a time made wrong."""
    op, supported = family.op, family.op.support[target]
    inputs, attrs = family.sketch(dtype, target, lambda low, high: max(low, 0), lambda low, high: (2, 3, 4))
    outputs = op.specs(inputs, attrs)

    def but(specs: Sequence[Spec], position: int, spec: Spec | None) -> list[Spec | None]:
        return [*specs[:position], spec, *specs[position + 1 :]]

    for position, name in enumerate(op.inputs):
        yield Refusal(Rule.MISSING, name, but(inputs, position, None), attrs, outputs)
    lacking = [dtypes.parse(name) for name in dtypes.ALL if name not in supported] + [np.dtype(np.complex64)]
    for other in lacking:
        partners = [Spec(other, out.shape) if out.dtype == dtype else out for out in outputs]
        yield Refusal(
            Rule.DTYPE, name_of(other), but(inputs, 0, Spec(other, inputs[0].shape)), attrs, partners
        )

    for position, (name, out) in enumerate(() if op.in_place else zip(op.outputs, outputs)):
        yield Refusal(Rule.MISSING, name, inputs, attrs, but(outputs, position, None))
        for other in lacking if op.any_out_dtype else map(dtypes.parse, ("float16", "int32")):
            wrong = but(outputs, position, Spec(other, out.shape))
            yield Refusal(Rule.OUT_DTYPE, f"{name}-{name_of(other)}", inputs, attrs, wrong)
        *front, last = out.shape
        shapes = [(*front, last + 1), (*front, 1), (out.size,), out.shape[::-1]]
        shapes += [(1, *out.shape)] if len(out.shape) < 5 else []  # within the rank limit of every target
        for shape in shapes:
            wrong = but(outputs, position, Spec(out.dtype, shape))
            yield Refusal(Rule.OUT_SHAPE, f"{name}-{shape_text(shape)}", inputs, attrs, wrong)
