"""Running a case on guarded memory, and judging what the kernel gave and what it touched."""

from __future__ import annotations

import traceback
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from mmap import PAGESIZE
from typing import Any, NamedTuple

from ..._base.dtypes import Array
from ..._base.tensors import Spec, round_up
from ..._ops.signature import Attrs, Signature
from .._case import Case
from .._diagnosis import poison
from .._invalid import InvalidCase
from .._judge import judge
from .._limits import BLOCK_BYTES
from .._memory import READABLE_BYTES, Placed, differences, fresh_memory, place
from .._report import Report, counted, failure
from .driver import Abilities, AnyCase, Driver, Settings

#: A case's inputs, and the goldens of those outputs that the kernel is given.
Prepared = tuple[list[Array], list[Array]]


class KernelFailed(Exception):
    """The kernel gave no result. After a fatal failure, its process gets no other call."""

    def __init__(
        self, cause: str, detail: str = "", is_fatal: bool = False, was_entered: bool = True
    ) -> None:
        super().__init__(cause, detail, is_fatal, was_entered)
        self.cause, self.detail, self.is_fatal, self.was_entered = (
            cause,
            detail or cause,
            is_fatal,
            was_entered,
        )

    @classmethod
    def raised(cls, error: BaseException, was_entered: bool = True) -> KernelFailed:
        frame, message = traceback.extract_tb(error.__traceback__)[-1], str(error).strip()
        words = f"the kernel raised {type(error).__name__}"
        cause = f"{words}: {message.splitlines()[0][:160]}" if message else words
        return cls(
            cause, f"{words}: {message[:2000]}\n  at {frame.filename}:{frame.lineno}", False, was_entered
        )


class Request(NamedTuple):
    """All that a kernel's side needs to know about an op. Unlike an op, it can be sent to a worker."""

    api: str
    signature: Signature
    pass_out: bool | None


class Caller(ABC):
    """The side that touches the kernel, in whichever process that is."""

    abilities: Abilities

    @abstractmethod
    def call(self, memory: Array, tensors: Sequence[Placed], attrs: Attrs) -> Sequence[Any]:
        """Give the kernel the inputs and any outputs. Returns the results that are not those outputs."""

    def phase_one(self, specs: Sequence[Spec | None], attrs: Attrs) -> int:
        """The status for an invalid call."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Free what was set up."""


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
        """With `fenced`, each input ends shortly before an unreadable page."""
        self.before_launch()
        try:
            return self._call_and_judge(case, fenced)
        except KernelFailed as error:
            return replace(failure(case.id, error.cause, error.detail), was_entered=error.was_entered)

    def prepared(self, case: Case) -> Prepared:
        op, data = case.op, case.data()
        if op.signature.in_place or not self.abilities.takes_outputs:
            return data, []
        options = {name: value for name, value in self.settings.judging.items() if name != "exact"}
        return data, op.goldens(data, case.output_specs, op.with_defaults({**options, **case.attrs}))

    def _call_and_judge(self, case: AnyCase, fenced: bool) -> Report:
        if isinstance(case, InvalidCase):
            return case.judge(self.caller.phase_one(case.specs, case.attrs))
        op, (data, goldens), judging = case.op, self.prepared(case), dict(self.settings.judging)
        exact, takes_outputs = judging.pop("exact", False), bool(goldens)
        attrs = {**judging, **case.attrs}
        tensors = _arrange(case, takes_outputs, fenced)
        memory = self.memory(max(tensor.end_byte for tensor in tensors) + PAGESIZE)
        for tensor, x in zip(tensors, [*data, *map(poison, goldens)]):
            tensor.fill(memory, x)

        returned = self.caller.call(memory, tensors, case.attrs)
        verdict = partial(
            judge,
            op,
            case.id,
            data,
            attrs=attrs,
            exact=exact,
            index_dtype=case.limits.index_dtype,
            goldens=goldens,
        )
        if takes_outputs or op.signature.in_place:
            written = [tensor.view(memory) for tensor in tensors[-len(op.signature.outputs) :]]
            report = verdict(written, poisoned=takes_outputs)
            if report.ok and returned and not (other := verdict(returned)).ok:
                cause = "wrote the right result, but returned a wrong one"
                report = failure(case.id, cause, f"the kernel {cause}\n{other}")
        else:
            report = verdict(returned)
        if trespass := _trespass(case, data, tensors, memory):
            cause, detail = trespass
            text = f"{case.id}: {detail}" + ("" if report.ok else f"\n{report}")
            return replace(report, ok=False, causes=(cause,), suspects=frozenset(), text=text)
        return report


def _arrange(case: Case, takes_outputs: bool, fenced: bool) -> list[Placed]:
    """The inputs and then the outputs. In memory the outputs lie above the inputs, or else below them."""
    signature = case.op.signature
    specs = dict(zip(signature.tensors, case.specs + case.output_specs * takes_outputs))
    placed, end = {}, 0
    for name in reversed(specs) if case.one_in(2, "outputs below") else specs:
        is_input, nbytes = name in signature.inputs, specs[name].nbytes
        readable = max(READABLE_BYTES, round_up(nbytes, case.limits.padding) - nbytes)
        placed[name] = place(specs[name], case.layout(name), end, is_input, readable * (fenced and is_input))
        end = placed[name].end_byte + PAGESIZE * placed[name].is_fenced
    return [placed[name] for name in specs]


def _trespass(
    case: Case, data: Sequence[Array], tensors: Sequence[Placed], memory: Array
) -> tuple[str, str] | None:
    """The cause and the details, if the kernel changed what it must leave alone."""
    signature = case.op.signature
    for name, x, tensor in zip(signature.inputs, data, tensors):
        if not signature.in_place and (changed := differences(x, tensor.view(memory))):
            return "changed its input", f"the kernel changed its input {name}, first at element {changed[0]}"
    for name, tensor in zip(signature.tensors, tensors):
        is_output, size = name in signature.outputs, tensor.spec.size
        if strays := tensor.stray_writes(memory, case.limits.padding if is_output else 1):
            detail = (
                f"the kernel wrote outside the view {name}, which has {counted(size, 'element')}: "
                f"at storage offsets {strays[0]} to {strays[1]} from its first"
            )
            if is_output and not tensor.has_gaps and not tensor.stray_writes(memory, BLOCK_BYTES):
                detail += "\n  if it may fill its last block, state that: padding=32, or --padding 32"
            return "wrote outside its view", detail
    return None
