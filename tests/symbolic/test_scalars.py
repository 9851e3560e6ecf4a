"""Small problems: closed forms, solving by cases, bad input and rendering."""

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import minimize, minimize_scalar

import kktlab
from kktlab import Problem, derive

x, y, p = sp.symbols("x y p")
n, i = sp.symbols("n i", integer=True)


@pytest.mark.parametrize(
    ("f", "interval", "price"),
    [
        (3 * sp.exp(2 * x + 1), (-9, 9), 0.7),
        (x**4, (-9, 9), -2.0),
        (x * sp.log(x / 2), (1e-9, 9), 0.7),
        (-sp.sqrt(x + 1), (-1, 9), -0.7),
        (sp.log(1 + sp.exp(x)), (-9, 9), 0.3),
        (x ** sp.Rational(3, 2), (0, 9), 0.7),
        (x ** sp.Rational(3, 2), (0, 9), -0.7),
        (sp.Abs(x - 2) ** 3, (-9, 9), -0.7),
        (sp.Max(x - 1, -2 * x), (-9, 9), 0.5),
        ((x - 2) ** 2 / 2 + sp.Abs(x), (-9, 9), 0.7),
        ((x - 2) ** 2 / 2 + sp.Abs(x), (-9, 9), -2.5),
        (3 * x**2 + sp.Abs(1 - 2 * x), (-9, 9), -4.0),
        (x**2 + sp.Max(x - 1, -2 * x), (-9, 9), 5.0),
    ],
)
def test_closed_forms_match_a_search_on_the_line(f, interval, price):
    dual = derive(Problem(f, h=[1 - x])).dual_function
    assert dual.has_closed_form
    lagrangian = sp.lambdify(x, f + price * (1 - x))
    least = minimize_scalar(lagrangian, bounds=interval, options={"xatol": 1e-10}).fun
    assert float(
        dual.expression.subs(dict.fromkeys(dual.expression.free_symbols, price))
    ) == pytest.approx(least, abs=1e-6)
    assert dual({"h1": price}) == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize(
    "f", [x**3, 1 / x, sp.sin(x), x**4 - 3 * x**2, 1 / x**2, sp.sqrt(x), x**2 - sp.Abs(x)]
)
def test_a_stationary_point_is_not_passed_off_as_the_infimum(f):
    dual = derive(Problem(f, h=[1 - x])).dual_function
    assert not dual.has_closed_form
    with pytest.raises(kktlab.UnsupportedError, match="not known to be convex"):
        dual({"h1": 1.0})


def test_a_sign_is_stated_once():
    a, b = sp.symbols("a b", real=True)
    for problem in (Problem(a, [a**2]), Problem(-sp.log(a) - sp.log(b), [2 * a + 3 * b - 1])):
        assert list(map(str, derive(problem).dual_problem.constraints)) == ["lambda_1 > 0"]


def test_no_closed_form_says_so_and_still_evaluates():
    dual = derive(Problem(sp.exp(x + y) + x**2 + y**4, [1 - x - y])).dual_function
    assert dual.expression is None
    assert "No closed form" in str(dual)
    found = minimize(lambda v: np.exp(v.sum()) + v[0] ** 2 + v[1] ** 4 + 3 * (1 - v.sum()), [0, 0])
    assert dual({"g1": 3}) == pytest.approx(found.fun, rel=1e-6)


def test_a_smooth_problem_with_no_conic_form_has_wolfes_dual():
    # The constraint is tight, and x = 3 - y then leaves a search on the line.
    f = sp.exp(x) * (x**2 - 4 * x + 6) + (x - y) ** 2 + y**2
    least = minimize_scalar(sp.lambdify(y, f.subs(x, 3 - y)), (0, 3)).fun
    dual = derive(Problem(f, [3 - x - y])).dual_problem
    assert kktlab.solve(dual).value == pytest.approx(least, rel=1e-6)


def test_the_dual_of_a_nonconvex_problem():
    # L = (lambda - 1) x^2 - 2 x - lambda, so L* = -1 / (lambda - 1) - lambda, greatest at 2.
    derivation = derive(Problem(-(x**2) - 2 * x, [x**2 - 1]))
    weight = derivation.multipliers["g1"]
    assert sp.simplify(derivation.dual_function.expression + 1 / (weight - 1) + weight) == 0
    assert derivation.dual_function({"g1": 2}) == -3
    assert kktlab.solve(derivation.dual_problem).value == pytest.approx(-3)
    assert derive(Problem(-(x**2), [x - 1])).dual_function.expression == -sp.oo


def test_a_kink_gives_a_subgradient_and_not_a_sign():
    found = derive(Problem(sp.Abs(x) + (x - 0.25) ** 2)).conditions
    assert found.stationarity["x"].lhs.subs(x, 0).atoms(sp.Function)
    assert found.stationarity["x"].lhs.subs(x, 1) == 2.5
    assert "subgradient" in str(found)


def test_a_declared_sign_is_a_constraint():
    u = sp.Symbol("u", nonnegative=True)
    derivation = derive(Problem((u - p) ** 2), parameters=[p]).subs({p: -1})
    (case,) = derivation.cases().kept
    assert case.values == {u: 0, derivation.multipliers["u >= 0"]: 2}
    assert derivation.dual_function(kktlab.solve(derivation.problem)) == pytest.approx(1)


def test_cases_give_their_reasons():
    problem = Problem((x - 2) ** 2 + y**2, {"cap": x <= 1, "floor": x >= -1})
    none, cap, floor, both = derive(problem).cases()
    assert (none.outcome, none.reason) == ("dropped", "it violates cap by 1")
    assert (floor.outcome, floor.reason) == ("dropped", "the multiplier of floor is negative: -6")
    assert (both.outcome, both.reason) == ("dropped", "these constraints cannot all be tight")
    assert (cap.outcome, cap.active, cap.objective) == ("kept", ("cap",), 1)
    assert kktlab.verify(problem, {x: cap.values[x], y: cap.values[y]})


def test_cases_with_a_parameter():
    problem = Problem(x**2 + y**2, {"demand": x + y >= p, "cap": x <= 2})
    kept = derive(problem, parameters=[p]).cases().kept
    assert [sp.And(*case.requires).as_set() for case in kept] == [
        sp.Interval(-sp.oo, 0),
        sp.Interval(0, 4),
        sp.Interval(4, sp.oo),
    ]
    assert [case.values[y] for case in kept] == [0, p / 2, p - 2]


def test_without_a_constraint_qualification_no_case_is_kept():
    cases = derive(Problem(x, [x**2])).cases()
    assert [case.reason for case in cases] == ["stationarity cannot hold"] * 2


def test_water_filling_by_cases():
    v, a = sp.IndexedBase("v"), sp.IndexedBase("a")
    gain, used = sp.Sum(sp.log(a[i] + v[i]), (i, 1, n)), sp.Sum(v[i], (i, 1, n))
    derivation = derive(Problem(gain, [-v[i]], [used - 1], maximize=True), variables=[v])
    (case,) = derivation.subs({a: [0.25, 0.75, 2]}).cases().kept
    assert case.active == ("g1[3]",)
    assert [case.values[v[k]] for k in (1, 2, 3)] == [sp.Rational(3, 4), sp.Rational(1, 4), 0]


def test_shifted_indices_are_written_out_or_refused():
    v = sp.IndexedBase("v")

    def chain(last):
        return Problem(sp.Sum((v[i + 1] - v[i]) ** 2, (i, 1, last)), h=[v[1], v[3] - 2])

    derivation = derive(chain(2))
    assert sp.expand(derivation.conditions.stationarity["v[2]"].lhs) == 4 * v[2] - 2 * (v[1] + v[3])
    best = kktlab.solve(chain(2))
    assert derivation.evaluate(derivation.lagrangian, best) == pytest.approx(2)
    assert derivation.dual_function(best) == pytest.approx(2)
    with pytest.raises(kktlab.UnsupportedError, match="whole range"):
        derive(chain(n))


def test_a_list_of_rows_under_one_name():
    problem = Problem(x**2 + y**2, {"floors": [x >= p, y >= 2]})
    derivation = derive(problem, variables=[x, y]).subs({p: 1})
    assert derivation.dual_function({"floors": [2, 4]}) == 5
    assert kktlab.solve(derivation.problem).dual["floors"] == pytest.approx([2, 4])


W, B = sp.MatrixSymbol("w", n, 1), sp.MatrixSymbol("B", n, n)


def parametric():
    return derive(Problem(W.T * B * W), variables=[W])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: derive(Problem(x**2), variables=[y]), "y is listed in variables"),
        (lambda: derive(Problem(x**2), parameters=[x]), "no variables left"),
        (lambda: derive(Problem(x * y), variables=[x], parameters=[y]), "not both"),
        (lambda: derive(Problem(W.T * B * W)), "which of B, w are the variables"),
        (lambda: derive(Problem.from_matrices(q=[1]), variables=["x"]), "only to sympy"),
        (lambda: kktlab.solve(parametric().dual_problem), "no value: B, n"),
        (lambda: parametric().cases(), "size n needs a value"),
        (lambda: parametric().subs({B: np.ones((2, 3))}), r"has shape \(2, 3\)"),
        (lambda: parametric().subs({n: 2.5}), "assumed of n"),
        (lambda: parametric().subs({W: [1]}), "w is not a parameter"),
        (lambda: derive(Problem(x**2, [x])).dual_function({"g1": -1}), "at least zero"),
        (lambda: derive(Problem(x**2, [x - k for k in range(9)])).cases(), "at most 6"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(kktlab.KKTError, match=message):
        mistake()


def test_names_stay_text_in_latex_and_in_the_terminal():
    derivation = derive(Problem(x**2, {"a}\\input{b}$%\x1b[2J": 1 - x}))
    for shown in (derivation, derivation.cases()):
        latex = shown.latex()
        assert r"\input" not in latex
        bare = latex.replace(r"\{", "").replace(r"\}", "").replace(r"\$", "").replace(r"\%", "")
        assert bare.count("{") == bare.count("}")
        assert not {"$", "%", "\x1b"} & set(bare)
        assert "\x1b" not in str(shown)
    assert sp.latex(derive(Problem(x**2, [1 - x])).lagrangian) == (
        r"\lambda_{1} \left(1 - x\right) + x^{2}"
    )


def test_a_huge_sum_is_refused_before_it_is_written_out():
    w = sp.IndexedBase("w")
    problem = Problem(sp.Sum(w[i] ** 2, (i, 1, n)))
    huge = derive(problem, variables=[w]).subs({n: 10**9})
    with pytest.raises(kktlab.UnsupportedError, match="at most 8 variables"):
        huge.cases()
    with pytest.raises(kktlab.UnsupportedError, match="limit is 1,000,000"):
        kktlab.solve(huge.problem)


def test_a_tower_of_functions_is_refused():
    tower = x
    for _ in range(70):
        tower = sp.exp(tower, evaluate=False)
    with pytest.raises(kktlab.UnsupportedError, match="nested"):
        derive(Problem(tower))


def test_a_product_over_an_index_is_written_out():
    v = sp.IndexedBase("v")
    (case,) = derive(Problem(sp.Product(v[i], (i, 1, 2)), h=[v[1] + v[2] - 1])).cases()
    assert case.objective == sp.Rational(1, 4)
