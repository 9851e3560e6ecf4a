"""What the checker relies on, for every function in the registry."""

import json

import cvxpy as cp
import numpy as np
import pytest
import sympy
from scipy import stats

import kktlab
from kktlab import functions as fn
from kktlab.model import Affine, Statement
from kktlab.storage.functions import read_function, write_function
from kktlab.storage.values import Node

P = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, 0.3], [0.0, 0.3, 0.4]])


def matrix(u):
    square = cp.reshape(u, (3, 3), "C")
    return cp.symmetric_wrap((square + square.T) / 2)


# The function, how many arguments it gets, and the same function in cvxpy.
SAMPLES = [
    (fn.Hinge(), 3, cp.norm1),
    (fn.Hinge(-0.5, 2.0), 1, lambda u: cp.sum(cp.scalene(u, 2, 0.5))),
    (fn.Max(), 4, cp.max),
    (fn.SumLargest(2.0), 5, lambda u: cp.sum_largest(u, 2)),
    (fn.SumLargest(2.5), 3, lambda u: cp.sum_largest(u, 2.5)),
    (fn.Square(), 3, cp.sum_squares),
    (fn.SquaredHinge(), 3, lambda u: cp.sum_squares(cp.pos(u))),
    (fn.Huber(0.7), 3, lambda u: cp.sum(cp.huber(u, 0.7))),
    (fn.Quadratic(P, True), 3, lambda u: cp.quad_form(u, P) / 2),
    (fn.Norm(), 3, cp.norm2),
    (fn.Norm(3.0), 3, lambda u: cp.pnorm(u, 3)),
    (fn.QuadOverLin(), 3, lambda u: cp.quad_over_lin(u[:2], u[2])),
    (fn.Power(3.0), 2, lambda u: cp.sum(u**3)),
    (fn.Power(1.5, even=True), 2, lambda u: cp.sum(cp.abs(u) ** 1.5)),
    (fn.Power(0.25), 2, lambda u: -cp.sum(u**0.25)),
    (fn.Power(-2.0), 2, lambda u: cp.sum(u**-2)),
    (fn.NegGeoMean((0.25, 0.25, 0.5)), 3, lambda u: -cp.geo_mean(u, [1, 1, 2])),
    (fn.NegPowerSum(0.5), 3, lambda u: -cp.pnorm(u, 0.5)),
    (fn.NegPowerSum(-2.0), 3, lambda u: -cp.pnorm(u, -2)),
    (fn.Exp(), 2, lambda u: cp.sum(cp.exp(u))),
    (fn.XExp(), 2, lambda u: cp.sum(cp.xexp(cp.pos(u)) - cp.neg(u))),
    (fn.NegLog(), 2, lambda u: -cp.sum(cp.log(u))),
    (fn.NegEntropy(), 2, lambda u: -cp.sum(cp.entr(u))),
    (fn.Logistic(), 2, lambda u: cp.sum(cp.logistic(u))),
    (fn.NegLogNormalCdf(), 2, lambda u: -cp.sum(stats.norm.logcdf(u.value))),
    (fn.NegLogGumbelCdf(), 2, lambda u: -cp.sum(stats.gumbel_l.logcdf(u.value))),
    (fn.LogSumExp(), 3, cp.log_sum_exp),
    (fn.RelativeEntropy(), 2, lambda u: cp.rel_entr(u[0], u[1])),
    (fn.LambdaMax(), 9, lambda u: cp.lambda_max(matrix(u))),
    (fn.LambdaSumLargest(2.0), 9, lambda u: cp.lambda_sum_largest(matrix(u), 2)),
    (fn.TraceNorm(), 9, lambda u: cp.normNuc(matrix(u))),
    (fn.NegLogDet(), 9, lambda u: -cp.log_det(matrix(u))),
    (fn.TraceInverse(), 9, lambda u: cp.tr_inv(matrix(u))),
    (fn.NegMatrixEntropy(), 9, lambda u: -cp.von_neumann_entr(matrix(u))),
    (fn.QuantumRelativeEntropy(), 18, lambda u: cp.quantum_rel_entr(matrix(u[:9]), matrix(u[9:]))),
]
for_each = pytest.mark.parametrize(
    ("function", "d", "in_cvxpy"), SAMPLES, ids=[type(row[0]).__name__ for row in SAMPLES]
)


@pytest.fixture(autouse=True)
def _as_the_checker_runs():
    with np.errstate(all="ignore"):
        yield


def inside(function, d, count, seed, spread=1.0):
    """Points inside the domain, whose sizes vary by a factor of about `exp(spread)`."""
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(count, d))
    if function.semidefinite_domain or isinstance(function, fn.QuantumRelativeEntropy):
        roots = u.reshape(-1, 3, 3)
        u = (roots @ roots.transpose(0, 2, 1) + 0.1 * np.eye(3)).reshape(count, d)
    if function.nonnegative(d) is not None:
        u = np.where(function.nonnegative(d), np.abs(u) + 0.01, u)
    return u * np.exp(spread * rng.uniform(-1, 1, size=(count, 1)))


def test_every_function_has_a_sample():
    # These two wrap a user's formula or callable, and are tested with their frontends.
    listed = {
        name
        for name, kind in fn.FUNCTIONS.items()
        if kind.__module__.startswith("kktlab.functions.") and not kind.__subclasses__()
    }
    assert listed - {type(row[0]).__name__ for row in SAMPLES} <= {"Smooth", "BlackBox"}


@for_each
def test_value_agrees_with_cvxpy(function, d, in_cvxpy):
    u = inside(function, d, 5, 0)
    expected = [in_cvxpy(cp.Constant(row)).value for row in u]
    assert function.value(u) == pytest.approx(np.ravel(expected), rel=1e-11)


@for_each
def test_any_dual_parameter_gives_a_minorant(function, d, in_cvxpy):
    rng = np.random.default_rng(1)
    u = inside(function, d, 3000, 2, spread=3)
    near = function.dual_at(u, np.zeros((len(u), 1))) * rng.normal(1, 0.05, u.shape)
    anywhere = rng.normal(size=u.shape) * np.exp(rng.uniform(-4, 3, size=(len(u), 1)))
    for dual in (near, anywhere, anywhere * (rng.random(u.shape) < 0.5)):
        minorant = function.minorant(dual)
        slope, conjugate = minorant.slope, minorant.conjugate
        products = slope * u
        rounding = 1e-13 * (np.abs(products).sum(axis=1) + np.abs(conjugate))
        assert (products.sum(axis=1) - conjugate <= function.value(u) + rounding).all()


@for_each
def test_the_minorant_at_a_point_touches_there(function, d, in_cvxpy):
    u = inside(function, d, 200, 3)
    minorant = function.minorant(function.dual_at(u, np.full((len(u), 1), 1e-15)))
    slope, conjugate = minorant.slope, minorant.conjugate
    assert (slope * u).sum(axis=1) - conjugate == pytest.approx(function.value(u), 1e-9, 1e-9)


@for_each
def test_an_enclosure_holds_every_value_in_its_box(function, d, in_cvxpy):
    rng = np.random.default_rng(4)
    middle = inside(function, d, 300, 5)
    radius = rng.random(middle.shape) * 10 ** rng.uniform(-6, 0.3, size=(len(middle), 1))
    least, most = function.enclose(middle - radius, middle + radius)
    for _ in range(20):
        point = middle + radius * np.clip(rng.uniform(-2, 2, middle.shape), -1, 1)
        value = function.value(function.project(point))
        rounding = np.where(np.isfinite(value), 1e-14 * np.abs(value), 0)
        assert ((least <= value + rounding) & (value - rounding <= most)).all()


@for_each
def test_growth_along_a_ray_is_no_more_than_its_recession(function, d, in_cvxpy):
    start, directions = inside(function, d, 300, 6), inside(function, d, 300, 7)
    directions[0] = 0
    growth, limits = function.recession(Affine.select(np.arange(d)), 1)
    allowed = [all((limit(ray) <= 0).all() for limit in limits) for ray in directions]
    start, directions = start[allowed], directions[allowed]
    rate = 0 if growth is None else growth.value(directions)
    assert len(start)
    for step in (1.0, 1e3, 1e6):
        gained = function.value(start + step * directions) - function.value(start)
        assert (gained <= step * (rate + 1e-9)).all()


@for_each
def test_the_epigraph_has_the_functions_value_as_its_floor(function, d, in_cvxpy):
    points = inside(function, d, 2, 8, spread=0.3)
    if d % 9 == 0:
        squares = points.reshape(-1, 3, 3)
        points = (squares + squares.transpose(0, 2, 1) + np.eye(3)).reshape(2, d) / 2

    def build(builder):
        u, t = builder.variable("u", points.shape), builder.variable("t", (2,))
        builder.equality("fixed", u - points.ravel())
        builder.inequality("above", builder.apply(function, u, 2) - t)
        return builder.finish(t.sum())

    solution = kktlab.solve(kktlab.Problem.from_statement(Statement(build)))
    assert solution.primal["t"] == pytest.approx(function.value(points), rel=1e-5, abs=1e-6)


@for_each
def test_values_move_as_the_monotonicity_says(function, d, in_cvxpy):
    rng = np.random.default_rng(9)
    sides = rng.choice([-1, 1], (400, 1)) if function.nonnegative(d) is None else 1
    u = np.r_[inside(function, d, 400, 10), sides * np.abs(inside(function, d, 400, 11))]
    for index in range(d):
        raised = u + np.eye(d)[index] * rng.random((len(u), 1))
        rises, falls = (known[:, index] for known in function.monotonicity(u, raised))
        change = function.value(raised) - function.value(u)
        assert (change[rises] >= -1e-12).all() and (change[falls] <= 1e-12).all()


@for_each
def test_a_formula_gives_the_value(function, d, in_cvxpy):
    u = inside(function, 1 if function.separable else d, 1, 12)
    formula = function.formula(sympy, *map(sympy.Float, u[0]))
    assert formula is None or float(formula) == pytest.approx(function.value(u)[0], rel=1e-12)


@for_each
def test_a_stored_function_reads_back(function, d, in_cvxpy):
    text = json.dumps(write_function(function, "f", lambda matrix: 0, exact=False))
    read = read_function(Node(json.loads(text), "f"), d, lambda node: P, exact=False)
    u = inside(function, d, 3, 13)
    assert type(read) is type(function) and (read.value(u) == function.value(u)).all()
