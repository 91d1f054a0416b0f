"""Calls that each differ from the last in one thing, for a plan that is cached under too short a key."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from ..._ops.matching import choices, known_values
from .case import Case
from .drawing import Drawing, Wish
from .fitting import fitted
from .sizing import resized, with_dtypes

_CHANGES_IN_A_ROW = 6


def calls_in_a_row(drawing: Drawing) -> Iterator[list[Case]]:
    signature, dealer, changes = drawing.signature, drawing.dealer, _changes(drawing)
    while True:
        # In a cube, another `dim` changes no shape.
        side = dealer.one_of((8, 0, 17, 0), "side of a cube")
        ranks = {
            name: dealer.one_of((1, 2), "rank in a row") if name in signature.stars else 1
            for name in signature.names
        }
        lengths = {
            name: tuple(side or 2 + dealer.below(20) for _ in range(rank + (len(ranks) == 1)))
            for name, rank in ranks.items()
        }
        run = list(filter(None, [drawing.call(Wish(lengths, most=1 << 16))]))
        for _ in range(2 * _CHANGES_IN_A_ROW):
            if 0 < len(run) <= _CHANGES_IN_A_ROW:
                changed = dealer.one_of(changes, "change")(run[-1])
                changed = changed and fitted(replace(changed, follows=True))
                run += [changed] if changed and _can_follow(run, changed) else []
        yield run


def _can_follow(run: list[Case], case: Case) -> bool:
    """A layout may not have survived a change of shape."""
    is_one_change = case.layouts == run[-1].layouts or case.tensors == run[-1].tensors
    return is_one_change and all(case.id != each.id for each in run)


def _changes(drawing: Drawing) -> list[Callable[[Case], Case | None]]:
    """One for the values, each dtype, each name, each attribute and each layout."""
    signature, dealer = drawing.signature, drawing.dealer

    def dtype_of_the_same_width(case: Case) -> Case:
        alike = [
            each for each in case.limits.dtypes if each.itemsize == case.dtype.itemsize and each != case.dtype
        ]
        return with_dtypes(case, dealer.one_of(alike or [case.dtype], "same width", case.dtype))

    def index_dtype(name: str, case: Case) -> Case | None:
        others = [each for each in drawing.index_dtypes if each != case.tensors[name].dtype]
        return with_dtypes(case, case.dtype, others[0]) if others else None

    def length(name: str, case: Case) -> Case | None:
        axes = list(case.form.lengths[name] or (1,))
        axes[dealer.one_of((0, -1), "axis that changes")] += dealer.one_of((1, 7, -1), "step")
        return resized(case, {**case.form.lengths, name: tuple(axes)})

    def rank(name: str, case: Case) -> Case | None:
        axes = case.form.lengths[name]
        return resized(
            case, {**case.form.lengths, name: dealer.one_of((axes[:-1], (), (*axes, 2)), "other rank")}
        )

    def order(name: str, case: Case) -> Case | None:
        return resized(case, {**case.form.lengths, name: case.form.lengths[name][::-1]})

    def attribute(name: str, case: Case) -> Case | None:
        known = known_values(signature, case.form.lengths, case.specs, case.attributes)
        allowed = (
            range(len(case.shape))
            if name in signature.axes
            else choices(case.op.name, signature, name, known)
        )
        others = dealer.shuffled([value for value in islice(allowed, 50) if value != case.attributes[name]])
        return replace(case, attributes={**case.attributes, name: others[0]}) if others else None

    def layout(name: str, case: Case) -> Case:
        other = (
            "dense"
            if name in case.layouts
            else dealer.one_of(("padded", "stepped", "transposed"), "other layout")
        )
        return replace(case, layouts={**case.layouts, name: other})

    def out_dtypes(case: Case) -> Case:
        return replace(case, out_dtypes=drawing.out_dtypes() or drawing.out_dtypes())

    return [
        lambda case: replace(case, values="again" if case.values == "mixed" else "mixed"),
        lambda case: with_dtypes(case, drawing.dtype()),
        dtype_of_the_same_width,
        *(partial(index_dtype, name) for name in signature.indexes),
        *(out_dtypes for name in signature.outs if name in drawing.template.op.tensor_support),
        *(partial(length, name) for name in signature.names),
        *(partial(change, name) for name in drawing.stars for change in (order, rank)),
        *(partial(attribute, name) for name in signature.attributes),
        *(partial(layout, name) for name in signature.tensors),
    ]
