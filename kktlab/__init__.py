"""Is this solution of a convex problem really optimal? See `verify`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kktlab.api import residuals, solve, verify
    from kktlab.certificate import Certificate
    from kktlab.certify import Condition, Finding, Verdict
    from kktlab.errors import InputError, KKTError, SolverError, UnsupportedError
    from kktlab.estimators import verify_estimator
    from kktlab.model import Solution
    from kktlab.problem import Problem
    from kktlab.reading import read, read_solution
    from kktlab.registry import register, register_solver
    from kktlab.scipy_results import verify_scipy
    from kktlab.storage.rechecking import recheck
    from kktlab.symbolic import derive

# Each name's module loads on first use, which keeps `import kktlab` quick.
_MODULES = {
    "Certificate": "certificate",
    "Condition": "certify",
    "Finding": "certify",
    "InputError": "errors",
    "KKTError": "errors",
    "Problem": "problem",
    "Solution": "model",
    "SolverError": "errors",
    "UnsupportedError": "errors",
    "Verdict": "certify",
    "derive": "symbolic",
    "read": "reading",
    "read_solution": "reading",
    "recheck": "storage.rechecking",
    "register": "registry",
    "register_solver": "registry",
    "residuals": "api",
    "solve": "api",
    "verify": "api",
    "verify_estimator": "estimators",
    "verify_scipy": "scipy_results",
}
_SUBMODULES = ("exercises", "functions", "model", "plots", "problems", "testing")

__all__ = [
    "Certificate",
    "Condition",
    "Finding",
    "InputError",
    "KKTError",
    "Problem",
    "Solution",
    "SolverError",
    "UnsupportedError",
    "Verdict",
    "derive",
    "read",
    "read_solution",
    "recheck",
    "register",
    "register_solver",
    "residuals",
    "solve",
    "verify",
    "verify_estimator",
    "verify_scipy",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"{__name__}.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBMODULES])
