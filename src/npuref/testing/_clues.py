"""What the wrong elements of one call agree with. A *fact* can be seen. A *mistake* is a wrong definition."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple


class Variant(NamedTuple):
    """One of the ways in which a kernel may make a mistake, such as on its inputs or on its results."""

    name: str
    number: int


class Share(NamedTuple):
    """The wrong elements that agree with just these facts and mistakes."""

    names: frozenset[str]
    elements: int
    #: The number of the output that has the first of them, and its index there.
    first: tuple[int, tuple[int, ...]] = (0, ())


class Clues(NamedTuple):
    #: Of a large call, these are from a sample.
    shares: Sequence[Share] = ()
    #: Those that can be seen here. The one that says most comes first.
    facts: Sequence[str] = ()
    #: The mistakes that predict some wrong elements, and that no right element contradicts.
    mistakes: Sequence[Variant] = ()
    #: The mistakes that this call is too large for.
    untried: Sequence[str] = ()
    #: The bits that every element of the wrong outputs holds, if they are all alike.
    only_value: int | None = None

    @property
    def mistake_names(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in self.mistakes))

    def explained_by(self, name: str) -> int:
        return sum(share.elements for share in self.shares if name in share.names)

    def unexplained_by(self, names: Collection[str]) -> list[Share]:
        return [share for share in self.shares if share.names.isdisjoint(names)]

    def cover(self, names: Iterable[str]) -> list[str]:
        """A few of `names` that explain as much as they all do. Of two equals, the earlier one is taken."""
        chosen, left, names = list[str](), self, list(names)
        while names and left.explained_by(best := max(names, key=left.explained_by)):
            chosen.append(best)
            left = Clues(left.unexplained_by([best]))
        return chosen

    def whole_cover(self, names: Iterable[str]) -> list[str]:
        """Like `cover`, but empty unless every wrong element is explained."""
        chosen = self.cover(names)
        return [] if self.unexplained_by(chosen) else chosen
