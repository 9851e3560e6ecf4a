"""Real fits on which scikit-learn's word, or a threshold on residuals, misleads."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, LinearSVR

from kktlab import verify_estimator

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def judged(model, X, y, **options):
    return verify_estimator(model.fit(X, y), X, y, **options)


def assert_refused(cert, minimum, cause=None):
    assert cert.verdict == "suboptimal", cert
    assert cert.lower <= minimum * (1 + 1e-9)
    assert cert.upper == pytest.approx(minimum, rel=1e-6)
    assert cause in (None, cert.findings[0].kind)


def ridge_minimum(X, y, alpha=0.0):
    """By QR, on centred columns of unit length."""
    A = np.vstack([X - X.mean(axis=0), np.sqrt(alpha) * np.eye(X.shape[1])])
    target = np.r_[y - y.mean(), np.zeros(X.shape[1])]
    Q, _ = np.linalg.qr(A / np.linalg.norm(A, axis=0))
    return np.sum((target - Q @ (Q.T @ target)) ** 2)


def lasso_minimum(X, y, alpha):
    """By trying every pattern of signs."""
    X, y, best = X - X.mean(axis=0), y - y.mean(), np.inf
    for pattern in map(np.array, itertools.product((-1, 0, 1), repeat=X.shape[1])):
        A, signs = X[:, pattern != 0], pattern[pattern != 0]
        w = np.linalg.solve(A.T @ A, A.T @ y - len(y) * alpha * signs)
        best = min(best, np.mean((A @ w - y) ** 2) / 2 + alpha * np.abs(w).sum())
    return best


def correlated():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 1)) + 0.3 * rng.normal(size=(60, 6))
    return X, X @ [5, 4, 0, 0, 3, 0] + 0.01 * rng.normal(size=60)


def plain():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    return X, X @ [1, -2, 0.5] + 0.1 * rng.normal(size=80)


def test_mixed_units_name_the_dropped_feature_and_the_remedy_works():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"revenue": rng.normal(5e7, 2e7, 200), "share": rng.uniform(0, 1, 200)})
    y = X.to_numpy() @ [1e-7, 10] + 0.1 * rng.normal(size=200)
    cert = judged(LinearRegression(), X, y)
    assert_refused(cert, ridge_minimum(X.to_numpy(), y), "dropped_feature")
    assert cert.findings[0].names == ("share",)
    assert "share" in str(cert) and "StandardScaler" in str(cert)
    assert cert.better.primal["share"] == pytest.approx(10, rel=0.01)
    assert judged(make_pipeline(StandardScaler(), LinearRegression()), X, y)
    assert judged(LinearRegression(tol=1e-12), X, y)


def test_ridge_on_sparse_input():
    X, y = load_breast_cancer(return_X_y=True)
    cert = judged(Ridge(), sparse.csr_matrix(X), y)
    assert_refused(cert, ridge_minimum(X, y, 1.0), "uneven_features")


def test_svr_with_small_targets():
    X, y = plain()
    cert = judged(SVR(kernel="linear", epsilon=1e-6), X, 1e-4 * y)
    assert_refused(cert, 5.633383817e-4, "absolute_tolerance")  # Clarabel and ECOS, rescaled


def test_lasso_at_its_default_tolerance():
    X, y = correlated()
    assert_refused(judged(Lasso(alpha=1e-4), X, y), lasso_minimum(X, y, 1e-4), "loose_tolerance")


def test_lasso_with_exact_zeros():
    X, y = correlated()
    cert = judged(Lasso(alpha=0.5, tol=1e-14, max_iter=100_000), X, y)
    assert cert and cert.lower == pytest.approx(lasso_minimum(X, y, 0.5), rel=1e-9)


def test_linear_svr_is_judged_with_its_penalised_intercept():
    X, y = plain()
    cert = judged(LinearSVR(random_state=0), X, y + 1000)
    w = np.r_[X.sum(axis=0), len(y)]  # every residual is positive, so every multiplier is C
    assert cert and cert.objective == pytest.approx((y + 1000).sum() - w @ w / 2)
    assert "penalises its intercept" in str(cert)


def test_an_l1_multinomial_fit_far_from_its_optimum():
    X, y = load_digits(n_class=4, return_X_y=True)
    model = LogisticRegression(solver="saga", l1_ratio=1, max_iter=5, random_state=0)
    cert = judged(model, X[:200], y[:200], time_limit=20)
    assert cert.verdict == "suboptimal" and cert.findings[0].kind == "iteration_limit"


def test_a_polynomial_fit_whose_small_directions_were_cut_off():
    rng = np.random.default_rng(0)
    t = np.linspace(0, 1, 200)
    X, y = t[:, None] ** np.arange(1, 14), np.sin(18 * t) + 0.01 * rng.normal(size=200)
    legendre = np.polynomial.legendre.legvander(2 * t - 1, 13)[:, 1:]
    cert = judged(LinearRegression(), X, y)
    assert cert.verdict == "suboptimal" and cert.findings[0].remedy
    assert cert.lower <= ridge_minimum(legendre, y) * (1 + 1e-6)
    assert cert.upper == pytest.approx(ridge_minimum(legendre, y), rel=1e-3)


def test_timestamps_and_their_squares():
    rng = np.random.default_rng(0)
    hour = np.linspace(0, 1, 100)
    t, y = 1.7e9 + 3600 * hour, 4 * (hour - 0.5) ** 2 + 0.01 * rng.normal(size=100)
    cert = judged(LinearRegression(), np.c_[t, t * t], y)
    assert cert.verdict == "suboptimal"
    assert cert.lower < 0.02 and cert.upper < 0.1 * cert.objective


def test_an_offset_in_the_targets_hides_nothing():
    X, y = plain()
    model = Ridge().fit(X, y + 1e4)
    assert verify_estimator(model, X, y + 1e4)
    model.coef_, model.intercept_ = np.zeros(3), y.mean() + 1e4
    assert_refused(verify_estimator(model, X, y + 1e4), ridge_minimum(X, y, 1.0))


@pytest.mark.parametrize("kernel", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_a_kernel_not_known_to_be_semidefinite_is_never_optimal(kernel):
    cert = judged(SVR(tol=1e-9, **kernel), *plain(), time_limit=5)
    assert cert.verdict in ("kkt_point", "suboptimal")
    assert not cert.ok and cert.lower == -np.inf


def test_libsvm_stalls_in_single_precision():
    cert = judged(SVR(C=100, epsilon=0.01, tol=1e-9), *plain(), tol=1e-8)
    assert cert.verdict == "suboptimal" and cert.findings[0].kind == "single_precision"
