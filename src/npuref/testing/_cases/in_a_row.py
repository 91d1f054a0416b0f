"""A call, the same with one thing changed, and the first again: for a plan cached under too short a key."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, islice, product, zip_longest
from typing import Optional, TypeVar

from ..._base.dtypes import DType, Shape, name_of
from ..._ops.matching import Lengths, choices, known_values
from .case import Case
from .drawing import Drawing, Wish
from .fitting import fitted
from .inputs import kinds_of_values
from .sizing import fewest_lengths, resized, with_dtypes

T = TypeVar("T")
#: A call before a change, and after it.
Pair = tuple[Optional[Case], Optional[Case]]
Change = Callable[[Case], Pair]

# Each pair differs in as little as it can: in the format, the width, the kind or the sign.
_ALIKE_DTYPES = (
    ("float16", "bfloat16"), ("float16", "float32"), ("int32", "int64"), ("int8", "uint8"),
    ("float32", "int32"),
)  # fmt: skip
# A change may not suit the call that was drawn for it.
_ATTEMPTS = 3


def calls_in_a_row(drawing: Drawing, seen: Container[str]) -> Iterator[list[Case]]:
    """Each change is made to a cube, to the lowest rank, and to further cubes. Ids in `seen` are taken."""
    kinds = (_of_axes, _of_layouts, _of_dtypes, _of_attributes_and_values)  # which take turns
    for turn in count():
        for change in filter(None, chain(*zip_longest(*(changes(drawing) for changes in kinds)))):
            for _ in range(_ATTEMPTS):
                lengths = fewest_lengths(drawing.signature) if turn == 1 else _cube(drawing)
                case = drawing.call(Wish(lengths))
                yield (run := _there_and_back(case, change, seen) if case else [])
                if run:
                    break


def _cube(drawing: Drawing) -> Lengths:
    """All axes have one length, so that another `dim` changes no shape."""
    signature = drawing.signature
    each_star = 3 if len(signature.names) == 1 else 2
    ranks = {name: each_star if name in signature.stars else 1 for name in signature.names}
    rank = max(sum(ranks[name] for name in signature.names_in(tensor)) for tensor in signature.inputs)
    side = round((500 + drawing.dealer.below(20_000)) ** (1 / max(rank, 1)))
    return {name: (side,) * ranks[name] for name in ranks}


def _there_and_back(case: Case, change: Change, seen: Container[str]) -> list[Case]:
    # A flag that is on, such as keepdim, may turn one change into two.
    flags = {name: False for name, value in case.attributes.items() if value is True}
    case = fitted(replace(case, attributes={**case.attributes, **flags})) or case
    before, after = (each and fitted(each) for each in change(case))
    if not before or not after or before.id == after.id:
        return []
    run: dict[str, Case] = {}
    for each in (before, after, before):  # a call that comes again needs other values, to get another id
        kinds = ("mixed", "again", *kinds_of_values(case.op.signature))
        alike = (replace(each, values=kind, follows=bool(run)) for kind in kinds)
        new = next((new for new in alike if new.id not in seen and new.id not in run), None)
        if new is None:
            return []
        run[new.id] = new
    return list(run.values())


def _of_axes(drawing: Drawing) -> Iterator[Change]:
    for name in drawing.stars:
        yield partial(_other_axes, name, lambda axes: (axes, (axes[0] + 1, *axes[1:])))
    for name in drawing.signature.names:
        yield partial(_other_axes, name, lambda axes: (axes, axes[:-1]))
        yield partial(_other_axes, name, lambda axes: (axes, (*axes[:-1], axes[-1] + 7)))
    for name in drawing.stars:  # the same number of elements
        yield partial(_other_axes, name, lambda axes: ((*axes[1:], 3), (3, *axes[1:])))


def _of_layouts(drawing: Drawing) -> Iterator[Change]:
    tensors = drawing.signature.tensors
    # Only the first stride changes, and then all strides of a tensor that stays strided.
    for layouts, name in product((("dense", "spaced"), ("stepped", "scrambled")), tensors):
        yield partial(_both, layouts, partial(_with_layout, name))
    # Their order changes, and then all but the first.
    for layouts in (("dense", "transposed"), ("transposed", "rotated")):
        yield partial(_both, layouts, partial(_with_layout, drawing.dealer.one_of(tensors, "in a row")))


def _of_dtypes(drawing: Drawing) -> Iterator[Change]:
    op = drawing.template.op
    allowed = {name_of(dtype): dtype for dtype in drawing.limits.dtypes}
    for pair in ([allowed[name] for name in names] for names in _ALIKE_DTYPES if {*names} <= {*allowed}):
        yield partial(_both, pair, with_dtypes)
        for name in (name for name in op.signature.outs if name in op.tensor_support):
            yield partial(_both, pair, partial(_with_out_dtype, name))
    yield lambda case: (case, with_dtypes(case, drawing.dtype()))
    # With no strides, not even a key that holds them in bytes shows the width.
    for name, layout in product(op.signature.indexes, ("dense", "uniform")):
        if len(drawing.index_dtypes) == 2:
            yield partial(_both, drawing.index_dtypes, partial(_with_index_dtype, name, layout))


def _of_attributes_and_values(drawing: Drawing) -> Iterator[Change]:
    yield from (partial(_other_attribute, drawing, name) for name in drawing.signature.attributes)
    yield lambda case: (case, replace(case, values="again"))


def _both(options: Sequence[T], changed: Callable[[Case, T], Case], case: Case) -> Pair:
    return changed(case, options[0]), changed(case, options[1])


def _with_out_dtype(name: str, case: Case, dtype: DType) -> Case:
    return replace(case, out_dtypes={name: dtype})


def _with_index_dtype(name: str, layout: str, case: Case, dtype: DType) -> Case:
    return with_dtypes(_with_layout(name, case, layout), case.dtype, dtype)


def _with_layout(name: str, case: Case, layout: str) -> Case:
    return replace(case, layouts={name: layout})


def _other_axes(name: str, change: Callable[[Shape], tuple[Shape, Shape]], case: Case) -> Pair:
    lengths = case.form.lengths
    before, after = change(lengths[name] or (9,))
    return resized(case, {**lengths, name: before}), resized(case, {**lengths, name: after})


def _other_attribute(drawing: Drawing, name: str, case: Case) -> Pair:
    signature = drawing.signature
    known = known_values(signature, case.form.lengths, case.specs, case.attributes)
    is_an_axis = name in signature.axes
    allowed = range(len(case.shape)) if is_an_axis else choices(case.op.name, signature, name, known)
    present = case.attributes[name] % len(allowed) if is_an_axis and allowed else case.attributes[name]
    others = drawing.dealer.shuffled([value for value in islice(allowed, 50) if value != present])
    return case, replace(case, attributes={**case.attributes, name: others[0]}) if others else None
