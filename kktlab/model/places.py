"""From the user's name for a constraint or variable to its rows, or its entries of `z`."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any

from kktlab.model.form import Constraint, Variable
from kktlab.model.solution import name_of


class Places:
    """By name or object, a family's name such as `balance` for `balance[north,3]`, or the name of
    one entry. A constraint takes along the domains of its functions."""

    def __init__(self, owners: Iterable[Constraint | Variable]) -> None:
        found: dict[Any, list[int]] = {}
        for owner in owners:
            places = range(owner.span.start, owner.span.stop)
            names = {owner.name, owner.name.removeprefix("domain of ")}
            for key in names if owner.key is None else (*names, ("id", owner.key)):
                found.setdefault(key, []).extend(places)
            for place in places:
                entry = owner.entry(place - owner.start)
                for key in {entry, entry.partition("[")[0].partition("(")[0]} - names:
                    found.setdefault(key, []).append(place)
        self._found = found

    def get(self, key: Any) -> list[int] | None:
        by_name = self._found.get(name_of(key))
        return self._found.get(("id", getattr(key, "id", None)), by_name)

    def hint(self, key: Any) -> str:
        """For a key that names nothing."""
        names = [each for each in self._found if isinstance(each, str)]
        similar = difflib.get_close_matches(name_of(key), names, 3) or names[:8]
        return f"The problem has: {', '.join(similar) or 'none'}."
