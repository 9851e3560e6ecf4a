"""Real answers of real solvers, right and wrong, and cvxpy's own test problems."""

import inspect
import math

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.tests import solver_test_helpers

import kktlab

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

HELPERS = [
    pytest.param(make, arguments, id=f"{name}{list(arguments) or ''}")
    for name, make in vars(solver_test_helpers).items()
    if inspect.isfunction(make) and make.__module__ == solver_test_helpers.__name__
    if not name.startswith("mi_")
    for arguments in {"socp_3": [(0,), (1,)], "sdp_1": [("min",), ("max",)]}.get(name, [()])
]


@pytest.mark.parametrize(("make", "arguments"), HELPERS)
def test_cvxpys_own_problems_verify(make, arguments):
    helper = make(*arguments)
    helper.prob.solve(cp.CLARABEL)
    cert = kktlab.verify(helper.prob)
    expected = helper.expect_val
    if expected is not None and math.isinf(expected):
        is_worst = (expected > 0) == isinstance(helper.objective, cp.Minimize)
        assert cert.verdict == ("infeasible" if is_worst else "unbounded")
    else:
        assert cert.verdict == "optimal"
        assert expected is None or cert.objective == pytest.approx(expected, abs=5e-3)
    assert cert.ok


def solved(objective, constraints, solver, **options):
    if solver not in cp.installed_solvers():
        pytest.skip(f"{solver} is not installed")
    problem = cp.Problem(objective, constraints)
    problem.solve(solver, **options)
    return problem


def encloses(cert, value):
    return cert.lower - 1e-9 * abs(value) <= value <= cert.upper + 1e-9 * abs(value)


def minimum_variance(**options):
    """The least variance of independent assets is the reciprocal of the sum of reciprocals."""
    variances = (1e-4 * np.random.default_rng(0).uniform(0.5, 3, 8)) ** 2
    w = cp.Variable(8)
    risk = cp.Minimize(cp.quad_form(w, np.diag(variances)))
    return solved(risk, [cp.sum(w) == 1, w >= 0], cp.CLARABEL, **options), 1 / sum(1 / variances)


# ---------------------------------------------------------------- wrong claims


def test_osqp_stops_early_where_the_curvature_is_tiny():
    capacity, shortfall = np.array([2e5, 5e5, 3e5, 4e5, 1e5]), np.array([0.7, 0.1, 0.5, 0.6, 0.3])
    litres = cp.Variable(5)
    cost = cp.Minimize(cp.sum_squares(litres / capacity - shortfall))
    cert = kktlab.verify(solved(cost, [litres >= 0, cp.sum(litres) == 2e5], cp.OSQP))
    assert cert.verdict == "suboptimal"
    assert encloses(cert, 0.442)  # water-filling


def test_an_objective_below_the_solvers_tolerance():
    problem, least = minimum_variance()
    cert = kktlab.verify(problem)
    assert cert.verdict == "suboptimal"
    assert encloses(cert, least)


def test_nearly_feasible_is_far_from_optimal_without_an_interior():
    X = cp.Variable((3, 3), symmetric=True)
    constraints = [X[1, 1] == 0, X[0, 0] + 2 * X[1, 2] == 1, X >> 0]
    cert = kktlab.verify(solved(cp.Minimize(X[0, 0]), constraints, cp.SCS))
    assert cert.verdict in ("violates_constraints", "undecided")
    assert encloses(cert, 1.0)


def test_a_violation_in_small_units():
    x = cp.Variable(2)
    constraints = [1e-6 * cp.sum(x) <= 1e-6, 1e-6 * x >= 0.9e-6]
    cert = kktlab.verify(solved(cp.Minimize(cp.sum_squares(x - 1)), constraints, cp.OSQP))
    assert cert.verdict == "violates_constraints"


def test_an_unbounded_logarithm_called_optimal():
    x = cp.Variable()
    cert = kktlab.verify(solved(cp.Maximize(cp.log(x)), [x >= 1], cp.CLARABEL))
    assert cert.verdict in ("suboptimal", "unbounded")
    assert not cert.ok


def test_a_distant_half_space_called_infeasible():
    x = cp.Variable(3)
    cert = kktlab.verify(solved(cp.Minimize(cp.sum_squares(x)), [cp.sum(x) >= 3e9], cp.CLARABEL))
    assert cert.verdict == "wrong_status"
    assert encloses(cert, 3e18)


def test_a_parameter_changed_after_the_solve():
    x, price = cp.Variable(2), cp.Parameter(2, value=[1.0, 2.0], name="price")
    problem = solved(cp.Minimize(price @ x), [cp.sum(x) == 1, x >= 0], cp.CLARABEL)
    price.value = [3.0, 2.0]
    cert = kktlab.verify(problem)
    assert cert.verdict == "suboptimal"
    assert encloses(cert, 2.0)
    assert "price" in str(cert)


def test_a_right_point_with_a_regularised_multiplier():
    x = cp.Variable(3)
    cost = cp.Minimize(cp.quad_form(x, 1e-8 * np.eye(3)))
    cert = kktlab.verify(solved(cost, [cp.sum(x) == 21000], cp.HIGHS))
    assert (cert.verdict, cert.multipliers_ok, cert.ok) == ("optimal", False, False)
    assert cert.solution.dual["h1"] == pytest.approx(-1.4e-4, rel=1e-3)


def test_a_constraint_listed_twice_loses_its_multiplier():
    x = cp.Variable(2)
    floor = x >= 1
    cert = kktlab.verify(solved(cp.Minimize(x[0] + 2 * x[1]), [floor, floor], cp.HIGHS))
    assert (cert.verdict, cert.multipliers_ok) == ("optimal", False)
    assert cert.solution.dual[floor] == pytest.approx([1, 2])


# ------------------------------------------- right claims that are easy to refuse


def accepted(problem, value):
    cert = kktlab.verify(problem)
    assert (cert.verdict, cert.ok) == ("optimal", True)
    assert cert.objective == pytest.approx(value, rel=1e-6)
    return cert


def test_zeros_that_are_not_exact():
    x = cp.Variable(4)
    cost = cp.sum_squares(x - np.array([3, 0.4, -0.2, -2])) / 2 + cp.norm1(x)
    accepted(solved(cp.Minimize(cost), [], cp.CLARABEL), 4.1)


def test_entropy_just_outside_its_domain():
    p = cp.Variable(6)
    entropy = cp.Maximize(cp.sum(cp.entr(p)))
    accepted(solved(entropy, [cp.sum(p) == 1, p[3:] == 0], cp.ECOS), math.log(3))


def test_discs_that_only_touch_are_not_refuted():
    x, centre = cp.Variable(2), np.array([1.0, 0.0])
    problem = cp.Problem(cp.Minimize(x[1]), [cp.norm(x - centre) <= 1, cp.norm(x + centre) <= 1])
    x.value = np.zeros(2)
    assert kktlab.verify(problem).verdict in ("optimal", "undecided")


@pytest.mark.parametrize("solver", [cp.HIGHS, cp.CLARABEL])
def test_redundant_equalities(solver):
    x = cp.Variable(2)
    constraints = [cp.sum(x) == 1, 2 * cp.sum(x) == 2, x >= 0]
    accepted(solved(cp.Minimize(x[0] + 2 * x[1]), constraints, solver), 1.0)


def test_attributes_get_the_multipliers_that_cvxpy_lacks():
    x, z = cp.Variable(2, nonneg=True, name="x"), cp.Variable(2, bounds=[-1, 1], name="z")
    cost = cp.sum_squares(x - np.array([1, -2])) + cp.sum_squares(z - np.array([3, -2]))
    dual = accepted(solved(cp.Minimize(cost), [], cp.CLARABEL), 9.0).solution.dual
    assert dual["x >= 0"] == pytest.approx([0, 4], abs=1e-3)
    assert dual["upper bound of z"] == pytest.approx([4, 0], abs=1e-3)
    assert dual["lower bound of z"] == pytest.approx([0, 2], abs=1e-3)


def test_maximising_with_an_equality():
    x = cp.Variable(2)
    problem = solved(cp.Maximize(cp.log(x[0]) + 2 * cp.log(x[1])), [cp.sum(x) == 3], cp.ECOS)
    assert accepted(problem, 2 * math.log(2)).solution.dual["h1"] == pytest.approx(1, rel=1e-3)


def test_a_geometric_programs_multiplier_is_in_logarithms():
    x = cp.Variable(2, pos=True)
    problem = solved(cp.Minimize(x[0] + 4 * x[1]), [x[0] * x[1] >= 9], cp.CLARABEL, gp=True)
    assert accepted(problem, 12.0).solution.dual["g1"] == pytest.approx(0.5, rel=1e-3)


def test_a_hermitian_multiplier():
    C, X = np.array([[2, 1j], [-1j, 3]]), cp.Variable((2, 2), hermitian=True)
    problem = solved(cp.Minimize(cp.real(cp.trace(C @ X))), [X >> np.eye(2)], cp.CLARABEL)
    assert accepted(problem, 5.0).solution.dual["g1"] == pytest.approx(C, abs=1e-4)


def test_tiny_but_right():
    accepted(*minimum_variance(tol_gap_abs=1e-18, tol_gap_rel=1e-18))
