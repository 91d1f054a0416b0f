"""Calls that a kernel's host side must refuse. Each breaks one rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, DType, Shape, name_of
from .._base.errors import ACLNN_SUCCESS, OpError, Rule
from .._base.tensors import Spec, shape_text
from .._ops import find_op
from .._ops.op import Op
from .._ops.signature import Attrs
from ._case import Case
from ._fitting import fitted
from ._kinds import cases_of
from ._limits import Limits, make_limits
from ._report import Report, failure

_RANK_9 = (2, *(1,) * 7, 3)
# In an API that msopgen generates, only the user's tiling function checks shapes and attributes.
_TILING_REFUSED = 561002
_CHECKED_BEFORE_TILING = (Rule.MISSING, Rule.DTYPE, Rule.OUT_DTYPE)


@dataclass(frozen=True, repr=False, eq=False)
class InvalidCase:
    op: Op
    id: str
    rule: str
    #: Of the inputs and then the outputs. None stands for a missing tensor.
    specs: Sequence[Spec | None]
    attrs: Attrs
    #: If the vendor documents none, any status but success is right.
    status_is_documented: bool

    follows: ClassVar[bool] = False
    nbytes: ClassVar[int] = 0

    def __repr__(self) -> str:
        return self.id

    @property
    def status(self) -> int:
        return OpError(self.op.name, self.rule, "").status

    @property
    def _tensors(self) -> list[Array | None]:
        return [None if spec is None else np.zeros(spec.shape, spec.dtype) for spec in self.specs]

    @property
    def inputs(self) -> list[Array | None]:
        return self._tensors[: len(self.op.signature.inputs)]

    @property
    def outputs(self) -> list[Array | None]:
        """An op that works in place has none."""
        return self._tensors[len(self.op.signature.inputs) :]

    @property
    def args(self) -> list[Any]:
        """The arguments of phase one, in the order of the C header."""
        return self.op.signature.in_header_order(self._tensors, self.attrs)

    def check(self, phase_one: Callable[..., Any]) -> None:
        """Raise AssertionError unless `phase_one(*args)` gives the right status, alone or last in a tuple."""
        __tracebackhide__ = True
        answer = phase_one(*self.args)
        self.judge(answer[-1] if isinstance(answer, tuple) else answer).require()

    def judge(self, status: Any) -> Report:
        is_refusal = validation.is_integer(status) and status != ACLNN_SUCCESS
        right = [self.status] if self.rule in _CHECKED_BEFORE_TILING else [self.status, _TILING_REFUSED]
        if status in right or (is_refusal and not self.status_is_documented):
            return Report(True, f"{self.id}: refused with status {status}")
        demand = " or ".join(map(str, right)) if self.status_is_documented else "any status but 0"
        cause = "an invalid call got the wrong status" if is_refusal else "an invalid call was accepted"
        return failure(self.id, cause, f"got status {status!r}, but [{self.rule}] demands {demand}")


def invalid_cases(op: str | Op, *, target: str | None = targets.DEFAULT_CHIP) -> list[InvalidCase]:
    """Calls for each rule that the vendor's host code enforces, and for no other."""
    op = find_op(op)
    return invalid_within(op, make_limits(op, target))


def invalid_within(op: Op, limits: Limits) -> list[InvalidCase]:
    """Each is a valid call within the limits, with one thing made wrong."""
    kind = cases_of(op)
    dtype = max(limits.dtypes, key=lambda each: (each == "float32", dtypes.is_float(each)))
    x = Spec(dtype, limits.fit_shape((2, 3, 4)[3 - min(limits.max_rank, 3) :], dtype))
    drafts = kind.variants(Case(op, kind.build, limits), x)
    valid = next(filter(None, map(fitted, drafts)))
    return [*_common(valid), *_OF_KIND[op.kind](valid)]


def _invalid(
    valid: Case, rule: Rule, label: str, specs: Sequence[Spec | None], documented: bool = True, **attrs: Any
) -> InvalidCase:
    op, name = valid.op, f"{valid.op}-{rule.value}-{label}"
    return InvalidCase(
        op, name, rule.value, specs[: len(op.signature.tensors)], valid.attrs | attrs, documented
    )


def _common(valid: Case) -> Iterator[InvalidCase]:
    op, signature = valid.op, valid.op.signature
    specs = [*valid.specs, *valid.output_specs]
    is_indexed = op.kind == "indexed"

    def but(position: int, spec: Spec | None) -> list[Spec | None]:
        return [*specs[:position], spec, *specs[position + 1 :]]

    for position, name in enumerate(signature.tensors):
        yield _invalid(valid, Rule.MISSING, name, but(position, None), not (is_indexed and position == 1))
    # An op of the user's may take more than the dtypes that it is tested on.
    supported = (op.like or op).support[valid.limits.target]
    lacking = [dtypes.parse(name) for name in dtypes.ALL if name not in supported and not op.like]
    lacking.append(np.dtype(np.complex64))
    for other in lacking:
        changed = [0] if signature.casts_output else [0, len(valid.specs)]
        retyped = [Spec(other, x.shape) if position in changed else x for position, x in enumerate(specs)]
        yield _invalid(valid, Rule.DTYPE, name_of(other), retyped)

    for position, name in list(enumerate(signature.tensors))[len(valid.specs) :]:
        out = specs[position]
        for other in lacking if signature.casts_output else map(dtypes.parse, ("float16", "int32")):
            if other != out.dtype:
                yield _invalid(
                    valid, Rule.OUT_DTYPE, f"{name}-{name_of(other)}", but(position, Spec(other, out.shape))
                )
        *front, last = out.shape or (1,)
        shapes = [(*front, last + 1), (*front, 1), (out.size,), out.shape[::-1], (1, *out.shape)]
        for shape in dict.fromkeys(shapes):
            if shape != out.shape and out.shape:
                wrong = but(position, Spec(out.dtype, shape))
                yield _invalid(valid, Rule.OUT_SHAPE, f"{name}-{shape_text(shape)}", wrong, not is_indexed)


def _of_elementwise(valid: Case) -> Iterator[InvalidCase]:
    yield _invalid(
        valid, Rule.RANK, "rank9", [Spec(x.dtype, _RANK_9) for x in valid.specs + valid.output_specs]
    )


def _of_axis(valid: Case) -> Iterator[InvalidCase]:
    def call(rule: Rule, label: str, x: Spec, dim: int, shape: Shape, documented: bool) -> InvalidCase:
        specs = [x, Spec(x.dtype, shape), Spec(valid.output_specs[1].dtype, shape)]
        return _invalid(valid, rule, label, specs, documented, dim=dim, keepdim=False)

    yield call(Rule.RANK, "rank9", Spec(valid.dtype, _RANK_9), 8, _RANK_9[:-1], False)
    for shape, dim in (((4, 4), 2), ((4, 4), -3), ((4, 4), 2**32), ((), 1), ((), -2)):
        yield call(Rule.DIM, f"dim{dim}-of-rank{len(shape)}", Spec(valid.dtype, shape), dim, shape[1:], True)
    op, target = valid.op, valid.limits.target
    if target in targets.ASCEND and "bfloat16" in op.support[target] and not op.like:
        for dim in (1, -1):
            yield call(Rule.BF16_AXIS, f"dim{dim}", Spec(dtypes.parse("bfloat16"), (4, 1)), dim, (4,), False)


def _of_indexed(valid: Case) -> Iterator[InvalidCase]:
    def call(rule: Rule, label: str, params: Shape, indices: Shape, out: Shape, index: DType) -> InvalidCase:
        specs = [Spec(valid.dtype, params), Spec(index, indices), Spec(valid.dtype, out)]
        return _invalid(valid, rule, label, specs, documented=rule is Rule.RANK and bool(indices))

    target, index = valid.limits.target, valid.specs[1].dtype
    ones = (1,) * (targets.highest_rank(target) - 1)
    yield call(Rule.RANK, "params", (2, 3, *ones), (4, 2), (4, *ones), index)
    yield call(Rule.RANK, "indices", (2, 3), (4, *ones, 2), (4, *ones), index)
    yield call(Rule.RANK, "scalar-indices", (2, 3), (), (3,), index)
    yield call(Rule.TUPLE_LENGTH, "0", (2, 3), (4, 0), (4, 2, 3), index)
    yield call(Rule.TUPLE_LENGTH, "3", (2, 3), (4, 3), (4,), index)
    for name in dtypes.ALL:
        if name not in valid.op.index_support[target]:
            yield call(Rule.DTYPE, f"indices-{name}", (2, 3), (4, 2), (4,), dtypes.parse(name))


_OF_KIND = {"elementwise": _of_elementwise, "axis": _of_axis, "indexed": _of_indexed}
