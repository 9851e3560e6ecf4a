"""A Pyomo model as its solvers get it: the active parts, with parameters and fixed variables
replaced by their values, and only the variables that are then used."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pyomo import core
from pyomo.core.base.component_namer import name_repr
from pyomo.core.expr import PowExpression, ProductExpression, SumExpression, identify_variables
from pyomo.network import Port
from pyomo.repn.linear import LinearRepnVisitor
from pyomo.repn.quadratic import QuadraticRepnVisitor
from pyomo.repn.util import InvalidNumber, OrderedVarRecorder, categorize_valid_components

from kktlab.errors import InputError
from kktlab.frontends.library import ends, row_entries, unsupported
from kktlab.frontends.program import Program
from kktlab.model.numbers import Array

_UNDERSTOOD = {core.Block, core.Constraint, core.Expression, core.ExternalFunction, core.Objective}
_UNDERSTOOD |= {core.Param, core.RangeSet, core.Set, core.Suffix, core.Var, Port}


class Reading:
    """Row 0 is the objective, and the constraints follow. Variables are known by their `id`."""

    def __init__(self, model: Any) -> None:
        _, others = categorize_valid_components(model, active=True, valid=_UNDERSTOOD)
        for kind, parts in others.items():
            for part in parts:
                raise unsupported(f"the {kind.__name__} {part.name}")
        objectives = list(model.component_data_objects(core.Objective, active=True))
        if len(objectives) > 1:
            raise unsupported(f"several active objectives ({', '.join(names_of(objectives[:3]))})")
        self.maximize = any(objective.sense == core.maximize for objective in objectives)
        order = core.SortComponents.ORDERED_INDICES  # or an unordered set's would differ by run
        constraints = model.component_data_objects(core.Constraint, active=True, sort=order)
        self.constraints = list(constraints)
        recorder = OrderedVarRecorder({}, {}, order)
        self._expanding = QuadraticRepnVisitor({}, var_recorder=recorder)
        self._folding = LinearRepnVisitor({}, var_recorder=recorder)
        self._counts: list[int] = []
        self._ids: list[int] = []
        self._coefficients: list[Any] = []
        self._constants: list[Any] = []
        self._limits: list[tuple[Any, Any]] = []
        self._products: list[tuple[int, int, int, Any]] = []
        self._formulas: dict[int, Any] = {}
        self._owners = [objectives[0] if objectives else model, *self.constraints]
        self._read_rows(objectives[0].expr if objectives else 0)
        used = {*self._ids, *(key for product in self._products for key in product[1:3])}
        used.update(id(v) for f in self._formulas.values() for v in identify_variables(f, False))
        self.variables = [variable for key, variable in recorder.var_map.items() if key in used]

    def program(self) -> Program:
        column = {id(variable): at for at, variable in enumerate(self.variables)}
        rows, columns, _ = row_entries(self._counts, list(map(column.__getitem__, self._ids)), ())
        values = self._numbers(self._coefficients, rows)
        constants = self._numbers(self._constants, range(len(self._owners)))
        row_lower, row_upper = (limits - constants[1:] for limits in ends(self._limits))
        lower, upper = self._bounds()
        places = [(row, column[i], column[j]) for row, i, j, _ in self._products]
        owner, i, j = np.array(places, dtype=np.intp).reshape(-1, 3).T
        weights = self._numbers([product[3] for product in self._products], owner)
        in_rows, q, r = rows > 0, owner == 0, owner > 0
        program = Program(
            columns=names_of(self.variables),
            cost=np.bincount(columns[~in_rows], values[~in_rows], len(column)),
            lower=lower,
            upper=upper,
            rows=names_of(self.constraints),
            A=(rows[in_rows] - 1, columns[in_rows], values[in_rows]),
            row_lower=row_lower,
            row_upper=row_upper,
            constant=constants[0],
            maximize=self.maximize,
            integer=self._integers(),
            products=(i[q], j[q], weights[q]),
            row_products=(owner[r] - 1, i[r], j[r], weights[r]),
        )
        if not self._formulas:
            return program
        from kktlab.frontends.pyomo.formulas import with_formulas  # sympy is slow to import

        return with_formulas(program, column, self._formulas)

    def _read_rows(self, objective: Any) -> None:
        try:
            self._add(objective)
            for constraint in self.constraints:
                lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
                self._limits.append((lower, upper))
                self._add(body)
        except (ValueError, ArithmeticError) as error:
            name = self._owners[len(self._counts)].name
            raise InputError(f"Pyomo cannot evaluate {name}: {error}") from error

    def _add(self, body: Any) -> None:
        row, terms = len(self._counts), self._expanding.walk_expression(body)
        if terms.nonlinear is not None or (terms.quadratic and _loses_digits(body, terms)):
            self._formulas[row] = self._folding.walk_expression(body).to_expression(self._folding)
            terms = self._expanding.Result()
        self._counts.append(len(terms.linear))
        self._ids += terms.linear
        self._coefficients += terms.linear.values()
        self._constants.append(terms.constant)
        if terms.quadratic:
            self._products += [(row, i, j, weight) for (i, j), weight in terms.quadratic.items()]

    def _numbers(self, values: list[Any], rows: Sequence[int] | Array) -> Array:
        if InvalidNumber in set(map(type, values)):
            at = list(map(type, values)).index(InvalidNumber)
            raise not_a_number(self._owners[rows[at]].name, values[at])
        return np.array(values, dtype=float)

    def _bounds(self) -> tuple[Array, Array]:
        bounds = []
        try:
            for variable in self.variables:
                bounds.append(variable.bounds)
        except (ValueError, ArithmeticError) as error:
            name = self.variables[len(bounds)].name
            raise InputError(f"Pyomo cannot evaluate the bounds of {name}: {error}") from error
        return ends(bounds)

    def _integers(self) -> Array:
        domains = [id(variable.domain) for variable in self.variables]
        is_integer = {}
        for domain, variable in dict(zip(domains, self.variables, strict=True)).items():
            if not (variable.is_continuous() or variable.is_integer()):
                raise unsupported(f"the variable {variable.name}, whose domain has gaps")
            is_integer[domain] = variable.is_integer()
        return np.array([is_integer[domain] for domain in domains], dtype=bool)


def not_a_number(where: str, value: Any) -> InputError:
    causes = " ".join(getattr(value, "causes", ())) or str(value)
    return InputError(
        f"{where} holds something that is not a number ({causes}). "
        "Give a value to each parameter and each fixed variable."
    )


def names_of(parts: Iterable[Any]) -> list[str]:
    """Each one's `name`, several times as fast as Pyomo finds it."""
    word = lru_cache(maxsize=None, typed=True)(name_repr)
    names, family, prefix = [], None, ""
    for part in parts:
        if part.parent_component() is not family:
            family = part.parent_component()
            prefix = family.name
        index = part.index()
        if type(index) is tuple and len(index) > 1:
            names.append(f"{prefix}[{','.join(map(word, index))}]")
        else:
            names.append(f"{prefix}[{word(index)}]" if family.is_indexed() else prefix)
    return names


def _loses_digits(body: Any, terms: Any) -> bool:
    """Whether a quadratic is better left as written, as `(x - 1e9)**2` is. One that is plainly
    neither convex nor concave is expanded all the same, since it may be a cone."""
    products = terms.quadratic
    signs = {i: weight > 0 for (i, j), weight in products.items() if i == j}
    if len(set(signs.values())) != 1 or any(key not in signs for pair in products for key in pair):
        return False
    return any(
        _has_sum(node.args[0]) and (isinstance(node, PowExpression) or _has_sum(node.args[1]))
        for node in _operations(body)
        if isinstance(node, PowExpression | ProductExpression)
    )


def _has_sum(expression: Any) -> bool:
    return any(isinstance(node, SumExpression) for node in _operations(expression))


def _operations(expression: Any) -> Iterable[Any]:
    """The nodes that may depend on variables, other than the variables themselves."""
    stack = [expression]
    while stack:
        node = stack.pop()
        if hasattr(node, "args") and node.is_potentially_variable():
            yield node
            stack += node.args
