"""The conformance cases: choosing them, building one, and running a kernel on it."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._base import dtypes as dtype_names
from .._base import targets, validation
from .._base.dtypes import Array, DType, name_of
from .._base.errors import DeviceLimitWarning, OpError, Rule
from .._base.tensors import Spec, shape_text
from .._ops import find_op
from .._ops.op import Attrs, Op
from .families import find_family
from .judge import judge, poison
from .layouts import Guarded, as_stored, differences
from .plan import FULL, LEVELS, Plan
from .report import Report, failure
from .stream import Stream

Kernel = Callable[..., Any]

#: Inputs and outputs of all the cases of one op, below the full level.
BUDGET_BYTES = 256_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Case:
    """One call of an op. It holds no data: `inputs` builds fresh tensors each time."""

    op: str
    id: str
    plan: Plan
    seed: int = 0
    #: Python source that gives this case again.
    source: str = ""

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        return self.source or self.id

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # Hypothesis would otherwise print every field

    @property
    def attrs(self) -> dict[str, Any]:
        """What the kernel is given by keyword."""
        return dict(self.plan.attrs)

    @property
    def inputs(self) -> list[Array]:
        return [guarded.view for guarded in self._lay_out(self.data())]

    @property
    def output_specs(self) -> tuple[Spec, ...]:
        specs = find_op(self.op).specs(self.plan.specs, self.plan.attrs)
        other = self.plan.out_dtype
        return specs if other is None else tuple(Spec(other, spec.shape) for spec in specs)

    @property
    def nbytes(self) -> int:
        return sum(spec.nbytes for spec in self.plan.specs + self.output_specs)

    @property
    def is_plain(self) -> bool:
        """Whether all its tensors are dense and have the op's own dtypes."""
        return self.plan.is_dense and self.plan.out_dtype is None

    def data(self) -> list[Array]:
        """The values of the inputs, without their layouts."""
        built = self.plan.build(Stream(self.seed, self.id), self.plan)
        return [as_stored(x, self.plan.layout(position)) for position, x in enumerate(built)]

    def check(self, kernel: Kernel, **options: Any) -> None:
        """Like `run`, but raises AssertionError with the report."""
        __tracebackhide__ = True
        self.run(kernel, **options).require()

    def run(self, kernel: Kernel, *, pass_out: bool = False, exact: bool = False, **options: Any) -> Report:
        """Call `kernel` on guarded tensors, and judge what it gives and what it touched."""
        family = find_family(self.op)
        op = family.op
        attrs = op.with_defaults({**options, **self.plan.attrs})
        data = self.data()
        inputs = self._lay_out(data)
        outputs = self._poisoned_outputs(op, data, attrs) if pass_out and not op.in_place else []
        # The kernel gets views of its own, which it may reshape without hiding anything from us.
        given = [guarded.view.view() for guarded in inputs + outputs]
        out = given[len(inputs) :]
        keywords = {**self.plan.attrs, **({"out": tuple(out) if len(out) > 1 else out[0]} if out else {})}
        try:
            result = kernel(*given[: len(inputs)], **keywords)
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"the kernel raised {type(error).__name__}"
            return failure(self.id, cause, f"{cause}: {error}\n  at {place.filename}:{place.lineno}")

        if op.in_place or outputs:
            results = [guarded.view for guarded in outputs or inputs]
        else:
            results = list(result) if isinstance(result, (tuple, list)) else [result]
        report = judge(family, self.id, data, results, attrs, exact=exact, poisoned=bool(outputs))
        trespass = _trespass(op, data, inputs + outputs, given)
        if trespass:
            text = f"{self.id}: {trespass[1]}" + ("" if report.ok else f"\n{report}")
            return replace(report, ok=False, cause=trespass[0], text=text)
        return report

    def _lay_out(self, data: Sequence[Array]) -> list[Guarded]:
        return [Guarded.holding(x, self.plan.layout(position)) for position, x in enumerate(data)]

    def _poisoned_outputs(self, op: Op, data: Sequence[Array], attrs: Attrs) -> list[Guarded]:
        specs = enumerate(self.output_specs, len(data))
        outputs = [Guarded(spec, self.plan.layout(position), is_input=False) for position, spec in specs]
        op.compute(data, [guarded.view for guarded in outputs], attrs)
        for guarded in outputs:
            poison(guarded.view, guarded.view)
        return outputs


def _trespass(
    op: Op, data: Sequence[Array], tensors: Sequence[Guarded], given: Sequence[Array]
) -> tuple[str, str] | None:
    """The cause and the details, if the kernel changed what it must leave alone."""
    for name, x, guarded in zip(op.inputs, data, tensors):
        if not op.in_place and len(changed := differences(x, guarded.view)):
            return "changed its input", f"the kernel changed its input {name}, first at element {changed[0]}"
    for name, guarded, view in zip(op.inputs + op.outputs, tensors, given):
        if (view.dtype, view.shape) != (guarded.view.dtype, guarded.view.shape):
            return "changed a view", f"the kernel changed the dtype or shape of {name}"
        strays = guarded.strays()
        if len(strays):
            return "wrote outside its view", (
                f"the kernel wrote outside the view {name} of {view.size} elements, "
                f"at storage offsets {strays[0]} to {strays[1]} from its first"
            )
    return None


def cases(
    op: str,
    *,
    level: str = "standard",
    target: str | None = None,
    dtypes: Iterable[Any] | None = None,
    seed: int = 0,
    only: str | None = None,
) -> list[Case]:
    """The cases of one level that `target` accepts, on `dtypes` or on all of its own, or `only` that id.

    A case builds its data when asked. The same seed gives the same bytes on every numpy.
    """
    family = find_family(op)
    validation.require_choice(op, "level", level, LEVELS)
    if not validation.is_integer(seed):
        raise OpError(op, Rule.ARGUMENT, f"seed={seed!r} is not an integer")
    target = targets.resolve(op, target)
    choices = choose_dtypes(family.op, target, dtypes)
    names = None if dtypes is None else [name_of(dtype) for dtype in choices]
    options = {"level": level, "target": target, "dtypes": names, "seed": int(seed)}
    said = "".join(f", {name}={value!r}" for name, value in options.items() if value and value != "standard")

    chosen: dict[str, Case] = {}
    for draft in family.plans(choices, target):
        plan = family.adapt(draft, target)
        wanted = plan.level <= LEVELS.index(level) and (dtypes is None or plan.out_dtype is None)
        if wanted and accepts(family.op, plan, target):
            name = _name(family.op, plan)
            chosen[name] = Case(op, name, plan, seed, f"npuref.testing.cases({op!r}{said}, only={name!r})[0]")
    if level != LEVELS[FULL]:
        # Only where `dtypes` leaves no narrow type for the huge cases do some of them have to go.
        sizes = {name: case.nbytes for name, case in chosen.items()}
        while sum(sizes.values()) > BUDGET_BYTES:
            largest = max(sizes, key=sizes.__getitem__)
            del chosen[largest], sizes[largest]
    return select(op, list(chosen.values()), only)


def select(op: str, choices: list[Case], only: str | None) -> list[Case]:
    if only is not None:
        choices = [case for case in choices if case.id == only]
        if not choices:
            raise OpError(op, Rule.ARGUMENT, f"no case has the id {only!r} under these options")
    return choices


def choose_dtypes(op: Op, target: str | None, wanted: Any) -> list[DType]:
    """Those `wanted`, or else all that the target supports, in one fixed order."""
    supported = validation.supported_dtypes(op.name, op.support, target)
    if wanted is None:
        return [dtype_names.parse(name) for name in supported]
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    try:
        parsed = [dtype_names.parse(spelling) for spelling in (wanted if several else [wanted])]
    except ValueError as error:
        raise OpError(op.name, Rule.DTYPE, str(error)) from None
    if not parsed:
        raise OpError(op.name, Rule.ARGUMENT, "dtypes is empty, which leaves no cases to run")
    for dtype in parsed:
        validation.require_dtype(op.name, op.inputs[0], Spec(dtype, ()), op.support, target)
    return [dtype_names.parse(name) for name in supported if name in map(name_of, parsed)]


def accepts(op: Op, plan: Plan, target: str | None) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeviceLimitWarning)  # about one case, which may never be run
            op.specs(plan.specs, plan.attrs, target)
    except OpError:
        return False
    return True


def _name(op: Op, plan: Plan) -> str:
    first, *others = plan.specs
    words = [op.name, name_of(first.dtype), plan.label, shape_text(first.shape)]
    words += [f"{name_of(spec.dtype)}-{shape_text(spec.shape)}" for spec in others]
    for name, value in plan.attrs.items():
        if value is not False:
            words.append(name.split("_")[0] if value is True else f"{name}{value}")
    words += [f"{name}.{way}" for name, way in zip(op.inputs + op.outputs, plan.layouts) if way != "dense"]
    if plan.out_dtype is not None:
        words.append(f"out.{name_of(plan.out_dtype)}")
    return "-".join(words)
