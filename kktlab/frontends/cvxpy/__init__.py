"""cvxpy problems and their stored answers. Atoms are read directly, not through its cones."""

from kktlab.frontends.cvxpy.solution import solution_of
from kktlab.frontends.cvxpy.stale import stale_parameters
from kktlab.frontends.cvxpy.statement import from_expressions, from_problem

__all__ = ["from_expressions", "from_problem", "solution_of", "stale_parameters"]
