"""Derivations: the Lagrangian, the KKT system and the dual, in sympy.

`reading` (sympy problems) and `lifting` (any other) make a `Program`. `conditions`, `elimination`
and `cases` work on that, with the calculus of `scalars`, `conjugates`, `indices` and `matrices`.
`explicit` and `substitution` put numbers in, for `numeric` and `problems`.
`dual_value` and `conic_dual` give the numeric dual function and dual problem from the form alone.
"""

from kktlab.symbolic.cases import Case, Cases
from kktlab.symbolic.conditions import KKTSystem
from kktlab.symbolic.derivation import Derivation, derive
from kktlab.symbolic.dual import DualFunction, DualProblem

__all__ = ["Case", "Cases", "Derivation", "DualFunction", "DualProblem", "KKTSystem", "derive"]
