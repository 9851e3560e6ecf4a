import math

import numpy as np
import pytest

import kktlab
from kktlab.frontends.program import Program
from kktlab.model import Statement

INF = np.inf


def program(cost, terms, limits, lower=(-INF, -INF, 0), upper=(INF,) * 3, **details):
    """One row over x, y and t. A term is keyed by its variables, as "x" or "xy"."""

    def entries(degree):
        own = {key: value for key, value in terms.items() if len(key) == degree}
        places = np.array([[0, *map("xyt".index, key)] for key in own], dtype=int)
        return *places.reshape(-1, degree + 1).T, np.array(list(own.values()), dtype=float)

    cost, lower, upper, low, high = (
        np.array(each, dtype=float, ndmin=1) for each in (cost, lower, upper, *limits)
    )
    return Program(
        "xyt", cost, lower, upper, ["r"], entries(1), low, high, row_products=entries(2), **details
    )


def problem(*arguments, **details):
    return kktlab.Problem.from_statement(Statement(program(*arguments, **details).build))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("cost", "terms", "limit", "lower", "upper", "value"),
    [
        ((3, 4, 0), {"xx": 1, "yy": 1}, 4, (-INF, -INF, 0), (INF,) * 3, -10),
        ((1, 1, 0), {"xx": 1, "xy": 1, "yy": 1}, 3, (-INF, -INF, 0), (INF,) * 3, -2),
        ((0, 0, 1), {"xx": 2, "yy": 2, "tt": -2}, 0, (3, 4, 0), (INF,) * 3, 5),
        ((0, 0, -1), {"xx": 1, "yy": 4, "tt": -1}, 0, (3, 2, -INF), (INF, INF, 0), 5),
        ((0, 0, 1), {"xx": 1, "xy": 1, "yy": 1, "tt": -3}, 0, (2, 2, 0), (INF,) * 3, 2),
        ((0, 0, 1), {"xx": 1, "x": -2, "tt": -1}, -10, (-INF, 0, 0), (INF,) * 3, 3),
        ((0, 1, 1), {"xx": 1, "yt": -2}, 0, (2, 0, 0), (INF,) * 3, 2 * math.sqrt(2)),
        ((0, 1, 4), {"yt": -1}, -1, (0, 0, 0), (INF,) * 3, 4),
    ],
)
def test_convex_rows_and_cones(sign, cost, terms, limit, lower, upper, value):
    limits = (-INF, limit) if sign > 0 else (-limit, INF)
    stated = problem(cost, {key: sign * each for key, each in terms.items()}, limits, lower, upper)
    certificate = kktlab.verify(stated, kktlab.solve(stated))
    assert certificate.verdict == "optimal"
    assert certificate.objective == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize(
    ("terms", "limits", "lower"),
    [
        ({"xx": 1, "tt": -1}, (-INF, 0), (0, 0, -1)),
        ({"xx": 1, "tt": -1}, (-INF, 1), (0, 0, 0)),
        ({"xx": 1, "tt": -1}, (0, 0), (0, 0, 0)),
        ({"xx": 1, "tt": -1, "y": 1}, (-INF, 0), (0, 0, 0)),
        ({"xx": 1, "yy": -1, "tt": -1}, (-INF, 0), (0, 0, 0)),
        ({"xx": 1, "yt": 1}, (-INF, 0), (0, 0, 0)),
        ({"xx": 1, "yt": -1}, (-INF, 0), (0, -1, 0)),
        ({"xx": 1}, (1, INF), (-INF, 0, 0)),
        ({"xx": 1}, (1, 2), (0, 0, 0)),
    ],
)
def test_other_rows_are_not_taken_to_be_convex(terms, limits, lower):
    assert not problem((1, 1, 1), terms, limits, lower).form.convex


@pytest.mark.parametrize(("dual", "is_right"), [(-0.1, True), (-0.2, False)])
def test_the_multiplier_of_a_cone_is_taken_as_the_solver_states_it(dual, is_right):
    # At (3, 4, 5), the gradient (0, 0, 1) is -0.1 (6, 8, -10) + (0.6, 0.8, 0).
    arguments = (0, 0, 1), {"xx": 1, "yy": 1, "tt": -1}, (-INF, 0), (3, 4, 0)
    answer = program(*arguments).solution(
        np.array([3.0, 4, 5]), np.array([dual]), np.array([0.6, 0.8, 0])
    )
    certificate = kktlab.verify(problem(*arguments), answer, prove=True)
    assert certificate.proved and certificate.multipliers_ok is is_right


def test_a_maximum_with_products_and_a_constant():
    # 7 + 2x - x^2 is 8 at x = 1. The two halves of x^2 add up.
    products = np.zeros(2, dtype=int), np.zeros(2, dtype=int), np.full(2, -0.5)
    stated = problem((2, 0, 0), {"x": 1}, (0, 1e30), constant=7, maximize=True, products=products)
    certificate = kktlab.verify(stated, [1, 0, 0], prove=True)
    assert certificate.proved and certificate.objective == 8 and certificate.ok


@pytest.mark.parametrize(("limits", "upper"), [((2, 1), INF), ((0, 1), -1)])
def test_crossed_limits_are_infeasible(limits, upper):
    stated = problem((1, 0, 0), {"x": 1}, limits, upper=(INF, INF, upper))
    assert kktlab.verify(stated, kktlab.Solution(status="infeasible")).ok
