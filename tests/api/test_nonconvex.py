"""Minima, maxima and saddles of problems that are not convex, each worked out by hand."""

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import OptimizeResult, minimize, rosen, rosen_der

import kktlab
from kktlab import Problem, Solution, solve, verify, verify_scipy

x, y, z = sp.symbols("x y z")
CIRCLE = Problem(x + y, h={"circle": x**2 + y**2 - 2})
# On the circle the objective is 2 y^2 + y - 1, which is least at y = -1/4. The multiplier is 1.
HARD_CASE = Problem(-(x**2) + y**2 + y, g=[x**2 + y**2 <= 1])
# At (-1, 0) the multiplier is 5/4, and at (1, 0) it is 3/4, too little to make L convex.
TRUST_REGION = Problem(-(x**2) + y**2 + x / 2, g={"radius": x**2 + y**2 <= 1})
# The eigenvalues are 3, 1 and 1/2.
RAYLEIGH = Problem(2 * (x**2 + x * y + y**2) + z**2 / 2, h=[x**2 + y**2 + z**2 - 1], maximize=True)
QUADRANT, SQUARE = [x >= 0, y >= 0], [x >= 0, y >= 0, x <= 1, y <= 1]
ROOT = 0.5**0.5


def at(*values):
    return dict(zip((x, y, z), values, strict=False))


def kinds(cert):
    return {finding.kind for finding in cert.findings}


def survives_saving(cert, folder):
    cert.save(folder / "c.json")
    again = kktlab.recheck(folder / "c.json")
    shown = ("verdict", "ok", "local_minimum", "lower", "upper")
    return all(getattr(again, name) == getattr(cert, name) for name in shown)


GLOBAL = {
    "circle": (CIRCLE, at(-1, -1), -2),
    "large circle": (Problem(x + y, h=[x**2 + y**2 - 2e12]), at(-1e6, -1e6), -2e6),
    "trust region": (TRUST_REGION, at(-1, 0), -1.5),
    "hard case": (HARD_CASE, at(15**0.5 / 4, -0.25), -9 / 8),
    "top eigenvector": (RAYLEIGH, at(ROOT, ROOT, 0), 3),
    "hyperbola": (Problem(x**2 + y**2, h=[x * y - 1]), at(1, 1), 2),
    "convex on a line": (Problem(x * y, h=[x + y - 10], maximize=True), at(5, 5), 25),
    "epigraph": (Problem(z, g=[x * y <= z], h=[x**2 + y**2 - 2]), at(1, -1, -1), -1),
    "quartic circle": (Problem(x + y, h=[x**4 + y**4 - 2]), at(-1, -1), -2),
    "cosine": (Problem(2 * x**2 + y + 1, h=[y - sp.cos(x)]), at(0, 1), 2),
}


@pytest.mark.parametrize("name", GLOBAL)
def test_a_convex_lagrangian_shows_a_global_optimum(name, tmp_path):
    problem, point, optimum = GLOBAL[name]
    cert = verify(problem, point)
    assert cert and cert.local_minimum
    assert cert.lower <= optimum <= cert.upper
    assert survives_saving(cert, tmp_path)


STATIONARY = {
    "circle": (CIRCLE, at(1, 1)),
    "hard case": (HARD_CASE, at(0, -0.5)),
    "second eigenvector": (RAYLEIGH, at(ROOT, -ROOT, 0)),
    "saddle": (Problem(x**2 - y**2), at(0, 0)),
    "ring of maxima": (Problem(-((x**2 + y**2 - 1) ** 2)), at(0.6, 0.8)),
    "inside the cone": (Problem(x**2 - 3 * x * y + y**2, QUADRANT), at(0, 0)),
    "concave on a line": (Problem(sp.sqrt(x) + sp.sqrt(y), h=[x + y - 2]), at(1, 1)),
    "away from kinks": (Problem(abs(x) + abs(y), h=[x**2 + y**2 - 2]), at(1, 1)),
    "matrices": (Problem.from_matrices(P=np.diag([1.0, -1]), lb=-1, ub=1), {"x": [0, 0]}),
}


@pytest.mark.parametrize("name", STATIONARY)
def test_a_maximum_or_saddle_is_refuted_by_a_better_point(name, tmp_path):
    problem, point = STATIONARY[name]
    cert = verify(problem, point)
    assert (cert.verdict, cert.local_minimum) == ("suboptimal", False)
    sense = -1 if problem.form.maximize else 1
    assert sense * cert.better.value < sense * cert.objective - 1e-3
    assert "negative_curvature" in kinds(cert) and survives_saving(cert, tmp_path)


LOCAL = {
    "other side of the disc": (TRUST_REGION, at(1, 0)),
    "positive on the cone alone": (Problem(x**2 + 3 * x * y + y**2, QUADRANT), at(0, 0)),
    "cube on its bound": (Problem(x**3 + x + y**2 - x * y**3, [x >= 0]), at(0, 0)),
    "small multiplier": (Problem(1e-7 * x - x**2, [x >= 0, x <= 1]), at(0)),
    "outside a disc": (Problem(y**2 - (x - 4) ** 2 / 10, [x**2 + y**2 >= 1]), at(1, 0)),
}


@pytest.mark.parametrize("name", LOCAL)
def test_a_strict_local_minimum_is_a_kkt_point(name, tmp_path):
    cert = verify(*LOCAL[name])
    assert (cert.verdict, cert.local_minimum) == ("kkt_point", True)
    assert survives_saving(cert, tmp_path)


@pytest.mark.parametrize(
    ("f", "point"),
    [
        (x**3, at(0)),
        (x**3, at(1e-9)),
        (1 + x**7, at(1e-3)),
        (sp.expand((x - 1) ** 7), at(1.001)),
        (sp.expand((y - x**2) * (y - 2 * x**2)), at(0, 0)),  # a minimum along every line
        (sp.expand((x**2 + y**2 - 1) ** 2) + sp.sin(z) ** 2, at(0.6, 0.8 - 1e-8, 0)),
    ],
    ids=str,
)
def test_vanishing_curvature_decides_nothing(f, point):
    cert = verify(Problem(f), point)
    assert cert.local_minimum is None and not cert


def test_a_better_point_elsewhere_is_shown_beside_a_local_minimum():
    cert = verify(TRUST_REGION, at(1, 0))
    assert "not_global" in kinds(cert) and cert.better.value == pytest.approx(-1.5)


def test_a_duality_gap_leaves_a_finite_bound():
    # The objective is ((x + y + z)^2 - 3) / 2, and the sum is odd.
    problem = Problem(x * y + y * z + x * z, h=[v**2 - 1 for v in (x, y, z)])
    cert = verify(problem, at(1, 1, -1))
    assert cert.verdict == "kkt_point"
    assert -1.5 - 1e-6 < cert.lower <= -1.5 and -1 <= cert.upper < -1 + 1e-9


def test_a_nearly_convex_lagrangian_bounds_nothing():
    cert = verify(Problem(1 + x**2 + 2 * (1 + 1e-12) * x * y + y**2), at(0, 0))
    assert cert.lower == -np.inf and not cert


@pytest.mark.parametrize(
    ("problem", "point", "optimum"),
    [
        (CIRCLE, at(1, -1), -2),
        (Problem(x + y + x * y, SQUARE, [x**2 + y**2 - 1]), at(0.6, 0.8), 1),
        (Problem(z, h=[x**2 + y**2 + z**2 - 2, x**3 - y]), at(1, 1, 0), -(2**0.5)),
    ],
)
def test_a_wrong_point_on_nonlinear_equations_is_refuted(problem, point, optimum):
    cert = verify(problem, point)
    assert cert.verdict == "suboptimal"
    assert optimum <= cert.upper < optimum + 1e-4


def test_an_equation_that_is_only_nearly_solvable_gives_no_feasible_point():
    cert = verify(Problem(x, h=[(x - 1) ** 2 + (y - 1) ** 2 + 1e-18]), at(1, 1))
    assert cert.upper == np.inf and not cert


@pytest.mark.parametrize(
    ("problem", "point", "name", "right", "verdict"),
    [
        (CIRCLE, at(-1, -1), "circle", 0.5, "optimal"),
        (TRUST_REGION, at(1, 0), "radius", 0.75, "kkt_point"),
    ],
)
def test_a_flipped_multiplier_is_named(problem, point, name, right, verdict, tmp_path):
    assert verify(problem, Solution(point, {name: right})).multipliers_ok
    cert = verify(problem, Solution(point, {name: -right}))
    assert (cert.verdict, cert.multipliers_ok) == (verdict, False)
    assert [f.names for f in cert.findings if f.kind == "multiplier_sign"] == [(name,)]
    assert cert.solution.dual[name] == pytest.approx(right) and survives_saving(cert, tmp_path)


DISCS = [(x - 1) ** 2 + y**2 <= 1, (x + 1) ** 2 + y**2 <= 1]


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (Problem(x, [(x - 1) ** 2 + y**2 <= 1]), (True, True, True)),
        (Problem(-y, [y + x**2 <= 0, y - x**2 <= 0]), (False, True, None)),
        (Problem(x**2 + y**2, [x + y <= 0, x + y >= 0]), (False, False, True)),
        (Problem(y, DISCS), (False, False, False)),
        (Problem(x, [y <= x**3, y >= 0]), (False, False, None)),
    ],
)
def test_qualifications_at_the_origin(problem, expected):
    cert = verify(problem, at(0, 0))
    found = cert.qualifications
    assert (found.licq, found.mfcq, found.slater) == expected
    assert ("no_constraint_qualification" in kinds(cert)) == (True not in expected)


@pytest.mark.parametrize(
    "problem",
    [
        Problem(sp.sqrt(x) + y, [x >= 0, y >= 0]),
        Problem(sp.sqrt(x) + y, [x <= 0, y <= 0], maximize=True),
        Problem(sp.sqrt(x) + sp.sqrt(y), [x + y <= 0, x >= 0, y >= 0], maximize=True),
        Problem(y, [y <= sp.sqrt(x), x <= 0], maximize=True),
    ],
)
def test_no_multipliers_are_promised_at_an_optimum_with_an_infinite_slope(problem):
    found = verify(problem, at(0, 0)).qualifications
    assert not (found.licq or found.mfcq or found.slater or found.is_linear)


def test_a_concave_function_at_a_vertex_is_not_said_to_curve_upward():
    cert = verify(Problem(-(x**2), [x >= -1, x <= 2]), {x: -1})
    (finding,) = (each for each in cert.findings if each.kind == "local_minimum")
    assert "worsens to first order" in finding.message


def test_the_cusp_is_not_blamed_on_nonconvexity():
    cert = verify(Problem(-x, [y <= (1 - x) ** 3, y >= 0]), at(1, 0))
    assert cert.verdict == "undecided" and "not_convex" not in kinds(cert)
    assert "no constraint qualification holds" in str(cert)
    assert any("none exist here" in finding.message for finding in cert.findings)


def test_multipliers_may_exist_without_a_qualification():
    # At the same cusp, y has the gradient of the second constraint.
    held = verify(Problem(y, [y <= (1 - x) ** 3, y >= 0]), at(1, 0)).qualifications
    assert held.mfcq is False and "any that do are unbounded" in str(held)


@pytest.mark.parametrize(
    ("problem", "status", "values"),
    [
        (HARD_CASE, "optimal", [-9 / 8]),
        (TRUST_REGION, "optimal", [-1.5]),
        (Problem(3 * x**4 - 4 * x**3 - 12 * x**2), "locally_optimal", [-32, -5]),
    ],
)
def test_solve_says_optimal_only_of_a_global_answer(problem, status, values):
    solution = solve(problem)
    assert solution.status == status and np.isclose(solution.value, values).any()


def test_only_exact_evidence_is_called_proved():
    assert verify(CIRCLE, at(-1, -1), prove=True).proved
    # No rational point lies on this circle, and an indefinite form is bounded only in floats.
    irrational = verify(Problem(x, h=[x**2 + y**2 - 3]), at(3**0.5, 0), prove=True)
    assert (irrational.verdict, irrational.proved) == ("suboptimal", False)
    hyperbola = verify(*GLOBAL["hyperbola"][:2], prove=True)
    assert (hyperbola.verdict, hyperbola.proved) == ("optimal", False)


ON_CIRCLE = {"fun": np.sum, "constraints": {"type": "eq", "fun": lambda v: v @ v - 2}}
CALLED = {
    "maximum": ([0], {"fun": lambda v: np.cos(v[0])}, "suboptimal", False),
    "minimum": ([np.pi + 1e-5], {"fun": lambda v: np.cos(v[0])}, "kkt_point", True),
    "top of a circle": ([1, 1], ON_CIRCLE, "suboptimal", False),
    "bottom of a circle": ([-1, -1], ON_CIRCLE, "kkt_point", True),
    "kinks on the axes": ([0, 0], {"fun": lambda v: v @ v - 3 * abs(v.prod())}, "suboptimal", None),
    "quartic": ([0, 0], {"fun": lambda v: sum(v**4) - 3 * v.prod() ** 2}, "suboptimal", None),
}


@pytest.mark.parametrize("name", CALLED)
def test_python_functions(name):
    point, call, *expected = CALLED[name]
    cert = verify_scipy(OptimizeResult(x=np.array(point, dtype=float)), **call)
    assert [cert.verdict, cert.local_minimum] == expected and cert.lower == -np.inf


def test_a_solvers_inexact_answer_is_a_local_minimum():
    call = {"fun": rosen, "jac": rosen_der, "x0": np.zeros(4)}
    assert verify_scipy(minimize(**call), **call).local_minimum


def test_pyomo():
    pyomo = pytest.importorskip("pyomo.environ")
    model = pyomo.ConcreteModel()
    model.v = pyomo.Var([0, 1], initialize=1)
    model.cost = pyomo.Objective(expr=model.v[0] + model.v[1])
    model.curve = pyomo.Constraint(expr=model.v[0] ** 4 + model.v[1] ** 4 == 2)
    cert = verify(model)
    assert (cert.verdict, cert.local_minimum) == ("suboptimal", False)
    model.v.set_values({0: -1, 1: -1})
    assert verify(model)


@pytest.mark.parametrize(
    ("centre", "x_unit", "y_unit"), [(1e3, 1, 1), (1e6, 1, 1), (0, 1e6, 1e-6), (0, 1, 1e-7)]
)
@pytest.mark.parametrize("point", [(0.6, 0.8), (1, 0)])
def test_licq_depends_on_neither_origin_nor_units(centre, x_unit, y_unit, point):
    u, v = (x - centre) / x_unit, y / y_unit
    problem = Problem(u + v, h=[u**2 + v**2 - 1])
    assert verify(problem, at(centre + point[0] * x_unit, point[1] * y_unit)).qualifications.licq


def test_a_domain_that_repeats_a_constraint_is_not_a_second_one():
    found = verify(Problem(x**1.5 + x + (y - 1) ** 2, g=[x >= 0]), at(0, 1)).qualifications
    assert found.licq and found.active == ("g1",)


def test_both_ends_of_a_short_interval_are_not_active_at_once():
    problem = Problem(-1e7 * x + x * y + (y - 1) ** 2, g=[x >= 0, x <= 1e-7])
    assert verify(problem, at(1e-7, 1)).qualifications.mfcq is not False


@pytest.mark.parametrize("radius", [1, 1e4])
def test_an_allowed_violation_gives_touching_discs_no_qualification(radius):
    discs = [
        (x - s * 0.6 * radius) ** 2 + (y - s * 0.8 * radius) ** 2 <= radius**2 for s in (1, -1)
    ]
    found = verify(Problem(x, g=discs), at(0.008, -0.006), feas_tol=1e-3).qualifications
    assert not (found.licq or found.mfcq or found.slater)


def test_nearly_parallel_equations_leave_no_direction_of_negative_curvature():
    # Only the origin is feasible.
    rows = np.array([[1, -1], [1, -1 - 1e-13]])
    problem = Problem.from_matrices(np.eye(2) - 1, np.zeros(2), A_eq=rows, b_eq=np.zeros(2))
    assert verify(problem, np.zeros(2)).local_minimum is not False


def test_a_point_beside_a_maximum_is_not_called_stationary():
    cert = verify(Problem(-((x - 1000) ** 2), g=[x >= 0, x <= 2000]), at(1005))
    assert cert.verdict == "suboptimal" and "negative_curvature" not in kinds(cert)


@pytest.mark.parametrize(
    ("problem", "point"),
    [
        (Problem(x**2 - abs(x)), at(0)),
        (Problem(abs(x) - y**2 + y**4), at(0, 0)),
        (Problem(x**2 - abs(x) + 2 * abs(y - x**2)), at(0, 0)),
        (Problem(x**2 + y, [y >= -abs(x)]), at(0, 0)),
    ],
    ids=["a maximum", "a saddle", "along a curve", "in a constraint"],
)
def test_a_kink_that_is_no_local_minimum_is_refuted(problem, point, tmp_path):
    cert = verify(problem, point)
    assert cert.verdict == "suboptimal" and cert.better.value == pytest.approx(-0.25)
    assert survives_saving(cert, tmp_path)


def test_a_local_minimum_at_a_kink_stays_a_kkt_point():
    # The slopes at 0 are 3/4 - 1 and 3/4 + 1, and both ends are lower.
    f = abs(x) - abs(x - 3) / 2 + abs(x + 4) / 4 - x**2 / 4
    cert = verify(Problem(f, [x <= 9, x >= -9]), at(0))
    assert cert.verdict == "kkt_point" and cert.better.value < cert.objective


def test_the_time_limit_leaves_the_second_order_test_open():
    cert = verify(CIRCLE, at(1, 1), time_limit=1e-9)
    assert (cert.verdict, cert.local_minimum) == ("undecided", None)


@pytest.mark.parametrize("has_jac", [True, False])
@pytest.mark.parametrize(("cross", "is_minimum"), [(3, True), (-3, False)])
def test_a_python_function_at_a_corner_of_its_bounds(cross, is_minimum, has_jac):
    H, result = np.array([[2, cross], [cross, 2]]), OptimizeResult(x=np.zeros(2), success=True)
    call = {"fun": lambda v: v @ H @ v / 2, "jac": H.dot if has_jac else None, "x0": result.x}
    assert verify_scipy(result, bounds=[(0, 1)] * 2, **call).local_minimum is is_minimum


@pytest.mark.parametrize("sign", [1, -1])
def test_differences_do_not_step_over_a_narrow_extremum(sign):
    def fun(v):  # the second derivative at 1e4 is `-18 sign`, and `2 sign` a little way off
        return sign * ((v[0] - 1e4) ** 2 + 1e-3 * np.exp(-1e4 * (v[0] - 1e4) ** 2))

    result = OptimizeResult(x=np.array([1e4]), success=True)
    assert verify_scipy(result, fun=fun, x0=result.x).local_minimum is not (sign > 0)
