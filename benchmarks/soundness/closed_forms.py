"""cvxpy problems whose optimum has a formula."""

from functools import partial

import cvxpy as cp
import numpy as np

import kktlab

from .claims import shortest_step, wanted_loss
from .truth import DATA_MOVE, Case, Optimum, exact, mp, pick, rounded

# Positive falling functions, and a range of arguments over which they fall to about 1e-20.
FALLING = {
    "exp": (lambda x: cp.exp(-x), lambda v: mp.exp(-v), 45),
    "logistic": (lambda x: cp.logistic(-x), lambda v: mp.log1p(mp.exp(-v)), 45),
    "inv_pos": (cp.inv_pos, lambda v: 1 / v, 1e20),
}


def _case(rng, family, trait, problem, f, x, step, unit):
    """`x / unit` is optimal to rounding, and the way to `(x + step) / unit` is feasible."""
    best = f(exact(x))
    optimum = Optimum(best * (1 - 1e-14), best * (1 + 1e-14), float(best), 50 * DATA_MOVE * best)
    kind = pick(rng, ["planted point", "worse", "worse"])
    if kind == "worse":
        wanted = wanted_loss(rng, optimum) * pick(rng, [1, 1, 1e6])
        x = x + step * shortest_step(lambda t: f(exact(x + t * step)) - best, wanted)
    verdicts = optimum.verdicts_for_point(f(exact(x)))
    verify = partial(kktlab.verify, problem, {"x": x / unit})
    return Case(family, (kind, trait), verify, optimum, verdicts, True, source=problem)


def tiny_optimum(rng):
    """Nothing cancels in the optimal value, so however small it is, it is not zero."""
    name, n = pick(rng, list(FALLING)), rng.integers(1, 4)
    in_cvxpy, formula, largest = FALLING[name]
    limit = 2 + largest ** rng.uniform(0.5, 1) * rng.uniform(0.8, 1, n)
    unit, weight = 2.0 ** rng.integers(-40, 41, 2)
    x = cp.Variable(n, name="x")
    objective = cp.Minimize(weight * cp.sum(in_cvxpy(unit * x)))
    problem = cp.Problem(objective, [x <= limit / unit, x >= 1 / unit][: rng.integers(1, 3)])

    def f(at):
        return weight * sum(map(formula, at))

    return _case(rng, "tiny optimum", name, problem, f, limit, (1.5 - limit) * (1 - 2.0**-20), unit)


def geometric(rng):
    """By the inequality of the means, `c'x` under a fixed product is least with equal terms."""
    n = int(rng.integers(2, 5))
    cost, volume = 10.0 ** rng.uniform(-12, 12, n), 10.0 ** rng.uniform(-12, 12)
    share = mp.root(volume * np.prod(exact(cost)), n)
    x = cp.Variable(n, name="x", pos=True)
    terms = cp.multiply(cost, x)
    problem = cp.Problem(cp.Minimize(cp.sum(terms)), [cp.prod(x) >= volume])
    best = rounded(share / exact(cost))
    step = best * rng.uniform(0.1, 9, n)
    return _case(rng, "geometric", f"{n} variables", problem, lambda at: cost @ at, best, step, 1.0)
