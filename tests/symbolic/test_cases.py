"""Solving by cases over the reals, candidates, and the optimal value."""

from itertools import product

import numpy as np
import pytest
import sympy as sp

import kktlab
from kktlab import Problem, derive

x, y, p, q = sp.symbols("x y p q")


def test_a_root_with_no_short_form_is_a_number_and_complex_ones_are_left_out():
    (case,) = derive(Problem(x**4 / 4 + x**2 / 2 - 3 * x)).cases()
    (root,) = (root.real for root in np.roots([1, 0, 1, -3]) if not root.imag)
    assert isinstance(case.values[x], sp.Float)
    assert float(case.values[x]) == pytest.approx(root)


def test_a_root_with_no_formula_in_a_parameter_stays_as_its_equation():
    (case,) = derive(Problem(x**4 / 4 + x**2 / 2 - p * x), parameters=[p]).cases()
    assert case.requires == (sp.Eq(x**3 + x, p),)


def test_equations_with_only_complex_solutions_are_dropped():
    (case,) = derive(Problem(x + y, h=[(x - 1) ** 2 + y**2 + 1])).cases()
    assert (case.outcome, case.reason) == ("dropped", "these constraints cannot all be tight")


def test_a_periodic_equation_is_not_passed_off_as_solved():
    assert "unsolved" in [case.outcome for case in derive(Problem(sp.sin(x))).cases()]


def test_requirements_that_conflict_in_two_parameters_drop_the_case():
    # x = 0 would need p <= 0, q <= 0 and p + q >= 1.
    problem = Problem(x**2, [x >= p, x >= q, x >= 1 - p - q])
    assert derive(problem, parameters=[p, q]).cases()[0].outcome == "dropped"


@pytest.mark.parametrize("seed", range(4))
def test_the_optimal_value_of_a_random_cubic_on_a_disc_matches_a_grid(seed):
    rng = np.random.default_rng(seed)
    monomials = [x**a * y**b for a, b in product(range(4), repeat=2) if 0 < a + b <= 3]
    f = sum(int(rng.choice([-2, -1, 0, 0, 1, 3])) * each for each in monomials) + x**2 + y**3
    value = derive(Problem(f, [x**2 + y**2 <= 2])).optimal_value.expression
    radius, angle = np.meshgrid(np.linspace(0, 2**0.5, 200), np.linspace(0, 2 * np.pi, 2000))
    least = sp.lambdify((x, y), f)(radius * np.cos(angle), radius * np.sin(angle)).min()
    assert float(value) == pytest.approx(least, abs=1e-3)


def test_the_best_of_several_kkt_points_changes_with_the_parameter():
    # A concave function is least at an end: min(0, p - 1).
    value = derive(Problem(p * x - x**2, [x >= 0, x <= 1]), parameters=[p]).optimal_value
    assert [float(value.expression.subs(p, k / 2)) for k in (-2, 1, 3, 6)] == [-2, -0.5, 0, 0]
    assert "attained" in str(value)


@pytest.mark.parametrize(
    ("problem", "values"),
    [
        (Problem(p * x**2 + x), [sp.nan, sp.nan, sp.nan, -sp.S.One / 8]),  # -1 / (4 p)
        (Problem(p * x**2 + x, maximize=True), [sp.S.One / 8, sp.S.Half, sp.nan, sp.nan]),
        (Problem(p * x**2 + x, [x >= 0]), [sp.nan, sp.nan, 0, 0]),
        # Along the line the curvature is 2 (p + 1), and the value p / (p + 1).
        (Problem(p * x**2 + y**2, h=[x + y - 1]), [sp.nan, -1, 0, sp.Rational(2, 3)]),
        # On this line x y is x (1 - p x), whose greatest value is 1 / (4 p).
        (Problem(x * y, h=[p * x + y - 1], maximize=True), [sp.nan] * 3 + [sp.S.One / 8]),
    ],
)
def test_the_optimal_value_is_given_only_where_the_problem_is_bounded(problem, values):
    value = derive(problem, parameters=[p]).optimal_value.expression
    assert [value.subs(p, each) for each in (-2, -sp.S.Half, 0, 2)] == values


def test_a_far_threshold_of_boundedness_is_found():
    value = derive(Problem((500 - p) * x**2 + x), parameters=[p]).optimal_value.expression
    assert [value.subs(p, each) for each in (499, 501)] == [-sp.S.One / 4, sp.nan]


a, m = sp.symbols("a m", positive=True)


@pytest.mark.parametrize(
    ("problem", "values"),
    [
        # A concave cost is least at an end, where the root's slope is infinite: min(0, m^.5 - m).
        (Problem(sp.sqrt(x) - x, [x <= m]), [0, -2]),
        (Problem(sp.sqrt(x) + y, [x + y >= m, y >= 0]), [sp.Rational(9, 25), 2]),  # min(m, m^.5)
        (Problem(sp.sqrt(x) + sp.sqrt(y), h=[x + y - m]), [sp.Rational(3, 5), 2]),
        # Where one root is zero, the other still keeps its variable from going below zero.
        (Problem(sp.sqrt(x) * sp.sqrt(y) + (x + 1) ** 2 + (y + 1) ** 2, [x <= m]), [2, 2]),
        # The feasible set is x >= m and the point 0, where the constraint's gradient is zero.
        (Problem(x, [x**2 * (m - x) <= 0]), [0, 0]),
        # The cusp at x = m is further from 0 than the KKT point at -m / 2.
        (Problem(-(x**2), [y <= (m - x) ** 3, y >= 0, 2 * x >= -m]), [-sp.S(81) / 625, -16]),
    ],
)
def test_an_optimum_that_is_no_kkt_point_counts_for_the_optimal_value(problem, values):
    value = derive(problem, parameters=[m]).optimal_value
    assert [value.expression.subs(m, each) for each in (sp.Rational(9, 25), 4)] == values
    assert value.derivatives[m].subs(m, 4) == value.expression.diff(m).subs(m, 4)


def test_a_symbolic_exponent_has_an_optimal_value():
    # The goods are bought equally if a < 1, and only one of them if a > 1.
    problem = Problem(x**a + y**a, [x + y <= 8], maximize=True)
    value = derive(problem, parameters=[a]).optimal_value.expression
    assert [value.subs(a, each) for each in (sp.S.Half, 2)] == [4, 64]


def test_a_pole_on_a_bound_leaves_the_problem_convex():
    value = derive(Problem(a / x + x, [x >= 0, x <= m]), variables=[x]).optimal_value
    assert not value.provided and len(value.expression.args) == 2
    assert [value.expression.subs({a: 4, m: each}) for each in (1, 3)] == [5, 4]


@pytest.mark.parametrize(
    ("candidate", "holds"),
    [
        ({x: sp.Max(p, 0)}, sp.Reals),
        ({x: sp.Piecewise((p, p > 1), (0, True))}, sp.Reals - sp.Interval.Lopen(0, 1)),
        ({x: sp.Abs(p)}, sp.Interval(0, sp.oo)),
        ({x: sp.Min(sp.Abs(p), 1)}, sp.Interval(0, 1)),
        ({x: p, "g1": 0}, sp.Interval(0, sp.oo)),  # the multiplier of a constraint that is slack
    ],
)
def test_a_candidate_holds_where_it_is_the_projection_on_the_half_line(candidate, holds):
    condition = derive(Problem((x - p) ** 2, [x >= 0]), parameters=[p]).check(candidate).condition
    points = [sp.Rational(k, 2) for k in range(-3, 5)]
    assert [bool(condition.subs(p, each)) for each in points] == [each in holds for each in points]


def parabola():
    return derive(Problem((x - p) ** 2), parameters=[p])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: derive(Problem(x**3 - 3 * x)).optimal_value, "better than every KKT point"),
        (lambda: derive(Problem(x, [x**2])).optimal_value, "no KKT point"),
        (lambda: derive(Problem(sp.sin(x))).optimal_value, "unsolved"),
        (lambda: derive(Problem(sp.Function("U")(x))).cases(), "needs a formula for U"),
        (lambda: derive(Problem(sp.Function("U")(x))).subs({"U": 3}), "Lambda"),
        (lambda: parabola().check({x: "p"}), "numbers and sympy expressions"),
        (lambda: parabola().check({x: q}), "uses q"),
        (lambda: parabola().check({y: p}), "y is none of x"),
        (lambda: parabola().check({x: [1, 2]}), "1 entries"),
        (lambda: parabola().check({x: np.nan}), "finite"),
        (lambda: parabola().check(p), "by variable"),
    ],
)
def test_what_cannot_be_answered_is_named(mistake, message):
    with pytest.raises(kktlab.KKTError, match=message):
        mistake()
