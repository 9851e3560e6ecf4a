"""A monitor's bound is true, finite from the start, and no looser than the textbook's."""

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import expit, xlogy

import kktlab

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(30, 60)), RNG.normal(size=30)
SIGNED = A * np.sign(B)[:, None]
L = np.linalg.norm(A, 2) ** 2
LAMBDA, RIDGE = 2.0, 0.3


def fit(x):
    return cp.sum_squares(A @ x - B) / 2


def shrunk(v, by):
    return np.sign(v) * np.maximum(np.abs(v) - by, 0)


def groups(v):
    return np.linalg.norm(v.reshape(12, 5), axis=1)


def onto_simplex(v):
    sums = (np.sort(v)[::-1].cumsum() - 1) / np.arange(1, len(v) + 1)
    return np.maximum(v - sums.max(), 0)


def rescaled(x, dual_norm, ridge=0.0):
    """The lasso's dual value, with any ridge penalty as further rows of the fit."""
    r = B - A @ x
    t = min(1, LAMBDA / dual_norm(A.T @ r - ridge * x))
    return t * r @ B - t**2 * (r @ r + ridge * x @ x) / 2


def frank_wolfe(x, least):
    r = A @ x - B
    return r @ r / 2 - (A.T @ r) @ x + least(A.T @ r)


def logistic_dual(x):
    p = expit(-SIGNED @ x)
    p *= min(1, LAMBDA / np.abs(SIGNED.T @ p).max())
    return -(xlogy(p, p) + xlogy(1 - p, 1 - p)).sum()


def largest(v):
    return np.abs(v).max()


def in_ball(v):
    return v / max(1, np.linalg.norm(v) / 0.3)


def over_ball(x):
    return frank_wolfe(x, lambda g: -0.3 * np.linalg.norm(g))


def box(x):
    return frank_wolfe(x, lambda g: -0.05 * np.abs(g).sum())


# The model, the proximal step after a gradient step of 1 / L, and the textbook's lower bound.
FAMILIES = {
    "lasso": (
        lambda x: (fit(x) + LAMBDA * cp.norm1(x), []),
        lambda v: shrunk(v, LAMBDA / L),
        lambda x: rescaled(x, largest),
    ),
    "elastic net": (
        lambda x: (fit(x) + LAMBDA * cp.norm1(x) + RIDGE / 2 * cp.sum_squares(x), []),
        lambda v: shrunk(v, LAMBDA / L) / (1 + RIDGE / L),
        lambda x: rescaled(x, largest, RIDGE),
    ),
    "group lasso": (
        lambda x: (fit(x) + LAMBDA * sum(cp.norm(x[k : k + 5]) for k in range(0, 60, 5)), []),
        lambda v: v * np.repeat(shrunk(groups(v), LAMBDA / L) / (groups(v) + 1e-300), 5),
        lambda x: rescaled(x, lambda g: groups(g).max()),
    ),
    "ridge": (
        lambda x: (fit(x) + 2.5 * cp.sum_squares(x), []),
        lambda v: v / (1 + 5 / L),
        lambda x: (r := B - A @ x) @ B - r @ r / 2 - (A.T @ r) @ (A.T @ r) / 10,
    ),
    "logistic": (
        lambda x: (cp.sum(cp.logistic(-SIGNED @ x)) + LAMBDA * cp.norm1(x), []),
        lambda v: shrunk(v, LAMBDA / L),
        logistic_dual,
    ),
    "box": (lambda x: (fit(x), [x >= -0.05, x <= 0.05]), lambda v: v.clip(-0.05, 0.05), box),
    "abs": (lambda x: (fit(x), [cp.abs(x) <= 0.05]), lambda v: v.clip(-0.05, 0.05), box),
    "norm_inf": (lambda x: (fit(x), [cp.norm_inf(x) <= 0.05]), lambda v: v.clip(-0.05, 0.05), box),
    "simplex": (
        lambda x: (fit(x), [x >= 0, cp.sum(x) == 1]),
        onto_simplex,
        lambda x: frank_wolfe(x, np.min),
    ),
    "ball": (lambda x: (fit(x), [cp.norm(x) <= 0.3]), in_ball, over_ball),
    "squared ball": (lambda x: (fit(x), [cp.sum_squares(x) <= 0.09]), in_ball, over_ball),
}


def monitored(objective, constraints=(), sense=cp.Minimize):
    problem = cp.Problem(sense(objective), list(constraints))
    return kktlab.Monitor(problem), problem.solve("CLARABEL")


@pytest.mark.parametrize("name", FAMILIES)
def test_the_bound_is_true_and_no_looser_than_the_textbook_gap(name):
    model, step, textbook = FAMILIES[name]
    variable = cp.Variable(60)
    objective, constraints = model(variable)
    (monitor, optimum), x = monitored(objective, constraints), step(np.zeros(60))
    for count in range(1000):
        if count < 10 or count % 100 == 0:
            variable.value, before = x, monitor.upper - monitor.lower
            gap = monitor.update(x)
            assert 0 <= gap <= min(objective.value - textbook(x) + 1e-10, before + 1e-12)
            assert monitor.lower - 1e-6 <= optimum <= monitor.upper + 1e-6
        is_logistic = name == "logistic"
        gradient = -SIGNED.T @ expit(-SIGNED @ x) if is_logistic else A.T @ (A @ x - B)
        x = step(x - gradient / L)
    assert gap < 1e-2 * optimum


@pytest.mark.parametrize("penalty", [cp.norm1, cp.sum_squares])
@pytest.mark.parametrize("loss", [cp.logistic, cp.square])
def test_an_intercept_needs_no_penalty(loss, penalty):
    x, b = cp.Variable(60, name="x"), cp.Variable(name="b")
    monitor, optimum = monitored(cp.sum(loss(1 - SIGNED @ x - np.sign(B) * b)) + penalty(x))
    gaps = [
        monitor.update({"x": x.value * share, "b": b.value * share}) for share in (0, 9, 0.9, 1)
    ]
    assert np.isfinite(gaps).all() and gaps[-1] < 1e-3 * optimum
    assert monitor.lower <= optimum + 1e-6


def test_a_worse_or_infeasible_iterate_loses_nothing_and_claims_nothing():
    x = cp.Variable(60, name="x")
    monitor, optimum = monitored(7 - fit(x), [x >= 0, cp.sum(x) == 1], cp.Maximize)
    gap = monitor.update(x.value)
    for wrong in (np.linalg.lstsq(A, B)[0], np.zeros(60), np.full(60, 1e200)):
        assert monitor.update(wrong) <= gap < 1e-3
        assert monitor.lower - 1e-6 <= optimum <= monitor.upper + 1e-6
    assert monitor.best.primal["x"].sum() == pytest.approx(1, abs=1e-13)
    assert monitor.history[0].gap == gap
    assert len(monitor.plot(Figure().subplots()).lines[0].get_ydata()) == 4


def test_a_problem_with_no_bound_has_an_infinite_gap():
    x = cp.Variable(2)
    assert kktlab.Monitor(cp.Problem(cp.Minimize(x[0] + cp.abs(x[1])))).update([0, 0]) == np.inf
    with pytest.raises(kktlab.UnsupportedError, match="convex"):
        kktlab.Monitor(cp.Problem(cp.Minimize(cp.sum(cp.Variable(2, integer=True)))))


def squares(x):
    return cp.sum_squares(A @ x - B)


def lasso(x):
    return squares(x) + 4 * cp.norm1(x)


GRAM = A.T @ A + np.eye(60)
SPELLINGS = {
    "norms squared": lambda x: (cp.norm(A @ x - B) ** 2 + cp.norm(x) ** 2, []),
    "Gram form": lambda x: (cp.quad_form(x, GRAM) - 2 * B @ A @ x + cp.norm1(x), []),
    "mixed norm": lambda x: (squares(x) + 4 * cp.mixed_norm(x.reshape((12, 5), "C"), 2, 1), []),
    "sparse groups": lambda x: (lasso(x) + cp.norm(x[:30]) + cp.norm(x[30:]), []),
    "a zero weight": lambda x: (squares(x) + cp.norm1(cp.multiply(np.arange(60) / 9, x)), []),
    "ball by its norm": lambda x: (squares(x), [cp.norm(x) ** 2 <= 0.09]),
    "ball by a sum": lambda x: (squares(x), [cp.sum(x**2) <= 0.09]),
    "ellipsoid": lambda x: (squares(x), [cp.quad_form(x, GRAM) <= 1]),
    "l1 ball": lambda x: (squares(x), [cp.sum(cp.abs(x)) <= 1]),
    "under a simplex": lambda x: (squares(x), [x >= 0, cp.sum(x) <= 0.5]),
    "log_sum_exp": lambda x: (
        cp.sum(cp.log_sum_exp(cp.vstack([np.zeros(30), -SIGNED @ x]), axis=0)) + cp.norm1(x),
        [],
    ),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_the_gap_is_finite_and_closes_however_the_model_is_written(name):
    x = cp.Variable(60)
    monitor, optimum = monitored(*SPELLINGS[name](x))
    assert np.isfinite(monitor.update(2 * x.value + 0.01))
    assert monitor.update(x.value * (1 + 1e-8)) < 2e-3 * abs(optimum)
    assert monitor.lower - 1e-6 <= optimum <= monitor.upper + 1e-6
