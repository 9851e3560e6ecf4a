"""`verify_estimator` on results of statsmodels."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.optimize import minimize
from scipy.special import log_ndtr
from sklearn.linear_model import Ridge

import kktlab
from kktlab import verify_estimator

pytestmark = pytest.mark.filterwarnings("ignore")  # statsmodels' own advice
families, links = sm.families, sm.families.links
N, rng = 120, np.random.default_rng(0)
X = sm.add_constant(rng.uniform(-1, 1, (N, 3)))
MEAN = X @ [2, 0.6, -0.4, 0]
REAL, COUNT, POSITIVE = rng.normal(MEAN), rng.poisson(MEAN), rng.gamma(9, MEAN / 9)
BINARY, TRIALS = rng.binomial(1, MEAN / 5), rng.integers(5, 9, N)
SUCCESSES = rng.binomial(TRIALS, MEAN / 5)
PAIRS = np.c_[SUCCESSES, TRIALS - SUCCESSES]
WEIGHTS, REPEATS, OFFSET = rng.uniform(0.5, 3, N), rng.integers(0, 3, N), rng.normal(0, 0.01, N)
ALPHA = np.array([0, 0.02, 0.05, 0.1])


def spoiled(results):
    getattr(results, "_results", results).params[1] += 0.02
    return results


def least(loss, alpha=0.0, l1_weight=1.0):
    """cvxpy's minimiser and minimum of `loss(X w)` with an elastic net."""
    w = cp.Variable(X.shape[1])
    penalty = cp.multiply(alpha, l1_weight * cp.abs(w) + (1 - l1_weight) * w**2 / 2)
    problem = cp.Problem(cp.Minimize(loss(X @ w) + cp.sum(penalty)))
    problem.solve("CLARABEL", tol_gap_rel=1e-10, tol_gap_abs=1e-10)
    return w.value, problem.value


CONVEX = [
    (families.Gaussian(), REAL),
    *((families.Poisson(link()), COUNT) for link in (links.Log, links.Identity, links.Sqrt)),
    *((families.Gamma(link()), POSITIVE) for link in (links.Log, links.InversePower)),
    *(
        (families.InverseGaussian(link()), POSITIVE)
        for link in (links.InverseSquared, links.InversePower)
    ),
    *((families.Tweedie(link, 1.5), COUNT) for link in (links.Log(), links.Power(-0.25))),
    *(
        (families.NegativeBinomial(link, 0.5), COUNT)
        for link in (links.Log(), links.NegativeBinomial(0.5))
    ),
    *(
        (families.Binomial(link()), PAIRS)
        for link in (
            links.Logit,
            links.Probit,
            links.CLogLog,
            links.LogLog,
            links.Log,
            links.LogC,
            links.Identity,
        )
    ),
]


@pytest.mark.parametrize(("family", "y"), CONVEX)
def test_a_glm_minimises_statsmodels_own_deviance(family, y):
    model = sm.GLM(y, X, family, offset=OFFSET, var_weights=WEIGHTS, freq_weights=REPEATS)
    results = model.fit(start_params=[float(family.link(model.endog.mean())), 0, 0, 0], tol=1e-12)
    cert = verify_estimator(results)
    assert cert and cert.objective == pytest.approx(results.deviance / (2 * N), rel=1e-9)
    assert verify_estimator(spoiled(results), X, y).verdict == "suboptimal"


@pytest.mark.parametrize("l1_weight", [0, 0.4, 1])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_penalised_least_squares_agrees_with_cvxpy(weights, l1_weight):
    model = sm.OLS(REAL, X) if weights is None else sm.WLS(REAL, X, weights)
    shares = model.weights / model.weights.sum()
    _, minimum = least(lambda z: shares @ (REAL - z) ** 2 / 2, ALPHA, l1_weight)
    results = model.fit_regularized(alpha=ALPHA, L1_wt=l1_weight)
    cert = verify_estimator(results, alpha=ALPHA, L1_wt=l1_weight, prove=True)
    assert cert and cert.proved and cert.lower == pytest.approx(minimum, rel=1e-6)
    wrong = verify_estimator(results, alpha=2 * ALPHA, L1_wt=l1_weight)
    assert wrong.verdict == "suboptimal" and "other_penalty" in [f.kind for f in wrong.findings]


@pytest.mark.parametrize("l1_weight", [0, 0.4, 1])
def test_a_penalised_glm_agrees_with_cvxpy(l1_weight):
    def loss(z):
        z = z + OFFSET + np.log(TRIALS)
        return (WEIGHTS * (1 + REPEATS)) @ (cp.exp(z) - cp.multiply(COUNT, z)) / N

    weights = {"var_weights": WEIGHTS, "freq_weights": 1 + REPEATS}
    model = sm.GLM(COUNT, X, families.Poisson(), OFFSET.copy(), TRIALS, **weights)
    results = model.fit_regularized(alpha=ALPHA, L1_wt=l1_weight)
    assert results.params == pytest.approx(least(loss, ALPHA, l1_weight)[0], abs=1e-3)
    assert verify_estimator(results, alpha=ALPHA, L1_wt=l1_weight)
    assert verify_estimator(spoiled(results), alpha=ALPHA, L1_wt=l1_weight).verdict == "suboptimal"


def test_logit_records_its_penalty():
    results = sm.Logit(BINARY, X, offset=OFFSET).fit_regularized(alpha=20 * ALPHA, disp=0)
    _, minimum = least(
        lambda z: cp.sum(cp.logistic(cp.multiply(1 - 2 * BINARY, z + OFFSET))), 20 * ALPHA
    )
    cert = verify_estimator(results)
    assert cert and cert.lower == pytest.approx(minimum, rel=1e-6)
    assert verify_estimator(results, alpha=20 * ALPHA)
    with pytest.raises(kktlab.InputError, match="another penalty"):
        verify_estimator(results, alpha=1)


@pytest.mark.parametrize(
    "model",
    [
        sm.Logit(BINARY, X),
        sm.Probit(BINARY, X, offset=OFFSET),
        sm.Poisson(COUNT, X, OFFSET, TRIALS),
    ],
)
def test_discrete_models_maximise_their_likelihood(model):
    best, early = model.fit(disp=0), model.fit(method="bfgs", maxiter=1, disp=0)
    right, wrong = verify_estimator(best), verify_estimator(early)
    assert right and wrong.verdict == "suboptimal" and wrong.findings[0].kind == "iteration_limit"
    assert wrong.objective - right.objective == pytest.approx(best.llf - early.llf)
    assert verify_estimator(model.fit_regularized(alpha=2, disp=0))
    assert verify_estimator(model.fit_constrained("x1 = x2", disp=0))


def test_probit_far_in_its_tails():
    x = np.r_[np.linspace(-3, 3, 2000), 4]
    signs = np.r_[np.sign(x[:-1]), -1]
    results = sm.Probit(signs > 0, x).fit(disp=0)
    found = minimize(
        lambda w: -log_ndtr(signs * x * w).sum(), [1.0], method="Nelder-Mead", tol=1e-9
    )
    results._results.params = found.x
    cert = verify_estimator(results)
    assert 4 * found.x > 10 and cert and cert.objective == pytest.approx(found.fun)


@pytest.mark.parametrize("q", [0.1, 0.5])
def test_quantile_regression_agrees_with_cvxpy(q):
    _, minimum = least(lambda z: cp.sum(cp.scalene(REAL - z, q, 1 - q)))
    cert = verify_estimator(sm.QuantReg(REAL, X).fit(q), tol=1e-5)
    assert cert and cert.lower == pytest.approx(minimum, rel=1e-5)
    assert verify_estimator(sm.QuantReg(REAL, X).fit(q, max_iter=2)).verdict == "suboptimal"


def test_a_refit_is_judged_on_the_selected_coefficients():
    results = sm.OLS(REAL, X).fit_regularized(alpha=0.1, refit=True)
    selected = sm.OLS(REAL, X[:, results.params != 0]).fit()
    cert = verify_estimator(results)
    assert 0 in results.params and cert and cert.lower == pytest.approx(selected.ssr / (2 * N))


def test_a_formula_with_missing_rows_keeps_its_names(tmp_path):
    table = pd.DataFrame({"y": REAL, "a": np.r_[np.nan, X[1:, 1]], "k": np.where(BINARY, "u", "v")})
    results = smf.ols("y ~ a + k", table).fit()
    cert = verify_estimator(results, table[["a", "k"]], table["y"])
    assert cert and verify_estimator(results, table[["a"]].to_numpy(), REAL)
    assert cert.solution.primal["k[T.v]"] == results.params["k[T.v]"]
    cert.save(tmp_path / "c.json")
    assert kktlab.recheck(tmp_path / "c.json")


def without_data():
    results = sm.OLS(REAL, X).fit()
    results.remove_data()
    return results


class Logit(links.Logit):
    """A user's own link, which might compute anything."""


def ridge(model):
    return model.fit_regularized(alpha=0.1, L1_wt=0)


REFUSED = {
    "does not record its penalty": lambda: verify_estimator(ridge(sm.OLS(REAL, X))),
    "without a penalty": lambda: verify_estimator(sm.OLS(REAL, X).fit(), alpha=0.1),
    "needs 4 entries": lambda: verify_estimator(ridge(sm.OLS(REAL, X)), alpha=[1, 2]),
    "between 0 and 1": lambda: verify_estimator(ridge(sm.OLS(REAL, X)), alpha=1, L1_wt=2),
    "estimate of the scale": lambda: verify_estimator(ridge(sm.GLM(REAL, X)), alpha=0.1, L1_wt=0),
    "Gamma family with the Identity link": lambda: verify_estimator(
        sm.GLM(POSITIVE, X, families.Gamma(links.Identity())).fit()
    ),
    "Gaussian family with the Log link": lambda: verify_estimator(
        sm.GLM(POSITIVE, X, families.Gaussian(links.Log())).fit()
    ),
    "Cauchy link": lambda: verify_estimator(
        sm.GLM(BINARY, X, families.Binomial(links.Cauchy())).fit()
    ),
    r"\.Logit link": lambda: verify_estimator(sm.GLM(BINARY, X, families.Binomial(Logit())).fit()),
    "what RLM minimises": lambda: verify_estimator(sm.RLM(REAL, X).fit()),
    r"fit\(\) returned": lambda: verify_estimator(sm.OLS(REAL, X)),
    "remove_data": lambda: verify_estimator(without_data()),
    "X is not what": lambda: verify_estimator(sm.OLS(REAL, X).fit(), X[::-1], REAL),
    "y is not what": lambda: verify_estimator(sm.OLS(REAL, X).fit(), X, COUNT),
    "holds no data": lambda: verify_estimator(Ridge().fit(X, REAL)),
    "only for results": lambda: verify_estimator(Ridge().fit(X, REAL), X, REAL, alpha=1),
    "call kktlab.verify_estimator": lambda: kktlab.verify(sm.OLS(REAL, X).fit()),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_its_cause(message):
    with pytest.raises(kktlab.KKTError, match=message):
        REFUSED[message]()


@pytest.mark.filterwarnings("ignore")
def test_separated_classes_are_named_as_the_cause():
    x = np.linspace(-1, 1, 20)
    fit = sm.Logit(1.0 * (x > 0), sm.add_constant(x)).fit(method="bfgs", disp=0)
    assert kktlab.verify_estimator(fit).findings[0].kind == "separation"


def test_a_changed_coefficient_is_not_blamed_on_the_stopping_rule():
    x = np.linspace(-1, 1, 20)
    fit = sm.Logit(1.0 * (np.arange(20) % 3 == 0), sm.add_constant(x)).fit(disp=0)
    fit.params[0] += 1
    cert = kktlab.verify_estimator(fit)
    assert cert.verdict == "suboptimal" and cert.to_dict()["cause_kind"] is None
