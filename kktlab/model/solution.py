"""A claimed answer, by the user's names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.errors import InputError
from kktlab.model.form import Constraint, Variable
from kktlab.model.numbers import Array


@dataclass(frozen=True, eq=False)
class Solution:
    """Values of variables, and what else a solver claimed.

    Keys are names, or the variables and constraints themselves. Multipliers have the textbook's
    signs: `L = f + sum(lambda g) + sum(mu h)` with `lambda >= 0`, and `-f` under maximisation.
    """

    primal: Mapping[Any, Any] = field(default_factory=dict)
    dual: Mapping[Any, Any] = field(default_factory=dict)
    status: str = "optimal"
    value: float | None = None
    solver: str = ""
    # The subgradients that the solver found inside functions. They only spare `verify` a search.
    slopes: tuple[Array, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)  # on how it was read, for the report

    def __post_init__(self) -> None:
        for part in ("primal", "dual"):
            values = getattr(self, part)
            if values is None:
                object.__setattr__(self, part, {})
            elif not isinstance(values, Mapping):
                raise InputError(
                    f"A Solution's {part} must map names to values, as in {{'x': 0.5}}; "
                    f"got {type(values).__name__}."
                )


def name_of(key: Any) -> str:
    """The name of a library's variable or constraint, or the string itself."""
    if isinstance(key, str):
        return str(key)
    attributes = ("name", "VarName", "ConstrName", "QCName")  # the last three are gurobipy's
    name = next((getattr(key, each) for each in attributes if hasattr(key, each)), key)
    return str(name() if callable(name) else name)


class Values(Mapping[Any, Any]):
    """Read-only values by name. The user's own objects, and entries' labels, work as keys too."""

    def __init__(self, items: Mapping[Variable, Any] | Mapping[Constraint, Any]) -> None:
        self._owners: list[Variable | Constraint] = [*items]
        self._values = {owner.name: value for owner, value in items.items()}

    @cached_property
    def _by_key(self) -> dict[Any, Any]:
        return {o.key: self._values[o.name] for o in self._owners if o.key is not None}

    @cached_property
    def _by_label(self) -> dict[str, Any]:
        return {
            label: entry
            for owner in reversed(self._owners)
            if owner.labels
            for label, entry in zip(
                owner.labels, np.ravel(self._values[owner.name]).tolist(), strict=False
            )
        }

    def __getitem__(self, key: Any) -> Any:
        if getattr(key, "id", None) in self._by_key:
            return self._by_key[key.id]
        name = name_of(key)
        return self._values[name] if name in self._values else self._by_label[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)
