"""The convex functions that problems are made of, a file for each family."""

from kktlab.functions.base import FUNCTIONS, Cones, Function, Minorant, Stiffness
from kktlab.functions.definiteness import is_semidefinite
from kktlab.functions.exponential import (
    Exp,
    Logistic,
    LogSumExp,
    NegEntropy,
    NegLog,
    RelativeEntropy,
)
from kktlab.functions.norms import Norm, QuadOverLin
from kktlab.functions.piecewise import Hinge, Max
from kktlab.functions.powers import NegGeoMean, Power
from kktlab.functions.quadratic import Huber, Quadratic, Square
from kktlab.functions.spectral import LambdaMax, NegLogDet, TraceNorm

__all__ = [
    "FUNCTIONS",
    "Cones",
    "Exp",
    "Function",
    "Hinge",
    "Huber",
    "LambdaMax",
    "LogSumExp",
    "Logistic",
    "Max",
    "Minorant",
    "NegEntropy",
    "NegGeoMean",
    "NegLog",
    "NegLogDet",
    "Norm",
    "Power",
    "QuadOverLin",
    "Quadratic",
    "RelativeEntropy",
    "Square",
    "Stiffness",
    "TraceNorm",
    "is_semidefinite",
]
