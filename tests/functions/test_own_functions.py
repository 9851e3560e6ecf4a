"""Functions defined outside kktlab, with only the members that docs/extending.md requires."""

from dataclasses import dataclass

import numpy as np
import pytest

import kktlab
from kktlab import functions
from kktlab.errors import InputError, UnsupportedError
from kktlab.functions import FUNCTIONS, Function, Scalar
from kktlab.model import Statement


@dataclass(frozen=True)
class Square(Scalar):
    """`weight * u^2`, under a name that kktlab uses too."""

    weight: float

    def is_valid(self, d):
        return self.weight > 0

    def at(self, u):
        return self.weight * u * u

    def minimiser(self):
        return 0.0

    def conjugate_at(self, slope):
        return slope * slope / (4 * self.weight)


@dataclass(frozen=True)
class Reciprocal(Scalar):
    nonnegative_domain = True

    def at(self, u):
        return 1 / u

    def minimiser(self):
        return np.inf

    def clip(self, slope):
        return np.minimum(slope, 0)

    def conjugate_at(self, slope):
        return -2 * np.sqrt(-slope)


@dataclass(frozen=True)
class NormToTheFourth(Function):
    def value(self, u):
        return (u * u).sum(axis=1) ** 2

    def enclose(self, low, high):
        return tuple(end**4 for end in functions.Norm().enclose(low, high))

    def conjugate(self, slope):
        return 3 * (np.linalg.norm(slope, axis=1) / 4) ** (4 / 3)


def less_linear(function, slope):
    """Minimise `function(x) - slope' x`, whose optimum is where the gradient is `slope`."""

    def build(builder):
        x = builder.variable("x", (len(slope),))
        return builder.finish(builder.apply(function, x) - (x * np.array(slope)).sum())

    return kktlab.Problem.from_statement(Statement(build))


@pytest.mark.parametrize(
    ("function", "slope", "optimum"),
    [
        (Square(3), [6.0, -12.0], [1.0, -2.0]),
        (Reciprocal(), [-4.0, -0.25], [0.5, 2.0]),
        (NormToTheFourth(), [20.0, -40.0], [1.0, -2.0]),
    ],
)
def test_it_is_solved_verified_saved_and_rechecked(function, slope, optimum, tmp_path):
    problem = less_linear(function, slope)
    solution = kktlab.solve(problem)
    assert solution.primal["x"] == pytest.approx(optimum, rel=1e-4)
    assert kktlab.verify(problem, np.multiply(optimum, 1.05)).verdict == "suboptimal"
    kktlab.verify(problem, solution).save(tmp_path / "c.json")
    assert kktlab.recheck(tmp_path / "c.json").verdict == "optimal"


def test_it_is_not_taken_to_grow_only_linearly():
    claim = kktlab.Solution(status="unbounded")
    assert not kktlab.verify(less_linear(Square(1e-3), [5.0]), claim)


def test_it_is_not_proved_unless_it_says_that_it_can_be():
    certificate = kktlab.verify(less_linear(Square(3), [6.0]), [1.0], prove=True)
    assert certificate.verdict == "optimal" and not certificate.proved


def test_a_recheck_names_the_class_that_is_missing(tmp_path, monkeypatch):
    kktlab.verify(less_linear(Square(3), [6.0]), [1.0]).save(tmp_path / "c.json")
    monkeypatch.delitem(FUNCTIONS, "user.Square")
    with pytest.raises(InputError, match=r"'Square'.*Import the module that defines it"):
        kktlab.recheck(tmp_path / "c.json")


def test_it_does_not_hide_kktlabs_own_function(tmp_path):
    kktlab.verify(less_linear(functions.Square(), [6.0]), [3.0]).save(tmp_path / "c.json")
    assert kktlab.recheck(tmp_path / "c.json").verdict == "optimal"


def test_it_is_not_saved_under_another_classs_name(tmp_path, monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "user.Square", Reciprocal)
    with pytest.raises(UnsupportedError, match="no later class"):
        kktlab.verify(less_linear(Square(3), [6.0]), [1.0]).save(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("function", "count", "message"),
    [
        (Square(-1), 1, r"Square\(weight=-1\) is not defined"),
        (Square(1), 2, "not defined on 1.5 argument"),
        (Square(1), 3, "The objective has 3 entries"),
    ],
)
def test_a_statement_that_means_nothing_is_refused(function, count, message):
    def build(builder):
        return builder.finish(builder.apply(function, builder.variable("x", (3,)), count))

    with pytest.raises(InputError, match=message):
        kktlab.Problem.from_statement(Statement(build))


def test_parameters_must_be_fields():
    with pytest.raises(TypeError, match="frozen dataclass"):

        class Scaled(Scalar):
            def __init__(self, weight):
                self.weight = weight
