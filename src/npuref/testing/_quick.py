"""Choosing the quick level from the standard one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from .._base.dtypes import Shape, is_float
from ._case import Case
from ._fitting import longest_axis, traits
from ._kinds import cases_of
from ._kinds.kind import PAST_FLOAT32

MOST_CASES = 48
# So many of the calls that differ in one thing. Those that expose the most come first.
_IN_A_ROW = 6
# Sizes of the output that fill every tile that is a power of two, or leave one element over.
_EDGES = (65536, 65537)
# A case of this many bytes must cover twice as much that is new as a tiny one.
_BYTES_THAT_HALVE_THE_WORTH = 60_000_000


def choose_quick(cases: Sequence[Case], shapes: Sequence[Shape] = ()) -> list[Case]:
    """Each dtype's landmarks and the like, and then whichever case adds the most features and pairs.

    Each of the user's `shapes` gets a case, even if there are more of them than the level has room for.
    """
    chosen = dict.fromkeys([*_essentials(cases), *_one_of_each(cases, shapes)])
    covers = {case: _worths(case) for case in cases if not case.follows or case in chosen}
    covered = {feature for case in chosen for feature in covers[case]}

    def gain(case: Case) -> float:
        new = sum(covers[case][feature] for feature in covers[case].keys() - covered)
        return new / (1 + case.nbytes / _BYTES_THAT_HALVE_THE_WORTH)

    gains = {case: gain(case) for case in covers if case not in chosen}
    while len(chosen) < MOST_CASES and gains:
        best = max(gains, key=gains.__getitem__)
        # Gains only fall, so only the best needs to be brought up to date.
        if gains[best] > (now := gain(best)):
            gains[best] = now
            continue
        chosen[best] = None
        covered |= covers[best].keys()
        del gains[best]
    return [case for case in cases if case in chosen]


def _essentials(cases: Sequence[Case]) -> list[Case]:
    landmarks = {case.dtype: case for case in reversed(cases) if case.values == "landmarks"}
    scalars = [case for case in cases if not case.output_specs[0].shape and not case.layouts]
    scalars.sort(
        key=lambda case: (
            case.shape,
            case.values != "specials",
            case.dtype.itemsize != 2,
            case.dtype.kind != "f",
        )
    )
    by_size = sorted(cases, key=lambda case: case.nbytes)
    # A huge integer tensor and a huge float tensor may take different routes.
    is_huge = [case for case in cases if case.specs[0].size >= PAST_FLOAT32 and not case.layouts]
    huge = {is_float(case.dtype): case for case in sorted(is_huge, key=_cost_of_huge, reverse=True)}
    limits = cases[0].limits
    at_the_limits = [case for case in by_size if longest_axis(case) == limits.max_axis][:1]
    deepest = [case for case in by_size if len(case.shape) == limits.max_rank and case.nbytes > 4000]
    ordinary = [case for case in reversed(by_size) if case.values == "mixed"]
    edges = {size: case for case in ordinary if (size := case.output_specs[0].size) in _EDGES}
    in_a_row = dict.fromkeys(case for pair in zip(cases, cases[1:]) if pair[1].follows for case in pair)
    return [
        *landmarks.values(), *scalars[:1], *huge.values(), *at_the_limits, *deepest[:1], *edges.values(),
        *list(in_a_row)[:_IN_A_ROW],
    ]  # fmt: skip


def _one_of_each(cases: Sequence[Case], shapes: Sequence[Shape]) -> list[Case]:
    """With ordinary values, on which a wrong address shows."""
    best_first = sorted(cases, key=lambda case: case.values != "mixed")
    by_shape = {case.shape: case for case in reversed(best_first)}
    return [by_shape[shape] for shape in shapes]


def _cost_of_huge(case: Case) -> tuple[int, int]:
    """One long axis is best, and then the widest dtype that is still cheap."""
    return len(case.shape), abs(case.dtype.itemsize - (4 if case.op.kind == "elementwise" else 1))


def _worths(case: Case) -> dict[object, int]:
    """What a case tries. A feature is worth more than a pair of them."""
    sizes = cases_of(case.op).sizes(case)
    elements = case.output_specs[0].size
    # With other values, or next to no elements, a wrong address seldom shows.
    shows_addresses = (
        case.values in ("mixed", "landmarks", "anywhere", "distinct") and case.specs[0].size > 30
    )
    paired = {
        "width": case.dtype.itemsize,
        "strided": bool(case.layouts),
        **{f"size{number}": (size.bit_length() + 2) // 3 for number, size in enumerate(sizes)},
        **{name: (value > 0, value < 0) for name, value in case.attributes.items()},
        "traits": frozenset(traits(case) - {"strided", "strided-output"}),
    }
    single = {
        "values": (case.values, is_float(case.dtype)),
        "rank": (len(case.shape), bool(case.layouts)),
        "other ranks": tuple(len(spec.shape) > 4 for spec in case.specs[1:]),
        "other inputs": tuple((spec.dtype, spec.shape[-1]) for spec in case.specs[1:]),
        "cast": case.out_dtype is not None and (case.out_dtype.kind == "f", bool(case.layouts)),
        "bytes": max(case.nbytes.bit_length(), 16) // 2,
        "large": case.nbytes > 4e6 and case.dtype.itemsize,
        "two large": case.nbytes > 4e6 and min(sizes[:2]) > 32 and tuple(size > 8000 for size in sizes[:2]),
        "tiny": (
            elements if elements < 2 else elements < 8,
            sizes.first == 2,
            case.output_specs[0].shape == (),
        ),
        "round": min((elements & -elements).bit_length() // 3, 5),
        "one over": (elements > 1000 and elements % 1024 == 1, sizes.first > 60 and sizes.first % 64 == 0),
        **({f"layout of {name}": layout for name, layout in case.layouts.items()} if shows_addresses else {}),
    }
    worths: dict[object, int] = dict.fromkeys(combinations(paired.items(), 2), 1)
    return {**worths, **dict.fromkeys([*paired.items(), *single.items()], 4)}
