"""A derived dual function, tested against its own Lagrangian on small random data.

Wherever its conditions hold, the formula must equal `L` at the minimiser, whatever the variables
that `L` is said not to depend on, and must be at most `L` at every other point.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import sympy as sp
from scipy.optimize import approx_fprime

from kktlab.errors import UnsupportedError
from kktlab.frontends.sympy.variables import declared_signs
from kktlab.model.numbers import Array
from kktlab.symbolic.elimination import ClosedForm, eliminate
from kktlab.symbolic.evaluation import Evaluation
from kktlab.symbolic.notation import (
    ENTRIES,
    Definite,
    Expr,
    is_matrix,
    limits_of,
    mentions,
    symbols_in,
)
from kktlab.symbolic.program import Program, base_of, sizes_in
from kktlab.symbolic.substitution import replaced

MAX_SIZE = 12  # a larger numeric size is tested as a symbolic one
SAMPLES, ATTEMPTS = 2, 24  # draws of the data that must agree, and that may be made to find them
TOLERANCE = 1e-6  # of the terms of L; a slip in the algebra is of their own size
MARGIN = 0.05  # how far inside an inequality to aim, in data of size 1
NEWTON_STEPS = 60  # a multiplier that must be zero is approached by halving
MAX_CONDITION = 100  # a definite matrix is also kept well conditioned, for its inverse
GROWTH = 3  # of the data in one step, so that a Jacobian of round-off cannot throw them far
DISTANCES = np.logspace(-2, 3, 11)  # of the other points from the minimiser


def checked_closed_form(program: Program) -> ClosedForm | str:
    """The closed form of the dual function, or why there is none to show."""
    closed = eliminate(program)
    if isinstance(closed, str) or closed.value == -sp.oo or _is_contradictory(closed.domain):
        return closed  # minus infinity is a lower bound on anything
    # At its own sizes the formula may apply to no random data, as if X'X must be definite and X is
    # wide. The same derivation is then tested at others.
    for largest in (MAX_SIZE, 1):
        small = _with_symbolic_sizes(program, largest)
        tested = closed if small is program else eliminate(small)
        outcome = _agrees(small, tested) if isinstance(tested, ClosedForm) else None
        if outcome:
            return closed
        if outcome is False:
            break
    return "A closed form was found, but is withheld: a test on random data did not confirm it."


def _agrees(program: Program, closed: ClosedForm) -> bool | None:
    """None if too few draws could be tested."""
    rng, passed = np.random.default_rng(0), 0
    for attempt in range(ATTEMPTS):
        try:
            with np.errstate(all="ignore"):
                sample = _Sample(program, closed, rng, attempt)
                outcome = sample.agrees() if sample.move_into_domain() else None
        except np.linalg.LinAlgError:  # a singular or undefined matrix, in this draw
            continue
        except UnsupportedError:
            return False
        passed += outcome is True
        if outcome is False or passed == SAMPLES:
            return outcome
    return None


def _is_contradictory(domain: tuple[Expr, ...]) -> bool:
    """By the scalar equations alone, as for an unbounded linear program."""
    sides = [r.lhs - r.rhs for r in domain if isinstance(r, sp.Eq) and not is_matrix(r.lhs)]
    sides = [side for side in sides if not side.has(sp.Sum, sp.MatrixSymbol, *ENTRIES)]
    sides = [side for side in sides if side.is_polynomial()]
    symbols = list(sp.Tuple(*sides).free_symbols)
    return bool(symbols and sp.groebner(sides, *symbols, order="grevlex").exprs == [1])


def _with_symbolic_sizes(program: Program, largest: int) -> Program:
    if any(isinstance(unknown, ENTRIES) for unknown in program.unknowns):
        return program  # it is written out already
    sizes: dict[Expr, Expr] = {}

    def general(size: Expr) -> Expr:
        if not (size.is_Integer and size > largest):
            return size
        return sizes.setdefault(size, sp.Symbol(f"size {size}", integer=True, positive=True))

    def span(first: Expr, last: Expr) -> tuple[Expr, Expr]:
        return first, first + general(last - first + 1) - 1

    def resized(node: Expr) -> Expr:
        if isinstance(node, sp.MatrixSymbol):
            return sp.MatrixSymbol(node.name, *map(general, node.shape))
        if isinstance(node, sp.OneMatrix | sp.ZeroMatrix | sp.Identity):
            return node.func(*map(general, node.args))
        if isinstance(node, sp.Sum):
            return sp.Sum(resized(node.function), *((i, *span(a, b)) for i, a, b in node.limits))
        args = [resized(arg) for arg in node.args]
        return node if args == list(node.args) else node.func(*args)

    small = replaced(program, resized, span)
    return small if sizes else program


class _Sample:
    """Random values for every symbol of a program, each of its known sign."""

    def __init__(
        self, program: Program, closed: ClosedForm, rng: np.random.Generator, attempt: int
    ) -> None:
        self.program, self.closed, self.rng = program, closed, rng
        # Later draws give way: no margin, for a domain with no interior, and at last multipliers
        # of either sign, for a dual problem that is infeasible.
        self.margin = MARGIN * (attempt % 4 < 3)
        self.signed = {each.name for each in program.nonnegative if attempt < ATTEMPTS * 2 // 3}
        whole = program.lagrangian
        found = [*symbols_in(whole), *program.multipliers.values(), *map(base_of, program.unknowns)]
        self.symbols = {symbol.name: symbol for symbol in found}
        sizes = [*sizes_in([whole]), *(s for s in found if s.is_Symbol and s.is_integer)]
        self.arrays: dict[str, Array] = {s.name: np.array(rng.integers(2, 5)) for s in sizes}
        self.whole_numbers = set(self.arrays)
        self.firsts: dict[str, tuple[int, ...]] = {}
        self.value = Evaluation(self.arrays, self.firsts)
        ranks = {entry.base.name: entry.rank for entry in whole.atoms(sp.Indexed)}
        self.draws = {}
        for name, symbol in self.symbols.items():
            shape = [int(self.value(size)) for size in program.shape_of(symbol)]
            if isinstance(symbol, sp.IndexedBase):
                shape = shape or [MAX_SIZE] * ranks[name]
                starts = [int(self.value(first)) for first, _ in program.ranges.get(name, ())]
                self.firsts[name] = tuple(starts or [0] * len(shape))
            if name not in self.whole_numbers:
                # Every other draw is positive, for data that stand inside a logarithm or a root.
                signs = 1 if attempt % 2 else rng.choice([-1, 1], shape)
                self.draws[name] = signs * rng.uniform(0.5, 1.5, np.maximum(shape, 1).astype(int))
                self._set(name, self.draws[name])

    def _set(self, name: str, draw: Array) -> None:
        symbol = self.symbols[name]
        sign = 1 if name in self.signed else _declared_sign(symbol)
        values = np.array(sign * draw**2 if sign else draw)
        is_symmetric = name in map(str, self.program.symmetric)
        self.arrays[name] = (values + values.T) / 2 if is_symmetric else values

    def move_into_domain(self) -> bool:
        """Meets the formula's conditions by Newton's method, on the data and the multipliers."""
        conditions = (*self.closed.domain, *self.closed.provided)
        names = [n for n in self.draws if any(mentions(r, self.symbols[n]) for r in conditions)]
        ends = np.cumsum([self.draws[name].size for name in names])

        def violations(flat: Array, margin: float) -> Array:
            for name, part in zip(names, np.split(flat, ends), strict=False):
                self._set(name, part.reshape(self.draws[name].shape))
            return np.concatenate([[0], *(self._violation(r, margin) for r in conditions)])

        flat = np.concatenate([[], *(self.draws[name].ravel() for name in names)])
        for _ in range(NEWTON_STEPS):
            worst = np.abs(violations(flat, self.margin / 2)).max()
            if worst <= TOLERANCE**2 * (1 + flat @ flat):
                return True
            left = violations(flat, self.margin)
            jacobian = approx_fprime(flat, violations, 1e-7 * (1 + np.abs(flat)), self.margin)
            if not (names and np.isfinite(jacobian).all()):
                return False
            step = np.linalg.lstsq(jacobian, left, TOLERANCE)[0]
            step *= min(1, GROWTH * (1 + np.linalg.norm(flat)) / np.linalg.norm(step))
            trials = (flat - step / 2**halvings for halvings in range(8))
            enough = (1 - TOLERANCE**2) * np.linalg.norm(left)
            better = (t for t in trials if np.linalg.norm(violations(t, self.margin)) < enough)
            if (moved := next(better, None)) is None:
                return False
            flat = moved
        return False

    def _violation(self, condition: Expr, margin: float) -> Array:
        if isinstance(condition, Definite):
            floor = MARGIN / 2 + margin if condition.strictly else margin
            values = np.linalg.eigvalsh(self.value(condition.args[0]))
            return np.asarray(np.maximum(floor * (1 + values[-1] / MAX_CONDITION) - values, 0))
        value = self.value.over(limits_of(condition))
        excess = np.ravel(value(condition.lhs) - value(condition.rhs))
        if condition.rel_op in ("==", "!="):
            return excess if condition.rel_op == "==" else 1.0 * (excess == 0)
        floor = margin if "=" in condition.rel_op else MARGIN / 2 + margin
        return np.asarray(np.maximum(floor + (excess if "<" in condition.rel_op else -excess), 0))

    def agrees(self) -> bool | None:
        """None where this draw leaves the formula or the minimiser undefined."""
        # Each minimiser is written in the variables that were minimised over after it.
        for equation in reversed(self.closed.minimiser.values()):
            value = self.value.over(limits_of(equation))
            if isinstance(equation.lhs, ENTRIES):
                array, place = value.place(equation.lhs)
                array[place] = value(equation.rhs)
            else:
                array = self.arrays[equation.lhs.name]
                array[...] = np.reshape(value(equation.rhs), array.shape)
        bound = float(self.value(self.closed.value))
        least, allowance = self._lagrangian()
        if not np.isfinite([bound, least]).all():
            return None
        allowance += TOLERANCE * abs(bound)
        return bool(abs(least - bound) <= allowance) and not any(
            value < bound - allowance - more for value, more in self._elsewhere()
        )

    def _lagrangian(self) -> tuple[float, float]:
        terms = np.array([self.value(term) for term in sp.Add.make_args(self.program.lagrangian)])
        return float(terms.sum()), TOLERANCE * float(1 + np.abs(terms).sum())

    def _elsewhere(self) -> Iterator[tuple[float, float]]:
        """`L` at points near and far, with one variable moved at a time."""
        for name in dict.fromkeys(base_of(unknown).name for unknown in self.program.unknowns):
            centre, sign = self.arrays[name], _declared_sign(self.symbols[name])
            for distance in DISTANCES:
                moved = centre + distance * self.rng.normal(size=centre.shape)
                self.arrays[name] = np.asarray(sign * np.abs(moved) if sign else moved)
                yield self._lagrangian()
            self.arrays[name] = centre


def _declared_sign(symbol: Expr) -> int:
    return next(iter(declared_signs(symbol).values()), 0)
