"""Matrix expressions compared with an operator, or added to a number."""

import subprocess
import sys

import pytest
import sympy as sp

import kktlab

A, x, b = sp.MatrixSymbol("A", 2, 2), sp.MatrixSymbol("x", 2, 1), sp.MatrixSymbol("b", 2, 1)


@pytest.mark.parametrize("written", [lambda: A * x <= b, lambda: x >= 0, lambda: x.T * x < 1])
def test_the_error_says_what_to_write_and_is_still_a_type_error(written):
    kktlab.Problem(x.T * x)
    with pytest.raises(kktlab.InputError, match=r"A\*x - b") as caught:
        written()
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize("written", [lambda: x.T * x + x[0], lambda: 1 - x.T * x, lambda: x - 1])
def test_adding_a_number_to_a_matrix_gets_advice(written):
    kktlab.Problem(x.T * x)
    with pytest.raises(TypeError, match=r"sympy.Trace\(r.T\*r\) \+ penalty"):
        written()


def test_the_advice_comes_with_the_import_of_kktlab():
    program = "import sympy, kktlab; sympy.MatrixSymbol('x', 1, 1) + 1"
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "sympy.Trace" in found.stderr


def test_the_advice_comes_before_any_problem_is_made():
    program = "import kktlab, sympy; x = sympy.MatrixSymbol('x', 2, 1); kktlab.Problem(0, [x <= x])"
    found = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "A*x - b" in found.stderr


def test_both_ways_that_it_advises_state_the_constraint():
    floor = sp.ImmutableMatrix([1, 2])
    for constraint in (floor - x, sp.Le(floor, x, evaluate=False)):
        assert kktlab.solve(kktlab.Problem(x.T * x, [constraint])).value == pytest.approx(5)
