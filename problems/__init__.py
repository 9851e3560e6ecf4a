"""The built-in problems. They use only what anyone's own problem can: see `kktlab.register`."""

from .regression import NormConstrained, Ridge, RidgePath, norm_constrained, ridge
from .support_vectors import SVR, svr, svr_dual

__all__ = [
    "SVR",
    "NormConstrained",
    "Ridge",
    "RidgePath",
    "norm_constrained",
    "ridge",
    "svr",
    "svr_dual",
]
