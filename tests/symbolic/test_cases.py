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
