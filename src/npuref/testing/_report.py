"""What a verdict says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.dtypes import Array

SHOWN = 5
_PICTURE_WIDTH = 32
_BLOCK_BYTES = 32


@dataclass(frozen=True)
class Report:
    ok: bool
    text: str
    #: The fault that the whole output fits, or else the kind of failure. Empty if `ok`.
    cause: str = ""
    #: Wrong elements in all outputs, and the elements that they have.
    mismatches: int = 0
    total: int = 0

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text

    def require(self) -> None:
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(self.text)


def failure(title: str, cause: str, detail: str = "") -> Report:
    return Report(False, f"{title}: {detail or cause}", cause)


class Mismatches(NamedTuple):
    """The wrong elements of an output, or of one block of it, by flat position."""

    number: int
    first: list[int]
    last: int
    picture: list[bool]

    @classmethod
    def at(cls, places: Array, size: int) -> Mismatches:
        width = min(size, _PICTURE_WIDTH)
        edges = [-(-cell * size // width) for cell in range(width + 1)]
        picture = (np.diff(places.searchsorted(edges)) > 0).tolist()
        return cls(len(places), places[:SHOWN].tolist(), int(places[-1]), picture)

    @classmethod
    def merge(cls, parts: Sequence[Mismatches]) -> Mismatches:
        first = [place for part in parts[:SHOWN] for place in part.first][:SHOWN]
        picture = [any(cells) for cells in zip(*(part.picture for part in parts))]
        return cls(sum(part.number for part in parts), first, parts[-1].last, picture)

    def tail(self, out: Array) -> str:
        """Words for mismatches that all lie in a last, partial block or tile."""
        start, block = self.first[0], _BLOCK_BYTES // out.itemsize
        if start >= out.size // block * block > 0:
            return f"only the tail block: all after the last full {_BLOCK_BYTES}-byte block"
        tile, rest = start & -start, out.size - start
        if tile > max(rest, block) and 2 * self.number >= rest:
            return f"only the tail: the last {rest} elements, after a multiple of {1 << rest.bit_length()}"
        return ""

    def lines(self, out: Array, table: Sequence[Sequence[str]]) -> list[str]:
        widths = [max(map(len, column)) for column in zip(*table)]
        picture = "".join(".#"[wrong] for wrong in self.picture)
        rows = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in table]
        more = [f"and {self.number - SHOWN} more"] if self.number > SHOWN else []
        where = f"{'where':{widths[0]}}  [{picture}]  {self.tail(out)}"
        return [f"  {line}".rstrip() for line in (where, *rows, *more)]
