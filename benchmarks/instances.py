"""The built-in problems, solved and certified to 1e-9, beside their peers in one run.

python benchmarks/instances.py [ridge | norm | linear | rbf]...
"""

import sys
import warnings

import cvxpy as cp
import numpy as np
from kktlab.problems import norm_constrained, ridge, svr
from sklearn.linear_model import Ridge
from sklearn.svm import SVR, LinearSVR
from speed import regression, seconds, table

import kktlab


def curved(n, d=8):
    rng = np.random.default_rng(n + d)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.2 * rng.normal(size=n)


def certified(make):
    """The time from the data to a certificate, and that certificate's relative gap."""
    gaps = []

    def work():
        problem = make()
        cert = kktlab.verify(problem, kktlab.solve(problem), tol=1e-9)
        assert cert, cert
        gaps.append(cert.gap / cert.objective)

    return seconds(work, budget=3.0), f"{max(gaps):.0e}"


def row(work, ours, peer, their_work):
    theirs = seconds(their_work)
    return work, ours[0], ours[1], peer, theirs, theirs / ours[0]


def ridge_rows():
    X, y, _ = regression(10_000, 200)
    ours = certified(lambda: ridge(X, y))
    yield row("ridge, 10,000 x 200", ours, "Ridge", lambda: Ridge().fit(X, y))
    path = seconds(lambda: ridge(X, y).path(np.logspace(-2, 5, 100)))
    yield row("its path of 100", (path, "-"), "one Ridge fit", lambda: Ridge().fit(X, y))


def norm_rows():
    X, y, w = regression(10_000, 200)

    def peer():
        error = cp.sum_squares(X @ w + cp.Variable() - y)
        cp.Problem(cp.Minimize(error), [cp.sum_squares(w) <= 10]).solve(cp.CLARABEL)

    ours = certified(lambda: norm_constrained(X, y, 10))
    yield row("norm-constrained, 10,000 x 200", ours, "cvxpy, Clarabel", peer)


def linear_rows():
    X, y, w = regression(20_000, 30)

    def peer():
        (xi, star), r = cp.Variable((2, len(y)), nonneg=True), y - X @ w - cp.Variable()
        objective = cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi + star))
        cp.Problem(objective, [r <= 0.1 + xi, -r <= 0.1 + star]).solve(cp.CLARABEL)

    work, ours = "linear SVR, 20,000 x 30", certified(lambda: svr(X, y))
    yield row(work, ours, "cvxpy, Clarabel", peer)
    yield row(work, ours, "LinearSVR", lambda: LinearSVR(epsilon=0.1).fit(X, y))


def rbf_rows():
    X, y = curved(8000)
    ours = certified(lambda: svr(X, y, kernel="rbf"))
    yield row("RBF SVR, 8,000 x 8", ours, "SVR (libsvm)", lambda: SVR().fit(X, y))


GROUPS = {"ridge": ridge_rows, "norm": norm_rows, "linear": linear_rows, "rbf": rbf_rows}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table(
        ["Work", "kktlab (s)", "Gap", "Peer", "Peer (s)", "Peer / kktlab"],
        (each for name in sys.argv[1:] or GROUPS for each in GROUPS[name]()),
    )
