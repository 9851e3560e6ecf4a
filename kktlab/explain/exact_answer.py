"""An exact optimum in the user's names and shapes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from types import MappingProxyType
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify import Proof
from kktlab.certify.exact.bounds import Bound
from kktlab.certify.exact.checker import as_fraction
from kktlab.model import Constraint, Layout
from kktlab.model.dual import gather
from kktlab.model.numbers import Array, rational
from kktlab.model.solution import Values


class ExactAnswer(Mapping[str, Any]):
    """`value`, `gap`, `primal` and `dual` as `Fraction`s, converted when first asked for."""

    def __init__(self, proof: Proof, bound: Bound) -> None:
        self._proof, self._bound = proof, bound

    @cached_property
    def _items(self) -> Mapping[str, Any]:
        form, point, dual = self._proof.form, self._proof.point, self._proof.dual
        assert point is not None and dual is not None
        exact = replace(form, constraints=tuple(map(_with_exact_factors, form.constraints)))
        multipliers = gather(
            exact, dual.rows, [weighted.low for weighted in self._bound.weighted_slopes]
        )
        shown = [variable for variable in form.variables if not variable.hidden]
        items = {
            "value": as_fraction(-self._bound.value if form.maximize else self._bound.value),
            "gap": Fraction(0),
            "primal": Values({v: _shaped(v.layout, point[v.span]) for v in shown}),
            "dual": Values(
                {c: _shaped(c.layout, y) for c, y in multipliers.items() if c.source != "domain"}
            ),
        }
        return MappingProxyType(items)

    def __getitem__(self, name: str) -> Any:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(("value", "gap", "primal", "dual"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


def _with_exact_factors(constraint: Constraint) -> Constraint:
    cone = constraint.cone
    return replace(constraint, cone=cone and replace(cone, factor=rational(cone.factor)))


def _shaped(layout: Layout, flat: Array) -> Any:
    """A complex value is the pair of its real and imaginary parts."""
    if layout.links is not None:
        layout = replace(layout, links=(*layout.links[:2], rational(layout.links[2])))
    numbers = np.array([as_fraction(value) for value in layout.expand(flat)], dtype=object)
    if not layout.is_complex:
        return layout.value(numbers)
    return tuple(map(replace(layout, is_complex=False).value, np.split(numbers, 2)))
