"""Each estimator is optimal when fitted tightly, and refused when stopped early.

A tight fit is scikit-learn's own answer, so accepting it shows that the stated objective is the
one that scikit-learn minimises.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVR
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import kktlab
from kktlab import verify_estimator
from kktlab.solvers.builtin import newton

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning"
)

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 5)) + 0.7 * RNG.normal(size=(90, 1)) + 0.3
Y = X @ [2, -1, 0, 0.5, 0] + 1.5 + RNG.normal(size=90)
TARGETS = {
    "real": Y,
    "several": np.c_[Y, X[:, 2] - Y + RNG.normal(size=90)],
    "count": RNG.poisson(np.exp(Y / 4)),
    "binary": np.where(Y + RNG.normal(size=90) > 2.5, "yes", "no"),
    "classes": np.digitize(Y + RNG.normal(size=90), [1, 3]),
}
WEIGHTS = RNG.uniform(0.5, 2, 90) * (np.arange(90) % 11 > 0)
TIGHT = {"tol": 1e-11, "max_iter": 100_000}
SEEDED = {**TIGHT, "random_state": 0}
MODELS = [
    (lm.LinearRegression(tol=1e-12), "real"),
    (lm.LinearRegression(positive=True), "several"),
    (lm.Ridge(3.0, tol=1e-12), "real"),
    (lm.Ridge(np.array([1.0, 30.0]), fit_intercept=False, tol=1e-12), "several"),
    (lm.Ridge(positive=True, tol=1e-12), "real"),
    (lm.RidgeCV(alpha_per_target=True), "several"),
    (lm.Lasso(0.2, **TIGHT), "real"),
    (lm.Lasso(0.1, positive=True, **TIGHT), "several"),
    (lm.ElasticNet(0.2, l1_ratio=0.3, **TIGHT), "real"),
    (lm.LassoCV(alphas=4, cv=2, **TIGHT), "real"),
    (lm.ElasticNetCV(l1_ratio=[0.2, 0.8], alphas=3, cv=2, **TIGHT), "real"),
    (lm.LassoLars(0.1), "several"),
    (lm.LassoLarsCV(cv=2), "real"),
    (lm.LassoLarsIC(), "real"),
    (lm.LogisticRegression(C=3, class_weight="balanced", **TIGHT), "binary"),
    (lm.LogisticRegression(C=np.inf, **TIGHT), "binary"),
    (lm.LogisticRegression(C=np.inf, **TIGHT), "classes"),
    (lm.LogisticRegression(class_weight={0: 2.0}, **TIGHT), "classes"),
    (lm.LogisticRegression(solver="liblinear", intercept_scaling=3, **SEEDED), "binary"),
    (lm.LogisticRegression(C=0.3, l1_ratio=1, solver="liblinear", tol=1e-8), "binary"),
    (lm.LogisticRegression(C=0.3, l1_ratio=0.5, solver="saga", **SEEDED), "classes"),
    (lm.LogisticRegression(C=0.3, l1_ratio=1, solver="saga", **SEEDED), "classes"),
    (lm.LogisticRegressionCV(Cs=3, cv=2, **TIGHT), "classes"),
    (lm.LogisticRegressionCV(Cs=3, cv=2, class_weight="balanced", **TIGHT), "binary"),
    (lm.QuantileRegressor(quantile=0.3, alpha=0.05), "real"),
    (lm.QuantileRegressor(alpha=0), "real"),
    (lm.PoissonRegressor(alpha=0.3, **TIGHT), "count"),
    (LinearSVR(epsilon=0.2, intercept_scaling=2, **SEEDED), "real"),
    (LinearSVR(epsilon=0.2, loss="squared_epsilon_insensitive", **SEEDED), "real"),
    (LinearSVC(class_weight="balanced", **SEEDED), "binary"),
    (LinearSVC(loss="hinge", class_weight={1: 3.0}, **SEEDED), "classes"),
    (LinearSVC(penalty="l1", C=0.1, fit_intercept=False, **SEEDED), "binary"),
    (SVR(tol=1e-8), "real"),
    (SVR(kernel="linear", C=0.3, tol=1e-8), "real"),
    (SVR(kernel="poly", degree=2, coef0=1, tol=1e-8), "real"),
    (NuSVR(nu=0.4, tol=1e-8), "real"),
    (NuSVR(kernel="linear", C=0.3, tol=1e-8), "real"),
    (SVC(class_weight="balanced", tol=1e-8), "binary"),
    (SVC(kernel="linear", C=0.3, tol=1e-8), "binary"),
]
each_model = pytest.mark.parametrize(
    ("model", "target"), MODELS, ids=[f"{type(m).__name__}-{target}" for m, target in MODELS]
)


def check(model, X, y, weights=None, **options):
    model = clone(model).fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    return verify_estimator(model, X, y, weights, **options)


@each_model
def test_a_tight_fit_is_optimal(model, target):
    cert = check(model, X, TARGETS[target])
    assert cert, cert
    assert cert.title.startswith(type(model).__name__)


@each_model
def test_a_tight_fit_with_weights_on_sparse_data_is_optimal(model, target):
    takes_sparse = get_tags(model).input_tags.sparse and not getattr(model, "positive", False)
    data = sparse.csr_matrix(X * (X > -0.5)) if takes_sparse else X
    weights = WEIGHTS if has_fit_parameter(model, "sample_weight") else None
    assert check(model, data, TARGETS[target], weights)


@each_model
def test_a_fit_that_stopped_early_is_refused(model, target):
    y, model = TARGETS[target], clone(model)
    if hasattr(model, "max_iter") and not isinstance(model, (lm.Ridge, lm.LassoLarsCV)):
        model.set_params(max_iter=3 if hasattr(model, "kernel") else 1).fit(X, y)
    else:  # a direct method cannot stop early, but can be given the wrong data
        model.fit(X[:60], y[:60])
    if isinstance(model, lm.LassoLarsIC):  # it chooses an alpha at which its short path is exact
        model.coef_ = model.coef_ + 0.1
    cert = verify_estimator(model, X, y)
    assert cert.verdict == "suboptimal", cert
    assert cert.lower <= cert.upper < cert.objective
    assert cert.upper - cert.lower <= 1e-6 * abs(cert.upper)
    assert cert.findings[0].remedy


@pytest.mark.parametrize("model", [SVR(tol=1e-4), NuSVR(tol=1e-4), SVC(tol=1e-4)], ids=str)
def test_libsvm_passes_at_its_own_tolerance(model):
    assert check(model, X, TARGETS["binary" if is_classifier(model) else "real"], tol=1e-4)


def test_the_objective_is_the_documented_one():
    model = lm.ElasticNet(0.2, l1_ratio=0.3).fit(X, Y, sample_weight=WEIGHTS)
    w, error = model.coef_, np.average((model.predict(X) - Y) ** 2, weights=WEIGHTS)
    expected = error / 2 + 0.06 * np.abs(w).sum() + 0.07 * w @ w
    cert = verify_estimator(model, X, Y, WEIGHTS)
    assert cert.objective == pytest.approx(expected, rel=1e-12)
    assert "/ 2 + 0.06 |w|_1 + 0.07 |w|^2" in cert.findings[-1].message


@pytest.mark.parametrize("model", [LinearSVC(loss="hinge"), lm.Lasso(0.002), LinearSVC()], ids=str)
def test_wide_sparse_data_need_no_factorisation(model, monkeypatch):
    monkeypatch.setattr(newton, "MAX_GRAM", 10)
    wide = sparse.random(90, 1100, density=0.02, format="csr", rng=0)
    y = TARGETS["binary" if is_classifier(model) else "real"]
    assert check(clone(model).set_params(**TIGHT), wide, y)
    assert check(clone(model).set_params(max_iter=1), wide, y).verdict == "suboptimal"


def test_precomputed_and_callable_kernels():
    assert check(SVR(kernel="precomputed", tol=1e-8), rbf_kernel(X), Y)
    assert check(SVC(kernel=laplacian_kernel, tol=1e-8), X, TARGETS["binary"])


def test_single_precision_and_memory_mapped_input(tmp_path):
    assert check(lm.Ridge(), X.astype(np.float32), Y.astype(np.float32))
    cert = check(lm.Ridge(), X.astype(np.float32), Y.astype(np.float32) + 1e5, tol=1e-9)
    assert cert.verdict == "suboptimal"
    assert cert.findings[0].kind == "single_precision"
    np.save(tmp_path / "X.npy", X)
    assert check(lm.Lasso(0.1, **TIGHT), np.load(tmp_path / "X.npy", mmap_mode="r"), Y)


def table():
    return pd.DataFrame(X, columns=list("abcde")).assign(city=TARGETS["binary"])


def test_a_pipeline_keeps_its_feature_names():
    columns = ColumnTransformer([("n", StandardScaler(), ["a", "b"]), ("c", OneHotEncoder(), [5])])
    cert = check(make_pipeline(columns, "passthrough", make_pipeline(lm.Ridge())), table(), Y)
    assert cert
    assert cert.solution.primal["c__city_yes"] == cert.solution.primal["w"][3]


def test_a_search_is_judged_by_its_best_estimator():
    pipeline = make_pipeline(PolynomialFeatures(2), lm.Ridge())
    assert check(GridSearchCV(pipeline, {"ridge__alpha": [1, 10]}, cv=2), X, Y)


def test_the_model_and_the_data_are_left_alone():
    model, data = lm.Lasso(0.01, max_iter=1).fit(X, Y), X.copy()
    before = model.coef_.copy()
    assert not verify_estimator(model, data, Y)
    assert (data == X).all() and (model.coef_ == before).all() and model.coef_.flags.writeable


class Subclass(lm.Ridge):
    pass


BINARY, FRAME = TARGETS["binary"], table().drop(columns="city")
BAD_CALLS = {
    "Ridge is not fitted": lambda: (lm.Ridge(), X, Y),
    "Pipeline is not fitted": lambda: (make_pipeline(StandardScaler(), lm.Ridge()), X, Y),
    "Expected a fitted": lambda: ("ridge", X, Y),
    "HuberRegressor minimises": lambda: (lm.HuberRegressor().fit(X, Y), X, Y),
    "Subclass minimises": lambda: (Subclass().fit(X, Y), X, Y),
    "X has 4 features": lambda: (lm.Ridge().fit(X, Y), X[:, :4], Y),
    "X has 90 samples": lambda: (lm.Ridge().fit(X, Y), X, Y[:9]),
    "y has 2 targets": lambda: (lm.Ridge().fit(X, Y), X, TARGETS["several"]),
    "order differs": lambda: (lm.Ridge().fit(FRAME, Y), FRAME.iloc[:, ::-1], Y),
    r"column 'b', X\[3\] is NaN": lambda: (
        lm.Ridge().fit(FRAME, Y),
        FRAME.assign(b=np.where(np.arange(90) == 3, np.nan, 1)),
        Y,
    ),
    "sample_weight must": lambda: (lm.Ridge().fit(X, Y), X, Y, -WEIGHTS),
    "not one of the model's classes": lambda: (SVC().fit(X, BINARY), X, TARGETS["classes"]),
    "support vectors are not": lambda: (SVR().fit(X, Y), X[::-1], Y[::-1]),
    "3 classes": lambda: (SVC().fit(X, TARGETS["classes"]), X, TARGETS["classes"]),
    "multi_class": lambda: (LinearSVC(multi_class="crammer_singer").fit(X, BINARY), X, BINARY),
    "jitter": lambda: (lm.LassoLars(jitter=0.1).fit(X, Y), X, Y),
    "refit": lambda: (lm.LogisticRegressionCV(Cs=2, cv=2, refit=False).fit(X, BINARY), X, BINARY),
    "targetencoder": lambda: (make_pipeline(TargetEncoder(), lm.Ridge()).fit(X, Y), X, Y),
    "'standardscaler' refused X": lambda: (
        make_pipeline(StandardScaler(), lm.Ridge()).fit(X, Y),
        X[:, :2],
        Y,
    ),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_what_cannot_be_checked_is_refused_by_name(message):
    arguments = BAD_CALLS[message]()
    with pytest.raises(kktlab.KKTError, match=message):
        verify_estimator(*arguments)


def test_a_step_that_works_in_place_leaves_the_data_alone():
    given = X.copy()
    model = make_pipeline(StandardScaler(copy=False), lm.Ridge()).fit(X.copy(), Y)
    assert verify_estimator(model, given, Y)
    assert (given == X).all()


def test_a_step_whose_fit_gives_other_data_is_named_and_no_other():
    wide = np.random.default_rng(0).normal(size=(len(Y), 60))
    rough = PCA(3, svd_solver="randomized", iterated_power=0, random_state=0)
    with pytest.raises(kktlab.UnsupportedError, match="'pca' gives other data"):
        verify_estimator(make_pipeline(rough, lm.Ridge()).fit(wide, Y), wide, Y)
    model = make_pipeline(PCA(3, svd_solver="full"), lm.Ridge()).fit(wide, Y)
    model[-1].coef_ *= 2
    assert verify_estimator(model, wide, Y).verdict == "suboptimal"
