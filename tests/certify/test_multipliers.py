"""Supplied multipliers are ok if optimal ones are shown near them, and refuted if none can be."""

import numpy as np
import pytest
from tiny_forms import INF, NAN, QUIET, at, box, checker_for, demand, disc, dual, floor, hill, start

from kktlab.certify import Evidence
from kktlab.certify.floating.multipliers import closes_gap, multipliers_ok, refutes
from kktlab.model import Affine, add_cone

pytestmark = QUIET
UNITS = [1e-9, 1.0, 1e9]


def at_optimum(form, x, right, supplied, **details):
    """The claim `x` is optimal, and so is the dual point `right`."""
    evidence = {"points": [x], "duals": [right], "repaired": right, **details}
    return checker_for(form, x, multipliers=supplied, **evidence)


def are_ok(*arguments, **details):
    return multipliers_ok(at_optimum(*arguments, **details))


@pytest.mark.parametrize("cost", UNITS)
@pytest.mark.parametrize("scale", UNITS)
@pytest.mark.parametrize(
    ("factor", "ok"), [(1.00299, True), (1.00301, False), (0.9971, True), (0.9969, False)]
)
def test_a_multiplier_may_be_off_by_three_roots_of_tol(cost, scale, factor, ok):
    form, right = floor(cost, scale=scale), cost / scale
    assert are_ok(form, [2], dual([right]), {"floor": factor * right}) is ok


@pytest.mark.parametrize("supplied", [0, -3, 1e300])
def test_a_multiplier_that_is_far_off_is_not_ok(supplied):
    assert are_ok(floor(), [2], dual([3]), {"floor": supplied}) is False


def test_there_is_no_answer_without_multipliers_or_without_a_point():
    assert are_ok(floor(), [2], dual([3]), {}) is None
    assert multipliers_ok(checker_for(floor(), "infeasible", multipliers={"floor": 3})) is None


@pytest.mark.parametrize(
    "missing", [{"repaired": None}, {"repaired": dual([3.001])}, {"points": []}]
)
def test_right_multipliers_are_not_ok_without_evidence(missing):
    assert are_ok(floor(), [2], dual([3]), {"floor": 3}, **missing) is False


def test_the_answer_follows_the_evidence():
    checker = at_optimum(floor(), [2], dual([3]), {"floor": 3}, points=[])
    assert multipliers_ok(checker) is False
    checker.offer_point(np.array([2.0]))
    assert multipliers_ok(checker) is True
    checker.offer(Evidence(repaired=dual([3.001])))
    assert multipliers_ok(checker) is False


@pytest.mark.parametrize(
    ("claim", "incumbent", "gap", "ok"),
    [
        (2, 2, 7e-6, True),
        (2, 2, 9e-6, False),
        (2, 2 + 1.5e-6, 4e-6, True),  # the claim stands for the optimal value
        (2 + 1.5e-6, 2, 4e-6, True),
        (1, 2, 9e-6, False),  # one that violates the row does not
    ],
)
def test_multipliers_must_close_the_duality_gap(claim, incumbent, gap, ok):
    price = 4 - np.sqrt(2 * gap)  # worth 8 - gap
    near, supplied = dual([price], [price, price]), {"demand": price}
    checker = at_optimum(demand(), [claim, 2], near, supplied, points=[[incumbent, 2]])
    assert closes_gap(checker, checker.repaired) is ok
    assert not multipliers_ok(checker)  # the slopes are not yet the gradient


@pytest.mark.parametrize(("supplied", "found", "ok"), [(4, 4, True), (3, 4, False), (3, 3, False)])
def test_without_convexity_multipliers_must_be_near_those_of_a_kkt_point(supplied, found, ok):
    assert are_ok(hill(), [2], dual([found], [4]), {"box": supplied}) is ok


# ------------------------------------------------------------ multipliers near zero


def two_floors(cost, second=0.0):
    """min cost x + second y over x >= 2, y >= 1 and x + y <= 9: the multipliers are the costs."""
    builder, x, y = start("x y")
    builder.inequality("floors", Affine.stack([2.0 - x, 1.0 - y]))
    builder.inequality("total", x + y - 9.0)
    return builder.finish(x * cost + y * second)


@pytest.mark.parametrize(("share", "ok"), [(0.9, True), (1.1, False), (-0.9, True), (-1.1, False)])
@pytest.mark.parametrize(("cost", "active", "slack"), [(1e-3, 6e-8, 1.35e-6), (1e6, 1e-4, 1e-4)])
def test_a_multiplier_of_zero_is_measured_by_the_objective(cost, active, slack, share, ok):
    # The objective's size is 1.8 cost. An active row is allowed 100 tol of that over its size, 3,
    # and a slack one 3 sqrt(tol) of it over its variables' size, 4. Neither may exceed 1e-4.
    for supplied in ({"floors": [cost, share * active]}, {"total": share * slack}):
        assert are_ok(two_floors(cost), [2, 1], dual([cost, 0, 0]), supplied) is ok


@pytest.mark.parametrize(("value", "most"), [(-1.0, 9e-8), (1e-6, 9e-8), (0.0, 2.7e-6)])
def test_an_active_row_counts_as_a_slack_one_only_where_the_objective_is_zero(value, most):
    # The objective's size is 0.9, and that of the row y >= 0 is 1000.
    builder, x, y = start("x y")
    builder.inequality("rows", Affine.stack([1e3 - x, -y, y - x]))
    form, right = builder.finish(x * 1e-3 + (value - 1)), dual([1e-3, 0, 0])
    for share, ok in ((0.9, True), (1.1, False)):
        assert are_ok(form, [1e3, 0], right, {"rows": [1e-3, share * most, 0]}) is ok


@pytest.mark.parametrize(("right", "ok"), [(1.1e-4, True), (0.9e-4, False)])
def test_a_multiplier_above_any_violation_cannot_stand_for_one_below(right, ok):
    form, supplied = two_floors(1e6, right), {"floors": [1e6, 1.5e-4]}
    assert are_ok(form, [2, 1], dual([1e6, right, 0]), supplied) is ok


@pytest.mark.parametrize(
    ("supplied", "ok"),
    [({"total": 0}, True), ({"floors": [NAN, 5]}, True), ({"floors": [NAN, 6]}, False)],
)
def test_only_the_multipliers_that_are_given_are_judged(supplied, ok):
    assert are_ok(two_floors(3.0, 5.0), [2, 1], dual([3, 5, 0]), supplied) is ok


@pytest.mark.parametrize(
    ("feas_tol", "ok"),
    [(0.2, True), (0.05, False), (np.r_[NAN, 0.2, 0], True), (np.r_[0.2, NAN, 0.2], False)],
)
def test_a_multiplier_may_be_off_by_the_feas_tol_of_its_row(feas_tol, ok):
    form, supplied = two_floors(3.0, 5.0), {"floors": [3.001, 5.1]}
    assert are_ok(form, [2, 1], dual([3, 5, 0]), supplied, feas_tol=feas_tol) is ok


@pytest.mark.parametrize(
    ("supplied", "is_refuted"), [(-1.1e-4, True), (-0.9e-4, False), (7, False), (NAN, False)]
)
def test_the_wrong_sign_refutes_a_multiplier_that_is_not_negligible(supplied, is_refuted):
    checker = checker_for(two_floors(3.0), [2, 1], multipliers={"total": supplied})
    assert checker.allowed.has_wrong_sign is is_refuted


# ----------------------------------------------------------------------- cones


def exponential():
    """min z over y exp(x / y) <= z, x = 0, y = 1: worth 1, with (-1, -1, 1) on the cone."""
    builder, x, y, z = start("x y z")
    add_cone(builder, "cone", "exp", Affine.stack([x, y, z]))
    builder.equality("fixed", Affine.stack([x, y - 1.0]))
    return builder.finish(z)


def semidefinite():
    """min 9 p + 4 q over [[p - 1, r], [r, q - 1]] PSD: worth 13, with diag(9, 4) on the cone."""
    builder, p, q, r = start("p q r")
    add_cone(builder, "cone", "psd", Affine.stack([p - 1.0, r, r, q - 1.0]))
    return builder.finish(p * 9.0 + q * 4.0)


MARGIN = 1e-9  # by which the points are inside their cones
OPTIMA = {
    disc: ([5 + MARGIN, 3, 4], dual([1, -0.6, -0.8], [0.6, 0.8])),
    exponential: ([0, 1, 1 + MARGIN], dual([0, 0, 1, -1, -1], [1, -1])),
    semidefinite: ([1 + MARGIN, 1 + MARGIN, 0], dual([13], [9 / 13, 0, 0, 4 / 13])),
}


@pytest.mark.parametrize(
    ("problem", "supplied", "ok"),
    [
        (disc, {"cone": [1.002, -0.601, -0.798]}, True),
        (disc, {"cone": [1.004, -0.6, -0.8]}, False),
        (disc, {"cone": [1, -0.6, -0.803]}, False),
        (disc, {"cone": [1, 0.6, 0.8]}, False),
        (disc, {"fixed": [-0.6, -0.8]}, True),
        (disc, {"fixed": [-0.6, -0.7], "cone": [1, -0.6, -0.8]}, False),
        (exponential, {"cone": [-1, -1, 1]}, True),
        (exponential, {"cone": [-1, -1.004, 1]}, False),
        (semidefinite, {"cone": [9.025, 0.017, 0.017, 4]}, True),  # 0.003 sqrt(9 * 4) is 0.018
        (semidefinite, {"cone": [9, 0.019, 0.019, 4]}, False),
        (semidefinite, {"cone": [9, 0, 0, 4.013]}, False),
    ],
)
def test_the_multiplier_of_a_cone_is_judged_entry_by_entry(problem, supplied, ok):
    assert are_ok(problem(), *OPTIMA[problem], supplied) is ok


# ------------------------------------------------------------------ refutations


def is_refuted(checker, x, moves):
    """Whether it pays to go to `x`, and to buy these moves of the constraints at their prices."""
    ways = np.maximum(moves, 0), np.maximum(np.negative(moves), 0)
    return refutes(checker, np.concatenate([at(checker.form, *x), *ways]))


@pytest.mark.parametrize(("form", "sign"), [(floor(), 1), (box(), -1)])
@pytest.mark.parametrize(
    ("price", "pays"), [(2.99, [1]), (2.992, []), (3, []), (3.008, []), (3.01, [-1])]
)
def test_a_wrong_price_is_refuted_by_a_move_that_pays(form, sign, price, pays):
    supplied = {form.constraints[0].name: sign * price}
    checker = at_optimum(form, [2], dual([sign * 3]), supplied)
    assert [move for move in (1, 0, -1) if is_refuted(checker, [2 - move], [sign * move])] == pays


def test_a_refutation_needs_a_bound_and_a_feasible_point():
    unbounded = checker_for(floor(), [2], points=[[2]], multipliers={"floor": 1})
    assert not is_refuted(unbounded, [1], [1])
    loose = at_optimum(floor(), [2], dual([3]), {"floor": 3}, points=[[5]])
    assert not is_refuted(loose, [2], [0])  # it beats the best point known, and not the bound
    checker = at_optimum(floor(), [2], dual([3]), {"floor": 3})
    assert not is_refuted(checker, [0], [1])
    assert not is_refuted(checker, [NAN], [1])
    assert not refutes(checker, np.array([2, -0.5, -0.5]))  # negative moves would earn money


@pytest.mark.parametrize("supplied", [{"floor": -3e3}, {"ceiling": 0}])
def test_what_a_point_gains_by_rounding_refutes_nothing(supplied):
    builder, x = start("x")
    builder.between("floor", x, 2.0, INF)
    builder.inequality("ceiling", x - 9.0)
    checker = at_optimum(builder.finish(x * 3e3), [2], dual([-3e3, 0]), supplied)
    assert not is_refuted(checker, [2 - 3e-14], [0])


@pytest.mark.parametrize(
    ("problem", "right", "wrong", "x", "moves"),
    [
        (disc, [1, -0.6, -0.8], [0.99, -0.6, -0.8], [4, 3, 4], [1 + MARGIN, 0, 0]),
        (disc, [1, -0.6, -0.8], [1.01, -0.6, -0.8], [6, 3, 4], [MARGIN - 1, 0, 0]),
        (disc, [1, -0.6, -0.8], [1, -1, 0], [3 + MARGIN, 3, 4], [0, 0, -4]),
        # The domain z >= 0 moves with the argument.
        (exponential, [-1, -1, 1], [-1, -1, 0.99], [0, 1, -1], [0, 0, 2 + MARGIN]),
        (exponential, [-1, -1, 1], [-1, -1, 1.01], [0, 1, 3], [0, 0, MARGIN - 2]),
        (semidefinite, [9, 0, 0, 4], [8.9, 0, 0, 4], [MARGIN, 1 + MARGIN, 0], [1, 0, 0, 0]),
    ],
)
def test_a_wrong_multiplier_of_a_cone_is_refuted_by_moving_its_arguments(
    problem, right, wrong, x, moves
):
    for supplied in (right, wrong):
        checker = at_optimum(problem(), *OPTIMA[problem], {"cone": supplied})
        assert is_refuted(checker, x, moves) is (supplied is wrong)
