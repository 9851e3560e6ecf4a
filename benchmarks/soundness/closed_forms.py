"""cvxpy problems whose optimum has a formula."""

from functools import partial

import cvxpy as cp
import numpy as np

import kktlab

from .claims import shortest_step, wanted_loss
from .judge import DATA_MOVE, Case, Optimum, Value
from .programs import largest, linear_values
from .truth import exact, mp, pick, rounded

# Positive falling functions, and a range of arguments over which they fall to about 1e-20.
FALLING = {
    "exp": (lambda x: cp.exp(-x), lambda v: mp.exp(-v), 45),
    "logistic": (lambda x: cp.logistic(-x), lambda v: mp.log1p(mp.exp(-v)), 45),
    "inv_pos": (cp.inv_pos, lambda v: 1 / v, 1e20),
}


def _claim(rng, f, x, step, best):
    """`x` is optimal to rounding, and the way to `x + step` is feasible."""
    kind = pick(rng, ["planted point", "worse", "worse", "moved outwards"])
    if kind == "worse":
        wanted = wanted_loss(rng, Optimum(best, best)) * pick(rng, [1, 1, 1e6])
        return kind, x + step * shortest_step(lambda t: f(exact(x + t * step)) - best, wanted)
    return kind, x - (kind == "moved outwards") * step * 10.0 ** rng.uniform(-12, -2)


def _case(family, traits, problem, x, best, objective, rows):
    # An argument of 45 magnifies a change of the data that much.
    optimum = Optimum(best, best, terms=float(best), drift=50 * DATA_MOVE * best)
    verify = partial(kktlab.verify, problem, {"x": x})
    return Case(family, traits, verify, optimum, objective, tuple(rows))


def tiny_optimum(rng):
    """Nothing cancels in the optimal value, so however small it is, it is not zero."""
    name, n = pick(rng, list(FALLING)), rng.integers(1, 4)
    in_cvxpy, formula, reach = FALLING[name]
    limit = 2 + reach ** rng.uniform(0.5, 1) * rng.uniform(0.8, 1, n)
    unit, weight = 2.0 ** rng.integers(-40, 41, 2)
    x = cp.Variable(n, name="x")
    objective = cp.Minimize(weight * cp.sum(in_cvxpy(unit * x)))
    count = rng.integers(1, 3)
    problem = cp.Problem(objective, [x <= limit / unit, x >= 1 / unit][:count])

    def f(at):
        return weight * sum(map(formula, at))

    best = f(exact(limit))
    kind, at = _claim(rng, f, limit, (1.5 - limit) * (1 - 2.0**-20), best)
    A, b = np.vstack([np.eye(n), -np.eye(n)]), np.r_[limit, -np.ones(n)] / unit
    rows, value = linear_values(A[: count * n], b[: count * n], at / unit), f(exact(at))
    objective = Value(value, 50 * value, 50 * value, value)
    return _case("tiny optimum", (kind, name), problem, at / unit, best, objective, rows)


def geometric(rng):
    """By the inequality of the means, `c'x` under a fixed product is least with equal terms."""
    n = int(rng.integers(2, 5))
    cost, volume = 10.0 ** rng.uniform(-12, 12, n), 10.0 ** rng.uniform(-12, 12)
    share = mp.root(volume * np.prod(exact(cost)), n)
    x = cp.Variable(n, name="x", pos=True)
    terms = cp.multiply(cost, x)
    problem = cp.Problem(cp.Minimize(cp.sum(terms)), [cp.prod(x) >= volume])
    least = rounded(share / exact(cost))
    kind, at = _claim(rng, lambda at: cost @ at, least, least * rng.uniform(0.1, 9, n), n * share)
    value, size = cost @ exact(at), cost @ largest(at)
    # The violation is in the ratio of the sides, whose terms are the logarithms of the factors.
    logarithms = (n + 1) * np.abs(np.log([*at, volume, np.e])).max()
    row = Value(volume / np.prod(exact(at)) - 1, logarithms, logarithms, 1)
    objective = Value(value, value * logarithms, size, size)
    return _case("geometric", (kind,), problem, at, n * share, objective, [row])
