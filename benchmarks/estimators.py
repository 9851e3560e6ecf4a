"""`verify_estimator` beside `fit` and `predict`, in one run.

python benchmarks/estimators.py [linear | kernel]...
"""

import sys
import tracemalloc
import warnings

import numpy as np
from instances import curved
from sklearn import linear_model as lm
from sklearn.svm import SVR, LinearSVC, LinearSVR
from speed import regression, seconds, table

from kktlab import verify_estimator


def linear_row(model, X, y, ridge_fit):
    fit = seconds(lambda: model.fit(X, y))
    verdicts = []
    check = seconds(lambda: verdicts.append(verify_estimator(model, X, y).verdict))
    return f"`{model}`", str(verdicts[0]), check, fit, check / max(fit, ridge_fit)


def linear():
    X, y, _ = regression(100_000, 100)
    ridge_fit = seconds(lambda: lm.Ridge().fit(X, y))
    models = [
        (lm.LinearRegression(), y),
        (lm.Ridge(), y),
        (lm.Lasso(alpha=0.05), y),
        (lm.ElasticNet(alpha=0.05), y),
        (lm.LogisticRegression(), y > 0),
        (lm.LogisticRegression(tol=1e-8), y > 0),
        (lm.LogisticRegression(tol=1e-8), np.digitize(y, [-3, 3])),
        (lm.PoissonRegressor(), np.random.default_rng(0).poisson(np.exp(y / 10))),
        (LinearSVC(), y > 0),
        (LinearSVR(max_iter=100), y),
    ]
    header = ["At 100,000 x 100", "Verdict", "Check (s)", "Fit (s)", "Check / max(fit, Ridge fit)"]
    table(header, (linear_row(model, X, target, ridge_fit) for model, target in models))


def kernel_row(model, X, y):
    model.fit(X, y)
    tracemalloc.start()
    cert = verify_estimator(model, X, y, tol=1e-3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    check = seconds(lambda: verify_estimator(model, X, y, tol=1e-3))
    predict = seconds(lambda: model.predict(X))
    vectors = str(len(model.support_))
    return f"`{model}`", vectors, str(cert.verdict), check, check / predict, peak / 1e6


def kernel():
    X, y = curved(20_000)
    header = ["At 20,000 x 8", "Support vectors", "Verdict at 1e-3", "Check (s)"]
    rows = (kernel_row(model, X, y) for model in (SVR(), SVR(epsilon=0.6)))
    table([*header, "Check / predict", "Peak (MB)"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or ["linear", "kernel"]:
        {"linear": linear, "kernel": kernel}[name]()
