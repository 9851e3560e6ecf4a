"""cvxpy problems and their stored answers. Each atom is read directly, not through cvxpy's cones."""

from kktlab.frontends.cvxpy.solution import solution_of, stale_parameters
from kktlab.frontends.cvxpy.statement import from_expressions, from_problem

__all__ = ["from_expressions", "from_problem", "solution_of", "stale_parameters"]
