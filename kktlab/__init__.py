"""Is this solution of a convex problem really optimal? See `verify`."""

import sys

import lazy_loader

# The names are listed in `__init__.pyi`. Each loads on first use, which keeps importing quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

if "sympy" in sys.modules:  # `A*x <= b` may be evaluated before any of those names is used
    from kktlab import sympy_advice  # noqa: F401
