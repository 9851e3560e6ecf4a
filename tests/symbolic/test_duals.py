"""No wrong dual is shown, and right ones are not withheld."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from random_derivations import trial

from kktlab import Problem, derive
from kktlab.symbolic import dual_check
from kktlab.symbolic.elimination import eliminate

n, d = sp.symbols("n d", integer=True, positive=True)
x, b = sp.symbols("x b", real=True)


@pytest.mark.parametrize("seed", [3, 10, 11, 14, 16, 17, 22, 187])
def test_a_random_dual_reaches_the_optimum_and_no_further(seed):
    outcome = trial(seed)
    assert (outcome.status, outcome.fault) == ("strong", "")


def classifier():
    X, y = sp.MatrixSymbol("X", n, d), sp.MatrixSymbol("y", n, 1)
    w, ones = sp.MatrixSymbol("w", d, 1), sp.OneMatrix(n, 1)
    margins = ones - sp.HadamardProduct(y, X * w + b * ones)
    return derive(Problem(w.T * w / 2, [margins]), variables=[w, b])


def kink():
    return derive(Problem(sp.Abs(x), h=[x - 1]))


@pytest.mark.parametrize("make", [classifier, lambda: classifier().subs({n: 10**6, d: 500}), kink])
@pytest.mark.parametrize(
    "slip",
    [
        lambda closed: replace(closed, domain=()),
        lambda closed: replace(closed, value=closed.value * sp.Rational(101, 100)),
        lambda closed: replace(closed, value=closed.value - 1),
    ],
    ids=["a dropped constraint", "a wrong factor", "a wrong constant"],
)
def test_a_slip_in_the_algebra_is_withheld(monkeypatch, make, slip):
    assert make().dual_function.has_closed_form
    monkeypatch.setattr(dual_check, "eliminate", lambda program: slip(eliminate(program)))
    derivation = make()
    assert derivation.dual_problem.objective is None
    assert "withheld" in derivation.dual_function.reason


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1e4, 1e9])
def test_the_units_do_not_withhold_a_dual(scale):
    for problem in (Problem(scale * x, [1 - x]), Problem(scale * sp.Abs(x), h=[x - scale])):
        assert derive(problem).dual_function.has_closed_form


def test_an_unbounded_linear_program_shows_its_infeasible_dual():
    assert len(derive(Problem(x + b, h=[x - b])).dual_problem.constraints) == 2
    assert derive(Problem(-x, [-x])).dual_function({"g1": 1}) == -np.inf


def test_an_infimum_that_is_not_attained_has_no_minimiser():
    dual = derive(Problem(sp.exp(x) + (b - 1) ** 2 + 2)).dual_function
    assert (dual.expression, list(dual.minimiser)) == (2, ["b"])


def test_a_star_in_a_name_is_kept():
    derivation = derive(Problem(x**2, {"alpha": 1 - x, "alpha*": x - 2, "cap*": x - 3}))
    assert list(map(str, derivation.multipliers.values())) == [
        "alpha",
        "alpha_star",
        "lambda_cap_star",
    ]
    assert r"{\alpha^*}" in derivation.latex()


def test_twice_the_ones_vector_does_not_read_as_21():
    w = sp.MatrixSymbol("w", n, 1)
    derivation = derive(Problem(w.T * w, [w - 2 * sp.OneMatrix(n, 1)]), variables=[w])
    assert r"2 \mathbf{1}" not in derivation.latex()
    for shown in (derivation.lagrangian, derivation.conditions.primal_feasibility["g1"]):
        assert r"2 \cdot \mathbf{1}" in sp.latex(shown)
    slope = derivation.conditions.stationarity["w"].lhs + 2 * sp.OneMatrix(n, 1)
    assert "2*ones" in str(slope) and r"2 \cdot \mathbf{1}" in sp.latex(slope)
    assert "2*ones.T*lambda_1" in str(derivation.dual_function.expression)
