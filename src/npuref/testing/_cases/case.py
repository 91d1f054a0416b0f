"""The one type that describes a call, whether it is built in, read from a file, stored, drawn or shrunk."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..._base import dtypes
from ..._base.dtypes import Array, DType, Shape, name_of
from ..._base.float_mode import in_default_float_mode
from ..._base.tensors import Spec, parse_shape, shape_text
from ..._ops.attributes import Attrs, AttrType, as_text
from ..._ops.matching import Form
from ..._ops.op import Op
from ..._ops.signature import Signature
from .._options import as_keywords
from .._report import Report
from . import values
from .defined import only_defined
from .layouts import ANY_LAYOUT, as_stored
from .limits import Limits
from .memory import guarded_copy
from .stream import Stream

#: In the id of a shrunk case, this stands between the id of its origin and its own call.
CUT = "+cut-"
#: The `values` of a case whose data no id can give again.
FROM_FILES = "files"
_ATTRIBUTE_TEXT = {
    AttrType.INT: r"-?\d+",
    AttrType.NUMBER: r"-?(?:inf|nan|[\d.]+(?:e-?\d+)?)",
    AttrType.LIST: r"none|-?\d+(?:x-?\d+)*",
    AttrType.DTYPE: r"\w+",
}


@dataclass(frozen=True, repr=False, eq=False)
class Case:
    """One call of an op. It holds no data: `inputs` builds fresh tensors each time.

    One that has no `specs` yet is a *template*: it gives the op, the limits and the seed to other cases.
    """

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
    layouts: Mapping[str, str] = field(default_factory=dict)
    #: By name, for each output that has another dtype than the op's result.
    out_dtypes: Mapping[str, DType] = field(default_factory=dict)
    #: The id, if a file gave it.
    name: str = ""
    #: A shrunk case takes its data from its origin, and starts so far along the names that can be cut.
    origin: Case | None = None
    start: Shape = ()
    #: Whether it must run straight after the case before it, from which it differs in one thing.
    follows: bool = False
    #: The options of `cases` that gave it.
    chosen_with: Attrs = field(default_factory=dict)
    #: (case, kernel, **options) -> the report. It is passed in, since the kernels import this module.
    runner: Callable[..., Report] | None = None

    def __str__(self) -> str:
        return self.id

    def __repr__(self) -> str:
        if not self.specs:
            return f"<no call of {self.op} yet>"
        if self.values == "drawn":
            return f"Case({self.op}, inputs={self.data()}, attrs={self.attrs}, layouts={self.layouts})"
        options = as_keywords({**self.chosen_with, "only": self.id})
        return f"npuref.testing.cases({op_source(self.op)}{options})[0]"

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
        signature, words = self.op.signature, [shape_text(self.shape)]
        others = [spec for name, spec in zip(signature.inputs, self.specs) if name != signature.data[0]]
        words += [f"{name_of(spec.dtype)}-{shape_text(spec.shape)}" for spec in others]
        for name, value in self.attrs.items():
            if signature.types[name] is not AttrType.FLAG:
                words.append(name + as_text(value, "x"))
            elif value:
                words.append(_flag_word(signature, name))
        for chosen in (self.layouts, self.out_dtypes):
            words += [f"{name}.{chosen[name]}" for name in signature.tensors if name in chosen]
        return "-".join(words + [f"from{shape_text(self.start)}"] * bool(self.start))

    @cached_property
    def tensors(self) -> dict[str, Spec]:
        """The inputs and the outputs, by name."""
        signature = self.op.signature
        return dict(zip(signature.inputs + signature.outputs, self.specs + self.output_specs))

    @property
    def dtype(self) -> DType:
        return self._main.dtype

    @property
    def shape(self) -> Shape:
        return self._main.shape

    @property
    def _main(self) -> Spec:
        return self.specs[self.op.signature.inputs.index(self.op.signature.data[0])]

    @property
    def attrs(self) -> dict[str, Any]:
        """What the kernel is given by keyword."""
        return {name: self.attributes[name] for name in self.op.signature.attributes}

    @property
    def inputs(self) -> list[Array]:
        return [guarded_copy(x, self.layout(name)) for name, x in zip(self.op.signature.inputs, self.data())]

    @cached_property
    def form(self) -> Form:
        """Raises OpError if this is no valid call."""
        return self.op.bind(self.specs, self.attributes, self.limits.target).form

    @cached_property
    def output_specs(self) -> tuple[Spec, ...]:
        return self.op.output_specs(self.form, self.limits.index_dtype, self.out_dtypes)

    @property
    def nbytes(self) -> int:
        return sum(spec.nbytes for spec in self.specs + self.output_specs)

    @property
    def size(self) -> int:
        """Of the largest tensor."""
        return max(spec.size for spec in self.tensors.values())

    def layout(self, tensor: str) -> str:
        return self.layouts.get(tensor, "dense")

    def one_in(self, count: int, purpose: str) -> bool:
        """A choice that is the same whenever this case runs, and for what is shrunk from it."""
        return scatter(self.id.partition(CUT)[0], purpose) % count == 0

    @in_default_float_mode
    def data(self) -> list[Array]:
        """The values of the inputs. They may share memory, and are not to be changed."""
        words, inputs = self.limits.without, []
        for name, x in zip(self.op.signature.inputs, self.build(self, Stream(self.seed, self.id))):
            allowed = only_defined(self.op, name, values.without(x, words), self.attributes, self.limits)
            inputs.append(as_stored(allowed, self.layout(name)))
        return inputs

    def check(self, kernel: Any, **options: Any) -> None:
        """Like `run`, but raises AssertionError with the report."""
        __tracebackhide__ = True
        self.run(kernel, **options).require()

    def run(self, kernel: Any, **options: Any) -> Report:
        """Call `kernel` on guarded tensors, and judge what it gives and what it touched."""
        assert self.runner
        return self.runner(self, kernel, **options)


def scatter(*key: object) -> int:
    """A number that looks random, and depends on the key alone."""
    return zlib.crc32(repr(key).encode()) * 0x9E3779B97F4A7C15 >> 32 & 0xFFFFFFFF


def op_source(op: Op) -> str:
    """An op from `define` is known by the variable that holds it."""
    return repr(op.name) if op.is_built_in else op.name


def _flag_word(signature: Signature, name: str) -> str:
    """The first word of a flag's name, unless another flag starts with it too."""
    flags = [each for each in signature.attributes if signature.types[each] is AttrType.FLAG]
    word = name.split("_")[0]
    return word if word and [flag.split("_")[0] for flag in flags].count(word) == 1 else name


def parse_call(template: Case, dtype: DType, words: str) -> Case:
    """`template` with the call that the end of an id spells. Raises ValueError if it spells none."""
    signature, shape = template.op.signature, r"(scalar|[\dx]+)"
    types = {name: signature.types[name] for name in signature.attributes}
    pattern = shape + rf"-(\w+)-{shape}" * (len(signature.inputs) - 1)
    for name, kind in types.items():
        pattern += (
            f"(-{_flag_word(signature, name)})?"
            if kind is AttrType.FLAG
            else f"-{name}({_ATTRIBUTE_TEXT[kind]})"
        )
    pattern += "".join(rf"(?:-{name}\.({ANY_LAYOUT}))?" for name in signature.tensors)
    pattern += "".join(rf"(?:-{name}\.(\w+))?" for name in signature.outs)
    if not (match := re.fullmatch(pattern + r"(?:-from([\dx]+))?", words)):
        raise ValueError(words)
    parts = iter(match.groups())
    main = Spec(dtype, parse_shape(next(parts)))
    specs = [
        main if name == signature.data[0] else Spec(dtypes.parse(next(parts)), parse_shape(next(parts)))
        for name in signature.inputs
    ]
    return replace(
        template,
        specs=tuple(specs),
        attributes={
            name: bool(text) if kind is AttrType.FLAG else kind.from_text(text)
            for (name, kind), text in zip(types.items(), parts)
        },
        layouts={name: layout for name, layout in zip(signature.tensors, parts) if layout},
        out_dtypes={name: dtypes.parse(text) for name, text in zip(signature.outs, parts) if text},
        start=parse_shape(next(parts) or "scalar"),
    )
