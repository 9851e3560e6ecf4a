"""Pictures of problems and their answers. Each function takes `ax=`, and returns the axes."""

from kktlab.plots.duality import dual_function
from kktlab.plots.history import convergence
from kktlab.plots.plane import contours
from kktlab.plots.regression import multiplier_bounds, ridge_path, tube
from kktlab.plots.slack import slackness

__all__ = [
    "contours",
    "convergence",
    "dual_function",
    "multiplier_bounds",
    "ridge_path",
    "slackness",
    "tube",
]
