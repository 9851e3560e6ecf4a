"""Assembles a `Form`. Every frontend and every instance states its problem through this."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.functions import Function, LambdaMax
from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import as_array
from kktlab.model.form import ConeLinks, Constraint, Form, Source, Term, Variable
from kktlab.model.layout import Layout
from kktlab.model.numbers import Array, is_exact, join, rational

MAX_WIDTH = 50_000_000  # each of the dozens of vectors over z then takes 400 MB


def check_size(count: int) -> None:
    if count > MAX_WIDTH:
        raise UnsupportedError(f"The problem has over {MAX_WIDTH:,} unknowns, which is the limit")


# The argument, the values and the name of one use of a function.
_Use = tuple[Affine, Array, str]


class Builder:
    """With `exact`, coefficients are rationals, and assembling the maps rounds nothing."""

    def __init__(self, *, exact: bool = False) -> None:
        self.exact = exact
        self.width = self.height = 0
        self.notes: list[str] = []
        # Over z, and beyond: 0 for a variable; for a function's value, how deeply it is nested.
        self.depths = np.zeros(1024, dtype=np.int32)
        self._variables: list[Variable] = []
        # The uses of one function at one depth of nesting are evaluated in a single call.
        self._batches: dict[tuple[int, Function, int], list[_Use]] = {}
        self._constraints: list[Constraint] = []
        self._rows: list[Affine] = []
        self._limits: list[tuple[Any, Any]] = []
        self._uses: dict[tuple[str, str], int] = {}

    def variable(self, name: str, shape: tuple[int, ...] | Layout = (), **details: Any) -> Affine:
        """A new variable: its entries in C order, and after them any imaginary parts.

        `details` are the optional fields of `Variable`.
        """
        layout = shape if isinstance(shape, Layout) else Layout.plain(shape)
        self._variables.append(
            Variable(self._unique("variable", name), self.width, layout, **details)
        )
        flat = Affine.select(self._allocate(layout.size), exact=self.exact)
        if layout.links is None:
            return flat
        i, j, factor = layout.links
        if len(j) != layout.count:
            return (flat.take(i) * (1 / factor)).sum_into(j, layout.count)
        order = j.argsort(kind="stable")
        entries = flat.take(i[order])
        return entries * (1 / factor[order]) if np.count_nonzero(factor != 1) else entries

    def apply(self, function: Function, argument: Affine, count: int = 1, name: str = "") -> Affine:
        """The values of `function` on `count` consecutive groups of `argument`'s entries.

        The function's domain becomes a constraint: first a row for each argument that it holds at
        or above zero, in order.
        """
        name = name or type(function).__name__
        d, extra = divmod(argument.size, count)
        if extra or not function.is_valid(d):
            raise InputError(f"{function} is not defined on {argument.size / count:g} argument(s).")
        held = function.nonnegative(d)
        if held is not None:
            index = np.flatnonzero(np.tile(held, count))
            inside = argument if len(index) == argument.size else argument.take(index)
            self.inequality(f"domain of {name}", -inside, source="domain")
        if function.semidefinite_domain:
            deficit = self.apply(LambdaMax(), -argument, count, f"domain of {name}")
            self.inequality(f"domain of {name}", deficit, source="domain")
        depth = 1
        if self.is_nested(argument):
            depth += max(int(self.depths[piece.cols].max()) for piece in argument.pieces)
        out = self._allocate(count)
        self.depths[out] = depth
        batch = self._batches.setdefault((depth, function, d), [])
        batch.append((argument, as_array(out), name))
        return Affine.select(out, exact=self.exact)

    def is_nested(self, argument: Affine) -> bool:
        """Whether the value of a function appears in `argument`."""
        return bool(self._batches) and argument.uses(self.depths)

    def inequality(self, name: str, g: Affine, shape: Any = None, **details: Any) -> None:
        """`g <= 0`."""
        self.constrain(name, "inequality", g, -np.inf, 0.0, shape, **details)

    def equality(self, name: str, h: Affine, shape: Any = None, **details: Any) -> None:
        """`h = 0`."""
        self.constrain(name, "equality", h, 0.0, 0.0, shape, **details)

    def between(self, name: str, rows: Affine, lower: Any, upper: Any, **details: Any) -> None:
        """`lower <= rows <= upper`. A multiplier is positive at `upper` and negative at `lower`."""
        self.constrain(name, "range", rows, lower, upper, **details)

    def constrain(
        self,
        name: str,
        kind: str,
        rows: Affine,
        lower: Any,
        upper: Any,
        shape: tuple[int, ...] | Layout | None = None,
        *,
        source: Source = "user",
        labels: Sequence[str] | None = None,
        cone: ConeLinks | None = None,
        key: Hashable = None,
        negated: Array | bool = False,
    ) -> None:
        if not isinstance(shape, Layout):
            shape = Layout.plain(shape if shape is not None else (rows.size,) * (rows.size != 1))
        name = self._unique("constraint", name)
        self._constraints.append(
            Constraint(
                name, kind, self.height, rows.size, shape, source, labels, cone, key, negated
            )
        )
        self._rows.append(rows)
        self._limits.append((lower, upper))
        self.height += rows.size

    def finish(
        self,
        objective: Affine,
        *,
        maximize: bool = False,
        convex: bool = True,
        logarithmic: bool = False,
    ) -> Form:
        """`convex` vouches that functions are composed monotonically, as the DCP rules ask."""
        if objective.size != 1:
            raise InputError(f"The objective has {objective.size} entries. Add them with .sum().")
        terms = []
        for (_, function, _), uses in sorted(self._batches.items(), key=lambda kv: kv[0][0]):
            arguments, outs, names = zip(*uses, strict=True)
            starts = tuple(accumulate(map(len, outs[:-1]), initial=0))
            terms.append(Term(function, Affine.stack(arguments), join(outs), starts, names))
        limits = []
        for side in zip(*self._limits, strict=True) if self._limits else ((), ()):
            is_rational = any(is_exact(limit) for limit in side if type(limit) is not float)
            whole = np.empty(self.height, dtype=object if is_rational else float)
            for constraint, limit in zip(self._constraints, side, strict=True):
                whole[constraint.span] = limit
            limits.append(rational(whole) if is_rational else whole)
        lower, upper = limits
        form = Form(
            self.width,
            tuple(self._variables),
            -objective if maximize else objective,
            tuple(terms),
            Affine.stack(self._rows),
            lower,
            upper,
            tuple(self._constraints),
            maximize,
            convex and all(term.function.is_convex for term in terms),
            logarithmic,
            tuple(dict.fromkeys(self.notes)),
        )
        return form if self.exact else _with_finite_data(form)

    def _allocate(self, count: int) -> slice:
        start, self.width = self.width, self.width + int(count)
        check_size(self.width)
        if self.width > len(self.depths):
            known, self.depths = self.depths[:start], np.zeros(2 * self.width, dtype=np.int32)
            self.depths[:start] = known
        return slice(start, self.width)

    def _unique(self, kind: str, name: str) -> str:
        uses = self._uses[kind, name] = self._uses.get((kind, name), 0) + 1
        return name if uses == 1 else self._unique(kind, f"{name} #{uses}")


def _with_finite_data(form: Form) -> Form:
    """Turns `g <= inf` into a free row, and refuses any other number that is not finite."""
    if all(each.is_moderate for each in (form.objective, *form.maps)):
        return form
    const = form.rows.const
    if not np.isfinite(const).all():
        free = np.where(const < 0, form.lower == -np.inf, form.upper == np.inf) & np.isinf(const)
        form = replace(
            form,
            rows=form.rows.with_const(np.where(free, 0.0, const)),
            lower=np.where(free, -np.inf, form.lower),
            upper=np.where(free, np.inf, form.upper),
        )
    for row in _rows_not_finite(form.rows)[:1]:
        raise _not_finite(f"Constraint {form.row_name(row)}")
    for term in form.terms:
        for row in _rows_not_finite(term.argument)[:1]:
            raise _not_finite(f"The argument of {term.name(row // term.shape[1])}")
    if len(_rows_not_finite(form.objective)):
        raise _not_finite("The objective")
    return form


def _rows_not_finite(affine: Affine) -> Array:
    """Looks at the entries and constants; whoever passes a block's matrix has checked that."""
    bad = ~np.isfinite(affine.const)
    bad[affine.rows[~np.isfinite(affine.vals)]] = True
    for block in affine.blocks:
        bad[block.rows] |= ~np.isfinite(block.scale)
    return np.flatnonzero(bad)


def _not_finite(what: str) -> InputError:
    return InputError(f"{what} holds a NaN or an infinite number. Replace it with a finite one.")
