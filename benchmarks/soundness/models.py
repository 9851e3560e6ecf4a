"""Small models of the kinds that people write, with the numbers that they use."""

import numpy as np

from .atoms import ATOMS
from .programs import Convex, Piece, Program
from .truth import pick

MOST_VARIABLES = 16


class Sheet:
    """A model being written. A linear expression is the row of its coefficients."""

    def __init__(self):
        self.lb, self.ub, self.below, self.equal, self.squares = [], [], [], [], []

    def variables(self, count, low=0.0, high=np.inf):
        first = len(self.lb)
        self.lb += [*np.broadcast_to(low, count)]
        self.ub += [*np.broadcast_to(high, count)]
        return np.eye(MOST_VARIABLES)[first : first + count]

    def at_most(self, left, right):
        self.below += self._rows(left, right)

    def equals(self, left, right):
        self.equal += self._rows(left, right)

    def add_squares(self, weight, left, target=0.0):
        self.squares.append((weight, self._rows(left, target)))

    def minimise(self, cost=0.0, constant=0.0):
        n = len(self.lb)

        def matrices(rows):
            table = np.reshape(rows, (-1, MOST_VARIABLES + 1))
            return table[:, :n], table[:, -1]

        squares = [(weight, *matrices(rows)) for weight, rows in self.squares]
        pieces = tuple(Piece(weight, ATOMS["sum_squares"], A, -b) for weight, A, b in squares)
        f = Convex((cost + np.zeros(MOST_VARIABLES))[:n], constant, pieces)
        bounds = np.array([self.lb, self.ub], dtype=float)
        return Program(f, *matrices(self.below), *matrices(self.equal), *bounds)

    @staticmethod
    def _rows(left, right):
        left = np.atleast_2d(left)
        return [*np.column_stack([left, np.broadcast_to(right, len(left))])]


def _amounts(rng, low, high, count=None):
    return np.round(rng.uniform(low, high, count), 2)


def _no_limit(rng):
    return pick(rng, [np.inf, np.inf, 1e6, 1e9])


def big_m(rng):
    """Plants that ship only if open, with that choice fixed as after a MIP, or relaxed."""
    m, n, M = Sheet(), rng.integers(2, 5), 10.0 ** rng.integers(3, 10)
    shipped, is_open = m.variables(n, high=_no_limit(rng)), m.variables(n, high=1)
    demand = _amounts(rng, 50, 500)
    m.at_most(shipped - M * is_open, 0)
    m.equals(shipped.sum(axis=0), demand)
    if rng.random() < 0.6:
        m.equals(is_open, np.r_[1, 1, rng.integers(0, 2, n - 2)])
    m.at_most(shipped[0] + M * is_open[0], M + np.round(demand / 3))  # a cap, if it is open
    return m.minimise(_amounts(rng, 1, 9, n) @ shipped + _amounts(rng, 100, 900, n) @ is_open)


def timestamps(rng):
    """Jobs in order on one machine, in seconds since the day, the year or 1970 began."""
    m, n, now = Sheet(), rng.integers(2, 6), pick(rng, [3e4, 2e7, 1.7e9, 1.7e9])
    length = 60.0 * rng.integers(5, 40, n)
    start, late = m.variables(n, now + 60.0 * rng.integers(0, 30, n)), m.variables(n)
    due = now + np.cumsum(length) + 60 * rng.integers(-20, pick(rng, [20, 200]), n) + 1800
    m.at_most(start[:-1] - start[1:], -length[:-1])
    m.at_most(start - late, due - length)
    if rng.random() < 0.3:  # the time from now until the last job starts
        return m.minimise(start[-1] + late.sum(axis=0), -now)
    return m.minimise(_amounts(rng, 0.5, 5, n) @ late)


def set_point(rng):
    """A controller that holds a level, a temperature in kelvins or a pressure in pascals."""
    m, n = Sheet(), rng.integers(3, 6)
    target, swing = pick(rng, [(0.0, 1.0), (21.0, 2.0), (293.15, 2.0), (101325.0, 200.0)])
    far = _no_limit(rng)
    state, control = m.variables(n + 1, -far, far), m.variables(n, -swing / 2, swing / 2)
    m.equals(state[0], target + swing * pick(rng, [0, 1, 1]) * _amounts(rng, -2, 2))
    m.equals(state[1:] - state[:-1] - _amounts(rng, 0.5, 1) * control, 0)
    m.add_squares(1.0, state[1:], target)
    m.add_squares(pick(rng, [1e-3, 0.1, 1.0]), control)
    return m.minimise()


def penalties(rng):
    """Generators in merit order, and load that is shed at a huge price."""
    m, price = Sheet(), 10.0 ** rng.integers(3, 8)
    capacity, costs = _amounts(rng, 50, 400, 3), _amounts(rng, 10, 120, 3)
    costs[0] *= rng.random() < 0.6  # or it is wind
    cost, carbon = 0, 0
    for _ in range(rng.integers(1, 4)):
        power, (shed,) = m.variables(3, high=capacity), m.variables(1, high=_no_limit(rng))
        m.equals(power.sum(axis=0) + shed, np.round(capacity.sum() * rng.uniform(0.1, 1.15), 1))
        cost, carbon = cost + costs @ power + price * shed, carbon + [0, 0.36, 0.55] @ power
    m.at_most(carbon, _amounts(rng, 100, 600))
    return m.minimise(cost, pick(rng, [0.0, 0.0, 2.5e6]))


def stores_and_flows(rng):
    """A large store that leaks, filled at changing prices and drawn on in small amounts."""
    m, n, held = Sheet(), rng.integers(3, 6), 10.0 ** rng.integers(2, 9)
    level, bought = m.variables(n + 1, high=2 * held), m.variables(n, high=_amounts(rng, 40, 90))
    sold, prices = m.variables(n, high=20), _amounts(rng, 20, 60, n)
    kept = pick(rng, [1, 1, 1 - 1 / held])
    m.equals(level[0], held)
    m.equals(level[1:] - kept * level[:-1] - 0.95 * bought + sold, -_amounts(rng, 1, 30, n))
    m.at_most(-level[-1], -held)
    return m.minimise(prices @ (bought - 0.9 * sold))


def mixed_units(rng):
    """A blend in tonnes or grams, with a budget in euros and an impurity in parts per million."""
    m, n, mass = Sheet(), rng.integers(3, 7), pick(rng, [1.0, 1e3, 1e6])
    amount = m.variables(n, high=mass * _amounts(rng, 0.6, 1, n))
    prices, energy = _amounts(rng, 200, 900, n) * pick(rng, [1e-6, 1, 1e3]), _amounts(rng, 8, 40, n)
    impurity = _amounts(rng, 1, 50, n) * 1e-6
    m.equals(amount.sum(axis=0), mass)
    m.at_most(impurity @ amount, impurity.mean() * mass)
    m.at_most(-1e6 * energy @ amount, -1e6 * energy.mean() * mass)
    m.at_most(prices @ amount, 1.2 * prices.mean() * mass)
    return m.minimise(prices @ amount)


def carried_over(rng):
    """A portfolio that pays to trade from yesterday's answer, whose zeros are about 1e-10."""
    m, n = Sheet(), rng.integers(3, 6)
    held = rng.dirichlet(np.ones(n)) * np.r_[1, rng.random(n - 1) < 0.4]
    held = held / held.sum() + 10.0 ** rng.uniform(-12, -9, n)
    weight, traded = m.variables(n), m.variables(n, -np.inf)
    m.equals(weight.sum(axis=0), 1)
    m.at_most(weight - traded, held)
    m.at_most(-weight - traded, -held)
    if rng.random() < 0.7:
        m.add_squares(2.0, np.round(rng.normal(0, 0.1, (n, n)), 3) @ weight)
    return m.minimise(
        pick(rng, [1e-3, 0.02]) * traded.sum(axis=0) - rng.normal(0.05, 0.03, n) @ weight
    )


MODELS = [big_m, timestamps, set_point, penalties, stores_and_flows, mixed_units, carried_over]
