"""`functools.cached_property` without the lock that Python 3.11 takes, which triples its cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        def __init__(self, func: Any) -> None:
            self.func, self.name, self.__doc__ = func, func.__name__, func.__doc__

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.name] = self.func(instance)
            return value
