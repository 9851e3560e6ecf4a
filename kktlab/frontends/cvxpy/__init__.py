"""cvxpy problems and their stored answers. Atoms are read directly, not through its cones."""

from kktlab.frontends.cvxpy.answers import solution
from kktlab.frontends.cvxpy.problems import from_expressions, statement

__all__ = ["from_expressions", "solution", "statement"]
