"""Calls that a kernel's host side must refuse. Each breaks one rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from ..._base import dtypes, targets, validation
from ..._base.dtypes import Array
from ..._base.errors import ACLNN_SUCCESS, OpError, Rule
from ..._base.tensors import Spec
from ..._ops import find_op
from ..._ops.attributes import Attrs
from ..._ops.op import Op
from .._report import Outcome, Report, failure
from .breaking import Specs, changes
from .case import Case
from .drawing import Dealer, Drawing, Wish
from .inputs import build
from .limits import Limits
from .sequence import sequence
from .sizing import sized, ways_to_read, with_dtypes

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
        """Without any that the op changes in place."""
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
            return Report(Outcome.PASSED, f"{self.id}: refused with status {status}")
        demand = " or ".join(map(str, right)) if self.status_is_documented else "any status but 0"
        cause = "an invalid call got the wrong status" if is_refusal else "an invalid call was accepted"
        return failure(
            Outcome.WRONG_STATUS, self.id, cause, f"got status {status!r}, but [{self.rule}] demands {demand}"
        )


def invalid_cases(op: str | Op, *, target: str | None = targets.DEFAULT_CHIP) -> list[InvalidCase]:
    """Calls for each rule that the vendor's host code enforces, and for no other."""
    op = find_op(op)
    return invalid_within(op, Limits(target).in_force(op))


def invalid_within(op: Op, limits: Limits) -> list[InvalidCase]:
    """Each is a valid call within the limits, with one thing made wrong. The op names the rule."""
    valid, found = _valid_call(op, limits), []
    for label, tensors, changed, subject in changes(valid) if valid else ():
        assert valid
        specs, attrs = {**valid.tensors, **tensors}, {**valid.attrs, **changed}
        if (rule := _broken_rule(valid, specs, attrs)) and subject not in op.unchecked.get(Rule(rule), ()):
            in_order = [specs[name] for name in op.signature.tensors]
            is_documented = _is_documented(valid, rule, specs)
            found.append(InvalidCase(op, f"{op}-{rule}-{label}", rule, in_order, attrs, is_documented))
    return list({case.id: case for case in found}.values())


def _valid_call(op: Op, limits: Limits) -> Case | None:
    """On a small tensor: along its last axis, or with the shortest tuples, and with the flags off."""
    signature, drawing = op.signature, Drawing(Case(op, build, limits), Dealer(0))
    dtype = max(limits.dtypes, key=lambda each: (each == "float32", dtypes.is_float(each)))
    ways = list(ways_to_read(signature, (2, 3, 4)))[:: -1 if signature.axes else 1]
    template = with_dtypes(drawing.template, dtype, drawing.index_dtypes[-1])

    def pick(name: str, allowed: Sequence[Any]) -> Any:
        return allowed[0 if name in signature.axes or len(allowed) < 3 else 2]

    plain = (
        sized(template, drawing.all_lengths(Wish(lengths, short=37)), pick, {}) for lengths in [*ways, {}]
    )
    return next(filter(None, chain(plain, sequence(drawing.template))), None)


def _broken_rule(valid: Case, specs: Specs, attrs: Attrs) -> str | None:
    op, target = valid.op, valid.limits.target
    present = {name: spec for name, spec in specs.items() if spec}
    if len(present) < len(specs):
        return Rule.MISSING.value
    try:
        form = op.bind([present[name] for name in op.signature.inputs], attrs, target).form
        outputs = [present[name] for name in op.signature.outputs]
        op.check_outputs(outputs, op.output_specs(form, valid.limits.index_dtype), target)
    except OpError as error:
        return error.rule if error.rule != Rule.DEFINITION else None
    return None


def _is_documented(valid: Case, rule: str, specs: Specs) -> bool:
    """The vendor gives a status for little that concerns indices, or the rank of an op along an axis."""
    indexes = [(specs[name], valid.tensors[name]) for name in valid.op.signature.indexes]
    if rule == Rule.RANK:
        return not valid.op.signature.axes and all(spec and spec.shape for spec, _ in indexes)
    is_unusual = rule in (Rule.BF16_AXIS, Rule.SHAPE) or (rule == Rule.OUT_SHAPE and bool(indexes))
    return not is_unusual and all(spec == usual for spec, usual in indexes)
