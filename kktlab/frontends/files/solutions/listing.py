"""Numbers that a file lists by name, matched to a problem's names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np

from kktlab.frontends.files.table import folded
from kktlab.frontends.files.text import File, quoted
from kktlab.model.numbers import Array

# What Gurobi, HiGHS, PuLP and CPLEX write in place of names that a format cannot hold.
_NUMBERED = re.compile(r"(?:[CcRrX]|.*#)([0-9]{1,9})(?:\([0-9]+\))?")
_RENAMING = (
    "A solver renames columns in the problem file if their names hold spaces or the like, and "
    "Gurobi writes tags in place of names. Use plain names, or have every variable listed"
)


@dataclass
class Listing:
    lines: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)  # in the solver's model; -1 if not known
    is_nameless: bool = False  # `names` are tags or the solver's defaults

    def add(self, line: int, name: str, word: str, position: int = -1) -> None:
        self.lines.append(line)
        self.names.append(name)
        self.words.append(word)
        self.positions.append(position)

    def add_line(self, file: File, line: int, content: str, *, indexed: bool = False) -> None:
        """A name, which may hold spaces, then a number, and then perhaps an index."""
        words = content.rsplit(None, 1 + indexed)
        if len(words) != 2 + indexed:
            raise file.unexpected(line, "a name and a number", content)
        position = file.whole_number(line, words[2], "an index") if indexed else -1
        self.add(line, words[0], words[1], position)

    def without(self, names: Set[str]) -> Listing:
        kept = [name not in names for name in self.names]
        parts: tuple[list[Any], ...] = (self.lines, self.names, self.words, self.positions)
        lines, left, words, positions = (list(compress(part, kept)) for part in parts)
        return replace(self, lines=lines, names=left, words=words, positions=positions)


def by_name(listing: Listing, names: Sequence[str]) -> Array:
    """Each entry's place among `names`, or -1. A name may be respelt, if that is unambiguous."""
    index = {name: at for at, name in enumerate(names)}
    places = np.array([index.get(name, -1) for name in listing.names], dtype=np.intp)
    for spelling in (folded, _letters_and_digits):
        if (places < 0).any():
            spelt = list(map(spelling, names))
            uses = Counter(spelt)
            index = {name: at for at, name in enumerate(spelt) if uses[name] == 1}
            for at in np.flatnonzero(places < 0):
                places[at] = index.get(spelling(listing.names[at]), -1)
    return places


def by_position(positions: Array, names: Sequence[str], keeps_order: bool) -> Array | None:
    """The same, where one of the two files has no names of the user's. `keeps_order` says that
    it is the solution's, and that the problem's file lists them as the solver's model does."""
    if ((positions < 0) | (positions >= len(names))).any():
        return None
    numbers = [int(found[1]) for found in map(_NUMBERED.fullmatch, names) if found]
    if sorted(numbers) == list(range(len(names))):
        return np.argsort(numbers)[positions]
    return positions if keeps_order else None


def in_order(file: File, listing: Listing, places: Array, names: Sequence[str], kind: str) -> Array:
    """A number for each of `names`, and NaN where the file has none."""
    values, known = file.numbers(listing.lines, listing.words), places >= 0
    # Some solvers keep the extra N rows, whose multipliers are zero.
    for at in np.flatnonzero(~known & ((values != 0) | (kind == "variable")))[:1]:
        hint = f"Its first is {quoted(names[0])}; check that the two files belong together"
        hint = _RENAMING if listing.is_nameless or _NUMBERED.fullmatch(names[0]) else hint
        message = f"the problem has no {kind} {quoted(listing.names[at])}"
        raise file.error(listing.lines[at], f"{message}. {hint}")
    for at in np.flatnonzero(np.bincount(places[known]) > 1)[:1]:
        line = listing.lines[np.flatnonzero(places == at)[1]]
        raise file.error(line, f"the {kind} {quoted(names[at])} is given twice. Keep one")
    ordered = np.full(len(names), np.nan)
    ordered[places[known]] = values[known]
    return ordered


def _letters_and_digits(name: str) -> str:
    """Writers put other marks for spaces and brackets: `x[New York]` is `x(New_York)`."""
    return re.sub(r"[\W_]", "_", name)
