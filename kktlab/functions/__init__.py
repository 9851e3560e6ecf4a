"""The convex functions that problems are made of, a file for each family."""

from kktlab.functions.base import FUNCTIONS, Cones, Function, Hessian, Minorant
from kktlab.functions.definiteness import is_semidefinite
from kktlab.functions.distributions import NegLogGumbelCdf, NegLogNormalCdf
from kktlab.functions.exponential import (
    Exp,
    Logistic,
    LogSumExp,
    NegEntropy,
    NegLog,
    RelativeEntropy,
    XExp,
)
from kktlab.functions.norms import Norm, QuadOverLin
from kktlab.functions.order import LambdaSumLargest, SumLargest
from kktlab.functions.piecewise import Hinge, Max
from kktlab.functions.powers import NegGeoMean, NegPowerSum, Power
from kktlab.functions.quadratic import Huber, Quadratic, Square, SquaredHinge
from kktlab.functions.quantum import QuantumRelativeEntropy
from kktlab.functions.scalar import Scalar
from kktlab.functions.smooth import Smooth
from kktlab.functions.spectral import LambdaMax, NegLogDet, TraceNorm
from kktlab.functions.traces import NegMatrixEntropy, TraceInverse

__all__ = [
    "FUNCTIONS",
    "Cones",
    "Exp",
    "Function",
    "Hessian",
    "Hinge",
    "Huber",
    "LambdaMax",
    "LambdaSumLargest",
    "LogSumExp",
    "Logistic",
    "Max",
    "Minorant",
    "NegEntropy",
    "NegGeoMean",
    "NegLog",
    "NegLogDet",
    "NegLogGumbelCdf",
    "NegLogNormalCdf",
    "NegMatrixEntropy",
    "NegPowerSum",
    "Norm",
    "Power",
    "QuadOverLin",
    "Quadratic",
    "QuantumRelativeEntropy",
    "RelativeEntropy",
    "Scalar",
    "Smooth",
    "Square",
    "SquaredHinge",
    "SumLargest",
    "TraceInverse",
    "TraceNorm",
    "XExp",
    "is_semidefinite",
]
