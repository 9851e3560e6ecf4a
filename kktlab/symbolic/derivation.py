"""`derive`, and what it returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from propcache import cached_property

from kktlab.api.problem import Problem, as_problem
from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import is_from
from kktlab.model import Builder, Form, Solution, Statement
from kktlab.solvers import has_conic_form
from kktlab.symbolic.cases import Case, CaseAnalysis, Cases
from kktlab.symbolic.conditions import KKTSystem, conditions
from kktlab.symbolic.conic_dual import build_dual
from kktlab.symbolic.display import Displayed, Line, Lines
from kktlab.symbolic.dual import DualFunction, Dualised, DualProblem
from kktlab.symbolic.dual_check import checked_closed_form
from kktlab.symbolic.dual_value import dual_value, numbers, value_in_symbols
from kktlab.symbolic.elimination import ClosedForm
from kktlab.symbolic.equality_constrained import solve_through_dual
from kktlab.symbolic.explicit import entries
from kktlab.symbolic.lifting import lift
from kktlab.symbolic.notation import Expr, is_matrix, limits_of
from kktlab.symbolic.optimal_value import OptimalValue, best_of_cases, envelope, value_of_solution
from kktlab.symbolic.problems import primal_problem, to_problem, wolfe_dual
from kktlab.symbolic.program import Program, sizes_in
from kktlab.symbolic.reading import read
from kktlab.symbolic.reformulation import with_new_variables
from kktlab.symbolic.substitution import (
    candidate_values,
    lifted_values,
    require_values,
    with_multipliers,
    with_point,
    with_values,
)


def derive(
    problem: Any, *, variables: Any = None, parameters: Any = None, symmetric: Any = None
) -> Derivation:
    """The Lagrangian, the KKT conditions, the dual function and the dual problem.

    In a sympy problem every symbol is a variable, unless `variables` lists them or `parameters`
    lists the others. `symmetric` lists the matrix parameters that equal their transpose. The
    numbers of any other problem become matrix symbols, whose values are in `.data`.
    """
    held = as_problem(problem)
    origin = held.statement.origin
    if is_from("sympy", getattr(origin, "f", None)):
        program = read(origin, variables, parameters, symmetric)
        return Derivation(program, None if program.parameters else held)
    if not (variables is None and parameters is None and symmetric is None):
        raise InputError("variables, parameters and symmetric apply only to sympy problems.")
    return Derivation(None, held)


class Derivation(Displayed):
    """Each part is worked out when it is first asked for."""

    def __init__(self, program: Program | None, problem: Problem | None) -> None:
        self._stated, self._given = program, problem
        # A cvxpy Parameter may change later, and every part must describe the same problem.
        self._frozen = problem.form if problem is not None and program is None else None

    @cached_property
    def _form(self) -> Form:
        return self._frozen or self.problem.form

    @cached_property
    def _program(self) -> Program:
        return self._stated or lift(self._form)

    @cached_property
    def _closed(self) -> ClosedForm | str:
        try:
            program = self._program
        except UnsupportedError as error:
            return str(error)
        return checked_closed_form(program)

    @cached_property
    def _dualised(self) -> Dualised:
        """With new variables, where only they give the dual a closed form."""
        program = self._program
        if isinstance(self._closed, str) and (extended := with_new_variables(program)):
            closed = checked_closed_form(extended)
            if isinstance(closed, ClosedForm):
                return Dualised(
                    extended, closed, extended.restrictions[len(program.restrictions) :]
                )
        return Dualised(program, self._closed)

    @cached_property
    def _general_solution(self) -> Case | None:
        """At symbolic sizes."""
        is_general = sizes_in([self._program.lagrangian])
        return solve_through_dual(self._program, self._closed) if is_general else None

    @cached_property
    def problem(self) -> Problem:
        """The primal problem, once every parameter has a value."""
        return self._given or primal_problem(self._program)

    @property
    def variables(self) -> tuple[Expr, ...]:
        return self._program.unknowns

    @property
    def parameters(self) -> tuple[Expr, ...]:
        """Those that have no value yet, sizes included."""
        return self._program.parameters

    @property
    def multipliers(self) -> Mapping[str, Expr]:
        """Each constraint's symbol, by the constraint's name."""
        return dict(self._program.multipliers)

    @property
    def data(self) -> Mapping[str, Any]:
        """The arrays that matrix symbols stand for, by the symbol's name."""
        return dict(self._program.data)

    @property
    def lagrangian(self) -> Expr:
        """`f + sum(lambda g) + sum(mu h)`, with `-f` under maximisation."""
        return self._program.lagrangian

    @cached_property
    def conditions(self) -> KKTSystem:
        return conditions(self._program)

    @cached_property
    def dual_function(self) -> DualFunction:
        closed = self._closed
        if isinstance(closed, str):
            return DualFunction(None, self._dual_value, reason=closed)
        unique = {x: found for x, found in closed.minimiser.items() if x not in closed.inexact}
        return DualFunction(closed.value, self._dual_value, unique, closed.domain, closed.provided)

    @cached_property
    def dual_problem(self) -> DualProblem:
        statement = Statement(self._build_dual, "Dual problem", volatile=True)
        return DualProblem(statement, lambda: self._dualised)

    def cases(self) -> Cases:
        """The KKT system solved for each set of active inequalities."""
        general = self._general_solution
        return Cases([general]) if general else CaseAnalysis(self._program).cases()

    def check(self, candidate: Mapping[Any, Any]) -> Cases:
        """The cases in which the KKT conditions hold at these formulas, such as `{x: p / 2}`.

        Their `condition` says for which parameters. What is left out is solved for.
        """
        analysis = CaseAnalysis(self._program)
        return analysis.check(candidate_values(self._program, candidate))

    @cached_property
    def envelope(self) -> Mapping[Expr, Expr]:
        """The optimal value's derivative by each parameter, in the solution and its multipliers."""
        return envelope(self._program)

    @cached_property
    def optimal_value(self) -> OptimalValue:
        """As a function of the parameters, with its derivatives."""
        if self._general_solution:
            return value_of_solution(self._program, self._general_solution)
        return best_of_cases(CaseAnalysis(self._program))

    def subs(self, values: Mapping[Any, Any]) -> Derivation:
        """The derivation with values for some parameters. Arrays settle their own sizes."""
        return Derivation(with_values(self._program, values), None) if values else self

    def evaluate(self, formula: Expr, solution: Solution | Mapping[Any, Any]) -> Any:
        """A derived formula at a solution: a float or a flat array; `lhs - rhs` of a relation."""
        solution = solution if isinstance(solution, Solution) else Solution(solution)
        new = [each.name for each in self._dualised.added] if solution.dual else []
        added = {key: value for key, value in solution.dual.items() if str(key) in new}
        own = {key: value for key, value in solution.dual.items() if key not in added}
        program = self._with(replace(solution, dual=own))
        if added:
            program = with_multipliers(replace(self._dualised.program, data=program.data), added)
        limits = limits_of(formula)
        sides = (formula.lhs, formula.rhs) if hasattr(formula, "rel_op") else (formula,)
        values = [numbers(entries(side, limits, program)) for side in sides]
        found = np.subtract(*values) if len(values) == 2 else values[0]
        return found if limits or is_matrix(sides[0]) else float(found[0])

    def _with(self, solution: Solution) -> Program:
        program, point, multipliers = self._program, solution.primal, solution.dual
        require_values(program)
        if self._stated is None:
            point, multipliers = lifted_values(self._form, program, solution)
        return with_multipliers(with_point(program, point), multipliers)

    def _dual_value(self, multipliers: Mapping[Any, Any]) -> float:
        if self._stated is None and self._form.convex:
            return dual_value(self._form, multipliers)
        program = self._with(Solution(dual=multipliers))
        return value_in_symbols(program, self._closed, lambda: self._form)

    def _build_dual(self, builder: Builder) -> Form:
        if has_conic_form(self._form):
            if builder.exact:
                raise UnsupportedError("The data of a dual problem are computed in floating point.")
            return build_dual(self._form, builder)
        return self._written_dual.statement.build(builder)

    @cached_property
    def _written_dual(self) -> Problem:
        dual = self.dual_problem
        if dual.objective is None and (wolfe := wolfe_dual(self._program)):
            return wolfe
        if dual.objective is None or dual.objective == -sp.oo:
            raise UnsupportedError(
                "The dual problem cannot be solved: the dual function has no finite closed form, "
                "and the problem is not known to be conic, or smooth and convex everywhere."
            )
        relations = {f"c{number}": [found] for number, found in enumerate(dual.constraints, 1)}
        return to_problem(
            self._dualised.program, dual.objective, relations, not self._program.maximize
        )

    def _lines(self) -> Lines:
        yield Line("Lagrangian", is_heading=True)
        yield Line("", sp.Eq(sp.Symbol("L"), self.lagrangian, evaluate=False))
        for part in (self.conditions, self.dual_function, self.dual_problem):
            yield from part._lines()
