"""Calls that a kernel's host side must refuse. Each breaks one rule."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, ClassVar, Optional

import numpy as np

from ..._base import dtypes, targets, validation
from ..._base.dtypes import Array
from ..._base.errors import ACLNN_SUCCESS, OpError, Rule
from ..._base.tensors import Spec, shape_text
from ..._ops import find_op
from ..._ops.attributes import Attrs
from ..._ops.matching import Lengths, shape_of
from ..._ops.op import Op
from ..._ops.roles import Axis
from .._report import Outcome, Report, failure
from .case import Case
from .drawing import Dealer, Drawing, Wish
from .inputs import build
from .limits import Limits
from .sequence import sequence
from .sizing import sized, ways_to_read, with_dtypes

#: The tensors by name. None stands for a missing one.
Specs = Mapping[str, Optional[Spec]]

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
    valid, found = _valid_call(op, limits), {}
    for label, specs, attrs in _breaking(valid) if valid else ():
        assert valid
        attrs = {**valid.attrs, **attrs}
        if rule := _broken_rule(valid, specs, attrs):
            name = f"{op}-{rule}-{label}"
            tensors = [specs[tensor] for tensor in op.signature.tensors]
            found[name] = InvalidCase(op, name, rule, tensors, attrs, _is_documented(op, rule, specs, valid))
    return list(found.values())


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


def _breaking(valid: Case) -> Iterator[tuple[str, Specs, Attrs]]:
    """A label, the tensors and the changed attributes, for each call that may be invalid."""
    op, signature, specs, lengths = valid.op, valid.op.signature, valid.tensors, valid.form.lengths
    target = valid.limits.target

    def retyped(names: Iterable[str], dtype: str) -> Specs:
        other = np.dtype(np.complex64) if dtype == "complex64" else dtypes.parse(dtype)
        return specs | {name: Spec(other, specs[name].shape) for name in names}

    def reshaped(changed: Lengths) -> Specs:
        every = {**{name: (value,) for name, value in valid.attrs.items()}, **lengths, **changed}
        return {
            name: Spec(spec.dtype, shape_of(valid.form.words[name], every)) for name, spec in specs.items()
        }

    for name in signature.tensors:
        yield name, {**specs, name: None}, {}
    # An op of the user's may take more than the dtypes that it is tested on.
    lacking = [
        *(name for name in dtypes.ALL if name not in op.support[target] and op.is_built_in),
        "complex64",
    ]
    of_the_data = [
        name
        for name, role in signature.tensor_roles.items()
        if role.dtype is None and name not in (*signature.indexes, *signature.positions)
    ]
    for dtype in lacking:
        yield dtype, retyped(of_the_data, dtype), {}
    for name in signature.tensors:
        others = (
            dtypes.ALL
            if name in signature.indexes
            else lacking
            if name in op.tensor_support
            else ("float16", "int32")
        )
        for dtype in others if name != signature.data[0] else ():
            yield f"{name}-{dtype}", retyped([name], dtype), {}

    for name in (
        name for name in signature.tensors if name != signature.data[0] and name not in signature.indexes
    ):
        shape = specs[name].shape
        *front, last = shape or (1,)
        for other in (
            ((*front, last + 1), (*front, 1), (specs[name].size,), shape[::-1], (1, *shape)) if shape else ()
        ):
            yield f"{name}-{shape_text(other)}", {**specs, name: Spec(specs[name].dtype, other)}, {}
    for name in signature.inputs:
        for star in [each for each in signature.names_in(name) if each in signature.stars][-1:]:
            ones = (1,) * (targets.highest_rank(target) + 1 - len(specs[name].shape))
            yield (
                "rank9" if len(signature.inputs) == 1 else name,
                reshaped({star: (*lengths[star], *ones)}),
                {},
            )

    for name, index in signature.indexes.items():
        if index.into in signature.stars:
            table = signature.input_with(index.into)
            matrix = reshaped(
                {
                    **dict.fromkeys(signature.stars.intersection(signature.names_in(table)), ()),
                    index.into: (2, 3),
                }
            )
            dtype_of_it, batch = specs[name].dtype, specs[name].shape[:-1]
            yield f"scalar-{name}", {**matrix, name: Spec(dtype_of_it, ())}, {}
            for depth in (0, 3):
                yield str(depth), {**matrix, name: Spec(dtype_of_it, (*batch, depth))}, {}
    for name, axis in signature.axes.items():
        yield from _breaking_an_axis(valid, name, axis, reshaped)


def _breaking_an_axis(
    valid: Case, name: str, axis: Axis, reshaped: Callable[[Lengths], Specs]
) -> Iterator[tuple[str, Specs, Attrs]]:
    signature, target = valid.op.signature, valid.limits.target
    names = signature.names_in(signature.input_with(axis.name))
    no_axes = dict.fromkeys(signature.stars.intersection(names), ())
    square: Lengths = {**no_axes, names[0]: (4,), axis.name: (4,)}
    scalar: Lengths = {**no_axes, axis.name: ()}
    for lengths in [square, scalar] if axis.scalar else [square]:
        specs = reshaped(lengths)
        rank = len(specs[signature.input_with(axis.name)].shape)  # type: ignore[union-attr]
        for dim in (max(rank, 1), -max(rank, 1) - 1, *[2**32] * bool(rank)):
            yield f"{name}{dim}-of-rank{rank}", specs, {name: dim}
    # The vendor's own ops refuse some dtypes along an axis of length 1.
    for dtype, dim in product(valid.op.support[target] * valid.op.is_built_in, (1, -1)):
        specs = reshaped({**square, axis.name: (1,)})
        same = {
            each: Spec(dtypes.parse(dtype), x.shape)
            for each, x in specs.items()
            if x and x.dtype == valid.dtype
        }
        yield f"{name}{dim}", {**specs, **same}, {name: dim}


def _broken_rule(valid: Case, specs: Specs, attrs: Attrs) -> str | None:
    op, target = valid.op, valid.limits.target
    present = {name: spec for name, spec in specs.items() if spec}
    if len(present) < len(specs):
        return Rule.MISSING.value
    try:
        form = op.bind([present[name] for name in op.signature.inputs], attrs, target).form
        op.check_outputs(
            [present[name] for name in op.signature.outputs],
            op.output_specs(form, valid.limits.index_dtype),
            target,
        )
    except OpError as error:
        return error.rule if error.rule != Rule.DEFINITION else None
    return None


def _is_documented(op: Op, rule: str, specs: Specs, valid: Case) -> bool:
    """The vendor gives a status for little that concerns indices, or the rank of an op along an axis."""
    indexes = [(specs[name], valid.tensors[name]) for name in op.signature.indexes]
    if rule == Rule.RANK:
        return not op.signature.axes and all(spec and spec.shape for spec, _ in indexes)
    is_unusual = rule in (Rule.BF16_AXIS, Rule.SHAPE) or (rule == Rule.OUT_SHAPE and bool(indexes))
    return not is_unusual and all(spec == usual for spec, usual in indexes)
