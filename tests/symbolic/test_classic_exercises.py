"""Forty classic exercises on duality, optimality conditions and the consumer's problem.

Each answer is derived in its comment, independently of kktlab.
"""

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from sympy import Abs, HadamardProduct, IndexedBase, MatrixSymbol, OneMatrix, Sum, exp, log, sqrt

import kktlab
from kktlab import Problem, Solution, derive

x, y, u = sp.symbols("x y u", real=True)
p, q, income, a, b, level = sp.symbols("p q income a b level", positive=True)
BUDGET = {"budget": p * x + q * y <= income, "x": x >= 0, "y": y >= 0}

m, n = sp.symbols("m n", integer=True, positive=True)
i = sp.Symbol("i", integer=True)
A, P = MatrixSymbol("A", m, n), MatrixSymbol("P", n, n)
w, c, t = MatrixSymbol("w", n, 1), MatrixSymbol("c", n, 1), MatrixSymbol("t", m, 1)
v, weight = IndexedBase("v"), IndexedBase("weight")
A_, T, C = np.array([[1.0, 2, 0], [1, -1, 3]]), np.array([2.0, 1]), np.array([1.0, 3, 2])
P_ = np.array([[2.0, 1, 0], [1, 3, 1], [0, 1, 2]])
DATA = {"A": A_, "t": T, "c": C, "P": P_, "weight": C, "n": 3, "m": 2, "a": 0.5}


def equal(found, expected):
    """At two sets of values, with `a` below one."""
    samples = [(2, 3, 17, 0.3, 1.7, 5, 0.4), (0.7, 0.2, 5, 0.8, 0.1, 2, 3)]
    puts = (dict(zip((p, q, income, a, b, level, u), each, strict=True)) for each in samples)
    return all(abs(sp.S(found - expected).subs(put)) < 1e-9 for put in puts)


def consumer(utility):
    return derive(Problem(utility, BUDGET, maximize=True), variables=[x, y])


def with_data(*arguments, variables=(w,), **options):
    general = derive(Problem(*arguments), variables=variables, **options)
    return general.subs({name: DATA[name.name] for name in general.parameters})


def dual_at(derivation, **multipliers):
    """The printed dual's objective, or None where its constraints fail."""
    dual, given = derivation.dual_problem, Solution(dual=multipliers)
    for found in dual.constraints:
        excess = np.asarray(derivation.evaluate(found, given))
        excess = {"==": np.abs(excess), ">=": -excess, ">": -excess}.get(found.rel_op, excess)
        if (excess > 1e-12).any():
            return None
    return derivation.evaluate(dual.objective, given)


def at(problem, *point):
    return kktlab.verify(problem, dict(zip((x, y, u), point, strict=False)))


def multipliers_of(cert):
    return pytest.approx(list(cert.solution.dual.values()), abs=1e-6)


# Duality


def test_least_norm_solution_at_any_size():
    # 2 w + A'mu = 0 and A w = t.
    (case,) = derive(Problem(w.T * w, h=[A * w - t]), variables=[w]).cases()
    assert case.values[w].doit() == A.T * (A * A.T).inv() * t
    assert list(map(str, case.requires)) == ["A*A.T is positive definite"]


def test_quadratic_program_with_equations_solves_its_kkt_matrix():
    general = derive(Problem(w.T * P * w / 2 + c.T * w, h=[A * w - t]), variables=[w], symmetric=P)
    (case,) = general.cases()
    expected = np.linalg.solve(np.block([[P_, A_.T], [A_, np.zeros((2, 2))]]), np.r_[-C, T])
    put = {s: sp.ImmutableMatrix(DATA[s.name]) for s in (A, P, c, t)}
    found = [each.xreplace(put).doit() for each in case.values.values()]
    assert np.vstack(found).ravel().astype(float) == pytest.approx(expected)


def test_linear_program_in_standard_form():
    # Maximise -t'mu subject to A'mu + c >= 0.
    derivation = with_data(c.T * w, [-w], [A * w - t])
    assert dual_at(derivation, h1=[-1, 0]) == 2
    assert dual_at(derivation, h1=[-1.1, 0]) is None


def test_linear_program_in_inequality_form():
    # Maximise -t'lambda subject to A'lambda + c = 0 and lambda >= 0.
    general = derive(Problem(c.T * w, [A * w - t]), variables=[w])
    derivation = general.subs({A: A_, t: T, c: -A_.T @ [1, 2]})
    assert dual_at(derivation, g1=[1, 2]) == -4
    assert dual_at(derivation, g1=[1, 1]) is None


@pytest.mark.parametrize(
    "signs", [HadamardProduct(w, w) - OneMatrix(n, 1), w[i, 0] ** 2 - 1], ids=["matrix", "index"]
)
def test_two_way_partitioning(signs):
    # Maximise -sum(mu) subject to P + diag(mu) semidefinite. On a triangle with unit weights,
    # mu = 1 is best by symmetry, and gives -3. The best partition has -2.
    general = derive(Problem(w.T * P * w, h=[signs]), variables=[w], symmetric=P)
    assert str(general.dual_problem).endswith("diag(mu_1) + P is positive semidefinite")
    triangle = general.subs({P: 1 - np.eye(3)})
    assert triangle.dual_function({"h1": [1, 2, 1]}) == -4
    assert triangle.dual_function({"h1": [1, 0.5, 1]}) == -np.inf
    assert kktlab.solve(triangle.dual_problem).value == pytest.approx(-3)


def test_lasso():
    # With z = A w - t: maximise -|nu|^2 / 2 - t'nu subject to |A'nu| <= a, entry by entry.
    r = A * w - t
    derivation = with_data(r.T * r / 2 + a * OneMatrix(1, n) * w.applyfunc(Abs))
    assert dual_at(derivation, nu=[-0.2, -0.1]) == pytest.approx(0.5 - 0.025)
    assert dual_at(derivation, nu=[-0.3, 0]) is None


def test_support_vector_classifier():
    # Maximise sum(alpha) - |A'(alpha t)|^2 / 2 subject to t'alpha = 0 and alpha >= 0. For the
    # points 1 and 3 on a line, the margin is 1, so the optimum is 1/2.
    ones = OneMatrix(m, 1)
    margins = {"alpha": ones - HadamardProduct(t, A * w + x * ones)}
    general = derive(Problem(w.T * w / 2, margins), variables=[w, x])
    derivation = general.subs({A: [[1], [3]], t: [-1, 1]})
    assert dual_at(derivation, alpha=[0.5, 0.5]) == 0.5
    assert dual_at(derivation, alpha=[7.5, 2.5]) is None


def test_maximum_entropy():
    # v = exp(-1 - mu), so the dual is -n exp(-1 - mu) - mu, which is greatest at log(n) - 1.
    entropy, total = Sum(v[i] * log(v[i]), (i, 1, n)), Sum(v[i], (i, 1, n))
    derivation = with_data(entropy, [], [total - 1], variables=[v])
    assert dual_at(derivation, h1=0.5) == pytest.approx(-3 * np.exp(-1.5) - 0.5)
    assert derivation.optimal_value.expression == -log(3)


def test_water_filling():
    # Two units of water over the floors 1, 3 and 2 rise to the level 5/2.
    rate, total = Sum(log(weight[i] + v[i]), (i, 1, n)), Sum(v[i], (i, 1, n))
    derivation = with_data(-rate, [-v[i]], [total - 2], variables=[v])
    assert derivation.check({v: [1.5, 0, 0.5]}).condition == sp.true
    assert derivation.check({v: [2, 0, 0]}).condition == sp.false


def test_projection_on_a_hyperplane_with_indices():
    # v = level weight / |weight|^2, at the squared distance level^2 / |weight|^2.
    problem = Problem(Sum(v[i] ** 2, (i, 1, n)), h=[Sum(weight[i] * v[i], (i, 1, n)) - level])
    (case,) = derive(problem, variables=[v]).cases()
    put = {weight[k]: k for k in (1, 2, 3)}
    assert case.values[v[i]].subs({n: 3, i: 2}).doit().subs(put) == level / 7
    assert case.objective.subs(n, 3).doit().subs(put) == level**2 / 14


def test_a_parabola_over_an_interval_that_moves():
    # The feasible set is |x - 3| <= sqrt(1 + u). Its left end is best until it reaches 0, at u = 8.
    derivation = derive(Problem(x**2 + 1, [(x - 2) * (x - 4) <= u]), parameters=[u])
    assert [case.values[x] for case in derivation.cases().kept] == [0, 3 - sqrt(1 + u)]
    value = derivation.optimal_value
    assert equal(value.expression, 11 + u - 6 * sqrt(1 + u))
    assert value.expression.subs(u, 9) == 1
    assert value.derivatives[u].subs(u, 0) == -2  # minus the multiplier
    assert not value.provided


def test_two_discs_that_touch_have_no_multipliers():
    discs = [(x - 1) ** 2 + (y - 1) ** 2 <= 1, (x - 1) ** 2 + (y + 1) ** 2 <= 1]
    derivation = derive(Problem(x**2 + y**2, discs))
    assert derivation.check({x: 1, y: 0}).condition == sp.false
    assert derivation.cases().condition == sp.false


def test_a_trust_region_has_no_duality_gap():
    # The dual is -1 / (lambda - 1) - 1 / (lambda + 1) - lambda, for lambda > 1.
    derivation = derive(Problem(-(x**2) + y**2 + 2 * x + 2 * y, [x**2 + y**2 <= 1]))
    assert dual_at(derivation, g1=3) == pytest.approx(-3.75)
    angles = np.linspace(0, 2 * np.pi, 100_001)
    least = (-np.cos(2 * angles) + 2 * np.cos(angles) + 2 * np.sin(angles)).min()
    assert float(derivation.optimal_value.expression) == pytest.approx(least)
    assert kktlab.solve(derivation.dual_problem).value == pytest.approx(least)


def test_a_linear_function_on_a_circle():
    derivation = derive(Problem(x + y, h=[x**2 + y**2 - level]), parameters=[level])
    assert {case.objective for case in derivation.cases()} == {sqrt(2 * level), -sqrt(2 * level)}
    assert derivation.optimal_value.expression == -sqrt(2 * level)


def test_a_candidate_holds_for_some_parameters():
    # x = y = u / 2 has the multiplier u, and meets the cap while u <= 4.
    derivation = derive(Problem(x**2 + y**2, [x + y >= u, x <= 2]), parameters=[u])
    assert derivation.check({x: u / 2, y: u / 2}).condition.as_set() == sp.Interval(0, 4)
    assert derivation.check({x: 1, y: 1}).condition == sp.Eq(u, 2)
    assert derivation.check({x: u, y: u + 1}).condition == sp.false


def test_three_rivals_leave_a_duality_gap():
    # Two of three signs agree, so the optimum is 2 (1 - 1 - 1). The best dual bound is -3.
    cert = at(Problem(2 * (x * y + y * u + u * x), h=[x**2 - 1, y**2 - 1, u**2 - 1]), 1, 1, -1)
    assert cert.verdict == "kkt_point"
    assert [cert.lower, cert.upper] == pytest.approx([-3, -2])


def test_a_convex_problem_without_slaters_condition_has_a_gap():
    # sqrt(x^2 + y^2) <= x forces y = 0, where exp(-y) is 1. But with x far beyond y, and y large,
    # both terms of the Lagrangian are as small as we like. So the dual function is 0.
    problem = Problem(exp(-y), [sqrt(x**2 + y**2) <= x])
    cert = at(problem, 1, 0)
    assert cert.objective == 1 and cert.qualifications.slater is False
    assert derive(problem).dual_function({"g1": 1}) == pytest.approx(0, abs=1e-6)


def test_the_multipliers_of_a_matrix_game_are_the_other_players_strategy():
    # Against (2, 5) / 7 both columns pay 1/7, and against (3, 4) / 7 both rows do.
    payoff, mix = np.array([[3, -2], [-1, 1]]), cp.Variable(2, nonneg=True, name="mix")
    value = cp.Variable(name="value")
    game = Problem(value, [payoff.T @ mix >= value], [cp.sum(mix) - 1], maximize=True)
    cert = kktlab.verify(game, {"mix": [2 / 7, 5 / 7], "value": 1 / 7})
    assert cert and cert.solution.dual["g1"] == pytest.approx([3 / 7, 4 / 7])


def test_the_largest_eigenvalue_as_a_semidefinite_program():
    # The dual maximises trace(S Z) over trace(Z) = 1, at Z = v v' for the top eigenvector v.
    top, S = cp.Variable(name="top"), np.array([[2, 1], [1, 2]])
    dual = derive(cp.Problem(cp.Minimize(top), [top * np.eye(2) >> S])).dual_problem
    cert = kktlab.verify(dual, kktlab.solve(dual))
    assert cert and cert.objective == pytest.approx(3)
    assert cert.solution.primal["g1"] == pytest.approx(np.full((2, 2), 0.5), abs=1e-4)


def test_a_degenerate_vertex_has_a_price_on_each_side():
    # With x + y <= 2 + s, the optimum of 2 x + y on the unit square is 3 + min(s, 0).
    problem = Problem(2 * x + y, {"total": x + y <= 2, "x": x <= 1, "y": y <= 1}, maximize=True)
    prices = kktlab.sensitivity(problem).constraints[["price_low", "price_high"]]
    assert prices.to_numpy() == pytest.approx(np.array([[0, 1], [1, 2], [0, 1]]), abs=1e-6)


def test_farkas_lemma():
    # Twice the first row and once the second give 3 x + 5 y <= 17.
    problem = Problem(x, [x + y <= 4, x + 3 * y <= 9, 3 * x + 5 * y >= 18])
    cert = kktlab.verify(problem, kktlab.solve(problem))
    weights = np.array(list(cert.solution.dual.values()))
    assert cert.verdict == "infeasible" and weights / weights[2] == pytest.approx([2, 1, 1])


# First and second order conditions, and constraint qualifications


def test_the_bottom_and_the_top_of_a_circle():
    # L has the Hessian 2 mu I, with mu = 1/2 at the bottom and -1/2 at the top.
    circle = Problem(x + y, h=[x**2 + y**2 - 2])
    bottom, top = at(circle, -1, -1), at(circle, 1, 1)
    assert bottom and multipliers_of(bottom) == [0.5]
    assert (top.verdict, top.local_minimum) == ("suboptimal", False)
    assert at(circle, 1, -1).verdict == "suboptimal"


def test_the_corners_of_a_half_disc():
    # At (-2, 0): 1 - 4 lambda_1 = 0 and 1 - lambda_2 = 0. At (2, 0), lambda_1 would be -1/4.
    half = Problem(x + y, [x**2 + y**2 <= 4, y >= 0])
    assert (cert := at(half, -2, 0)) and multipliers_of(cert) == [0.25, 1]
    assert at(half, 2, 0).verdict == "suboptimal"


def test_the_nearest_point_of_a_diamond():
    # At (1, 0), minus the gradient is (2, 1) = 3/2 (1, 1) + 1/2 (1, -1).
    sides = [x + y <= 1, x - y <= 1, y - x <= 1, -x - y <= 1]
    (case,) = derive(Problem((x - 2) ** 2 + (y - sp.S.Half) ** 2, sides)).cases().kept
    assert list(case.values.values()) == [1, 0, sp.Rational(3, 2), sp.S.Half, 0, 0]


def test_one_of_four_kkt_points_outside_a_disc_is_a_local_minimum():
    # 3 - x = lambda x and (2 - lambda) y = 0, with the Hessian diag(-1 - lambda, 2 - lambda).
    # At (2, 0), lambda = 1/2, and only y is critical. The others can move in x.
    problem = Problem(y**2 - (x - 3) ** 2 / 2, [(x**2 + y**2) / 2 >= 2])
    points = [(case.values[x], case.values[y]) for case in derive(problem).cases().kept]
    found = {point: at(problem, *point).local_minimum for point in points}
    assert found == {(2, 0): True, (3, 0): False, (1, sqrt(3)): False, (1, -sqrt(3)): False}


def test_the_largest_rectangle_in_a_disc():
    # With lambda = 1/2, L = (x - y)^2 / 2 - 1 is convex. The origin is a saddle.
    problem = Problem(x * y, [x**2 + y**2 <= 2], maximize=True)
    assert (cert := at(problem, 1, 1)) and multipliers_of(cert) == [0.5]
    assert at(problem, 0, 0).local_minimum is False


def test_the_nearest_point_of_a_parabola_leaves_its_vertex():
    # On y = x^2, the squared distance from (0, s) is x^4 + (1 - 2 s) x^2 + s^2.
    def from_height(s):
        return Problem(x**2 + (y - s) ** 2, h=[y - x**2])

    assert at(from_height(0.25), 0, 0) and at(from_height(1.5), 1, 1)
    assert at(from_height(1.5), 0, 0).local_minimum is False


def test_the_kkt_points_of_a_quadratic_form_on_a_sphere_are_its_eigenvectors():
    # The eigenvalues are 1, 2 and 3, for (1, -1, 0), (0, 0, 1) and (1, 1, 0).
    sphere = Problem(2 * (x**2 + x * y + y**2 + u**2), h=[x**2 + y**2 + u**2 - 2])
    least, middle, most = at(sphere, 1, -1, 0), at(sphere, 0, 0, sqrt(2)), at(sphere, 1, 1, 0)
    assert least and multipliers_of(least) == [-1]
    assert (middle.local_minimum, most.local_minimum) == (False, False)


def test_a_critical_cone_that_is_no_subspace():
    # Both multipliers are zero. On the quadrant, 4 x y >= 0; but -4 x y wins along (1, 1).
    for sign in (1, -1):
        problem = Problem(x**2 + sign * 4 * x * y + y**2, [x >= 0, y >= 0])
        assert at(problem, 0, 0).local_minimum is (sign > 0)


def test_a_minimum_along_every_line_need_not_be_a_local_minimum():
    # The Hessian is diag(0, 2), so the test is silent. Along y = 2 x^2 the function is -x^4.
    cert = at(Problem((y - x**2) * (y - 3 * x**2)), 0, 0)
    assert (cert.verdict, cert.local_minimum) == ("suboptimal", None)


def test_the_tip_of_a_cusp_has_no_multipliers():
    # Both active gradients are vertical, and the objective's is horizontal.
    cusp = Problem(-x, [y <= (1 - x) ** 3, y >= 0])
    assert derive(cusp).check({x: 1, y: 0}).condition == sp.false
    held = at(cusp, 1, 0).qualifications
    assert (held.licq, held.mfcq) == (False, False)


def test_mfcq_without_licq_bounds_the_multipliers():
    # Three gradients in the plane are dependent, but (1, 0) leads into all three sets. With s for
    # the wall, stationarity gives each disc (1 - s) / 4.
    discs = [(x - 1) ** 2 + (y - side) ** 2 <= 2 for side in (1, -1)]
    problem = Problem(x, [*discs, x >= 0])
    held = at(problem, 0, 0).qualifications
    assert (held.licq, held.mfcq, held.slater) == (False, True, True)
    for s in (0, 0.6, 1, 1.4):
        multipliers = {"g1": (1 - s) / 4, "g2": (1 - s) / 4, "g3": s}
        assert bool(kktlab.verify(problem, Solution({x: 0, y: 0}, multipliers))) is (s <= 1)


# The consumer


def test_cobb_douglas_demands():
    # Each good takes a share of the income in proportion to its exponent.
    cases = consumer(x**a * y**b).cases()
    (case,) = (case for case in cases if case.outcome != "dropped")
    assert case.outcome == "kept"
    assert equal(case.values[x], a / (a + b) * income / p)
    assert equal(case.values[y], b / (a + b) * income / q)


def test_roys_identity():
    value = consumer(sqrt(x * y)).optimal_value
    assert equal(value.expression, income / (2 * sqrt(p * q)))
    assert equal(-value.derivatives[p] / value.derivatives[income], income / (2 * p))


def test_the_expenditure_function_and_shephards_lemma():
    # Equal spending on both goods, p x = q y, and x y = level.
    problem = Problem(p * x + q * y, [x * y >= level, x >= 0, y >= 0])
    value = derive(problem, variables=[x, y]).optimal_value
    assert equal(value.expression, 2 * sqrt(p * q * level))
    assert equal(value.derivatives[p], sqrt(level * q / p))


def test_quasilinear_utility_has_a_corner():
    # 1 / x = p / q, if the income pays for that.
    inner, corner = consumer(log(x) + y).cases().kept
    assert (inner.values[x], inner.requires) == (q / p, (income >= q,))
    assert (corner.values[x], corner.values[y], corner.requires) == (income / p, 0, (q >= income,))


def test_perfect_substitutes():
    # All goes to the good that gives more for the money.
    value = consumer(x + 2 * y).optimal_value.expression
    assert equal(value, income * sp.Max(1 / p, 2 / q))
    assert value.subs({p: 1, q: 5, income: 1}) == 1


def test_constant_elasticity_of_substitution():
    # sqrt(y / x) = p / q, so y = x p^2 / q^2.
    (case,) = consumer(sqrt(x) + sqrt(y)).cases().kept
    assert equal(case.values[x], income * q / (p * (p + q)))


def test_a_subsistence_level():
    # The consumer buys the level first, and halves the rest.
    (case,) = consumer(log(x - level) + log(y)).cases().kept
    assert equal(case.values[y], (income - p * level) / (2 * q))
    assert case.requires == (income > level * p,)


def test_any_utility_has_marginal_utilities_in_proportion_to_prices():
    U = sp.Function("U")
    derivation = derive(Problem(U(x, y), [BUDGET["budget"]], maximize=True), variables=[x, y])
    price = derivation.multipliers["g1"]
    assert derivation.conditions.stationarity["x"].lhs == price * p - U(x, y).diff(x)
    assert derivation.envelope == {income: price, p: -price * x, q: -price * y}
    (case,) = derivation.subs({U: sp.Lambda((x, y), -exp(-x) + y)}).cases().kept
    assert equal(case.values[x], log(q / p))
