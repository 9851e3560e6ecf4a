"""From a cvxpy problem, or from expressions, to a `Statement`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.cvxpy import atoms, geometric, linear, matrix_atoms, rewriting
from kktlab.frontends.cvxpy.constraints import EQUALITIES, compare, state
from kktlab.frontends.cvxpy.graph import Node, Step, in_order, kind_of, leaves, roots_of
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


@dataclass(frozen=True)
class _Entry:
    """The objective or a constraint, with the nodes that no earlier entry has."""

    name: str
    root: Node
    is_equality: bool
    steps: list[Step]


class _Model:
    def __init__(self, f: Node, named: list[tuple[str, Node, bool]], maximize: bool) -> None:
        seen: set[int] = set()
        self.maximize = maximize
        self.entries = [
            _Entry(name, root, is_equality, in_order(root, seen))
            for name, root, is_equality in [("the objective", f, False), *named]
        ]
        self.nodes: dict[str, list[Node]] = {"Variable": [], "Parameter": [], "PartialProblem": []}
        for entry in self.entries:
            for node, kind, _ in entry.steps:
                if kind in self.nodes:
                    self.nodes[kind].append(node)
        self.visible = {variable.id for variable in self.nodes["Variable"]}
        for node in self.nodes["PartialProblem"]:
            own = leaves(roots_of(node.args[0]), "Variable")
            self.visible -= {each.id for each in own} - {each.id for each in node.dont_opt_vars}

    def statement(self, origin: Any, is_geometric: bool | None) -> Statement:
        def build(builder: Builder) -> Form:
            return self._build(
                builder, self._is_geometric() if is_geometric is None else is_geometric
            )

        return Statement(build, origin=origin, volatile=bool(self.nodes["Parameter"]))

    def _is_geometric(self) -> bool:
        """Whether the problem is convex in logarithms, and not as it stands."""
        variables = self.nodes["Variable"]
        if not (variables and all(variable.attributes["pos"] for variable in variables)):
            return False
        plain = self._is_convex(False)
        if plain:
            return False
        in_logarithms = self._is_convex(True)
        return bool(in_logarithms) or (plain is None and in_logarithms is not None)

    def _is_convex(self, logarithmic: bool) -> bool | None:
        """None if the problem cannot be written that way at all."""
        try:
            return self._build(Builder(), logarithmic).convex
        except UnsupportedError:
            return None

    def _build(self, builder: Builder, logarithmic: bool) -> Form:
        if not logarithmic:
            walk = Walk(builder, linear.RULES, _CONVEX_RULES)
        elif builder.exact:
            raise UnsupportedError("The logarithms in a geometric program are not rational.")
        else:
            walk = Walk(builder, {}, _GEOMETRIC_RULES, logarithmic=True)
            walk.note(_IN_LOGARITHMS)
        walk.visible = self.visible
        objective, *constraints = self.entries
        walk.place = objective.name
        walk.run(objective.steps)
        for entry in constraints:
            walk.place = entry.name
            walk.run(entry.steps)
            if isinstance(entry.root, cp.Constraint):
                state(walk, entry.name, entry.root, key=entry.root.id)
            elif entry.root.size:
                value, zero = walk.values[id(entry.root)], Data.of(0.0, (), walk.exact)
                walk.atom = "the expression"
                walk.attempt(compare, walk, entry.name, entry.is_equality, value.shape, value, zero)
        walk.place, walk.atom = objective.name, "the expression"
        return walk.finish(walk.values[id(objective.root)], self.maximize)


def statement(problem: Any) -> Statement:
    named, counts = [], {"g": 0, "h": 0}
    for constraint in {each.id: each for each in problem.constraints}.values():
        is_equality = kind_of(constraint.__class__) in EQUALITIES
        letter = "h" if is_equality else "g"
        counts[letter] += 1
        named.append((constraint.label or f"{letter}{counts[letter]}", constraint, is_equality))
    model = _Model(problem.objective.expr, named, isinstance(problem.objective, cp.Maximize))
    # A problem can be both DCP and DGP, and then its dual values depend on how it was solved.
    chain = problem._cache.solving_chain if problem.status else None
    used = chain and {type(reduction).__name__ for reduction in chain.reductions}
    stated = model.statement(problem, "Dgp2Dcp" in used if used else None)
    return replace(stated, stale_parameters=partial(stale_parameters, problem))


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
    return _Model(objective, named, maximize).statement((f, g, h), None)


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
    if any(cls.__module__.startswith("sympy.") for cls in type(entry).__mro__):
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
