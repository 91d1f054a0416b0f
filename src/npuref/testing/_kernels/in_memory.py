"""Running a case on guarded memory, and judging what the kernel gave and what it touched."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from mmap import PAGESIZE

import numpy as np

from ..._base.dtypes import Array
from ..._base.tensors import round_up
from .._cases.case import Case
from .._cases.invalid import InvalidCase
from .._cases.limits import DEVICE_BLOCK_BYTES
from .._cases.memory import READABLE_BYTES, Placed, differences, fresh_memory, place
from .._judge.evidence import with_small_inputs
from .._judge.facts import poison
from .._judge.verdict import judge
from .._report import Outcome, Report, counted, failure
from .caller import Caller, KernelFailed
from .driver import AnyCase, Driver, Settings

WROTE_OUTSIDE = "wrote outside its view"
#: A case's inputs, and its goldens if the kernel is given `out`.
Prepared = tuple[list[Array], list[Array]]


class MemoryDriver(Driver):
    """Runs the kernel in this process. A worker changes only how the caller is reached."""

    def __init__(self, caller: Caller, settings: Settings) -> None:
        self.caller, self.settings, self.abilities = caller, settings, caller.abilities

    def memory(self, nbytes: int) -> Array:
        return fresh_memory(nbytes)

    def run(self, cases: Sequence[AnyCase]) -> Generator[Report, None, None]:
        yield from map(self.run_case, cases)

    def run_case(self, case: AnyCase) -> Report:
        return self.attempt(case, fenced=False)

    def attempt(self, case: AnyCase, fenced: bool) -> Report:
        """With `fenced`, each input ends shortly before a page that the kernel may not touch."""
        self.before_launch()
        try:
            report = self._call_and_judge(case, fenced)
        except KernelFailed as error:
            report = failure(error.outcome, case.id, error.cause, error.detail)
        return with_small_inputs(report, case) if isinstance(case, Case) else report

    def prepared(self, case: Case) -> Prepared:
        op, data = case.op, case.data()
        if not (op.signature.outs and self.abilities.takes_outputs):
            return data, []
        return data, op.goldens(op.bind(data, {**self.settings.of_the_op, **case.attrs}), case.output_specs)

    def _call_and_judge(self, case: AnyCase, fenced: bool) -> Report:
        if isinstance(case, InvalidCase):
            return case.judge(self.caller.phase_one(case.specs, case.attrs))
        signature, (data, goldens) = case.op.signature, self.prepared(case)
        tensors = _arrange(case, bool(goldens), fenced)
        memory = self.memory(max(tensor.end_byte for tensor in tensors.values()) + PAGESIZE)
        poisoned = [
            poison(golden) for name, golden in zip(signature.outputs, goldens) if name in signature.outs
        ]
        for tensor, x in zip(tensors.values(), [*data, *poisoned]):
            tensor.fill(memory, x)

        returned = list(self.caller.call(memory, list(tensors.values()), case.attrs))
        written = {name: tensors[name].view(memory) for name in signature.outputs if name in tensors}
        attrs, exact = {**self.settings.of_the_op, **case.attrs}, self.settings.exact
        verdict = partial(
            judge,
            case.op,
            case.id,
            data,
            attrs=attrs,
            exact=exact,
            index_dtype=case.limits.index_dtype,
            goldens=goldens,
            layouts=case.layouts,
        )
        if len(written) == len(signature.outputs):
            report = verdict(results := list(written.values()), poisoned=bool(goldens))
            if report.ok and returned and not (other := verdict(returned)).ok:
                cause = "wrote the right result, but returned a wrong one"
                report = failure(Outcome.WRONG_FORM, case.id, cause, f"the kernel {cause}\n{other.lines}")
        elif written and len(returned) in (len(signature.outs), len(signature.outputs)):
            # What it changes in place counts as it lies, whether or not that is returned too.
            named = dict(
                zip(signature.outs if len(returned) == len(signature.outs) else signature.outputs, returned)
            )
            report = verdict(results := [(named | written)[name] for name in signature.outputs])
        else:
            report = verdict(results := returned)
        kept = self.settings.failed_outputs
        # Looking for stray writes erases the outputs.
        copies = [np.array(x) for x in results] if kept and report.outcome is not Outcome.WRONG_FORM else []
        if (trespass := next(_trespasses(case, data, tensors, memory), None)) is not None:
            lines = trespass.lines + ("" if report.ok else f"\n{report.lines}")
            limits = trespass.limits if report.ok else ()
            report = replace(
                report, outcome=trespass.outcome, causes=trespass.causes, lines=lines, limits=limits
            )
        if kept and not report.ok and (folder := kept.new_folder(case)):
            folder.write("output", copies)
        return report


def _arrange(case: Case, takes_outputs: bool, fenced: bool) -> dict[str, Placed]:
    """The inputs and then the outputs. In memory the outputs lie above the inputs, or else below them."""
    signature = case.op.signature
    specs = {name: case.tensors[name] for name in (signature.tensors if takes_outputs else signature.inputs)}
    placed, end = {}, 0
    for name in reversed(specs) if case.one_in(2, "outputs below") else specs:
        is_input, nbytes = name in signature.inputs, specs[name].nbytes
        readable = max(READABLE_BYTES, round_up(nbytes, case.limits.padding) - nbytes)
        placed[name] = place(specs[name], case.layout(name), end, is_input, readable * (fenced and is_input))
        end = placed[name].end_byte + PAGESIZE * placed[name].is_fenced
    return {name: placed[name] for name in specs}


def _trespasses(
    case: Case, data: Sequence[Array], tensors: Mapping[str, Placed], memory: Array
) -> Iterator[Report]:
    """Where the kernel changed what it must leave alone. What a limit would allow comes last."""
    signature, in_the_last_block = case.op.signature, []
    for name, x in zip(signature.inputs, data):
        if name not in signature.outputs and (changed := differences(x, tensors[name].view(memory))):
            detail = f"the kernel changed its input {name}, first at element {changed[0]}"
            yield failure(Outcome.TRESPASSED, case.id, "changed its input", detail)
    for name, tensor in tensors.items():
        is_output, size = name in signature.outputs, tensor.spec.size
        if strays := tensor.stray_writes(memory, case.limits.padding if is_output else 1):
            detail = (
                f"the kernel wrote outside the view {name}, which has {counted(size, 'element')}: "
                f"at storage offsets {strays[0]} to {strays[1]} from its first"
            )
            report = failure(Outcome.TRESPASSED, case.id, WROTE_OUTSIDE, detail)
            if is_output and not tensor.has_gaps and not tensor.stray_writes(memory, DEVICE_BLOCK_BYTES):
                in_the_last_block.append(replace(report, limits=(("padding", DEVICE_BLOCK_BYTES),)))
            else:
                yield report
    yield from in_the_last_block
