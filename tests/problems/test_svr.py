import cvxpy as cp
import numpy as np
import pytest
from kktlab.problems import svr, svr_dual
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import SVR

import kktlab
from kktlab.model.affine import kernels
from kktlab.model.affine.kernels import KernelMatrix


def curve(n=60, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, -1] + 0.2 * rng.normal(size=n)


def certified(problem, tol=1e-9):
    solution = kktlab.solve(problem)
    cert = kktlab.verify(problem, solution, tol=tol)
    assert cert, cert
    return solution


@pytest.mark.parametrize("n", [60, 600])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_svr_agrees_with_scikit_learn(n, kernel, storage):
    (X, y), new = curve(n), curve(5, seed=1)[0]
    parameters = {"C": 0.7, "epsilon": 0.15, "kernel": kernel, "coef0": 1.0, "degree": 2}
    problem, peer = svr(storage(X), y, **parameters), SVR(tol=1e-7, **parameters).fit(X, y)
    predicted = problem.predict(certified(problem), storage(new))
    np.testing.assert_allclose(predicted, peer.predict(new), atol=1e-4)


def test_a_precomputed_kernel_gives_the_same_machine():
    (X, y), new = curve(), curve(5, seed=1)[0]
    given, named = svr(rbf_kernel(X), y, kernel="precomputed"), svr(X, y, 1, 0.1, "rbf", "auto")
    np.testing.assert_allclose(
        given.predict(certified(given), rbf_kernel(new, X)), named.predict(certified(named), new)
    )


@pytest.mark.parametrize("shape", [(60, 3), (15, 40)])
def test_linear_svr_agrees_with_cvxpy(shape):
    X, y = curve(*shape)
    w, b = cp.Variable(shape[1]), cp.Variable()
    loss = cp.sum(cp.pos(cp.abs(X @ w + b - y) - 0.1))
    expected = cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + 2 * loss)).solve(cp.CLARABEL)
    assert certified(svr(X, y, C=2)).value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("make", [svr, svr_dual])
def test_clarabel_meets_the_own_solver(kernel, make):
    problem = make(*curve(), kernel=kernel)
    cert = kktlab.verify(problem, kktlab.solve(problem, "CLARABEL"))
    assert cert and cert.objective == pytest.approx(certified(problem).value, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("C", "epsilon", "unit"), [(1e-4, 0.1, 1), (1e3, 0, 1), (1, 9, 1), (1, 1e-6, 1e-4), (1, 1, 1e5)]
)
def test_extreme_parameters_and_repeated_samples(kernel, C, epsilon, unit):
    X, y = curve()
    certified(svr(np.r_[X, X[:9]] + 100, unit * np.r_[y, y[:9]], C, epsilon, kernel), 1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_wrong_multipliers_are_refused(kernel):
    problem = svr(*curve(), kernel=kernel)
    solution = kktlab.solve(problem)
    swapped = {**solution.dual, "alpha": solution.dual["mu"], "mu": solution.dual["alpha"]}
    cert = kktlab.verify(problem, kktlab.Solution(solution.primal, swapped))
    assert cert.verdict == "optimal" and cert.multipliers_ok is False


def test_an_indefinite_kernel_is_never_optimal():
    X, y = curve()
    K = np.tanh(X @ X.T)
    for problem in (svr(X, y, kernel="sigmoid"), svr(K, y, kernel="precomputed")):
        cert = kktlab.verify(problem, kktlab.solve(problem), time_limit=2)
        assert not cert.ok and cert.lower == -np.inf


@pytest.mark.parametrize("kind", kernels.KINDS)
@pytest.mark.parametrize("density", [1.0, 0.01])
def test_kernel_products_agree_with_the_whole_matrix(kind, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((300, 40), density=density, rng=rng, format="csr")
    K, v = KernelMatrix(X, kind, 0.3, 3, -0.5), rng.normal(size=300)
    whole = pairwise_kernels(X, metric=kind, filter_params=True, gamma=0.3, degree=3, coef0=-0.5)
    assert (abs(K) @ np.abs(v) >= np.abs(whole) @ np.abs(v) * (1 - 1e-12)).all()
    np.testing.assert_allclose(K @ v, whole @ v, atol=1e-10)
    np.testing.assert_allclose(abs(K) @ np.abs(v), np.abs(whole) @ np.abs(v))
    np.testing.assert_allclose(K.toarray(), whole, atol=1e-12)
    np.testing.assert_allclose(K.diagonal(), whole.diagonal())


@pytest.mark.parametrize("offsets", [(1e8, 1e8), (-1e8, 1e8)])
def test_rbf_entries_survive_large_offsets(offsets):
    X = curve()[0] + np.repeat(offsets, 30)[:, None]
    expected = np.exp(-((X[:, None] - X) ** 2).sum(axis=2))
    np.testing.assert_allclose(KernelMatrix(X, "rbf").toarray(), expected, atol=1e-13)


def test_a_large_kernel_is_never_formed(monkeypatch):
    monkeypatch.setattr(kernels, "MAX_WHOLE", 100)
    X, y = curve(500)
    problem = svr(X, y, kernel="rbf")
    solution = certified(problem)
    with pytest.raises(kktlab.UnsupportedError, match="at most 100 samples"):
        problem.K.toarray()
    assert not kktlab.verify(problem, {**solution.primal, "b": 9.0}).ok
    assert kktlab.verify_estimator(SVR(tol=0.1).fit(X, y), X, y).verdict == "suboptimal"
    assert not kktlab.verify_estimator(SVR(kernel="sigmoid").fit(X, y), X, y).ok


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_running_out_of_time_raises_and_is_not_remembered(kernel):
    samples = np.random.default_rng(0).normal(size=(500, 2))
    problem = svr(samples, np.sin(samples[:, 0]), kernel=kernel)
    with pytest.raises(kktlab.SolverError, match="time limit"):
        kktlab.solve(problem, time_limit=1e-9)
    assert kktlab.verify(problem, kktlab.solve(problem), tol=1e-9)


def test_libsvm_leaves_the_global_random_state_alone():
    samples = np.random.default_rng(0).normal(size=(500, 2))
    generator = np.random.get_bit_generator()
    before = repr(generator.state)
    kktlab.solve(svr(samples, samples[:, 0], kernel="rbf"))
    assert repr(generator.state) == before
