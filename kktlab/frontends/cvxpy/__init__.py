"""cvxpy problems and expressions. Atoms are read directly, not through cvxpy's cones."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import is_from
from kktlab.frontends.cvxpy import atoms, geometric, linear, matrix_atoms, rewriting
from kktlab.frontends.cvxpy.answers import solution as solution
from kktlab.frontends.cvxpy.constraints import EQUALITIES, compare, state
from kktlab.frontends.cvxpy.graph import Node, in_order, kind_of, leaves, roots_of
from kktlab.frontends.cvxpy.stale import stale_parameters
from kktlab.frontends.cvxpy.values import Data
from kktlab.frontends.cvxpy.variables import declare
from kktlab.frontends.cvxpy.walk import Walk
from kktlab.model import Builder, Form, Statement

_CONVEX_RULES = {"Variable": declare, **atoms.RULES, **matrix_atoms.RULES, **rewriting.RULES}
_GEOMETRIC_RULES = {"Variable": declare, **geometric.RULES}
_IN_LOGARITHMS = (
    "This geometric program is checked in logarithms. Its multipliers are those of the log-log "
    "problem, as cvxpy's are."
)


class _Model:
    """`named` has each constraint's name, its root, and whether it is an equation."""

    def __init__(self, f: Node, named: list[tuple[str, Node, bool]], maximize: bool) -> None:
        self.f, self.named, self.maximize = f, named, maximize
        seen: set[int] = set()
        # For the objective and then each constraint, the nodes that no earlier one has.
        self.steps = [in_order(f, seen), *[in_order(root, seen) for _, root, _ in named]]
        self.nodes: dict[str, list[Node]] = {"Variable": [], "Parameter": [], "PartialProblem": []}
        for node, kind, _ in chain.from_iterable(self.steps):
            if kind in self.nodes:
                self.nodes[kind].append(node)
        self.visible = {variable.id for variable in self.nodes["Variable"]}
        for node in self.nodes["PartialProblem"]:
            own = leaves(roots_of(node.args[0]), "Variable")
            self.visible -= {each.id for each in own} - {each.id for each in node.dont_opt_vars}

    def statement(self, is_geometric: bool | None, **details: Any) -> Statement:
        build = partial(self._build, logarithmic=is_geometric)
        return Statement(build, volatile=bool(self.nodes["Parameter"]), **details)

    def _is_geometric(self) -> bool:
        """Whether the problem is convex in logarithms, and not as it stands."""
        variables = self.nodes["Variable"]
        if not (variables and all(variable.attributes["pos"] for variable in variables)):
            return False
        if plain := self._is_convex(False):
            return False
        in_logarithms = self._is_convex(True)
        return bool(in_logarithms) or (plain is None and in_logarithms is not None)

    def _is_convex(self, logarithmic: bool) -> bool | None:
        """None if the problem cannot be written that way at all."""
        try:
            return self._build(Builder(), logarithmic).convex
        except UnsupportedError:
            return None

    def _build(self, builder: Builder, logarithmic: bool | None) -> Form:
        if not (self._is_geometric() if logarithmic is None else logarithmic):
            walk = Walk(builder, linear.RULES, _CONVEX_RULES)
        elif builder.exact:
            raise UnsupportedError("The logarithms in a geometric program are not rational.")
        else:
            walk = Walk(builder, {}, _GEOMETRIC_RULES, logarithmic=True)
            walk.note(_IN_LOGARITHMS)
        walk.visible = self.visible
        walk.run(self.steps[0], "the objective")
        for (name, root, is_equality), steps in zip(self.named, self.steps[1:], strict=True):
            walk.run(steps, name)
            if isinstance(root, cp.Constraint):
                state(walk, name, root, key=root.id)
            elif root.size:
                value, zero = walk.values[id(root)], Data.of(0.0, (), walk.exact)
                walk.atom = "the expression"
                walk.attempt(compare, walk, name, is_equality, value.shape, value, zero)
        walk.place, walk.atom = "the objective", "the expression"
        return walk.finish(walk.values[id(self.f)], self.maximize)


def is_solved(problem: Any) -> bool:
    return problem.status is not None


def statement(problem: Any) -> Statement:
    named, counts = [], {"g": 0, "h": 0}
    for constraint in {each.id: each for each in problem.constraints}.values():
        is_equality = kind_of(constraint.__class__) in EQUALITIES
        letter = "h" if is_equality else "g"
        counts[letter] += 1
        named.append((constraint.label or f"{letter}{counts[letter]}", constraint, is_equality))
    model = _Model(problem.objective.expr, named, isinstance(problem.objective, cp.Maximize))
    # A problem can be both DCP and DGP, and then its dual values depend on how it was solved.
    solved_by = problem._cache.solving_chain if problem.status else None
    used = solved_by and {type(reduction).__name__ for reduction in solved_by.reductions}
    is_geometric, stale = "Dgp2Dcp" in used if used else None, partial(stale_parameters, problem)
    return model.statement(is_geometric, origin=problem, stale_parameters=stale)


def from_expressions(
    f: Any, g: Mapping[str, Any], h: Mapping[str, Any], maximize: bool
) -> Statement:
    objective = _expression(f, "f")
    if objective.size != 1:
        raise InputError(f"f has shape {objective.shape}, but must be one number. Try cp.sum(f).")
    named = [
        (name, _constraint(entry, name, is_equality), is_equality)
        for entries, is_equality in ((g, False), (h, True))
        for name, entry in entries.items()
    ]
    return _Model(objective, named, maximize).statement(None, origin=(f, g, h))


def _constraint(entry: Any, name: str, is_equality: bool) -> Node:
    if not isinstance(entry, cp.Constraint):
        return _expression(entry, name)
    if (kind_of(entry.__class__) in EQUALITIES) != is_equality:
        what, home = ("an inequality or a cone", "g") if is_equality else ("an equality", "h")
        raise InputError(f"{name} is {what}. Move it to {home}.")
    return entry


def _expression(entry: Any, name: str) -> Node:
    if isinstance(entry, cp.Expression):
        return entry
    if isinstance(entry, (cp.Minimize, cp.Maximize)):
        raise InputError(f"{name} is a cvxpy objective. Pass its expression, and set maximize.")
    if is_from("sympy", entry):
        raise InputError(f"{name} is in sympy, and other parts are in cvxpy. Use one library.")
    is_array = isinstance(entry, (int, float, np.generic, np.ndarray)) or sparse.issparse(entry)
    kind = getattr(entry, "dtype", np.dtype(type(entry))).kind if is_array else ""
    if kind == "b":
        raise InputError(
            f"{name} is a truth value, not a constraint: the comparison had no variable in it."
        )
    if kind not in ("i", "u", "f"):
        raise InputError(
            f"{name} must be a cvxpy expression or a number, but is {type(entry).__name__}."
            + (" Give each constraint its own entry." if isinstance(entry, (list, tuple)) else "")
        )
    return cp.Constant(entry)
