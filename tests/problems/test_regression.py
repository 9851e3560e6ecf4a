import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from kktlab.problems import least_squares, norm_constrained, ridge, svr
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import kktlab
from kktlab.api.registry import registered


def regression(n=50, d=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + 1
    return X, X @ rng.normal(size=d) + 3 + rng.normal(size=n)


def certified(problem, tol=1e-9):
    solution = kktlab.solve(problem)
    cert = kktlab.verify(problem, solution, tol=tol)
    assert cert, cert
    return solution


def test_the_instances_are_registered():
    assert [registered()[f.__name__] for f in (ridge, norm_constrained, svr)] == [
        ridge,
        norm_constrained,
        svr,
    ]


@pytest.mark.parametrize("shape", [(50, 6), (8, 30), (6, 6), (400, 20)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("storage", [np.asarray, np.asfortranarray, sparse.csr_matrix])
def test_ridge_agrees_with_scikit_learn(shape, intercept, storage):
    X, y = regression(*shape)
    problem = ridge(storage(X), y, 2.5, intercept)
    solution, peer = certified(problem), Ridge(2.5, fit_intercept=intercept).fit(X, y)
    np.testing.assert_allclose(solution.primal["w"], peer.coef_, atol=1e-10)
    np.testing.assert_allclose(problem.predict(solution, X[:3]), peer.predict(X[:3]))
    assert ("b" in solution.primal) == intercept


def test_the_data_stay_uncopied_and_columns_name_the_weights():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    solution = certified(ridge(X, y))
    assert solution.primal["bmi"] == solution.primal["w"][2]
    array = X.to_numpy()
    assert ridge(array, y).form.terms[0].argument.blocks[0].matrix is array


@pytest.mark.parametrize("shape", [(50, 6), (8, 30)])
def test_least_squares_takes_the_least_norm_where_the_rank_is_short(shape):
    X, y = regression(*shape)
    X = np.c_[X, X[:, 0] + 2 * X[:, 1], np.full(len(X), 0.1), np.zeros(len(X))]
    expected = np.linalg.pinv(X - X.mean(axis=0), rtol=1e-10) @ (y - y.mean())
    np.testing.assert_allclose(certified(ridge(X, y, 0)).primal["w"], expected, atol=1e-9)


def test_least_squares_does_not_depend_on_units():
    X, y = regression()
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    units = 10.0 ** np.array([-9, 9, 0, 5, -5, 0])
    plain, scaled = (certified(ridge(data, y, 0), 1e-6) for data in (X, X * units))
    np.testing.assert_allclose(scaled.primal["w"] * units, plain.primal["w"], rtol=1e-6)


def test_an_ill_conditioned_polynomial_fit_reaches_its_minimum():
    t = np.linspace(0, 1, 200)
    y = np.sin(18 * t) + 0.01 * np.random.default_rng(0).normal(size=200)
    minimum = np.polynomial.Legendre.fit(t, y, 13, full=True)[1][0][0]
    solution = certified(ridge(t[:, None] ** np.arange(1, 14), y, 0), 1e-2)
    assert solution.value == pytest.approx(minimum, rel=1e-5)


def test_sparse_data_too_large_to_factorise_are_iterated_on(monkeypatch):
    X, y = regression()
    expected = ridge(X, y).path([0.1, 10])
    monkeypatch.setattr(least_squares, "MAX_ORDER", 2)
    problem = norm_constrained(sparse.csr_array(X), y, expected.xi[1])
    assert certified(problem).dual["norm"] == pytest.approx(10)
    np.testing.assert_allclose(problem.path([0.1, 10]).error, expected.error)
    with pytest.raises(kktlab.UnsupportedError, match="too large"):
        problem.lam_bounds(1.0)


@pytest.mark.parametrize("shape", [(50, 6), (8, 30)])
def test_the_path_is_ridge_at_each_lam(shape):
    X, y = regression(*shape)
    path = ridge(X, y).path(np.logspace(-3, 3, 5))
    for lam, w, b, error in zip(path.lam, path.w, path.b, path.error, strict=True):
        peer = Ridge(lam).fit(X, y)
        np.testing.assert_allclose(np.r_[w, b], np.r_[peer.coef_, peer.intercept_], atol=1e-9)
        assert error == pytest.approx(np.sum((peer.predict(X) - y) ** 2), rel=1e-6)


@pytest.mark.parametrize("xi", [1e-3, 0.5, 100])
def test_norm_constrained_agrees_with_cvxpy(xi):
    X, y = regression()
    w, b = cp.Variable(6), cp.Variable()
    peer = cp.Problem(cp.Minimize(cp.sum_squares(X @ w + b - y)), [cp.sum_squares(w) <= xi])
    peer.solve(cp.CLARABEL)
    solution = certified(norm_constrained(X, y, xi))
    assert solution.value == pytest.approx(peer.value, rel=1e-6)
    assert solution.dual["norm"] == pytest.approx(peer.constraints[0].dual_value, 1e-2, 1e-6)


@pytest.mark.parametrize("instance", [ridge, norm_constrained, svr])
def test_other_solvers_proofs_and_wrong_answers(instance):
    problem = instance(*regression())
    assert kktlab.verify(problem, kktlab.solve(problem, "CLARABEL"))
    solution = kktlab.solve(problem)
    assert kktlab.verify(problem, dict(solution.primal))
    assert kktlab.verify(problem, solution, prove=True).proved
    wrong = kktlab.verify(problem, {**solution.primal, "w": 0.99 * solution.primal["w"]})
    assert wrong.verdict == ("violates_constraints" if instance is svr else "suboptimal")


X, Y = regression()
FRAME = pd.DataFrame(X, columns=list("abcdef"))
BAD_CALLS = {
    "lam must": lambda: ridge(X, Y, -1),
    "lams must": lambda: ridge(X, Y).path([1, -1]),
    "xi must": lambda: norm_constrained(X, Y, 0),
    "C must": lambda: svr(X, Y, C=-1),
    "epsilon must": lambda: svr(X, Y, epsilon=np.nan),
    "kernel must": lambda: svr(X, Y, kernel="gaussian"),
    "gamma must": lambda: svr(X, Y, kernel="rbf", gamma="big"),
    "degree must": lambda: svr(X, Y, kernel="poly", degree=2.5),
    "intercept must": lambda: ridge(X, Y, intercept="no"),
    "square matrix": lambda: svr(X, Y, kernel="precomputed"),
    "not symmetric": lambda: svr(X[:6], Y[:6], kernel="precomputed"),
    "y has shape": lambda: ridge(X, Y[:9]),
    "two dimensions": lambda: ridge(Y, Y),
    "needs a sample": lambda: ridge(X[:0], Y[:0]),
    r"y\[0\] is NaN": lambda: ridge(X, Y * np.nan),
    "column 'c'": lambda: ridge(FRAME.assign(c="text"), Y),
    "differ in 'a'": lambda: ridge(FRAME, Y).predict({}, FRAME.rename(columns={"a": "z"})),
    "variable b": lambda: ridge(X, Y).predict({"w": X[0]}),
    "no option max_iter": lambda: kktlab.solve(ridge(X, Y), max_iter=3),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_named(message):
    with pytest.raises(kktlab.InputError, match=message):
        BAD_CALLS[message]()
