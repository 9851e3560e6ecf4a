"""From the user's name for a constraint or variable to its rows, or its entries of `z`."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.model.form import Constraint, Variable
from kktlab.model.numbers import Array
from kktlab.model.solution import name_of


def places_of(owners: Iterable[Constraint | Variable]) -> Array:
    return np.asarray(np.r_[(np.zeros(0, int), *(owner.span for owner in owners))])


def _stem(name: str) -> str:
    return name.partition("[")[0].partition("(")[0]


class Places:
    """By name or object, a family's name such as `balance` for `balance[north,3]`, or the name of
    one entry. A constraint takes along the domains of its functions."""

    def __init__(self, owners: Iterable[Constraint | Variable]) -> None:
        self._owners = list(owners)
        self._whole: dict[Any, list[slice]] = {}
        for owner in self._owners:
            for key in {owner.name, owner.name.removeprefix("domain of "), ("id", owner.key)}:
                self._whole.setdefault(key, []).append(owner.span)
        self._whole.pop(("id", None), None)

    @cached_property
    def _entries(self) -> tuple[list[str], list[int]]:
        names: list[str] = []
        places: list[int] = []
        for owner in self._owners:
            span = range(owner.span.start, owner.span.stop)
            names += owner.labels or map(owner.entry, range(len(span)))
            places += span
        return names, places

    @cached_property
    def _single(self) -> dict[str, int]:
        """Empty if names repeat, as those of a complex entry's two parts do."""
        found = dict(zip(*self._entries, strict=True))
        return found if len(found) == len(self._entries[0]) else {}

    @cached_property
    def _stems(self) -> set[str]:
        return set(map(_stem, self._entries[0]))

    def get(self, key: Any) -> list[int] | None:
        name = name_of(key)
        if spans := self._whole.get(("id", getattr(key, "id", None)), self._whole.get(name)):
            return [place for span in spans for place in range(span.start, span.stop)]
        if name in self._single:
            return [self._single[name]]
        if (self._single and name.endswith(("]", ")"))) or _stem(name) not in self._stems:
            return None  # it is no family's name
        starts, entries = (f"{name}[", f"{name}("), zip(*self._entries, strict=True)
        return [at for each, at in entries if each == name or each.startswith(starts)] or None

    def hint(self, key: Any) -> str:
        """For a key that names nothing."""
        names = [owner.name for owner in self._owners]
        names += (name for each in self._entries[0] for name in (each.partition("[")[0], each))
        names = list(dict.fromkeys(names))
        similar = difflib.get_close_matches(name_of(key), names, 3) or names[:8]
        return f"The problem has: {', '.join(similar) or 'none'}."
