"""The one type that describes a call, whether it is built in, read from a file, stored, drawn or shrunk."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._base import dtypes
from .._base.dtypes import Array, DType, name_of
from .._base.float_mode import in_default_float_mode
from .._base.tensors import Spec, parse_shape, shape_text
from .._ops.op import Op
from .._ops.signature import Attrs, Signature
from . import _values as values
from ._layouts import ANY_LAYOUT, as_stored
from ._limits import Limits
from ._memory import guarded_copy
from ._stream import Stream

if TYPE_CHECKING:
    from ._report import Report

#: In the id of a shrunk case, this stands between the id of its origin and its own call.
CUT = "+cut-"


@dataclass(frozen=True, repr=False, eq=False)
class Case:
    """One call of an op. It holds no data: `inputs` builds fresh tensors each time."""

    op: Op
    #: (case, random numbers) -> the dense inputs.
    build: Callable[[Case, Stream], Sequence[Array]]
    limits: Limits = field(default_factory=Limits)
    seed: int = 0
    #: The inputs' dtypes and shapes.
    specs: tuple[Spec, ...] = ()
    attributes: Attrs = field(default_factory=dict)
    #: Names the kind of values, for `build`.
    values: str = "mixed"
    #: By the tensor's name. Those left out are dense.
    layouts: Attrs = field(default_factory=dict)
    #: For an `out` that has another dtype than the op's result.
    out_dtype: DType | None = None
    #: The id, if a file gave it.
    name: str = ""
    #: A shrunk case takes its data from its origin, from this element, row or tuple on.
    origin: Case | None = None
    start: int = 0
    #: Whether it must run straight after the case before it, from which it differs in one thing.
    follows: bool = False
    #: The options of `cases` that gave it, as Python source.
    chosen_with: str = ""

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        if not self.specs:
            return f"<no call of {self.op} yet>"
        if self.values == "drawn":
            return f"Case({self.op}, inputs={self.data()}, attrs={self.attrs}, layouts={self.layouts})"
        return f"npuref.testing.cases({op_source(self.op)}{self.chosen_with}, only={self.id!r})[0]"

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))  # Hypothesis would otherwise print every field

    @cached_property
    def id(self) -> str:
        """It spells out the call, so it depends on no other case, and `parse_call` can read it back."""
        if self.name:
            return self.name
        if self.origin:
            return f"{self.origin.id}{CUT}{self._call_words()}"
        return f"{self.op}-{name_of(self.dtype)}-{self.values}-{self._call_words()}"

    def _call_words(self) -> str:
        words = [shape_text(self.shape)]
        words += [f"{name_of(spec.dtype)}-{shape_text(spec.shape)}" for spec in self.specs[1:]]
        for name in self.op.signature.attributes:
            if name not in self.op.signature.flags:
                words.append(f"{name}{self.attributes[name]}")
            elif self.attributes[name]:
                words.append(_flag_word(self.op.signature, name))
        words += [
            f"{name}.{self.layouts[name]}" for name in self.op.signature.tensors if name in self.layouts
        ]
        words += [] if self.out_dtype is None else [f"out.{name_of(self.out_dtype)}"]
        return "-".join(words + [f"from{self.start}"] * bool(self.start))

    @property
    def dtype(self) -> DType:
        return self.specs[0].dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.specs[0].shape

    @property
    def attrs(self) -> dict[str, Any]:
        """What the kernel is given by keyword."""
        return {name: self.attributes[name] for name in self.op.signature.attributes}

    @property
    def inputs(self) -> list[Array]:
        return [guarded_copy(x, self.layout(name)) for name, x in zip(self.op.signature.inputs, self.data())]

    @cached_property
    def output_specs(self) -> tuple[Spec, ...]:
        specs = self.op.specs(self.specs, self.attributes)
        return self.op.with_dtypes(specs, self.out_dtype, self.limits.index_dtype)

    @property
    def nbytes(self) -> int:
        return sum(spec.nbytes for spec in self.specs + self.output_specs)

    def layout(self, tensor: str) -> str:
        return str(self.layouts.get(tensor, "dense"))

    def one_in(self, count: int, purpose: str) -> bool:
        """A choice that is the same whenever this case runs, and for what is shrunk from it."""
        return scatter((self.origin or self).id, purpose) % count == 0

    @in_default_float_mode
    def data(self) -> list[Array]:
        """The values of the inputs. They may share memory, and are not to be changed."""
        first, *others = self.build(self, Stream(self.seed, self.id))
        built = [values.without(first, self.limits.without), *others]
        return [as_stored(x, self.layout(name)) for name, x in zip(self.op.signature.inputs, built)]

    def check(self, kernel: Any, **options: Any) -> None:
        """Like `run`, but raises AssertionError with the report."""
        __tracebackhide__ = True
        self.run(kernel, **options).require()

    def run(self, kernel: Any, **options: Any) -> Report:
        """Call `kernel` on guarded tensors, and judge what it gives and what it touched."""
        from ._drivers import run_one  # the drivers are built on this module

        return run_one(self, kernel, **options)


def scatter(*key: object) -> int:
    """A number that looks random, and depends on the key alone."""
    return zlib.crc32(repr(key).encode()) * 0x9E3779B97F4A7C15 >> 32 & 0xFFFFFFFF


def op_source(op: Op) -> str:
    """An op from `define` is known by the variable that holds it."""
    return op.name if op.like else repr(op.name)


def _flag_word(signature: Signature, name: str) -> str:
    """The first word of a flag's name, unless another flag starts with it too."""
    first_words = [flag.split("_")[0] for flag in signature.flags if flag in signature.attributes]
    word = name.split("_")[0]
    return word if first_words.count(word) == 1 else name


def parse_call(template: Case, dtype: DType, words: str) -> Case:
    """`template` with the call that the end of an id spells. Raises ValueError if it spells none."""
    signature, shape = template.op.signature, r"(scalar|[\dx]+)"
    pattern = shape + rf"-(\w+)-{shape}" * (len(signature.inputs) - 1)
    for name in signature.attributes:
        pattern += f"(-{_flag_word(signature, name)})?" if name in signature.flags else rf"-{name}(-?\d+)"
    pattern += "".join(rf"(?:-{name}\.({ANY_LAYOUT}))?" for name in signature.tensors)
    match = re.fullmatch(pattern + r"(?:-out\.(\w+))?(?:-from(\d+))?", words)
    if not match:
        raise ValueError(words)
    parts = iter(match.groups())
    specs = [Spec(dtype, parse_shape(next(parts)))]
    specs += [Spec(dtypes.parse(next(parts)), parse_shape(next(parts))) for _ in signature.inputs[1:]]
    attrs = {name: (bool if name in signature.flags else int)(next(parts)) for name in signature.attributes}
    layouts = {name: layout for name, layout in zip(signature.tensors, parts) if layout}
    out_dtype, start = parts
    return replace(
        template,
        specs=tuple(specs),
        attributes=attrs,
        layouts=layouts,
        out_dtype=dtypes.parse(out_dtype) if out_dtype else None,
        start=int(start or 0),
    )
