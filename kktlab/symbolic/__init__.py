"""Derivations: the Lagrangian, the KKT system and the dual, in sympy.

`reading` (sympy problems) and `lifting` (any other) make a `Program`. From that come:

- the KKT system: `conditions`, with the calculus of `indices` and `matrices`;
- the dual in symbols: `elimination`, with `scalars` and `reformulation`, tested by
  `dual_check` through `evaluation`;
- solutions: `cases`, with the algebra of `equations`, `roots` and `inequalities`;
  `equality_constrained` at symbolic sizes; and from either, `optimal_value`.

`explicit` and `substitution` put numbers in, for `dual_value` and `problems`.
`dual_value` and `conic_dual` also give the dual function and dual problem from the form alone.
"""

from kktlab.symbolic.cases import Case, Cases
from kktlab.symbolic.conditions import KKTSystem
from kktlab.symbolic.derivation import Derivation, derive
from kktlab.symbolic.dual import DualFunction, DualProblem
from kktlab.symbolic.optimal_value import OptimalValue

__all__ = [
    "Case",
    "Cases",
    "Derivation",
    "DualFunction",
    "DualProblem",
    "KKTSystem",
    "OptimalValue",
    "derive",
]
