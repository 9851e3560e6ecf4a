"""A price that is the small difference of large slopes is right by itself, for every function."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import softmax

import kktlab

M = np.array([[3.0, 1, 0, 0], [1, 2, 1, 0], [0, 1, 4, 1], [0, 0, 1, 2]])


def matrix(x):
    return cp.bmat([[x[0], x[1]], [x[1], x[2] + x[3]]])


def top_eigenvalue_gradient(x):
    a, b = np.linalg.eigh([[x[0], x[1]], [x[1], x[2] + x[3]]])[1][:, -1]
    return np.array([a * a, 2 * a * b, b * b, b * b])


# Each function with its gradient, at a point with distinct positive entries.
FUNCTIONS = {
    "sum_squares": (cp.sum_squares, lambda x: 2 * x),
    "quad_form": (lambda x: cp.quad_form(x, M), lambda x: 2 * M @ x),
    "exp": (lambda x: cp.sum(cp.exp(x)), np.exp),
    "log": (lambda x: -cp.sum(cp.log(x)), lambda x: -1 / x),
    "entropy": (lambda x: -cp.sum(cp.entr(x)), lambda x: np.log(x) + 1),
    "log_sum_exp": (cp.log_sum_exp, softmax),
    "huber": (lambda x: cp.sum(cp.huber(x, 1.2)), lambda x: 2 * np.minimum(x, 1.2)),
    "norm": (cp.norm, lambda x: x / np.linalg.norm(x)),
    "norm1": (cp.norm1, np.sign),
    "max": (cp.max, lambda x: 1.0 * (x == x.max())),
    "geo_mean": (lambda x: -cp.geo_mean(x), lambda x: -(x.prod() ** 0.25) / (4 * x)),
    "lambda_max": (lambda x: cp.lambda_max(matrix(x)), top_eigenvalue_gradient),
}


def verify(name, weight, factor, seed=0):
    """The price of the floor is 1, and is claimed to be `factor`."""
    (function, gradient), rng, x = FUNCTIONS[name], np.random.default_rng(seed), cp.Variable(4)
    point, row = rng.uniform(0.5, 2, (2, 4))
    floor = row @ x >= row @ point
    objective = weight * function(x) + (row - weight * gradient(point)) @ x
    problem = cp.Problem(cp.Minimize(objective), [floor, x <= 5, x >= 0.1])
    return kktlab.verify(problem, kktlab.Solution({x: point}, {floor: factor}), time_limit=5)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("weight", [1e2, 1e5])
def test_only_the_right_price_is_ok(name, weight):
    assert verify(name, weight, 1.0).ok
    assert not any(verify(name, weight, factor).ok for factor in (0.0, 0.99, 1.5))


LONG = 1000
SEPARABLE = ["sum_squares", "exp", "entropy"]


def with_prices(name, point, pull):
    """An objective whose gradient at the point is `pull`, the difference of far larger slopes."""
    (function, gradient), x = FUNCTIONS[name], cp.Variable(len(point))
    return cp.Minimize(100 * function(x) + (pull - 100 * gradient(point)) @ x), x


@pytest.mark.parametrize("name", SEPARABLE)
def test_an_error_does_not_hide_in_the_many_entries_of_a_long_row(name):
    point = np.random.default_rng(0).uniform(0.5, 2, LONG)
    objective, x = with_prices(name, point, np.ones(LONG))
    floor = cp.sum(x) >= point.sum()
    problem = cp.Problem(objective, [floor])
    assert kktlab.verify(problem, kktlab.Solution({x: point}, {floor: 1.0})).ok
    assert not kktlab.verify(problem, kktlab.Solution({x: point}, {floor: 0.99})).ok


@pytest.mark.parametrize("name", SEPARABLE)
def test_an_error_does_not_build_up_along_a_chain_of_rows(name):
    point, prices = np.random.default_rng(0).uniform(0.5, 2, LONG), np.ones(LONG - 1)
    objective, x = with_prices(name, point, np.diff(prices, prepend=0, append=0))
    steps = cp.diff(x) == np.diff(point)
    problem = cp.Problem(objective, [steps])
    drifted = prices + 0.01 * np.sin(np.linspace(0, np.pi, LONG - 1))
    assert kktlab.verify(problem, kktlab.Solution({x: point}, {steps: prices})).ok
    assert not kktlab.verify(problem, kktlab.Solution({x: point}, {steps: drifted})).ok


SPECTRAL = {  # each with the eigenvalues of a point at a kink, and of a subgradient there
    "lambda_max": (cp.lambda_max, [1, 1, 1], [0.5, 0.3, 0.2]),
    "lambda_sum_largest": (lambda X: cp.lambda_sum_largest(X, 2), [2, 1, 1], [1, 0.7, 0.3]),
}


@pytest.mark.parametrize("name", SPECTRAL)
@pytest.mark.parametrize("weight", [1e1, 1e4])
def test_at_a_multiple_eigenvalue_only_the_right_price_is_ok(name, weight):
    (function, values, shares), rng, order = SPECTRAL[name], np.random.default_rng(0), 12
    vectors = np.linalg.qr(rng.normal(size=(order, order)))[0]
    point = vectors * np.r_[values, rng.uniform(-1, 0, order - 3)] @ vectors.T
    slope = vectors[:, :3] * shares @ vectors[:, :3].T
    # No change of the subgradient can pay for a change of this row's price.
    row, X = np.outer(vectors[:, 0], vectors[:, -1]), cp.Variable((order, order), symmetric=True)
    floor = cp.sum(cp.multiply(row, X)) >= 0
    linear = cp.sum(cp.multiply(row - weight * slope - 2 * point, X))
    problem = cp.Problem(cp.Minimize(weight * function(X) + cp.sum_squares(X) + linear), [floor])
    for price in (1.0, 0.99, 0.0):
        claim = kktlab.Solution({X: (point + point.T) / 2}, {floor: price})
        assert kktlab.verify(problem, claim, time_limit=5).ok == (price == 1)


@pytest.mark.parametrize("solver", ["CLARABEL", "SCS"])
def test_the_prices_of_a_nearest_correlation_matrix_are_confirmed(solver):
    noise, X = np.random.default_rng(0).uniform(-1, 1, (30, 30)), cp.Variable((30, 30), PSD=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - noise - noise.T)), [cp.diag(X) == 1])
    problem.solve(solver, **({"eps": 1e-8} if solver == "SCS" else {}))
    assert kktlab.verify(problem, time_limit=10).ok


def test_prices_are_confirmed_where_yesterdays_round_off_puts_a_kink_beside_a_bound():
    rng, w, held = np.random.default_rng(0), cp.Variable(30), np.full(30, 1 / 30)
    risk, passes = cp.quad_form(w, np.cov(rng.normal(size=(30, 120)))), 0
    for _ in range(12):
        gain = 0.2 * rng.normal(size=30) @ w - risk - 0.05 * cp.norm1(w - held)
        problem = cp.Problem(cp.Maximize(gain), [cp.sum(w) == 1, w >= 0, w <= 0.2])
        problem.solve("CLARABEL")
        passes, held = passes + kktlab.verify(problem).ok, w.value
    assert passes == 12
