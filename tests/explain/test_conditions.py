"""The five conditions, the supplied multipliers, and the rest of what a certificate reports."""

import pickle
from dataclasses import FrozenInstanceError, fields, replace

import numpy as np
import pytest
from tiny_forms import (
    INF,
    NAN,
    QUIET,
    apply,
    box,
    checker_for,
    close,
    demand,
    disc,
    dual,
    floor,
    hill,
    on_floor,
    parabola,
    start,
)

from kktlab.certify import Proof
from kktlab.certify.floating.multipliers import are_unconfirmed, is_kkt
from kktlab.explain.assess import assess
from kktlab.explain.conditions import pointwise
from kktlab.functions import Hinge, NegLog, Norm, Power, Quadratic, Square
from kktlab.model import Affine, Builder, Finding, add_cone

pytestmark = QUIET
UNITS = [1e-9, 1.0, 1e9]
ON_DISC = dual([1, -0.6, -0.8], [0.6, 0.8])


def entries(found):
    return [(entry.name, close(entry.value)) for entry in found]


def measured(name, form, claim, local=None, **details):
    condition = pointwise(checker_for(form, claim, local=local, **details))[name]
    return condition.ok, close(condition.residual), entries(condition.worst)


def failed(result):
    return {name for name, condition in result.conditions.items() if not condition.ok}


def floors():
    """min x0 + ... + x4 over x >= 1."""
    builder = Builder()
    x = builder.variable("x", (5,))
    builder.inequality("floor", 1.0 - x)
    return builder.finish(x.sum())


def test_a_condition_that_was_not_checked_has_not_passed():
    for name in ("stationarity", "dual_feasibility", "complementary_slackness"):
        assert measured(name, floor(), [2]) == (False, NAN, [])
    assert measured("primal_feasibility", floor(), None, dual([3])) == (False, NAN, [])


def test_an_exact_answer_has_no_residuals():
    for name in pointwise(checker_for(demand())):
        assert measured(name, demand(), [2, 2], dual([4], [4, 4])) == (True, 0, [])


def test_primal_feasibility_lists_the_three_worst_rows():
    worst = [("floor[3]", 4), ("floor[0]", 3), ("floor[4]", 0.5)]
    assert measured("primal_feasibility", floors(), [-2, 9, 0.75, -3, 0.5]) == (False, 4, worst)


def test_a_row_within_tol_is_listed_only_if_none_is_broken():
    name, slight = "primal_feasibility", 2.0**-30
    found = measured(name, floors(), [9, 1 - slight, 1, 1, 1])
    assert found == (True, slight, [("floor[1]", slight)])
    assert measured(name, floors(), [9, 1 - slight, 0, 1, 1]) == (False, 1, [("floor[2]", 1)])
    assert measured(name, floors(), [9] * 5) == (True, 0, [])


def test_primal_feasibility_names_structures_and_poles():
    found = measured("primal_feasibility", floor(), [2], misfits={"x": 0.5, "y": 1e-6})
    assert found == (False, 0.5, [("x", 0.5)])
    builder, x = start("x")
    form = builder.finish(apply(builder, NegLog(), x, name="barrier"))
    assert measured("primal_feasibility", form, [0]) == (False, 0, [("domain of barrier", INF)])


@pytest.mark.parametrize(("wrong", "holds"), [(1e-4, True), (0.1, False)])
def test_dual_feasibility_is_the_part_with_the_wrong_sign(wrong, holds):
    rows = [1, 1, -wrong, 1, 1]
    found = measured("dual_feasibility", floors(), [1] * 5, dual(rows), multipliers={"floor": rows})
    assert found == (holds, wrong, [("floor[2]", -wrong)])


@pytest.mark.parametrize(("wrong", "holds"), [(1e-7, True), (1e-5, False)])
def test_at_zero_a_wrong_sign_is_measured_against_the_constants(wrong, holds):
    builder, x = start("x")
    builder.inequality("idle", x - 5.0)
    form = builder.finish(apply(builder, Square(), x - 3.0))
    local, supplied = dual([-wrong], [0]), {"idle": -wrong}
    assert measured("dual_feasibility", form, [3], local, multipliers=supplied)[0] == holds


def test_dual_feasibility_of_a_cone_is_the_distance_from_its_dual():
    local, supplied = dual([1, -0.6, -0.8], [1.8, 2.4]), {"cone": [1, -1.8, -2.4]}
    found = measured("dual_feasibility", disc(), [5, 3, 4], local, multipliers=supplied)
    assert found == (False, 2, [("cone", 2)])


@pytest.mark.parametrize(("pull", "holds"), [(1, True), (3, False)])
def test_a_function_beside_a_cone_has_no_supplied_multiplier(pull, holds):
    builder, t, x = start("t x")
    add_cone(builder, "cone", "soc", Affine.stack([t, x]))
    form = builder.finish(t + apply(builder, Norm(), x - 1.0))
    local = dual([1], [[1], [-1]])
    evidence = {"points": [[0, 0]], "repaired": local, "multipliers": {"cone": [1, -pull]}}
    assert measured("dual_feasibility", form, [1, 1], local, **evidence)[:2] == (holds, pull - 1)
    assert assess(checker_for(form, [1, 1], **evidence)).multipliers_ok == holds


@pytest.mark.parametrize(("supplied", "holds"), [({"cone": [1, -0.6, -0.8]}, True), ({}, False)])
def test_the_gap_inside_a_supplied_cone_is_slackness_and_not_stationarity(supplied, holds):
    assert measured("stationarity", disc(), [5, 4, 3], ON_DISC, multipliers=supplied)[0] == holds


@pytest.mark.parametrize(("slack", "holds"), [(2.0**-19, True), (2.0**-18, False)])
def test_complementary_slackness_may_cost_tol_in_all(slack, holds):
    found = measured(
        "complementary_slackness", floors(), [1, 1 + slack, 1, 1, 1], dual([1, 2, 1, 1, 1])
    )
    assert found == (holds, 2 * slack, [("floor[1]", 2 * slack)])


def test_a_cost_of_exactly_the_allowance_is_within_it():
    assert measured("complementary_slackness", floor(), [4], dual([3]), atol=6.0)[0]
    assert measured("stationarity", floor(), [2], dual([1]), tol=0.5, atol=0.0)[0]
    assert measured("stationarity", floor(), [2], dual([0]), atol=12.0)[0]
    assert measured("primal_feasibility", floor(limit=3.0), [1], tol=0.5)[0]
    checker = on_floor([2], atol=6.0)
    assert checker.accepts(6.0, 6.0)
    assert not checker.refuses(12.0, 6.0, 6.0)


def test_slack_and_violation_do_not_cancel():
    found = measured("complementary_slackness", floors(), [4, -1, 0, 1, 1], dual([1] * 5))
    assert found == (False, 3, [("floor[0]", 3), ("floor[1]", -2), ("floor[2]", -1)])
    assert measured("complementary_slackness", floor(), [1], dual([3]))[:2] == (False, 3)


def test_slackness_is_at_the_limit_that_the_multiplier_presses_on():
    assert measured("complementary_slackness", box(), [3], dual([-3]))[:2] == (False, 3)
    assert measured("complementary_slackness", box(), [3], dual([3]))[:2] == (False, 6)


def test_a_cones_slackness_is_an_inner_product_and_an_equation_has_none():
    # <(1, -0.6, -0.8), (7, 4, 3)>
    found = measured("complementary_slackness", disc(), [7, 4, 3], ON_DISC)
    assert found == (False, 2.2, [("cone", 2.2)])


def test_a_power_cones_slackness_takes_both_of_its_functions():
    builder, x, y, z = start("x y z")
    add_cone(builder, "cone", "power", Affine.stack([x, y, z]), power=np.array([[0.5, 0.5]]))
    form, local = builder.finish(x + y - z * 0.5), dual([0, 0, 2], [-0.5, -0.5], [0.25])
    # <(1, 1, -0.5), (1, 9, 2)>
    assert measured("complementary_slackness", form, [1, 9, 2], local)[:2] == (False, 9)


def test_a_cone_of_one_entry_is_an_inequality():
    builder, x = start("x")
    add_cone(builder, "cone", "soc", x - 1.0)
    assert measured("complementary_slackness", builder.finish(x), [3], dual([1]))[:2] == (False, 2)


def test_stationarity_is_the_gradient_of_the_lagrangian():
    found = measured("stationarity", floors(), [1] * 5, dual([1, 4, 0.5, 1, -1]))
    assert found == (False, 3, [("x[1]", -3), ("x[4]", 2), ("x[2]", 0.5)])


@pytest.mark.parametrize(("error", "holds"), [(1.9e-6, True), (2.1e-6, False)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_flat_gradient_may_be_tol_of_its_terms(error, holds, sign):
    assert measured("stationarity", floor(), [2], dual([3 + 3 * error * sign]))[0] == holds


@pytest.mark.parametrize(("cost", "holds"), [(1e-6, True), (4e-6, False), (-4e-6, False)])
def test_or_cost_tol_over_the_size_of_its_variable(cost, holds):
    # At x = 2 the size of x is 4, and the objective is 10.
    found = measured("stationarity", floor(cost, const=10.0), [2], dual([0]))
    assert found == (holds, abs(cost), [("x", cost)])


@pytest.mark.parametrize("weight", UNITS)
@pytest.mark.parametrize(("miss", "holds"), [(2.2e-3, True), (2.3e-3, False), (-2.3e-3, False)])
@pytest.mark.parametrize("function", [Square(), Quadratic(np.array([[2.0]]), True)])
def test_a_curved_gradient_costs_its_square(weight, miss, holds, function):
    # (10 x)^2 + 5 is above its least by miss^2, against 5e-6.
    builder, x = start("x")
    form = builder.finish((apply(builder, function, x * 10.0 - 30.0) + 5.0) * weight)
    local = dual([], [miss if function.by_tangent else 2 * miss])
    ok, residual, worst = measured("stationarity", form, [3 + miss / 10], local)
    assert (ok, residual, worst[0]) == (holds, 20 * abs(miss) * weight, ("x", 20 * miss * weight))


@pytest.mark.parametrize(("x", "holds"), [(3 + 2.0**-18, True), (3 + 2.0**-17, False)])
def test_a_subgradient_taken_off_its_kink_costs_its_fenchel_gap(x, holds):
    builder, variable = start("x")
    form = builder.finish(apply(builder, Hinge(), variable - 3.0, name="miss") + 5.0)
    found = measured("stationarity", form, [x], dual([], [0]))
    assert found == (holds, 0, [] if holds else [("miss", x - 3)])


def test_stationarity_ranks_by_cost_and_not_by_residual():
    builder, x, y, z = start("x y z")
    builder.inequality("floor", 1.0 - z)
    squares = apply(builder, Square(), x * 100.0 - 100.0, y - 1.0, name="squares")
    form = builder.finish(squares + apply(builder, Hinge(), z, name="size"))
    # The gaps are 0.25 for x, 1 for y and 0.5 * 1.5 for the kink.
    found = measured("stationarity", form, [1.005, 2, 1.5], dual([0.5], [1, 2], [0.5]))
    assert found == (False, 100, [("y", 2), ("size", 0.75), ("x", 100)])


def test_an_entry_that_is_rounding_costs_nothing_beside_one_that_is_not():
    builder, x, y = start("x y")
    builder.inequality("floor", 2.0 - y)
    form = builder.finish(apply(builder, Square(), x - 3.0) + y)
    assert measured("stationarity", form, [3.001, 2], dual([1 + 1.9e-6], [0.002]))[0]


def test_a_concave_function_costs_as_a_convex_one_does():
    builder, x = start("x")
    form = builder.finish(5.0 - apply(builder, Square(), x - 3.0), convex=False)
    for slope in (0, 2):
        assert not measured("stationarity", form, [4], dual([], [slope]))[0]


def test_a_gradient_of_nan_fails():
    assert measured("stationarity", floor(), [2], dual([NAN]))[:2] == (False, NAN)


def test_a_condition_is_plain_data_once_pickled():
    condition = pointwise(checker_for(floor(), [1]))["primal_feasibility"]
    assert vars(pickle.loads(pickle.dumps(condition))) == vars(condition.judged())


# --------------------------------------------------------- supplied multipliers


@pytest.mark.parametrize("scale", UNITS)
@pytest.mark.parametrize("cost", UNITS)
@pytest.mark.parametrize(
    ("factor", "holds"),
    [(1, True), (1.0029, True), (0.9971, True), (1.0031, False), (0.9969, False), (-1, False)],
)
def test_a_multiplier_may_be_repaired_by_three_roots_of_tol(scale, cost, factor, holds):
    right = dual([cost / scale])
    evidence = {"points": [[2]], "repaired": right, "multipliers": {"floor": right.rows * factor}}
    result = assess(checker_for(floor(cost, scale=scale), [2], **evidence))
    assert (result.verdict, result.multipliers_ok, result.ok) == ("optimal", holds, holds)


def test_the_share_is_of_the_smaller_multiplier_whatever_its_sign():
    for supplied, holds in ((-3.8, True), (-4.2, False), (-2.4, True), (-2.2, False)):
        evidence = {"points": [[2]], "repaired": dual([-3]), "multipliers": {"box": supplied}}
        assert assess(checker_for(box(), [2], tol=0.01, **evidence)).multipliers_ok == holds


@pytest.mark.parametrize(("supplied", "holds"), [(2e-7, True), (1e-6, False), (NAN, False)])
def test_a_multiplier_that_should_be_zero_may_cost_tol(supplied, holds):
    builder, x = start("x")
    builder.inequality("idle", x - 4.0)  # its terms are about 10
    form = builder.finish(apply(builder, Square(), x - 3.0) + 5.0)
    evidence = {"points": [[3]], "repaired": dual([0], [0]), "multipliers": {"idle": supplied}}
    assert assess(checker_for(form, [3], **evidence)).multipliers_ok == holds


def test_multipliers_are_not_judged_unless_they_and_a_point_were_supplied():
    assert assess(on_floor([2], repaired=dual([3]))).multipliers_ok is None
    assert assess(on_floor("unbounded", multipliers={"floor": 3})).multipliers_ok is None


@pytest.mark.parametrize("repaired", [None, dual([2.9]), dual([NAN])])
def test_multipliers_fail_without_a_bound_of_their_own(repaired):
    result = assess(on_floor([2], multipliers={"floor": 2.9}, repaired=repaired, local=dual([2.9])))
    assert (result.verdict, result.multipliers_ok, result.ok) == ("optimal", False, False)
    assert failed(result) == {"stationarity", "duality_gap"}
    assert result.conditions.duality_gap.residual == INF
    assert (result.gap, result.solution.dual["floor"]) == (close(0, abs=1e-12), 3)


@pytest.mark.parametrize(("multiplier", "holds"), [(3.997, True), (3.995, False)])
def test_multipliers_must_bound_the_optimum_within_tol(multiplier, holds):
    repaired, gap = dual([multiplier], [multiplier] * 2), (4 - multiplier) ** 2 / 2
    evidence = {"points": [[2, 2]], "duals": [dual([4], [4, 4])], "repaired": repaired}
    result = assess(checker_for(demand(), [2, 2], multipliers={"demand": multiplier}, **evidence))
    assert (result.verdict, result.multipliers_ok) == ("optimal", holds)
    assert result.solution.dual["demand"] == (multiplier if holds else 4)
    assert holds or result.conditions.duality_gap.residual == close(gap, rel=1e-6)


def test_the_gap_at_wrong_multipliers_is_positive_under_maximisation():
    evidence = {"points": [[5]], "duals": [dual([3])], "multipliers": {"box": 1}}
    result = assess(checker_for(box(maximize=True), [5], **evidence))
    assert result.conditions.duality_gap.residual == INF


def test_multipliers_that_needed_a_large_repair_show_no_gap():
    result = assess(on_floor([2], multipliers={"floor": 1}, repaired=dual([3])))
    assert result.conditions.duality_gap.residual == INF


@pytest.mark.parametrize(
    ("x", "witness", "holds"),
    [(3, 2, True), (3, 3, False), (2, 3, False), (1, 2, True), (1, 3, False)],
)
def test_right_multipliers_need_a_good_witness_but_not_a_good_claim(x, witness, holds):
    checker = on_floor([x], points=[[witness]], multipliers={"floor": 3}, repaired=dual([3]))
    assert assess(checker).multipliers_ok == holds


def test_an_optimal_claim_stands_for_the_optimal_value():
    # The bound and the witness are each 0.75 tol from the claim, and so 1.5 tol apart.
    multiplier = 4 - 12e-6**0.5
    evidence = {"points": [[2, 2 + 1.5e-6]], "repaired": dual([multiplier], [multiplier] * 2)}
    assert assess(checker_for(demand(), [2, 2], multipliers={"demand": multiplier}, **evidence))


def test_a_repair_that_is_already_a_bound_is_not_evaluated_twice():
    weak, strong = dual([2], [2, 2]), dual([4], [4, 4])
    checker = checker_for(demand(), duals=[weak, strong], repaired=strong)
    assert checker.bounds[1:] == [checker.repaired]


@pytest.mark.parametrize(
    ("supplied", "holds"),
    [
        ({"cone": [1, -0.6, -0.8]}, True),
        ({"fixed": [-0.6, -0.8]}, True),
        ({"fixed": [-0.6, -0.7]}, False),
        ({"cone": [1, -0.6, -0.805]}, True),
        ({"cone": [1, -0.6, -0.815]}, False),
        ({"cone": [1, 0.6, 0.8]}, False),
        ({"cone": [1.1, -0.6, -0.8]}, False),
    ],
)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_every_entry_of_a_cones_multiplier_counts(supplied, holds, unit):
    builder, t, x, y = start("t x y")
    add_cone(builder, "cone", "soc", Affine.stack([t, x, y]))
    builder.equality("fixed", Affine.stack([x - 3 * unit, y - 4 * unit]))
    point = np.array([5 + 1e-12, 3, 4]) * unit
    checker = checker_for(
        builder.finish(t), point, points=[point], repaired=ON_DISC, multipliers=supplied
    )
    result = assess(checker)
    assert (result.verdict, result.multipliers_ok) == ("optimal", holds)
    assert result.solution.dual["cone"] == close([1, -0.6, -0.8])


def test_a_cones_domain_is_part_of_its_multiplier():
    # min 2 t + 5 u + 1 over a rotated cone: its multiplier is the cost, (2, 5, 0).
    builder, t, u, x = start("t u x")
    add_cone(builder, "cone", "rotated", Affine.stack([t, u, x]))
    form = builder.finish(t * 2.0 + u * 5.0 + 1.0)
    for supplied, repaired, holds in (
        ([2, 0, 0], dual([5, 1], [0, 0]), False),
        ([2, 5, 0], dual([0, 1], [0, -5]), True),
    ):
        evidence = {"points": [[0, 0, 0]], "repaired": repaired, "multipliers": {"cone": supplied}}
        result = assess(checker_for(form, [0, 0, 0], **evidence))
        assert (result.verdict, result.multipliers_ok) == ("optimal", holds)


@pytest.mark.parametrize(("multiplier", "holds"), [(4, True), (3, False)])
def test_without_convexity_multipliers_must_make_a_kkt_point(multiplier, holds):
    evidence = {"local": dual([4], [4]), "repaired": dual([multiplier], [4])}
    result = assess(checker_for(hill(), [2], multipliers={"box": multiplier}, **evidence))
    assert (result.verdict, result.multipliers_ok) == ("kkt_point", holds)
    assert failed(result) == ({"duality_gap"} if holds else {"duality_gap", "stationarity"})


# ---------------------------------------------------- the conditions in a certificate


def test_a_certificate_that_is_ok_shows_no_failed_condition():
    result = assess(on_floor([2], local=dual([1])))
    assert (result.ok, failed(result), result.conditions.stationarity.residual) == (True, set(), 2)


def test_a_refusal_shows_the_condition_that_fails():
    assert failed(assess(on_floor([3], local=dual([3])))) == {
        "complementary_slackness",
        "duality_gap",
    }
    assert failed(assess(on_floor([3], local=dual([0])))) == {"stationarity", "duality_gap"}
    beaten = assess(on_floor([2 - 3e-6], local=dual([3])))
    assert {"primal_feasibility", "duality_gap"} <= failed(beaten)


@pytest.mark.parametrize(
    ("evidence", "blamed"),
    [
        ({}, set()),
        ({"points": [[1e9]]}, {"stationarity"}),
        ({"points": [[2]], "direction": [1]}, {"stationarity"}),
    ],
)
def test_where_a_better_point_belies_the_residuals_stationarity_is_blamed(evidence, blamed):
    checker = checker_for(floor(-1e-9, const=10.0), [2], local=dual([0]), **evidence)
    assert failed(assess(checker)) == {"duality_gap", *blamed}


def test_the_conditions_are_a_mapping():
    conditions = assess(on_floor([2])).conditions
    assert (len(conditions), conditions["duality_gap"]) == (5, conditions.duality_gap)
    assert "items" not in conditions


def test_the_gap_is_split_by_constraint_and_term():
    result = assess(checker_for(demand(), [1, 5], duals=[dual([2], [2, 2])]))
    assert (result.gap, result.conditions.duality_gap.residual) == close((20, 20))
    assert entries(result.gap_sources) == [("cost", 16), ("demand", 4)]
    assert result.conditions.duality_gap.worst == result.gap_sources


def test_the_six_largest_sources_are_kept_and_terms_of_one_name_add_up():
    builder = Builder()
    x = builder.variable("x", (3,))
    builder.inequality("floor", 1.0 - x)
    uses = [(Square(), "a", 1.0), (Square(), "b", 2.0), (Hinge(), "a", 10.0), (Hinge(), "c", 0.5)]
    uses += [(Hinge(), "d", 0.25)]
    terms = [builder.apply(f, Affine.constant(u), name=name) for f, name, u in uses]
    form = builder.finish(x.sum() + Affine.total(terms))
    bound = dual([1, 1, 1], np.zeros((2, 1)), np.zeros((3, 1)))
    sources = assess(checker_for(form, [4, -6, 3], duals=[bound])).gap_sources
    expected = [("a", 11), ("floor[1]", -7), ("b", 4), ("floor[0]", 3), ("floor[2]", 2), ("c", 0.5)]
    assert entries(sources) == expected


def test_the_better_point_is_called_optimal_only_if_it_is():
    best = assess(on_floor([3], solver="theirs"))
    assert (best.solution.primal["x"], best.solution.solver, best.better.solver) == (
        3,
        "theirs",
        "",
    )
    assert (best.better.status, best.better.value) == ("optimal", 6)
    assert (dict(best.better.primal), dict(best.better.dual)) == ({"x": 2}, {"floor": 3})
    better = assess(on_floor([3], points=[[2.5]])).better
    assert (better.status, better.value, len(better.dual)) == ("feasible", 7.5, 0)
    assert assess(on_floor([2])).better is assess(on_floor([3], points=[])).better is None


def test_a_worse_point_is_shown_only_in_place_of_one_that_is_not_feasible():
    assert assess(on_floor([3], points=[[4]])).better is None
    assert assess(on_floor([1], points=[[4]])).better.value == 12
    assert assess(on_floor("infeasible", points=[[4]])).better.value == 12


def test_a_small_objective_is_not_measured_as_zero_once_a_bound_rules_that_out():
    form, name = floor(1.0, const=1e-8 - 2), "complementary_slackness"
    assert measured(name, form, [2 + 1e-6], dual([1]))[0]
    assert not measured(name, form, [2 + 1e-6], dual([1]), duals=[dual([1])])[0]
    assert measured(name, floor(1.0, const=-2.0), [2 + 1e-6], dual([1]), duals=[dual([1])])[0]


def test_a_claim_is_not_better_than_itself():
    checker = on_floor([3], points=[])
    checker.offer_point(checker.claimed.z)
    assert assess(checker).better is None


def test_without_a_bound_the_local_multipliers_are_shown():
    result = assess(checker_for(demand(), [2, 2], local=dual([3], [4, 4])))
    assert (result.solution.dual["demand"], result.solution.slopes[0].tolist()) == (3, [[4, 4]])
    assert np.isnan(assess(checker_for(demand(), [2, 2])).constraints["demand"].shadow_price).all()


def test_findings_and_notes_are_passed_on():
    builder, x = start("x")
    builder.notes.append("Read as a minimum.")
    given = Finding("cause", "Why.")
    result = assess(checker_for(builder.finish(x), [1]), [given], "Title")
    assert result.findings == (given, Finding("note", "Read as a minimum."))
    assert (result.title, result.proved, result.conflict) == ("Title", False, ())


@pytest.mark.parametrize(
    ("form", "x", "multiplier", "name", "price"),
    [
        (floor(), 2, 3, "floor", -3),  # 2 - x <= 1 would save 3
        (box(), 2, -3, "box", 3),
        (box(maximize=True), 5, 3, "box", 3),
        (box(-3.0, maximize=True), 2, -3, "box", -3),
    ],
)
def test_a_shadow_price_is_the_objectives_change_per_unit(form, x, multiplier, name, price):
    result = assess(checker_for(form, [x], points=[[x]], duals=[dual([multiplier])]))
    assert result.constraints[name].shadow_price.tolist() == [price]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_row_is_active_if_it_is_nearer_its_limit_than_its_multiplier_is_to_zero(unit, sign):
    # Each row's terms are 3, and the objective is 10.
    slack = np.array([-1, 2e-6, 1e-5, 1e-4, 1e-4, 2e-3, 4e-3])
    multipliers = np.array([0, 0, 0, 2e-4, 5e-5, 1, 1])
    builder = Builder()
    x = builder.variable("x", (7,))
    builder.between("floor", (1.0 - x) * (unit * sign), *sorted([0, -sign * INF]))
    form = builder.finish(Affine.constant(10.0))
    checker = checker_for(form, 1 + slack, local=dual(multipliers * sign / unit))
    state = assess(checker).constraints["floor"]
    assert state.active.tolist() == [1, 1, 0, 1, 0, 1, 0]
    assert state.violated.tolist() == [1, 0, 0, 0, 0, 0, 0]
    assert state.slack == close(slack * unit)


def test_a_zero_slack_or_price_has_no_minus_sign():
    state = assess(checker_for(floor(0.0), [2], local=dual([0]))).constraints["floor"]
    assert not np.signbit([state.slack, state.shadow_price]).any()


def test_domains_are_not_listed_as_constraints():
    builder, x = start("x")
    builder.inequality("ceiling", x - 1.0)
    form = builder.finish(apply(builder, NegLog(), x))
    assert list(assess(checker_for(form, [1])).constraints) == ["ceiling"]


def test_a_certificate_cannot_be_changed():
    result = assess(checker_for(floor(), [1]), [Finding("cause", "Why.")])
    state, condition = result.constraints["floor"], result.conditions.primal_feasibility
    parts = [result.conditions, condition, condition.worst[0], result.findings[0], state]
    for part in (result, result.record, result.record.evidence, Proof(floor()), *parts):
        with pytest.raises(FrozenInstanceError):
            setattr(part, fields(part)[0].name, None)
    with pytest.raises(ValueError, match="read-only"):
        state.slack[0] = 0


def test_results_that_hold_arrays_are_equal_only_to_themselves():
    form = floors()
    first, second = (assess(checker_for(form, [1] * 5, points=[[1] * 5])) for _ in range(2))
    for part in (lambda result: result.record.evidence, lambda result: result.constraints["floor"]):
        assert part(first) != part(second)
    assert Proof(form, np.ones(5)) != Proof(form, np.ones(5))
    assert first.record != replace(first.record)
    assert len({first, second}) == 2
    assert "Record" not in repr(first)


def test_the_record_gives_the_same_verdict_again():
    first = assess(checker_for(parabola(), [4], points=[[3]], duals=[dual([], [0])]))
    checker = checker_for(first.record.form, first.record.claim.point)
    checker.offer(first.record.evidence)
    again = assess(checker)
    assert (again.verdict, again.lower, again.upper) == ("suboptimal", first.lower, first.upper)


@pytest.mark.parametrize("weight", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize(
    ("x", "pull", "holds"),
    [(1, 1e-3, True), (1, 2e-3, False), (0, 1e-3, False), (1e-7, 1e-3, False)],
)
def test_a_norm_curves_across_its_slope_but_not_at_its_kink(weight, x, pull, holds):
    # Away from zero the curvature across is 1 / |x|, so the pull gains pull^2 / 2, against 1e-6.
    builder, along, across = start("x y")
    builder.between("range", across, -1.0, 1.0)
    length = apply(builder, Norm(), along, across)
    form = builder.finish((length - along + across * pull + 1.0) * weight)
    assert measured("stationarity", form, [x, 0], dual([0], [1, 0]))[0] == holds


@pytest.mark.parametrize("weight", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize(("pull", "holds"), [(1e-2, True), (2e-2, False)])
def test_an_infinite_curvature_counts_as_it_is_where_it_has_cost_the_allowance(weight, pull, holds):
    # |x|^1.5 is 1e-6 at 1e-4, where it curves by 75: the pull gains pull^2 / 150.
    builder, x = start("x")
    builder.between("range", x, -1.0, 1.0)
    form = builder.finish((apply(builder, Power(1.5), x) + x * pull + 1.0) * weight)
    assert measured("stationarity", form, [0], dual([0], [0]))[0] == holds


@pytest.mark.parametrize(("given", "holds"), [(1e-3, True), (2e-3, False)])
def test_at_an_optimum_of_zero_a_repair_is_measured_against_the_objectives_size(given, holds):
    # The row's size is 2, and the objective's is 1.
    builder, x = start("x")
    builder.inequality("ceiling", x - 1.0)
    evidence = {"points": [[0]], "duals": [zero := dual([0])], "repaired": zero}
    checker = checker_for(builder.finish(x * 0.0), [0], multipliers={"ceiling": given}, **evidence)
    assert assess(checker).multipliers_ok == holds


@pytest.mark.parametrize("unit", [1e-3, 1e3])
@pytest.mark.parametrize(("pull", "holds"), [(0.19, True), (0.21, False)])
def test_a_steep_tangent_is_charged_over_ten_tolerances_of_its_argument(unit, pull, holds):
    # The tangent 1e-12 sizes away cancels the pull, which is charged 1e-5 pull / 2 against 1e-6.
    builder, x = start("x")
    builder.between("range", x, -unit, unit)
    steep = Quadratic(np.array([[pull * 1e12 / unit**2]]), False)
    form = builder.finish(apply(builder, steep, x) - x * (pull / unit) + 1.0, convex=False)
    checker = checker_for(form, [0], local=dual([0], [1e-12 * unit]))
    checker.sizes = np.array([unit, 1.0])
    assert is_kkt(checker, checker.at_claim) == holds


def test_time_running_out_leaves_only_an_optimal_points_multipliers_open():
    late = [Finding("time_limit", "")]
    assert assess(on_floor([2], multipliers={"floor": 1}), late).is_open
    assert not assess(on_floor([2], multipliers={"floor": 1}, value=7.0), late).is_open
    assert not assess(on_floor([3], multipliers={"floor": 1}), late).is_open
    assert not assess(on_floor([2]), late).is_open


def test_multipliers_that_no_small_repair_makes_stationary_are_not_unconfirmed():
    builder, x, y = start("x y")
    builder.inequality("floor", 2.0 - x)
    builder.equality("twice", Affine.stack([y - x] * 2))
    form, huge = builder.finish(x * 3.0), [1e9, -1e9]
    evidence = {"points": [[2, 2]], "duals": [dual([3, 0, 0])]}
    for given, repaired in (([4, *huge], [4, *huge]), ([3, 0, 0], [3, *huge])):
        named = {"floor": given[0], "twice": given[1:]}
        checker = checker_for(form, [2, 2], multipliers=named, repaired=dual(repaired), **evidence)
        assert not assess(checker).ok and not are_unconfirmed(checker)


@pytest.mark.parametrize(("slack", "is_open"), [(0.0, True), (1e-4, True), (0.1, False)])
def test_rounding_is_weighed_over_the_variables_sizes_and_against_the_slackness(slack, is_open):
    # The terms of 2e9 over two sizes of 2 are blurred by 8e-3; the idle row has a slack of 2.
    builder, x, y = start("x y")
    builder.between("floor", x, 0.0, 2.0)
    builder.equality("twice", Affine.stack([y - x] * 2))
    builder.inequality("idle", x - 2.0)
    given = [-3 - slack, 1e9, -1e9, slack]
    named = {"floor": given[0], "twice": given[1:3], "idle": slack}
    evidence = {"points": [[0, 0]], "duals": [dual([-3, 0, 0, 0])], "repaired": dual(given)}
    checker = checker_for(builder.finish(x * 3.0 + 1.0), [0, 0], multipliers=named, **evidence)
    assert are_unconfirmed(checker) == is_open


@pytest.mark.parametrize(
    ("kink", "error", "idle", "is_open"),
    [
        (Norm(), 0.1, 0, True),
        (Norm(), 0.12, 0, False),
        (Norm(), 0.1, 1e-5, False),
        (Hinge(), 0.1, 0, False),
    ],
)
def test_a_slight_shortfall_beside_a_curved_kink_leaves_multipliers_open(
    kink, error, idle, is_open
):
    # At x = 1 the multiplier of x >= 1 is 2, and an error costs error^2 / 4, against 3e-3.
    builder, x, y = start("x y")
    builder.inequality("floor", 1.0 - x)
    builder.inequality("idle", x - 2.0)
    form = builder.finish(apply(builder, Square(), x) + apply(builder, kink, y))
    given = dual([2 + error + idle, idle], [2 + error], [0])
    named = dict(zip(("floor", "idle"), given.rows, strict=True))
    evidence = {"points": [[1, 0]], "duals": [dual([2, 0], [2], [0])], "repaired": given}
    assert are_unconfirmed(checker_for(form, [1, 0], multipliers=named, **evidence)) == is_open


def test_one_kink_whose_subgradient_was_not_supplied_leaves_multipliers_open():
    builder, x, y, u, t = start("x y u t")
    builder.inequality("floor", 1.0 - x)
    add_cone(builder, "cone", "soc", Affine.stack([t, u, u]))
    form = builder.finish(apply(builder, Square(), x) + apply(builder, Norm(), y, y) + t)
    by_kind = {Square: [[2.1]], Norm: np.zeros((2, 2))}
    slopes = [by_kind[type(term.function)] for term in form.terms]
    named = {"floor": 2.1, "cone": [1, 0, 0]}
    checker = checker_for(
        form, [1], multipliers=named, points=[[1]], repaired=dual([2.1, 1], *slopes)
    )
    assert are_unconfirmed(checker)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize(
    ("off", "idle", "is_open"),
    [(1e-8, 0, True), (-1e-8, 0, True), (1e-4, 0, False), (-1e-4, 0, False), (1e-8, 1e-3, False)],
)
def test_multipliers_short_of_their_last_digits_are_unconfirmed(unit, off, idle, is_open):
    builder, x, y = start("x y")
    builder.inequality("floors", Affine.stack([2.0 - x, 2.0 - y]))
    builder.inequality("idle", x - 9.0)
    given = np.array([3 + idle + 1e-8, 3 + off, idle]) * unit
    evidence = {"points": [[2, 2]], "duals": [dual([3 * unit, 3 * unit, 0])]}
    named, form = {"floors": given[:2], "idle": given[2]}, builder.finish((x + y) * (3 * unit))
    checker = checker_for(form, [2, 2], multipliers=named, repaired=dual(given), **evidence)
    assert are_unconfirmed(checker) == is_open


@pytest.mark.parametrize("cost", [1.0, -1.0])
@pytest.mark.parametrize(
    ("floor_price", "pair", "holds"), [(1, 1.002e6, True), (1, 1.004e6, False), (2, 1e6, False)]
)
def test_huge_multipliers_excuse_changes_in_themselves_only(cost, floor_price, pair, holds):
    builder, x, y = start("x y")
    builder.inequality("floor", (1.0 - x) * cost)
    builder.equality("twice", Affine.stack([y - x] * 2))
    found = dual([1, 1e6, -1e6])
    evidence = {"points": [[1, 1]], "duals": [dual([1, 0, 0])], "repaired": found}
    named = {"floor": floor_price, "twice": [pair, -pair]}
    checker = checker_for(builder.finish(x * cost), [1, 1], multipliers=named, **evidence)
    assert assess(checker).multipliers_ok == holds


@pytest.mark.parametrize(("small", "holds"), [(2e-4, True), (-2e-6, True), (-2e-4, False)])
def test_little_of_a_repair_may_go_to_a_wrong_sign(small, holds):
    builder, x = start("x")
    builder.inequality("floor", 1.0 - x)
    builder.inequality("idle", x - 2.0)
    evidence = {"points": [[1]], "duals": [dual([1, 0])], "repaired": dual([1, 0])}
    checker = checker_for(
        builder.finish(x), [1], multipliers={"floor": 1, "idle": small}, **evidence
    )
    assert assess(checker).multipliers_ok == holds


@pytest.mark.parametrize(
    ("better", "verdict"), [(0.5, "kkt_point"), (-1e5, "suboptimal"), (-100, "kkt_point")]
)
def test_a_slight_slope_is_charged_as_far_as_a_better_point(better, verdict):
    builder, x = start("x")
    builder.inequality("ceiling", x - 2.0)
    form = builder.finish(x * 1e-9 + 1.0, convex=False)
    assert assess(checker_for(form, [1], points=[[better]], local=dual([0]))).verdict == verdict


@pytest.mark.parametrize("cost", [1.0, -1.0])
@pytest.mark.parametrize(("idle", "holds"), [(1e-4, True), (1e-2, False)])
def test_a_repair_is_a_share_of_the_multipliers_whatever_the_sign_of_the_cost(cost, idle, holds):
    builder, x = start("x")
    builder.inequality("floor", (1.0 - x) * cost)
    builder.inequality("idle", x - 2.0)
    evidence = {"points": [[1]], "duals": [dual([1, 0])], "repaired": dual([1, 0])}
    named = {"floor": 1, "idle": idle}
    checker = checker_for(builder.finish(x * cost), [1], multipliers=named, **evidence)
    assert assess(checker).ok == holds


def test_a_slight_slope_is_charged_for_the_distance_and_not_the_place():
    # Over the size 600 it costs 7e-7, and over the sum of the two points it would cost twice that.
    builder, x, y = start("x y")
    builder.equality("total", x + y - 2.0**-10)
    form = builder.finish(x * 1.2e-9 + 1.0, convex=False)
    claim, better = ([at, 2.0**-10 - at] for at in (600, 599))
    checker = checker_for(form, claim, points=[better], local=dual([0]))
    assert assess(checker).verdict == "kkt_point"
