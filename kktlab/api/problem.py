"""The `Problem` that users make, and its way to a frontend."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib import import_module
from os import PathLike
from typing import Any, Self

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends import frontend_for, is_from, matrices
from kktlab.model import Builder, Form, Solution, Statement

if "sympy" in sys.modules:  # `A*x <= b` is evaluated before the first `Problem` is made
    import_module("kktlab.sympy_advice")


class Problem:
    """Minimise `f` subject to `g_i <= 0` and `h_j = 0`, in sympy or in cvxpy expressions.

    `g` and `h` are lists, named g1, g2, ... and h1, h2, ..., or dicts of name to entry. An entry is
    an expression or a relation. `solver`, if given, is what `kktlab.solve` calls by default: it
    takes the options and returns a `Solution`.
    """

    def __init__(
        self,
        f: Any,
        g: Any = None,
        h: Any = None,
        maximize: bool = False,
        *,
        solver: Callable[..., Solution] | None = None,
    ) -> None:
        inequalities, equalities = _named(g, "g"), _named(h, "h")
        for name in inequalities.keys() & equalities.keys():
            raise InputError(f"The name {name} is used in both g and h. Rename one.")
        entries = [f, *inequalities.values(), *equalities.values()]
        library = "cvxpy" if any(is_from("cvxpy", entry) for entry in entries) else "sympy"
        frontend = import_module(f"kktlab.frontends.{library}")
        statement = frontend.from_expressions(f, inequalities, equalities, bool(maximize))
        if solver is not None:
            statement = replace(statement, solver=lambda time_limit, **options: solver(**options))
        self._hold(statement)

    @classmethod
    def from_statement(cls, statement: Statement) -> Self:
        """A problem written directly in kktlab's own functions, through a `Builder`."""
        problem = cls.__new__(cls)
        problem._hold(statement)
        return problem

    @classmethod
    def from_matrices(
        cls,
        P: Any = None,
        q: Any = None,
        A_ub: Any = None,
        b_ub: Any = None,
        A_eq: Any = None,
        b_eq: Any = None,
        lb: Any = None,
        ub: Any = None,
        *,
        A: Any = None,
        lower: Any = None,
        upper: Any = None,
    ) -> Self:
        """Minimise `x'Px/2 + q'x` subject to `A_ub x <= b_ub`, `A_eq x = b_eq`, `lb <= x <= ub`.

        The variable is "x", and the multipliers are "A_ub", "A_eq", "lb" and "ub". The rows
        `lower <= A x <= upper` have the multiplier "A", which is OSQP's `y`: positive at `upper`
        and negative at `lower`. With them, as in OSQP, a limit of 1e30 or more is infinite.
        """
        ranges, infinity = {}, np.inf
        if any(part is not None for part in (A, lower, upper)):
            ranges, infinity = {"A": (A, lower, upper)}, matrices.OSQP_INFINITY
        systems = {"A_ub": A_ub, "b_ub": b_ub, "A_eq": A_eq, "b_eq": b_eq}
        given = {"P": P, "q": q, **systems, "lb": lb, "ub": ub}
        return cls.from_statement(matrices.statement(given, ranges, infinity))

    def _hold(self, statement: Statement) -> None:
        self.statement = statement
        self._form = None if statement.volatile else self.assemble()

    def assemble(self, *, exact: bool = False) -> Form:
        with np.errstate(all="ignore"):
            return self.statement.build(Builder(exact=exact))

    @property
    def form(self) -> Form:
        """The problem in kktlab's one form, at the present values of any parameters."""
        return self._form or self.assemble()

    def __repr__(self) -> str:
        if self._form is None:
            return f"<{self.statement.title or 'Problem'}>"
        form = self._form
        variables = ", ".join(v.name for v in form.variables[:8] if not v.hidden)
        count = sum(constraint.source == "user" for constraint in form.constraints)
        sense = "maximise" if form.maximize else "minimise"
        constraints = f"{count} constraint{'s' * (count != 1)}"
        return f"<{self.statement.title or 'Problem'}: {sense} over {variables}; {constraints}>"


def is_problem(value: Any) -> bool:
    return isinstance(value, Problem) or frontend_for(value) is not None


def as_problem(problem: Any) -> Problem:
    if isinstance(problem, Problem):
        return problem
    if (frontend := frontend_for(problem)) is None:
        raise InputError(
            "Expected a kktlab.Problem, or a model of cvxpy, Pyomo, PuLP, linopy, gurobipy, "
            f"highspy or OR-Tools' pywraplp, but got {type(problem).__name__}." + _advice(problem)
        )
    return Problem.from_statement(frontend.statement(problem))


def _advice(value: Any) -> str:
    """For what is most often passed in a problem's place."""
    if isinstance(value, float):
        return " cvxpy's solve() returns only the value; pass the problem itself."
    if isinstance(value, str | PathLike):
        return " For a file, pass kktlab.read(path)."
    if is_from("pyomo", value):
        return " Pass a ConcreteModel, such as an AbstractModel's create_instance() returns."
    if hasattr(value, "get_params"):
        return " For a scikit-learn model, call kktlab.verify_estimator(model, X, y)."
    if is_from("statsmodels", value):
        return " For a result of statsmodels, call kktlab.verify_estimator(results)."
    if type(value).__name__ == "OptimizeResult":
        return " For scipy's result, call kktlab.verify_scipy(result, **arguments_of_the_call)."
    if is_from("cvxpy", value) or is_from("sympy", value):
        return " For expressions, pass kktlab.Problem(f, g, h)."
    return " For a class of your own, call kktlab.register_frontend first."


def _named(entries: Any, letter: str) -> dict[str, Any]:
    if entries is None:
        return {}
    if isinstance(entries, Mapping):
        return {str(name): entry for name, entry in entries.items()}
    listed = entries if isinstance(entries, (list, tuple)) else [entries]
    return {f"{letter}{number}": entry for number, entry in enumerate(listed, start=1)}
