"""The verdict on a kernel's outputs: dtype and shape, and then bits, a block at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._base import targets, validation
from ..._base.dtypes import Array, DType, name_of
from ..._base.errors import OpError, Rule
from ..._base.float_mode import in_default_float_mode
from ..._base.tensors import as_array, share_memory
from ..._fast import blocks
from ..._ops import find_op
from ..._ops.attributes import Attrs
from ..._ops.define import described
from ..._ops.op import Op
from ..._ops.parts import Call, Parts
from ..._ops.roles import In, Out
from ..._ops.signature import Signature
from .._cases.case import Case
from .._clues import Variant
from .._report import Limit, Outcome, Report, failure
from .answer import Answer
from .evidence import small_inputs
from .explanation import explain
from .mismatches import Mismatches
from .mistakes import agreement
from .sample import Sample

_COMPARE = described("compare", Signature({"expected": In("*shape"), "actual": Out("*shape")}))


def check(
    op: str | Op,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    *,
    exact: bool = False,
    target: str | None = None,
    index_dtype: Any = None,
    title: str | None = None,
    **attrs: Any,
) -> Report:
    """Judge a kernel's `outputs` for `inputs` and the op's attributes, with no tolerance.

    `exact` demands the stable answer where values tie. `index_dtype` is that of the kernel's positions,
    if it is not int64. `title` heads the report. A call that is itself invalid raises OpError.
    """
    op = find_op(op)
    tensors, results = _listed(op, "inputs", inputs), _listed(op, "outputs", outputs)
    if len(tensors) != len(op.signature.inputs):
        detail = f"got {len(tensors)} inputs, but takes {', '.join(op.signature.inputs)}"
        raise OpError(op.name, Rule.ARGUMENT, detail)
    arrays, target = op.as_inputs(tensors), targets.resolve(op.name, target)
    for slot, (name, result) in enumerate(zip(op.signature.outputs, results)):
        if result is None:
            continue
        results[slot] = as_array(op.name, name, result)
        if any(share_memory(results[slot], x) for x in arrays):
            raise OpError(
                op.name,
                Rule.OVERLAP,
                f"the output {name} shares memory with an input, so it would be judged against itself; "
                "keep a copy of the input from before the kernel ran, and pass that",
            )
    if target:
        op.plan(arrays, attrs, target)
    positions = op.parse_index_dtype(index_dtype, target)
    return judge(op, title or op.name, arrays, results, attrs, exact=exact, index_dtype=positions)


def assert_matches(op: str | Op, inputs: Sequence[Any], outputs: Sequence[Any], **options: Any) -> None:
    """Like `check`, but raises AssertionError with the report."""
    __tracebackhide__ = True
    check(op, inputs, outputs, **options).require()


def _listed(op: Op, name: str, tensors: Any) -> list[Any]:
    if not isinstance(tensors, (list, tuple)):
        detail = f"{name} is a {type(tensors).__name__}, but must be a list of tensors, as in [x]"
        raise OpError(op.name, Rule.ARGUMENT, detail)
    return list(tensors)


def compare(expected: Any, actual: Any, *, title: str = "compare") -> Report:
    """The report on any two tensors, with no op. Their dtypes, shapes and bits must be the same."""
    for name, given in (("expected", expected), ("actual", actual)):
        if isinstance(given, (list, tuple)) and any(hasattr(each, "dtype") for each in given):
            # numpy would cast them all to one dtype, and so hide differences.
            raise OpError("compare", Rule.ARGUMENT, f"{name} holds several tensors; compare one at a time")
    right = as_array("compare", "expected", expected)
    return judge(_COMPARE, title, [right], [actual], {}, exact=False, goldens=[right])


@in_default_float_mode
def judge(
    op: Op,
    title: str,
    inputs: Sequence[Array],
    results: Sequence[Any],
    attrs: Attrs,
    *,
    exact: bool,
    index_dtype: DType | None = None,
    goldens: Sequence[Array] = (),
    poisoned: bool = False,
    layouts: Mapping[str, str] | None = None,
) -> Report:
    """`goldens` stand in for the reference's results.

    `poisoned` says that the outputs began as `poison`, and `layouts` how the kernel's tensors lay.
    """
    call, names = op.bind(inputs, attrs), op.signature.outputs
    validation.require_flag(op.name, "exact", exact)

    def with_inputs(report: Report) -> Report:
        return replace(report, inputs=small_inputs(op.signature, inputs, call.attrs))

    def check_the_data() -> None:
        if not goldens:
            op.check_data(op.name, call)

    if len(results) != len(names):
        check_the_data()
        detail = f"got {len(results)} outputs, but expected {', '.join(names)}"
        return with_inputs(failure(Outcome.WRONG_FORM, title, "wrong number of outputs", detail))
    try:
        outputs = [as_array(op.name, name, result) for name, result in zip(names, results)]
        op.check_outputs(outputs, op.output_specs(call.form, index_dtype), None)
    except OpError as error:
        check_the_data()
        if not goldens:  # if the definition does not give this form either, it is the one to blame
            right = Answer(
                op, Parts(call._replace(outputs=[spec.zeros() for spec in call.form.outputs])), exact
            )
            for block in right.parts.blocks(blocks.capacity(16))[:1]:
                right.with_goldens(block)
        kinds = {Rule.OUT_DTYPE: "wrong dtype", Rule.OUT_SHAPE: "wrong shape"}
        report = failure(
            Outcome.WRONG_FORM, title, kinds.get(Rule(error.rule), "an output is not a tensor"), error.detail
        )
        limits = _index_dtype_limits(op, call, outputs, exact) if error.rule == Rule.OUT_DTYPE else ()
        return with_inputs(replace(report, limits=tuple(limits)))
    outputs = [_wide_enough(call, name, out) for name, out in zip(names, outputs)]
    goldens = [golden.astype(out.dtype, copy=False) for golden, out in zip(goldens, outputs)]
    total = sum(out.size for out in outputs)
    call = Call(op.signature, call.form, inputs, call.attrs, outputs, goldens)
    if not _is_proved_right(op, call, exact):
        check_the_data()
        if total and (wrong := _mismatches(answer := _answer(op, call, exact))):
            return with_inputs(explain(title, answer, wrong, poisoned, layouts or {}))
    return Report(Outcome.PASSED, f"{title}: all {total} elements are right", total=total)


def _wide_enough(call: Call, name: str, out: Array) -> Array:
    """Goldens get the dtypes of the outputs, in which a right position must not wrap."""
    role = call.signature.positions.get(name)
    may_wrap = role and math.prod(call.form.lengths[role.along]) > np.iinfo(out.dtype).max + 1
    return out.astype(np.int64) if may_wrap else out


def _is_exact(call: Call, exact: bool) -> bool:
    exact_ifs = (role.exact_if for role in call.signature.positions.values())
    return exact or any(flag is True or call.attrs.get(str(flag)) for flag in exact_ifs)


def _is_proved_right(op: Op, call: Call, exact: bool) -> bool:
    # Whoever gives goldens for an op in place may no longer have its inputs as they were.
    has_its_inputs = not call.goldens or op.signature.outs == op.signature.outputs
    is_empty = not all(x.size for x in (*call.inputs, *call.outputs))
    return bool(op.is_right and has_its_inputs and not is_empty and op.is_right(call, _is_exact(call, exact)))


def _answer(op: Op, call: Call, exact: bool) -> Answer:
    return Answer(op, Parts(call), _is_exact(call, exact))


@in_default_float_mode
def mistakes_that_show(case: Case, mistakes: set[Variant], options: Attrs) -> set[Variant]:
    """Those of `mistakes` that would give a wrong result for this case."""
    attrs = {**options, **case.attrs}
    exact = attrs.pop("exact", False)
    call = case.op.bind(case.data(), attrs)
    goldens = case.op.goldens(call, case.output_specs)
    if not (mistakes and all(x.size for x in goldens)):
        return set()
    sample = Sample(_answer(case.op, call._replace(outputs=goldens, goldens=goldens), exact), {})
    with np.errstate(all="ignore"):
        return {
            each
            for each, agrees in agreement(sample, case.layouts, mistakes)
            if agrees is not None and not agrees.all()
        }


def _index_dtype_limits(op: Op, call: Call, outputs: Sequence[Array], exact: bool) -> Iterator[Limit]:
    """The kernel's own dtype for positions, if all is right with that."""
    given = {out.dtype for name, out in zip(op.signature.outputs, outputs) if name in op.signature.positions}
    for dtype in given if len(given) == 1 else ():
        specs = op.output_specs(call.form, dtype)
        has_that_form = [(out.dtype, out.shape) for out in outputs] == list(specs) and dtype.kind in "iu"
        if has_that_form and judge(op, "", call.inputs, outputs, call.attrs, exact=exact, index_dtype=dtype):
            yield "index_dtype", name_of(dtype)


def _mismatches(answer: Answer) -> dict[int, Mismatches]:
    """For each output that has any. Each thread takes one stretch of the blocks."""
    if answer.is_plainly_right():
        return {}
    call, parts = answer.parts.call, answer.all_blocks()

    def in_stretch(stretch: Sequence[blocks.Block]) -> dict[int, Mismatches]:
        found: dict[int, Mismatches] = {}
        for block in stretch:
            for slot, wrong in enumerate(answer.wrong(block)):
                if wrong.any():
                    found[slot] = found.get(slot) or Mismatches(call.outputs[slot].shape)
                    found[slot].add(answer.parts.within(call.signature.outputs[slot], block), np.ravel(wrong))
        return found

    step = -(-len(parts) // blocks.thread_count()) if len(parts) > 1 else 1
    merged: dict[int, Mismatches] = {}
    for found in blocks.each(
        in_stretch, [parts[first : first + step] for first in range(0, len(parts), step)]
    ):
        for slot, mismatches in found.items():
            if slot in merged:
                merged[slot].merge(mismatches)
            else:
                merged[slot] = mismatches
    return dict(sorted(merged.items()))
