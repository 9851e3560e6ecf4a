"""Roughly what a piece of work on a form costs, known before it is started."""

from __future__ import annotations

from typing import NamedTuple

from kktlab.functions.spectral import Spectral
from kktlab.model import Form

SURELY_FITS = 200e6  # bytes; asking the system takes longer than checking a small problem
ITERATIONS = 30  # of an interior-point method, each with a factorisation


class Cost(NamedTuple):
    seconds: float
    memory: float  # bytes

    def times(self, count: float) -> Cost:
        """The same work, one piece after another."""
        return Cost(count * self.seconds, self.memory)


def coefficients(form: Form) -> int:
    return form.rows.stored + sum(term.argument.stored for term in form.terms)


def factorisation(form: Form) -> Cost:
    """Of a KKT system, with the fill of a typical sparse one."""
    count = coefficients(form)
    return Cost(3e-4 + 3e-7 * count, 100.0 * count)


def conic_solve(form: Form) -> Cost:
    """A semidefinite cone of order `n` puts a dense block of order `n^2 / 2` in the system."""
    orders = [(len(t.out), t.shape[1] / 2) for t in form.terms if isinstance(t.function, Spectral)]
    seconds, memory = factorisation(form)
    seconds += sum(count * 2e-11 * order**3 for count, order in orders)
    memory += sum(count * 80 * order**2 for count, order in orders)
    return Cost(ITERATIONS * seconds, memory)


def fits_in_memory(needed: float) -> bool:
    if needed <= SURELY_FITS:
        return True
    import psutil

    return bool(needed <= psutil.virtual_memory().available)
