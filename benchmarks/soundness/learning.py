"""Linear models, as fitted estimators and as kktlab's instances.

Each minimises `sum(loss(y - X w - b)) + l1 |w|_1 + l2 |w|^2 / 2`. The reference comes from Newton's
method in 400 bits where the loss is smooth, and else from targets built around a dual point.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import xlogy
from sklearn import linear_model as lm
from sklearn import svm

import kktlab
from kktlab import problems

from .claims import shortest_step, spoiled, wanted_loss
from .judge import DATA_MOVE, ROUNDING, Case, Optimum, Standing, Value
from .programs import largest, linear_values
from .truth import WELL_CONDITIONED, exact, mp, pick, rounded, rounded_up

SAMPLES = 8  # a power of two, so that means are exact


@dataclass(frozen=True)
class Model:
    """`loss(y, z)` is one sample's, at the prediction `z`. The last weight is the intercept."""

    X: np.ndarray
    y: np.ndarray
    loss: Callable
    l1: float = 0.0
    l2: float = 0.0
    has_intercept: bool = True

    def __call__(self, w):
        w = exact(w) if w.dtype == float else w
        losses = map(self.loss, self.y, self.design @ w)
        return sum(losses) + self.l1 * sum(abs(w[:-1])) + self.l2 * sum(w[:-1] ** 2) / 2

    @property
    def design(self):
        return np.column_stack([self.X, np.full(SAMPLES, self.has_intercept)])

    @property
    def condition(self):
        A = self.design[:, self.design.any(axis=0)]
        return np.linalg.cond(A / np.abs(A).max(axis=0))

    def change(self, w, spread):
        """The most that the loss changes when the predictions move by `spread`."""
        return sum(
            max(abs(self.loss(y, z + side * by) - self.loss(y, z)) for side in (-1, 1))
            for y, z, by in zip(self.y, self.design @ w, spread, strict=True)
        )

    def spread(self, magnitudes):
        return np.abs(self.design) @ magnitudes + np.abs(self.y)

    def terms(self, w, magnitudes):
        return abs(self(w)) + self.change(w, ROUNDING * self.spread(magnitudes)) / ROUNDING

    def at(self, w, factor):
        """`factor` times the objective, at the doubles `w`."""
        point, big = exact(w), largest(w)
        least = self.terms(point, big)
        size = least + self.change(point, self.spread(big)) + abs(self(big))
        return Value(*(factor * v for v in (self(w), self.terms(point, np.abs(w)), size, least)))

    def optimum(self, w, low):
        """From exact weights and a lower bound."""
        high, magnitudes = self(w), np.abs(rounded(w))
        if 0 < high < 2.0**-300 * abs(self(0 * w)):  # an exact fit, to the precision in use
            low = high = mp.zero
        drift = DATA_MOVE * abs(high) + self.change(w, DATA_MOVE * self.spread(magnitudes))
        return Optimum(low, high, 0.0, float(self.terms(w, magnitudes)), float(drift))


def _features(rng, *, is_dyadic):
    X = rng.integers(-9, 10, (SAMPLES, rng.integers(1, 5))) * 1.0
    X *= 1 if is_dyadic else rng.uniform(0.5, 1, X.shape)
    if rng.random() < 0.25:  # two columns that are nearly equal
        X[:, -1] = X[:, 0] + X[:, -1] * 2.0 ** -rng.integers(4, 44)
    elif rng.random() < 0.2:  # or one that is nearly constant
        X[:, 0] += 2.0 ** rng.integers(4, 40)
    return X * _units(rng, X.shape[1])


def _units(rng, count):
    decades = pick(rng, [0, 0, 3, 6, 12])
    return 2.0 ** np.round(rng.uniform(-1, 1, pick(rng, [1, count])) * decades * np.log2(10))


def _newton(model, derivatives):
    """The weights and the optimum; None if there is no one minimiser, or Newton stalls."""
    A = exact(model.design)
    w = exact(np.zeros(A.shape[1]))
    ridge = np.r_[np.full(A.shape[1] - 1, model.l2), not model.has_intercept]
    for _ in range(30):
        slope, bend = np.array(list(map(derivatives, model.y, A @ w))).T
        gradient, hessian = slope @ A + ridge * w, (A.T * bend) @ A + np.diag(ridge)
        try:
            step = np.array(list(mp.lu_solve(hessian.tolist(), gradient.tolist())))
        except (ZeroDivisionError, TypeError):
            return None
        value, decrement = model(w), gradient @ step
        if decrement <= 2.0**-120 * abs(value) or abs(value) < 2.0**-300 * abs(model(0 * w)):
            return rounded(w), model.optimum(w, value - 4 * decrement)
        lengths = (2.0**-k for k in range(40))
        w = w - step * next((t for t in lengths if model(w - t * step) < value), 0)
    return None


def _least_squares(rng, *, is_penalised=True):
    X = _features(rng, is_dyadic=rng.random() < 0.3)
    (unit,) = _units(rng, 1)
    fit = X @ (rng.integers(-9, 10, X.shape[1]) / 2.0 ** np.frexp(np.abs(X).max(axis=0))[1])
    y = unit * (
        fit + pick(rng, [0, 1e-6, 1, 1]) * rng.normal(size=SAMPLES) + pick(rng, [0, 0, 1e4])
    )
    lam = is_penalised * np.abs(X).max() ** 2 * 2.0 ** rng.integers(-40, 10)
    model = Model(X, y, lambda y, z: (y - z) ** 2, l2=2 * lam)
    return model, _newton(model, lambda y, z: (2 * (z - y), mp.mpf(2)))


def _planted(rng, loss, residuals, *, l1, l2):
    """Dual slopes that sum to zero give the weights; the targets then leave fitting `residuals`."""
    X, (unit,) = _features(rng, is_dyadic=True), _units(rng, 1)
    half = pick(rng, [[1, 1, 0.5, 0], [1, 0.25, 0.5, 0.75], [1, 1, 1, 1]])
    slopes = rng.permutation(np.r_[half, np.negative(half)])
    correlations = exact(slopes) @ X
    l1 = float(max(abs(correlations))) * l1 * (0.5 if l2 else 1)
    beyond = np.array([mp.sign(v) * max(abs(v) - l1, 0) for v in correlations])
    if l2:
        l2 = 2.0 ** (2 * np.frexp(np.abs(X).max())[1] + rng.integers(-8, 8)) / unit
        w = rounded(beyond / l2)
    else:
        w = rounded(correlations) * (abs(correlations) == l1) / 2.0 ** (2 * np.frexp(l1)[1]) * unit
    if not l2 and (beyond.any() or not l1):
        return None, None
    w = np.r_[w, unit * pick(rng, [0, 3, 1e4])]
    r = residuals(slopes) * unit
    model = Model(X, X @ w[:-1] + w[-1] + r, partial(loss, unit=unit), l1, l2)
    conjugate = sum(
        s * mp.mpf(v) - model.loss(mp.mpf(v), 0) for s, v in zip(slopes, r, strict=True)
    )
    low = exact(slopes) @ model.y - conjugate - (sum(beyond**2) / (2 * l2) if l2 else 0)
    return model, (w, model.optimum(exact(w), low))


def _tube(rng):
    def residuals(s):
        return np.sign(s) * (0.5 + (np.abs(s) == 1) * rng.integers(0, 5, SAMPLES))

    def loss(y, z, unit):
        return max(abs(y - z) - unit / 2, 0 * z)

    return _planted(rng, loss, residuals, l1=False, l2=True)


# Each gives the model, its reference, and the way to an estimator and its objective's factor.


def _linear_regression(rng):
    return *_least_squares(rng, is_penalised=False), lambda m: (lm.LinearRegression(), 1)


def _ridge(rng):
    return *_least_squares(rng), lambda m: (lm.Ridge(m.l2 / 2), 1)


def _lasso(rng):
    def make(m):
        unit = float(1 / (2 * m.loss(mp.one, 0)))
        return lm.Lasso(m.l1 * unit / SAMPLES), unit / SAMPLES

    loss = lambda y, z, unit: (y - z) ** 2 / (2 * unit)  # noqa: E731
    return *_planted(rng, loss, lambda s: s, l1=True, l2=False), make


def _quantile(rng):
    def residuals(s):
        return s * (np.abs(s) == 1) * rng.integers(0, 5, SAMPLES)

    found = _planted(rng, lambda y, z, unit: abs(y - z), residuals, l1=True, l2=False)
    return *found, lambda m: (lm.QuantileRegressor(alpha=m.l1 / 2 / SAMPLES), 0.5 / SAMPLES)


def _epsilon(model):
    far = 2.0**200
    return float(far - model.loss(mp.mpf(far), 0))


def _svr(rng):
    def make(m):
        return svm.SVR(kernel="linear", C=1 / m.l2, epsilon=_epsilon(m), max_iter=10000), 1 / m.l2

    return *_tube(rng), make


def _penalised(rng, y, loss):
    X = _features(rng, is_dyadic=False)
    return Model(X, y, loss, l2=2.0 ** (2 * np.frexp(np.abs(X).max())[1] + rng.integers(-12, 4)))


def _smooth(rng, y, loss, derivatives):
    model = _penalised(rng, y, loss)
    return model, _newton(model, derivatives)


def _logistic(rng):
    def derivatives(y, z):
        p = 1 / (1 + mp.exp(y * z))
        return -y * p, p * (1 - p)

    y = rng.permutation(np.r_[-1, 1, rng.choice([-1.0, 1.0], SAMPLES - 2)])
    found = _smooth(rng, y, lambda y, z: mp.log1p(mp.exp(-y * z)), derivatives)
    return *found, lambda m: (lm.LogisticRegression(C=1 / m.l2), 1 / m.l2)


def _poisson(rng):
    y = rng.poisson(4, SAMPLES) + np.eye(SAMPLES)[0]

    def half_deviance(y, z):  # its constant is a double
        return mp.exp(z) - y * z - (float(y) - xlogy(float(y), float(y)))

    found = _smooth(rng, y, half_deviance, lambda y, z: (mp.exp(z) - y, mp.exp(z)))
    return *found, lambda m: (lm.PoissonRegressor(alpha=m.l2 / SAMPLES), 1 / SAMPLES)


def _squared_hinge(rng):
    def derivatives(y, z):  # the tiny curvature keeps Newton's equations regular
        return -2 * y * max(1 - y * z, mp.zero), mp.mpf(2 if y * z < 1 else 2.0**-200)

    y = rng.permutation(np.r_[-1, 1, rng.choice([-1.0, 1.0], SAMPLES - 2)])
    model = replace(
        _penalised(rng, y, lambda y, z: max(1 - y * z, 0 * z) ** 2), has_intercept=False
    )
    return (
        model,
        _newton(model, derivatives),
        lambda m: (svm.LinearSVC(C=1 / m.l2, fit_intercept=False, dual=False), 1 / m.l2),
    )


ESTIMATORS = [
    _linear_regression,
    _ridge,
    _lasso,
    _quantile,
    _svr,
    _logistic,
    _poisson,
    _squared_hinge,
]


def _claimed(rng, model, w, optimum):
    """The name of a claim, and its weights."""
    kind = pick(
        rng, ["reference", "reference", "worse", "worse", "worse", "extreme", "solved", "solved"]
    )
    step = rng.normal(size=len(w)) * (np.abs(w) + (w == 0) * rng.integers(2) * np.abs(w).max())
    if kind == "worse":
        wanted = wanted_loss(rng, optimum)
        return kind, w + step * shortest_step(lambda t: model(w + t * step) - optimum.high, wanted)
    if rng.random() < 0.03:
        return "not finite", spoiled(rng, w)
    return kind, step * pick(rng, [0, 1e-9, 30]) if kind == "extreme" else w


def _case(family, traits, verify, model, optimum, factor, w):
    if "not finite" in traits:
        return Case(family, traits, verify, None, is_well_posed=False)
    optimum, is_well_posed = optimum.scaled(factor), model.condition < WELL_CONDITIONED
    return Case(family, traits, verify, optimum, model.at(w, factor), is_well_posed=is_well_posed)


def estimator(rng):
    kind = pick(rng, ESTIMATORS)
    model, reference, make = kind(rng)
    if reference is None:
        return None
    (w, optimum), (fitted, factor) = reference, make(model)
    try:
        fitted.fit(model.X, model.y)
    except (ValueError, TypeError):  # scikit-learn itself gave up
        return None
    claim, w = _claimed(rng, model, w, optimum)
    if claim == "not finite" and not model.has_intercept:
        return None
    if claim == "solved" or kind is _svr:
        claim, w = "fitted", np.r_[np.ravel(fitted.coef_), fitted.intercept_]
    else:
        fitted.coef_ = w[:-1].reshape(fitted.coef_.shape)
        fitted.intercept_ = (w[-1] * model.has_intercept).reshape(np.shape(fitted.intercept_))
    X = pick(rng, [np.asarray, np.asarray, sparse.csr_array])(model.X)
    verify = partial(kktlab.verify_estimator, fitted, X, model.y)
    w[-1] *= model.has_intercept
    return _case("estimators", (claim, type(fitted).__name__), verify, model, optimum, factor, w)


def instance(rng):
    name = pick(rng, ["ridge", "norm_constrained", "svr"])
    is_penalised = name != "ridge" or rng.random() < 0.7
    model, reference = (
        _tube(rng) if name == "svr" else _least_squares(rng, is_penalised=is_penalised)
    )
    if reference is None or not reference[0][:-1].any():
        return None
    (w, optimum), factor, limit = reference, 1.0, mp.inf
    if name == "ridge":
        problem = problems.ridge(model.X, model.y, model.l2 / 2)
    elif name == "svr":
        factor = 1 / model.l2
        problem = problems.svr(model.X, model.y, factor, _epsilon(model))
    else:  # ridge's penalty is the multiplier of the ball through ridge's weights
        limit = rounded_up(sum(exact(w[:-1]) ** 2))
        low, model = optimum.low - mp.mpf(model.l2) / 2 * limit, replace(model, l2=0.0)
        problem = problems.norm_constrained(model.X, model.y, limit)
        optimum = model.optimum(exact(w), low)
    claim, w = _claimed(rng, model, w, optimum)
    primal = {"w": w[:-1], "b": w[-1]}
    if name == "svr":
        r = model.y - (model.X @ exact(w[:-1]) + w[-1])
        for key, side in (("xi", r), ("xi_star", -r)):
            primal[key] = np.array([rounded_up(max(v - _epsilon(model), 0)) for v in side])
    solution = kktlab.solve(problem) if claim == "solved" else kktlab.Solution(primal)
    primal = solution.primal if claim == "solved" else primal
    w, verify = np.r_[primal["w"], primal["b"]], partial(kktlab.verify, problem, solution)
    case = _case("instances", (claim, name), verify, model, optimum, factor, w)
    if case.optimum is None:
        return case
    if claim == "solved":  # it brings multipliers, and a value, which have no reference here
        case = replace(case, multipliers=Standing.KEPT)
    if name == "norm_constrained":
        square, size = sum(exact(w[:-1]) ** 2), sum(exact(largest(w)[:-1]) ** 2)
        row = Value(square - limit, square + limit, size + limit, square + limit)
        return replace(case, rows=(row,))
    return _with_slacks(case, model, w, primal) if name == "svr" else case


def _with_slacks(case, model, w, primal):
    """The instance has variables for the distances from the tube, and pays for those."""
    x, eye = np.r_[w, primal["xi"], primal["xi_star"]], np.eye(2 * SAMPLES)
    sides = np.vstack([-model.design, model.design])
    A = np.block([[sides, -eye], [0 * sides, -eye]])
    b = np.r_[
        _epsilon(model) - exact(model.y), _epsilon(model) + exact(model.y), np.zeros(len(eye))
    ]

    def f(at):
        return sum(exact(at[len(w) :])) / model.l2 + sum(exact(at[: len(w) - 1]) ** 2) / 2

    objective = Value(f(x), f(np.abs(x)), f(largest(x)), f(largest(x)))
    return replace(case, objective=objective, rows=tuple(linear_values(A, b, x)))
