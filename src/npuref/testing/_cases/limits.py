"""What a kernel is not meant to take. Limits decide which cases are made, never how a result is judged."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

import numpy as np

from ..._base import dtypes as dtype_names
from ..._base import targets, validation
from ..._base.dtypes import DType, name_of
from ..._base.errors import OpError, Rule
from ..._base.tensors import Spec
from ..._ops.attributes import as_text
from ..._ops.matching import is_among
from ..._ops.op import Op
from .. import _options as options
from .._options import each_of, items, option, whole
from . import values

#: A device moves whole blocks of this size.
DEVICE_BLOCK_BYTES = 32
NO_LIMIT = 1 << 62
# An output's guard is no wider.
_MOST_PADDING = 1 << 14
WORDS = (
    *values.WORDS, "empty", "scalar", "strided", "strided-output", "partial-block", "negative-indices",
    "outer-axis", "broadcasting", "longer-input", "negative-entries", "invalid-calls",
)  # fmt: skip


def has_negative_entries(value: Any) -> bool:
    return isinstance(value, tuple) and min(value, default=0) < 0


def _target(op: str, name: str, given: Any) -> str:
    return targets.resolve(op, given) or "none"  # which keeps a driver from asking the chip


def _dtype(op: str, name: str, given: Any) -> DType:
    return validation.parse_dtype(op, given)


def _words(op: str, name: str, given: Any) -> tuple[str, ...]:
    words = [
        word.lower().replace("_", "-") for each in validation.one_or_many(given) for word in items(str(each))
    ]
    for word in words:
        if word not in WORDS:
            guess = "".join(f" Did you mean {close}?" for close in get_close_matches(word, WORDS, 1))
            raise OpError(op, Rule.ARGUMENT, f"{name}={word!r} is not one of {', '.join(WORDS)}.{guess}")
    return tuple(words)


def _attrs(op: str, name: str, given: Any) -> tuple[str, ...]:
    """As words such as to=float16, which a flag and a manifest can hold."""
    if not isinstance(given, Mapping):
        return tuple(word for each in validation.one_or_many(given) for word in items(str(each)))
    return tuple(
        f"{key}={as_text(np.dtype(each) if isinstance(each, type) else each, 'x')}"
        for key, value in given.items()
        for each in (value if isinstance(value, list) else [value])
    )


@lru_cache(maxsize=64)
def _values_by_attribute(op: Op, words: tuple[str, ...]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for word in words:
        spelling, _, text = map(str.strip, word.partition("="))
        name = op.signature.attribute_named(spelling)
        if name not in op.signature.attributes:
            known = ", ".join(op.signature.attributes) or "none"
            known += ". Name one for each value, as in to=fp16,to=bf16, and write a list as in dims=1x0"
            raise OpError(
                op.name, Rule.ARGUMENT, f"attrs has {word!r}, but this op's attributes are: {known}"
            )
        kind = op.signature.types[name]
        try:
            found.setdefault(name, []).append(kind.from_text(text))
        except ValueError:
            raise OpError(op.name, Rule.ARGUMENT, f"attrs has {word!r}, but {name} is {kind.value}") from None
    return found


@dataclass(frozen=True)
class Limits:
    """As the user states them or, from `in_force`, as they hold for the cases. See docs/cases.md."""

    target: str | None = option(
        None, _target, "accept only what this chip does, as in Ascend910B or ArmNN", metavar="CHIP"
    )
    dtypes: tuple[DType, ...] = option(
        None, each_of(_dtype), "make the cases with these dtypes", items, "DTYPE", is_list=True, flag="dtype"
    )
    without: tuple[str, ...] = option(
        (), _words, f"what the kernel need not take: {', '.join(WORDS)}", items, "A,B", is_list=True
    )
    attrs: tuple[str, ...] = option(
        (),
        _attrs,
        "only these values of an attribute, as in to=fp16,to=bf16 or dims=1x0",
        items,
        "NAME=VALUE",
        is_list=True,
        flag="attr",
    )
    max_rank: int = option(
        targets.MAX_RANK, whole(0), "the highest rank of any tensor", int, left_out="ranks above {}"
    )
    max_axis: int = option(
        NO_LIMIT, whole(), "the longest axis of any tensor", int, left_out="axes longer than {}"
    )
    max_elements: int = option(
        NO_LIMIT,
        whole(),
        "the most elements in any tensor",
        int,
        left_out="tensors of more than {:,} elements",
    )
    index_dtype: DType | None = option(
        None, _dtype, "of an op's indices or positions", metavar="DTYPE", left_out="indices that are not {}"
    )
    padding: int = option(
        1,
        whole(1, _MOST_PADDING),
        "a dense output may be written up to a multiple of this",
        int,
        "BYTES",
        left_out="writes into an output's padding, up to a multiple of {} bytes",
    )
    #: Whether the kernel takes its outputs from us, and also in other dtypes where the op allows that.
    takes_outputs: bool = True
    takes_other_dtypes: bool = True

    def in_force(self, op: Op) -> Limits:
        """Together with the target's. Raises OpError for limits that contradict each other or the op."""
        target = targets.resolve(op.name, self.target)
        limits = replace(
            Limits(**{name: getattr(self, name) for name in options.declared(Limits)}),
            target=target,
            dtypes=self._supported_dtypes(op, target),
            without=(*self.without, *targets.RULED_OUT.get(target, ()), *op.ruled_out.get(target, ())),
            max_rank=min(self.max_rank, targets.highest_rank(target)),
            index_dtype=op.parse_index_dtype(self.index_dtype, target),
            takes_other_dtypes=self.dtypes is None,
        )
        _values_by_attribute(op, self.attrs)
        for problem in limits._contradictions(op):
            raise OpError(op.name, Rule.ARGUMENT, problem)
        return limits

    def _supported_dtypes(self, op: Op, target: str | None) -> tuple[DType, ...]:
        """Those that are stated, or else all that the target supports, in one fixed order."""
        for dtype in self.dtypes or ():
            validation.require_dtype(op.name, op.signature.data[0], Spec(dtype, ()), op.support, target)
        supported = validation.supported_dtypes(op.name, op.support, target)
        wanted = supported if self.dtypes is None else list(map(name_of, self.dtypes))
        return tuple(dtype_names.parse(name) for name in supported if name in wanted)

    def _contradictions(self, op: Op) -> Iterator[str]:
        if not self.dtypes:
            yield "dtypes is empty, which leaves no cases to run"
        if self.max_rank == 0 and (op.signature.indexes or {"scalar", "partial-block"} & {*self.without}):
            yield "max_rank=0 allows only scalars, and the op or `without` allows none"
        for dtype in self.dtypes:
            for name in ("max_axis", "max_elements"):
                if self.block(dtype) > getattr(self, name):
                    yield (
                        f"without partial-block, the last axis of {name_of(dtype)} needs {self.block(dtype)} "
                        f"elements, but {name}={getattr(self, name)}"
                    )

    def stated_values(self, op: Op, attribute: str) -> Sequence[Any]:
        return _values_by_attribute(op, self.attrs).get(attribute, ())

    def allows(self, op: Op, attribute: str, value: Any) -> bool:
        """Whether an attribute may have this value."""
        if stated := self.stated_values(op, attribute):
            return is_among(value, stated)
        if isinstance(value, float):
            return not dtype_names.differs(x := np.array([value]), values.without(x, self.without)).any()
        return not ("negative-entries" in self.without and has_negative_entries(value))

    def block(self, dtype: DType) -> int:
        """What the main input's last axis must be a multiple of."""
        return DEVICE_BLOCK_BYTES // dtype.itemsize if "partial-block" in self.without else 1

    def left_out(self, op: Op) -> Iterator[str]:
        """In words, what no case has because of these limits, which are in force."""
        if others := [name for name in op.support[None] if name not in map(name_of, self.dtypes)]:
            yield f"the dtypes {', '.join(others)}"
        yield from (word for word in WORDS if word in self.without)
        yield from options.left_out(self)
        if self.attrs:
            yield f"other values than {', '.join(self.attrs)}"
        for name in op.signature.outs:
            if name in op.tensor_support and not self.takes_other_dtypes:
                yield f"an {name} that is not {op.signature.tensor_roles[name].dtype}"
        if self.target in targets.ASCEND:
            if op.time_out_sizes:
                yield f"sizes on which {self.target} may time out"
            if any(op.dense_on_ascend(name, dtype) for name in op.signature.tensors for dtype in self.dtypes):
                yield f"strides that {self.target} need not take"
