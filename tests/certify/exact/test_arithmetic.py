"""The proof checker's arithmetic, against `fractions` and mpmath."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from mpmath import mp, mpf

from kktlab import functions as F
from kktlab.certify.exact import spectra
from kktlab.certify.exact.dyadic import Dyadic
from kktlab.certify.exact.enclosure import Enclosure
from kktlab.certify.exact.functions import rigorous
from kktlab.certify.exact.products import SlicedMatrix
from kktlab.errors import NotProved
from kktlab.functions.spectral import Spectral
from kktlab.model.numbers import rational


@pytest.fixture(autouse=True)
def many_digits():
    with mp.workprec(2500), np.errstate(all="ignore"):
        yield


def fraction(value):
    return Fraction(int(value.p), int(value.q))


def real(value):
    return mpf(int(value.p)) / int(value.q)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("least", "most"), [(0, 1), (-20, 20), (-90, 0), (-323, -300), (-323, 307)]
)
def test_products_are_exact(least, most, transposed):
    rng = np.random.default_rng(most - least)

    def numbers(*shape):
        values = rng.uniform(-1, 1, shape) * 10.0 ** rng.integers(least, most, shape)
        return values * (rng.random(shape) < 0.9)

    matrix = numbers(9, 14)
    used = matrix.T if transposed else matrix
    vector = rational(numbers(used.shape[1]))
    vector[::5] /= 3
    expected = [
        sum(Fraction(a) * fraction(v) for a, v in zip(r, vector, strict=True)) for r in used
    ]
    found = SlicedMatrix(matrix).times(Dyadic.of(vector), transposed=transposed).rationals()
    assert list(map(fraction, found)) == expected


def test_a_long_sum_of_full_slices_is_exact():
    top = 1 - 2.0**-53
    found = SlicedMatrix(np.full((1, 4095), top)).times(
        Dyadic.of(rational(np.full(4095, top))), transposed=False
    )
    assert fraction(found.total()) == 4095 * Fraction(top) ** 2


def x_log(x, y):
    return x * mpmath.log(y) if x else 0


def each(formula):
    return lambda u: sum(map(formula, u))


THIRD = mpf(1) / 3  # as a double; the enclosures must hold for this and for the true third
REFERENCES = [
    (F.Exp(), each(mpmath.exp)),
    (F.Hinge(-0.25, 3.0), each(lambda x: max(-x / 4, 3 * x))),
    (F.Huber(0.5), each(lambda x: x * x if abs(x) < 0.5 else abs(x) - 0.25)),
    (F.LogSumExp(), lambda u: mpmath.log(sum(map(mpmath.exp, u)))),
    (F.Logistic(), each(lambda x: mpmath.log1p(mpmath.exp(x)))),
    (F.Max(), max),
    (F.NegEntropy(), each(lambda x: x_log(x, x))),
    (F.NegGeoMean((1 / 3, 2 / 3)), lambda u: -mpmath.cbrt(u[0] * u[1] ** 2)),
    (F.NegLog(), each(lambda x: -mpmath.log(x))),
    (F.Norm(), mpmath.norm),
    (F.Norm(4 / 3), lambda u: sum(mpmath.cbrt(x**4) for x in u) ** 0.75),
    (F.Power(1 / 3), each(lambda x: -mpmath.cbrt(x))),
    (F.Power(1 / 3), each(lambda x: -(x**THIRD))),
    (F.Power(-2.0), each(lambda x: x**-2)),
    (F.Power(1.5, even=True), each(lambda x: abs(x) ** 1.5)),
    (F.Power(3.0), each(lambda x: x**3)),
    (F.QuadOverLin(), lambda u: u[0] ** 2 / u[1]),
    (F.RelativeEntropy(), lambda u: x_log(u[0], u[0] / u[1])),
    (F.Square(), each(lambda x: x * x)),
    (F.SquaredHinge(), each(lambda x: max(x, 0) ** 2)),
    (F.SumLargest(1.5), lambda u: max(u) + min(u) / 2),
]
IDS = [repr(function) for function, _ in REFERENCES]
REFERENCE_ERROR = mpf(2) ** -2400


def in_domain(function, u):
    held = function.nonnegative(2)
    return u if held is None else np.where(held, np.abs(u), u)


def test_every_provable_formula_has_a_reference():
    provable = {
        kind
        for name, kind in F.FUNCTIONS.items()
        if name in F.__all__ and not issubclass(kind, Spectral)
        if kind.provable or kind.exact is not F.Function.exact
    }
    assert provable == {type(function) for function, _ in REFERENCES}


@pytest.mark.parametrize(("function", "reference"), REFERENCES, ids=IDS)
def test_values_are_enclosed(function, reference):
    rng, exact = np.random.default_rng(1), rigorous(function, "f")
    for scale in (1, 1, 1, 300, 1e-16, 1e-310, 1e150, 1e307):
        for width in (0, 1e-3):
            u = in_domain(function, rng.normal(size=(1, 2)) * scale)
            low, high = (rational(u) + rational(side * width * np.abs(u)) for side in (-1, 1))
            try:
                found = exact.value(Enclosure(low, high if width else None))
            except NotProved:
                assert scale > 1e100  # an exponential overflows
                continue
            for point in (low[0], high[0], [low[0, 0], high[0, 1]], rational(u[0])):
                truth = reference([real(x) for x in point])
                slack = abs(truth) * REFERENCE_ERROR + (scale > 1e100) * mpf(2) ** -4000
                assert real(found.low[0]) - slack <= truth <= real(found.high[0]) + slack
            if scale == 1 and not width:
                assert found.high[0] - found.low[0] < rational(1e-13)


@pytest.mark.parametrize(("function", "reference"), REFERENCES, ids=IDS)
def test_minorants_lie_below(function, reference):
    rng, exact, accepted = np.random.default_rng(2), rigorous(function, "f"), 0
    for trial in range(12):
        touch = in_domain(function, rng.normal(size=(1, 2)))
        tangent = function.dual_at(touch, np.full((1, 1), 1e-300))
        dual = rational(tangent * (1, 1.01, 0.99, -2)[trial % 4])
        if isinstance(function, F.SumLargest) and trial % 2:
            dual[0, 1] = rational(1.5) - dual[0, 0]
        try:
            point, conjugate = exact.minorant(dual)
            slope = point.low
        except NotProved:
            continue
        accepted += 1
        for u in (touch, touch * 1e6, in_domain(function, rng.normal(size=(1, 2)))):
            below = real((slope * rational(u)).sum() - conjugate[0])
            assert below <= reference([mpf(x) for x in u[0]]) + REFERENCE_ERROR * abs(below)
    assert accepted


@pytest.mark.parametrize("function", [F.NegLog(), F.Power(3.0), F.NegEntropy(), F.QuadOverLin()])
def test_an_argument_just_outside_the_domain_is_refused(function):
    with pytest.raises(NotProved, match="domain"):
        rigorous(function, "f").value(Enclosure(rational(np.array([[1.0, -5e-324]]))))


def conditioned(rng, n, condition):
    basis = np.linalg.qr(rng.normal(size=(n, n)))[0]
    matrix = (basis * np.geomspace(1, 1 / condition, n)) @ basis.T
    return (matrix + matrix.T) / 2


def true_eigenvalues(matrix):
    with mp.workprec(300):
        return sorted(mpmath.eigsy(mpmath.matrix(matrix.tolist()), eigvals_only=True))


@pytest.mark.parametrize("scale", [1, 1e-305, 1e305])
@pytest.mark.parametrize("condition", [1, 1e8, 1e16])
def test_eigenvalues_are_enclosed(condition, scale):
    matrix = conditioned(np.random.default_rng(3), 5, condition) * scale
    found = spectra.eigenvalues(rational(matrix))
    for low, truth, high in zip(found.low, true_eigenvalues(matrix), found.high, strict=True):
        assert real(low) <= truth <= real(high) <= real(low) + 1e-13 * scale


@pytest.mark.parametrize("scale", [1, 1e-300, 1e300])
def test_semidefiniteness_is_decided_at_the_edge(scale):
    rng, answers = np.random.default_rng(4), set()
    for condition in [1e8, 1e14, 1e16] + [1e18] * 10:
        matrix = conditioned(rng, 5, condition) * scale
        truth = bool(true_eigenvalues(matrix)[0] >= 0)
        assert spectra.is_semidefinite(spectra.dense_entries(rational(matrix))) == truth
        answers.add(truth)
    assert answers == {False, True}


def test_a_singular_matrix_is_semidefinite_and_the_slightest_change_is_not():
    factor = rational(np.random.default_rng(5).normal(size=(12, 7)))
    matrix = factor @ factor.T
    assert spectra.is_semidefinite(spectra.dense_entries(matrix))
    matrix[3, 3] -= rational(1e-300)
    assert not spectra.is_semidefinite(spectra.dense_entries(matrix))


@pytest.mark.parametrize("seed", range(6))
def test_dyadic_arithmetic_is_exact(seed):
    rng = np.random.default_rng(seed)

    def numbers():
        floats = rng.normal(size=12) * 10.0 ** rng.integers(-(3**seed), 3**seed, 12)
        floats = np.repeat(floats * (rng.random(12) < 0.8), 2)
        assert (Dyadic.of_floats(floats).rationals() == rational(floats)).all()
        return rational(floats) / rng.choice([1, 1, 1, 1 + 2 * (seed % 2)], 24).astype(object)

    a, b, quarters, target = (
        numbers(),
        numbers(),
        rational(np.full(24, 0.25)),
        rng.integers(0, 5, 24),
    )
    found = (Dyadic.of(a) * Dyadic.of(b) + Dyadic.of(b)) * Dyadic.of(quarters[:1])
    found += Dyadic.of(quarters) * Dyadic.of(a)
    expected = np.array(
        [(x * y + y + x) / 4 for x, y in zip(map(fraction, a), map(fraction, b), strict=True)]
    )
    assert list(map(fraction, found.rationals())) == list(expected)
    assert fraction(found.total()) == expected.sum()
    assert list(found.signs()) == [(each > 0) - (each < 0) for each in expected]
    assert not Dyadic.of(a).less(a).signs().any()
    sums = found.sum_into(target, 5).rationals()
    assert list(map(fraction, sums)) == [expected[target == k].sum() for k in range(5)]
