"""Problems in sympy: what is recognised, what is refused, and the verdicts."""

from fractions import Fraction
from math import e

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Max, Min, Rational, atan, cosh, exp, log, sin, sqrt

import kktlab
from kktlab import Problem, solve, verify
from kktlab.functions import Smooth

x, y, z = sp.symbols("x y z")
p, q = sp.symbols("p q", positive=True)
n = sp.Symbol("n", integer=True, positive=True)

# Objective, g, h, and the optimal value by hand.
NATIVE = [
    (x**2 + y**2, [x + y >= 1], [], 1 / 2),
    (x**2 - x * y + y**2 - x, [], [], -1 / 3),
    ((x - y) ** 2 + x * y - x, [], [], -1 / 3),
    (2 * x**2 - (x - 1) ** 2, [], [], -2),
    (x * log(x) + y * log(y), [], [sp.Eq(x + y, 1)], -np.log(2)),
    (x * (log(2 * x) - 1), [], [], -1 / 2),
    (x * log(x / q), [q <= 1], [], -1 / e),
    (x**x, [], [], e ** (-1 / e)),
    (log(exp(x) + exp(y) + exp(-x - y)), [], [], np.log(3)),
    (log(1 + exp(x)) - x / 2, [], [], np.log(2)),
    (log(cosh(x - 1)) + 1, [], [], 1),
    (2**x + exp(y) * exp(-x), [y >= x, x >= 1], [], 3),
    (sqrt(x**2 + 2 * x * y + 3 * y**2 + 2 * x + 5), [], [], np.sqrt(3.5)),
    (x + y, [sqrt(x**2 + 4 * y**2) <= 1], [], -np.sqrt(5) / 2),
    ((Abs(x) ** 3 + Abs(y) ** 3) ** Rational(1, 3), [], [x + y - 2], 2 ** (1 / 3)),
    ((x**2 + y**2) / p + p, [x >= 3, y >= 4], [], 10),
    (-sqrt(x) * sqrt(y), [x + 2 * y <= 4], [], -np.sqrt(2)),
    (-(p**0.1) * q**0.9, [p + q <= 1], [], -(0.1**0.1) * 0.9**0.9),
    (-log(p * q), [p + q <= 4], [], -np.log(4)),
    (1 / (p * q) + p + q, [], [], 3),
    (1 / (x + y) + x + y, [x + y >= 0.5], [x - y], 2),
    (-1 / x - x, [x <= 0], [], 2),
    (x**3 - 3 * x, [x >= 0], [], -2),
    (x**6, [x <= -1], [], 1),
    (x - sqrt(x), [], [], -1 / 4),
    (Abs(x - 1) + Max(x, 2 * y, -y) + 1, [Min(x, y) >= 1], [], 3),
    (Max(0, 1 - x) ** 2 + x**2, [], [], 1 / 2),
]
BY_HESSIAN = [
    (x * exp(x), [x >= -2], [], -1 / e),
    (exp(x) / x, [x >= 0], [], e),
    (x**2 + sin(x) - x + 1, [], [], 1),
    (x * atan(x) + 1, [], [], 1),
    (x**4 - 2 * x**3 + 2 * x**2 - x, [], [], -3 / 16),
    (x**4 + x**2 * y**2 + y**4 - 6 * x - 6 * y, [], [], -9),
    (p**3 / q**2 - 3 * p + q, [q <= 2], [], -2),
    (exp(x) - x**2 / 4 - x, [x >= -0.5], [], 1),
    (sin(x), [x >= 3.5, x <= 6], [], -1),
    (x + y, [exp(x) + exp(-x) + exp(y) + exp(-y) - x * y <= 2 * e + 2 / e - 1], [], -2),
    (Max(x**2 + sin(x) - x, y) + 1, [], [], 1),
    # Convex term by term, each in its own combination of the variables, and least at (1, 1).
    (1 + sum(u**2 + sin(u) - u for u in (x + 2 * y - 3, y - x, 3 * x - y - 2)), [], [], 1),
    (
        sum(u * exp(u) - u for u in (x - 1, x + 2 * y - 3, y - x)) + 1,
        [x >= 0, x + 2 * y >= 1, x <= y + 2],
        [],
        1,
    ),
]


def made_of_formulas(problem):
    return any(isinstance(term.function, Smooth) for term in problem.form.terms)


@pytest.mark.parametrize(("f", "g", "h", "best"), NATIVE + BY_HESSIAN, ids=str)
def test_convex_problems_are_certified(f, g, h, best):
    problem = Problem(f, g, h)
    assert made_of_formulas(problem) == ((f, g, h, best) in BY_HESSIAN)
    solution = solve(problem)
    cert = verify(problem, solution)
    assert cert and cert.objective == pytest.approx(best, rel=1e-6)
    assert cert.lower - 1e-12 <= best <= cert.upper + 1e-12
    point = {s: solution.primal[s] for s in sp.Tuple(f, *g, *h).free_symbols}
    assert float(f.subs(point)) == pytest.approx(cert.objective)
    assert not verify(problem, {s: value - 0.1 for s, value in point.items()})


@pytest.mark.parametrize(
    ("f", "g", "h"),
    [
        (x**3, [], []),
        (x**3, [x >= -1e-9], []),
        (1 / x, [], []),
        (x**2 / y, [], []),
        (x * log(x / y), [], []),
        (-sqrt(x * y), [], []),
        (-log(x**2), [], []),
        (-log(x**2 - 1), [], []),
        (1 / (x**2 - 1) ** 2, [], []),
        (x**2 + 1e-9 * x * y, [], []),
        (x**2 - 1e-12 * x**4, [], []),
        (x**2 + 1e-3 * exp(-1e6 * (x - 40) ** 2), [], []),
        (x**2 + 2.001 * sin(x), [], []),
        (x**4 + 6.01 * x**2 * y**2 + y**4, [], []),
        ((exp(x) - 1) ** 2, [], []),
        (Abs(x**2 - 1), [], []),
        (sqrt(Abs(x)), [], []),
        (x * exp(x), [x >= -2.01], []),
        ((x + y) * exp(x + y), [x + y >= -2.01], []),
        ((x - y) * exp(x - y), [x >= 0, y >= 0], []),
        ((x + y) ** 2 + sin(x + 1.001 * y), [], []),
        (sum(u**2 + 2.1 * sin(u) for u in (x + 2 * y, y - x, 3 * x - y)), [], []),
        (x, [x**2 >= 1], []),
        (x, [], [x**2 + y**2 - 1]),
    ],
    ids=str,
)
def test_convexity_is_not_assumed(f, g, h):
    assert not Problem(f, g, h).form.convex


def test_a_local_minimum_beyond_a_pole_is_only_a_kkt_point():
    f = 1 / x**2 + (x - 1) ** 2
    left, right = (float(sp.nsolve(f.diff(x), start)) for start in (-0.8, 1.4))
    assert verify(Problem(f), {x: left}).verdict == "kkt_point"
    assert verify(Problem(f, [x >= 0]), {x: right}).verdict == "optimal"
    assert verify(Problem(f), {x: 3.0}).verdict == "suboptimal"


def test_a_tangent_outside_the_bounds_gives_no_false_bound():
    # Convex on x >= -2 only. The tangent at -10 lies above the function at its minimum, -1.
    (term,) = Problem(x * exp(x), [x >= -2]).form.terms
    tangent = term.function.minorant(np.array([[-10.0]]))
    assert -tangent.slope[0, 0] - tangent.conjugate[0] <= -1 / e


@pytest.mark.parametrize("f", [x - sqrt(x), x * log(x), x**1.5 * exp(x), sin(x) * log(x)], ids=str)
def test_a_point_outside_a_domain_is_refused(f):
    assert verify(Problem(f), {x: -0.5}).verdict == "violates_constraints"


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("worth", [1e-6, 1e6])
def test_units_do_not_change_a_verdict(unit, worth):
    u = x / unit
    problem = Problem(worth * (u * exp(u)), [u >= -1.5])
    assert verify(problem, solve(problem))
    assert verify(problem, {x: -unit * 1.0001})
    assert verify(problem, {x: -unit * 1.01}).verdict == "suboptimal"


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    ("f", "best"),
    [
        (x**2 + sin(x) - x, 0),
        (x**2 + sin(x) - x + x * y / 2 + y**2 + 1, 0),
        ((x - 1) ** 4 - (x - 1) ** 3 + (x - 1) ** 2, 1),
        (exp(x**2) - x**2 / 2, 0),
        (x**4 - x**3 + x**2, 0),
    ],
    ids=str,
)
def test_constants_inside_a_formula_give_its_units(f, best, unit):
    scale = sp.nsimplify(unit)
    problem = Problem(f.subs({x: x / scale, y: y / scale}))
    for offset, verdict in ((1e-12, "optimal"), (0.05, "suboptimal")):
        point = dict.fromkeys(f.free_symbols, unit * (best + offset))
        assert verify(problem, point).verdict == verdict


@pytest.mark.parametrize("unit", [Rational(1, 10**6), 10**6])
def test_units_do_not_make_a_kkt_point(unit):
    problem = Problem((x / unit) ** 3 - 3 * x / unit)
    assert verify(problem, {x: float(unit)}).verdict == "kkt_point"
    assert verify(problem, {x: float(unit) / 2}).verdict == "suboptimal"


def test_every_frontend_gives_the_same_multipliers():
    v = cp.Variable(2, name="x")
    P = np.array([[2.0, -1], [-1, 2]])
    X = sp.MatrixSymbol("x", 2, 1)
    problems = [
        Problem(x**2 - x * y + y**2 - 6 * x, {"A_ub": x <= 1}, {"A_eq": sp.Eq(x + y, 3)}),
        Problem(
            X.T * sp.Matrix(P) * X / 2 - sp.Matrix([[6, 0]]) * X,
            {"A_ub": X[0, 0] - 1},
            {"A_eq": sp.Eq(sp.ones(1, 2) * X, sp.Matrix([3]))},
        ),
        Problem(cp.quad_form(v, P) / 2 - 6 * v[0], {"A_ub": v[0] <= 1}, {"A_eq": cp.sum(v) - 3}),
        Problem.from_matrices(P, [-6, 0], [[1, 0]], [1], [[1, 1]], [3]),
    ]
    for problem in problems:  # at (1, 2) the gradient is (-6, 3)
        cert = verify(problem, solve(problem))
        assert cert and cert.objective == pytest.approx(-3)
        found = np.hstack([np.ravel(cert.solution.dual[name]) for name in ("A_ub", "A_eq")])
        assert found == pytest.approx([9, -3], rel=1e-6)


def test_maximisation_and_assumptions():
    problem = Problem(log(1 + p) + log(4 + q), {"power": p + q <= 1}, maximize=True)
    cert = verify(problem, {p: 1, q: 0})
    assert cert and cert.objective == pytest.approx(np.log(8))
    assert cert.solution.dual["power"] == pytest.approx(1 / 2, rel=1e-5)
    assert cert.solution.dual["q >= 0"] == pytest.approx(1 / 4, rel=1e-5)
    assert verify(problem, {p: 2, q: -1}).verdict == "violates_constraints"


def test_infeasible_and_unbounded():
    for problem, verdict in [
        (Problem(x, [x**2 <= 1, x >= 2]), "infeasible"),
        (Problem(exp(x) - y), "unbounded"),
        (Problem(y, [x**2 + sin(x) + y**2 <= -1]), "infeasible"),
        (Problem(x**2 + sin(x), [x >= 2, x + y <= 0, y >= 0]), "infeasible"),
    ]:
        assert verify(problem, kktlab.Solution(status=verdict)).verdict == verdict
    assert verify(Problem(x**2 + sin(x) - y), {x: 0, y: 0}).verdict == "unbounded"


def test_indexed_variables_and_sums():
    w, i, k = sp.IndexedBase("w"), sp.Idx("i", (1, 3)), sp.Symbol("k", integer=True)
    target = sp.Array([0, 1, 2, 3])
    problem = Problem(sp.Sum((w[k] - target[k]) ** 2, (k, 1, 3)), {"cap": w[i] <= 1.5})
    assert verify(problem, {"w": [1, 1.5, 1.5]})
    cert = verify(problem, {w[1]: 1, w[2]: 1.5, w[3]: 1.5})
    assert cert.solution.dual["cap"] == pytest.approx([0, 1, 3], abs=1e-5)


def test_matrix_expressions_have_the_values_that_sympy_gives():
    X, A = sp.MatrixSymbol("X", 2, 2), sp.Matrix([[1, 2], [3, 5]])
    at = sp.Matrix([[2.0, 0.5], [-0.25, 3.0]])
    for f in [
        sp.trace((X - A).T * (X - A)),
        sp.trace(sp.HadamardProduct(X, X.T) + X**2 + sp.Identity(2)),
        sp.trace(X.inv()) + sp.Determinant(X),
        sp.trace(A * X.applyfunc(exp)) + (A * X)[1, 0],
        X[:, 0].T * A * X[:, 1],
    ]:
        form = Problem(f).form
        point = np.r_[np.array(at, dtype=float).ravel(), np.zeros(form.width - 4)]
        expected = f.subs(X, at).doit()
        expected = expected[0, 0] if expected.is_Matrix else expected
        assert form.objective(form.evaluate(point))[0] == pytest.approx(float(expected))


def test_variables_are_in_natural_order():
    names = ["a", "x1", "x2", "x10"]
    form = Problem(sum(s**2 for s in sp.symbols(names[::-1]))).form
    assert [variable.name for variable in form.variables] == names


def test_squares_are_not_expanded():
    problem = Problem((x - 1e9) ** 2 + (y - 1e9) ** 2 + (x - 1e9) * (y - 1e9) + 1)
    assert verify(problem, {x: 1e9 + 0.5, y: 1e9}).objective == 1.25


def test_rationals_stay_exact():
    problem = Problem(x**2 / 3 + x * y / 7 + y**2, [x >= Rational(1, 10)])
    cert = verify(problem, solve(problem), prove=True)
    assert cert.proved and cert.exact["value"] == (Fraction(1, 3) - Fraction(1, 196)) / 100
    with pytest.raises(kktlab.UnsupportedError, match="pi"):
        Problem(x**2 + sp.pi * x).assemble(exact=True)


def test_an_undefined_function_is_refused_only_when_numbers_are_needed():
    problem = Problem(x, [sp.Function("cost")(x)])
    with pytest.raises(kktlab.UnsupportedError, match="g1 uses cost"):
        kktlab.solve(problem)


def test_symbolic_sizes_are_refused_only_when_numbers_are_needed():
    w, i = sp.IndexedBase("w"), sp.Symbol("i", integer=True)
    v = sp.MatrixSymbol("v", n, 1)
    for problem in [
        Problem(v.T * v),
        Problem(sp.Sum(w[i] ** 2, (i, 1, n))),
        Problem(sp.Sum(w[i] ** 2, (i, 1, 3)), [-w[i]]),
    ]:
        with pytest.raises(kktlab.UnsupportedError, match="symbolic"):
            solve(problem)


@pytest.mark.parametrize(
    ("f", "g", "h", "message"),
    [
        ("x**2", [], [], "never parsed"),
        (x, ["x >= 1"], [], "g1.*never parsed"),
        (x, [], [x == 1], "h1.*Eq"),
        (p, [p >= 0], [], "g1 is just True"),
        (x, [x > 1], [], "Write x >= 1"),
        (x, [sp.Ne(x, 1)], [], "!="),
        (x, [sp.Eq(x, 1)], [], "Move it to h"),
        (x, [], [x <= 1], "Move it to g"),
        (x + n, [], [], "n is declared integer"),
        (x + sp.Symbol("x", real=True), [], [], "Two different symbols"),
        (x + sp.oo * y, [], [], "objective holds oo"),
        (x, [float("nan")], [], "g1 holds nan"),
        (x + sp.I * y, [], [], "real number"),
        (sp.floor(x), [], [], "uses floor"),
        (sp.Piecewise((x, x > 0), (0, True)), [], [], "uses Piecewise"),
        (sp.Matrix([x, y]), [], [], "one number"),
        (x <= 1, [], [], "must be an expression"),
        (3, [], [], "no variables"),
        (sp.Sum(x**n, (n, 1, 10**9)), [], [], "limit"),
        (sp.Sum(sp.exp(sp.Sum(x**y, (y, 1, n))), (n, 1, 10**5)), [], [], "limit"),
    ],
    ids=str,
)
def test_bad_input_is_named(f, g, h, message):
    with pytest.raises(kktlab.KKTError, match=message):
        Problem(f, g, h)
