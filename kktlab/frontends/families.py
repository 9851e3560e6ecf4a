"""Entries such as `power[north,3]`, gathered under the name of their family, `power`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends.program import Program, distinct_names, untaken
from kktlab.model import Form, Layout
from kktlab.model.numbers import Array

# Each name of a form costs every step of a check some microseconds. Beyond this many, the entries
# without an index become one vector, in which they are still found by name.
MAX_SCALARS = 5000

Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    span: slice
    shape: Shape  # () for one entry that has no index
    labels: list[str] | None


@dataclass(frozen=True, eq=False)
class Families:
    """A program's columns, or its rows, reordered so that each family's are consecutive."""

    names: list[str]  # in the library's order, and all different
    order: Array  # the library's position of each reordered entry
    members: list[Family]

    @staticmethod
    def of(names: Sequence[str], shapes: Mapping[str, Shape], rest: str) -> Families:
        """A family is a vector unless `shapes` has it. `rest` names the vector of scalars."""
        names = distinct_names(names)
        taken = set(names)
        indexed: defaultdict[str, list[int]] = defaultdict(list)
        for at, name in enumerate(names):
            indexed[name.rpartition("[")[0] if name[-1] == "]" else ""].append(at)
        scalars = indexed.pop("", [])
        for name in indexed.keys() & taken:  # as `x` is, beside `x[0]`
            scalars += indexed.pop(name)
        groups = [(name, own, shapes.get(name, (len(own),))) for name, own in indexed.items()]
        if len(scalars) > MAX_SCALARS:
            groups.append((untaken(rest, taken | set(indexed)), scalars, (len(scalars),)))
        else:
            groups += [(names[at], [at], ()) for at in scalars]
        groups.sort(key=lambda group: group[1][0])
        members, start = [], 0
        for name, places, shape in groups:
            labels = [names[at] for at in places] if shape else None
            members.append(Family(name, slice(start, start := start + len(places)), shape, labels))
        order = np.fromiter(chain.from_iterable(group[1] for group in groups), np.intp, len(names))
        return Families(names, order, members)

    @property
    def ordered_names(self) -> list[str]:
        return [name for family in self.members for name in family.labels or [family.name]]

    def name_at(self, position: Any, key: Any) -> str:
        """Of an object that knows its position among the model's columns or rows."""
        if isinstance(position, int) and 0 <= position < len(self.names):
            return self.names[position]
        raise InputError(f"The solution's key {key!r} is neither a name nor a part of the model.")

    def split(self, values: Array) -> Iterator[tuple[str, Array]]:
        """Reordered values by family, without the families for which all are masked."""
        for family in self.members:
            if not np.ma.getmaskarray(part := values[family.span]).all():
                yield family.name, part.reshape(family.shape)


def reordered(program: Program, columns: Families, rows: Families) -> Program:
    column, row = np.argsort(columns.order), np.argsort(rows.order)
    A, q, r = program.A, program.products, program.row_products
    return replace(
        program,
        columns=columns.ordered_names,
        cost=program.cost[columns.order],
        lower=program.lower[columns.order],
        upper=program.upper[columns.order],
        integer=None if program.integer is None else program.integer[columns.order],
        rows=rows.ordered_names,
        row_lower=program.row_lower[rows.order],
        row_upper=program.row_upper[rows.order],
        A=(row[A[0]], column[A[1]], A[2]),
        products=(column[q[0]], column[q[1]], q[2]),
        row_products=(row[r[0]], column[r[1]], column[r[2]], r[3]),
    )


def renamed(form: Form, columns: Families, rows: Families) -> Form:
    """A reordered program's form, with its vectors "x" and "rows" divided into the families."""
    (x,) = form.variables
    variables = []
    for family in columns.members:
        is_integer = x.integer is not None and x.integer[family.span].any()
        integer = x.integer[family.span] if x.integer is not None and is_integer else None
        variables.append(replace(x, integer=integer, **_fields(family, x.start)))
    constraints, taken = [], {family.name for family in rows.members}
    for whole in form.constraints:
        if whole.name != "rows":
            constraints.append(replace(whole, name=untaken(whole.name, taken)))
            continue
        for family in rows.members:
            size = family.span.stop - family.span.start
            constraints.append(replace(whole, size=size, **_fields(family, whole.start)))
    return replace(form, variables=tuple(variables), constraints=tuple(constraints))


def renamed_multipliers(multipliers: Mapping[str, Array], rows: Families) -> dict[str, Array]:
    """A reordered program's multipliers, under the names that `renamed` gives."""
    taken = {family.name for family in rows.members}
    named = {untaken(name, taken): each for name, each in multipliers.items() if name != "rows"}
    return named | dict(rows.split(multipliers["rows"]) if "rows" in multipliers else ())


def _fields(family: Family, offset: int) -> dict[str, Any]:
    start, layout = offset + family.span.start, Layout.plain(family.shape)
    return {"name": family.name, "start": start, "layout": layout, "labels": family.labels}
