"""cvxpy expressions as a graph, traversed without recursion."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from functools import cache
from typing import Any, TypeAlias

import cvxpy as cp

Node: TypeAlias = Any  # a cvxpy expression or constraint
Step: TypeAlias = tuple[Node, str, list[Node]]  # a node, its kind and its inputs


@cache
def kind_of(cls: type) -> str:
    """The name that rules are filed under. A subclass of an atom is another function."""
    for leaf in (cp.Variable, cp.Parameter, cp.Constant):
        if issubclass(cls, leaf):
            return str(leaf.__name__)
    is_builtin = cls.__module__.startswith("cvxpy.")
    # An "Approx" differs from its base only in the cones that a solver is given.
    return cls.__name__.removesuffix("Approx") if is_builtin else f"{cls.__module__}.{cls.__name__}"


def _bounds(variable: Node) -> list[Node]:
    return [bound for bound in variable.bounds or () if isinstance(bound, cp.Expression)]


# Nodes that keep expressions outside `args`.
_INPUTS: dict[str, Callable[[Node], list[Node]]] = {
    "Variable": _bounds,
    "HuberAtom": lambda node: [*node.args, node.M],
    "HuberPerspectiveAtom": lambda node: [*node.args, node.M],
    "PerspectiveAtom": lambda node: [*node.args, *node.f.parameters()],
    "PartialProblem": lambda node: roots_of(node.args[0]),
    "gmatmul": lambda node: [node.A, *node.args],
    "Power": lambda node: [*node.args, node.p],
    **dict.fromkeys(("PowCone3D", "PowConeND"), lambda node: [*node.args, node.alpha]),
}


def in_order(root: Node, seen: set[int], known: Container[int] = ()) -> list[Step]:
    """The nodes under `root`, each after its inputs, but for those whose `id` is `seen` or `known`.

    They are added to `seen`.
    """
    steps: list[Step] = []
    pending = [root]
    while pending:
        node = pending.pop()
        if type(node) is tuple:
            steps.append(node)
        elif id(node) not in seen and id(node) not in known:
            seen.add(id(node))
            kind = kind_of(node.__class__)
            inputs = _INPUTS[kind](node) if kind in _INPUTS else node.args
            pending.append((node, kind, inputs))
            pending += inputs[::-1]
    return steps


def leaves(roots: Iterable[Node], kind: str) -> list[Node]:
    """The variables or the parameters, in order of appearance."""
    seen: set[int] = set()
    return [node for root in roots for node, its, _ in in_order(root, seen) if its == kind]


def roots_of(problem: Any) -> list[Node]:
    return [problem.objective.expr, *problem.constraints]
