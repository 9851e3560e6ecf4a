"""The five conditions, the supplied multipliers, and the rest of what a certificate reports."""

import pickle
from dataclasses import FrozenInstanceError, fields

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
from kktlab.explain.assess import assess
from kktlab.explain.conditions import pointwise
from kktlab.functions import Hinge, NegLog, Quadratic, Square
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


def floors(unit=1.0):
    """min x0 + ... + x4 over x >= 1."""
    builder = Builder()
    x = builder.variable("x", (5,))
    builder.inequality("floor", (1.0 - x) * unit)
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
    found = measured("primal_feasibility", floor(), [2], misfits={"x": 0.5})  # as a share of x
    assert found == (False, 1, [("x", 1)])
    builder, x = start("x")
    form = builder.finish(apply(builder, NegLog(), x, name="barrier"))
    assert measured("primal_feasibility", form, [0]) == (False, 0, [("domain of barrier", INF)])


@pytest.mark.parametrize(("wrong", "holds"), [(1e-8, True), (0.1, False)])
def test_dual_feasibility_is_the_part_with_the_wrong_sign(wrong, holds):
    rows = [1, 1, -wrong, 1, 1]
    found = measured("dual_feasibility", floors(), [1] * 5, dual(rows), multipliers={"floor": rows})
    assert found == (holds, wrong, [("floor[2]", -wrong)])


def test_dual_feasibility_of_a_cone_is_the_distance_from_its_dual():
    local, supplied = dual([1, -0.6, -0.8], [1.8, 2.4]), {"cone": [1, -1.8, -2.4]}
    found = measured("dual_feasibility", disc(), [5, 3, 4], local, multipliers=supplied)
    assert found == (False, 2, [("cone", 2)])


@pytest.mark.parametrize(("supplied", "holds"), [({"cone": [1, -0.6, -0.8]}, True), ({}, False)])
def test_the_gap_inside_a_supplied_cone_is_slackness_and_not_stationarity(supplied, holds):
    assert measured("stationarity", disc(), [5, 4, 3], ON_DISC, multipliers=supplied)[0] == holds


@pytest.mark.parametrize(("slack", "holds"), [(2.0**-19, True), (2.0**-18, False)])
def test_complementary_slackness_may_cost_tol_in_all(slack, holds):
    found = measured(
        "complementary_slackness", floors(), [1, 1 + slack, 1, 1, 1], dual([1, 2, 1, 1, 1])
    )
    assert found == (holds, 2 * slack, [("floor[1]", 2 * slack)])


def test_slack_and_violation_do_not_cancel():
    found = measured("complementary_slackness", floors(), [4, -1, 0, 1, 1], dual([1] * 5))
    assert found == (False, 3, [("floor[0]", 3), ("floor[1]", -2), ("floor[2]", -1)])
    assert measured("complementary_slackness", floor(), [1], dual([3]))[:2] == (False, 3)


def test_slackness_is_at_the_limit_that_the_multiplier_belongs_to():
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


def test_stationarity_is_the_gradient_of_the_lagrangian():
    found = measured("stationarity", floors(), [1] * 5, dual([1, 4, 0.5, 1, -1]))
    assert found == (False, 3, [("x[1]", -3), ("x[4]", 2), ("x[2]", 0.5)])


@pytest.mark.parametrize(("error", "holds"), [(1.9e-6, True), (2.1e-6, False)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_flat_gradient_may_be_tol_of_its_terms(error, holds, sign):
    assert measured("stationarity", floor(), [2], dual([3 + 3 * error * sign]))[0] == holds


@pytest.mark.parametrize(("miss", "holds"), [(1e-5, True), (1e-2, False), (-1e-2, False)])
@pytest.mark.parametrize("function", [Square(), Quadratic(np.array([[2.0]]), True)])
def test_a_curved_gradient_costs_its_square(miss, holds, function):
    # (x - 3)^2 + x over x >= 3 is worth 3, and a gradient of 2 miss costs miss^2.
    builder, x = start("x")
    builder.inequality("floor", 3.0 - x)
    form = builder.finish(apply(builder, function, x - 3.0) + x)
    local = dual([1], [miss if function.by_tangent else 2 * miss])
    assert measured("stationarity", form, [3 + miss], local)[:2] == (holds, 2 * abs(miss))


@pytest.mark.parametrize(("miss", "holds"), [(2.0**-22, True), (2.0**-15, False)])
def test_a_subgradient_taken_off_its_kink_costs_its_fenchel_gap(miss, holds):
    builder, x = start("x")
    form = builder.finish(apply(builder, Hinge(), x - 3.0, name="miss") + 5.0)
    found = measured("stationarity", form, [3 + miss], dual([], [0]))
    assert found == (holds, 0, [] if holds else [("miss", miss)])


def test_stationarity_ranks_by_cost_and_not_by_residual():
    builder, x, y, z = start("x y z")
    builder.inequality("floor", 1.0 - z)
    squares = apply(builder, Square(), x * 100.0 - 100.0, y - 1.0, name="squares")
    form = builder.finish(squares + apply(builder, Hinge(), z, name="size"))
    # The gaps are 0.25 for x, 1 for y and 0.5 * 1.5 for the kink.
    found = measured("stationarity", form, [1.005, 2, 1.5], dual([0.5], [1, 2], [0.5]))
    assert found == (False, 100, [("y", 2), ("size", 0.75), ("x", 100)])


def test_a_concave_function_costs_as_a_convex_one_does():
    builder, x = start("x")
    form = builder.finish(5.0 - apply(builder, Square(), x - 3.0), convex=False)
    for slope in (0, 2):
        assert not measured("stationarity", form, [4], dual([], [slope]))[0]


def test_a_gradient_of_nan_fails():
    assert measured("stationarity", floor(), [2], dual([NAN]))[:2] == (False, NAN)


def test_a_condition_is_plain_data_once_pickled():
    condition = pointwise(checker_for(floor(), [1]))["primal_feasibility"]
    copied = pickle.loads(pickle.dumps(condition))
    assert vars(copied) == {"ok": False, "residual": 1, "worst": condition.worst}


# --------------------------------------------------------- supplied multipliers


@pytest.mark.parametrize(("cost", "scale"), [(1e-9, 1.0), (1.0, 1e-9), (1.0, 1.0), (1e9, 1e9)])
@pytest.mark.parametrize(
    ("factor", "holds"),
    [(1, True), (1.0029, True), (0.9971, True), (1.0031, False), (0.9969, False), (-1, False)],
)
def test_a_multiplier_may_be_off_by_three_roots_of_tol(scale, cost, factor, holds):
    right = dual([cost / scale])
    evidence = {"points": [[2]], "repaired": right, "multipliers": {"floor": right.rows * factor}}
    result = assess(checker_for(floor(cost, scale=scale), [2], **evidence))
    assert (result.verdict, result.multipliers_ok, result.ok) == ("optimal", holds, holds)


@pytest.mark.parametrize("cost", [1.0, 1e9])
@pytest.mark.parametrize(
    ("idle", "holds"), [(1e-8, True), (-1e-8, True), (2e-4, False), (-2e-4, False)]
)
def test_a_multiplier_that_should_be_zero_may_be_off_as_a_violation_may(cost, idle, holds):
    builder, x = start("x")
    builder.inequality("floor", 1.0 - x)
    builder.inequality("idle", x - 2.0)
    named = {"floor": cost, "idle": idle}
    evidence = {"points": [[1]], "repaired": dual([cost, 0]), "multipliers": named}
    assert assess(checker_for(builder.finish(x * cost), [1], **evidence)).multipliers_ok == holds


def test_a_multiplier_on_a_slack_row_is_wrong_though_a_large_objective_hides_its_cost():
    builder, x, y = start("x y")
    builder.inequality("floors", Affine.stack([1.0 - x, 1e9 - y]))
    builder.inequality("idle", x - 2.0)
    named = {"floors": [2, 1], "idle": 1}
    evidence = {"points": [[1, 1e9]], "repaired": dual([2, 1, 1]), "multipliers": named}
    result = assess(checker_for(builder.finish(x + y), [1, 1e9], **evidence))
    assert (result.verdict, result.multipliers_ok) == ("optimal", False)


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


@pytest.mark.parametrize(("multiplier", "holds"), [(4 - 1e-6, True), (3.995, False)])
def test_multipliers_must_bound_the_optimum_within_tol(multiplier, holds):
    repaired, gap = dual([multiplier], [multiplier] * 2), (4 - multiplier) ** 2 / 2
    evidence = {"points": [[2, 2]], "duals": [dual([4], [4, 4])], "repaired": repaired}
    result = assess(checker_for(demand(), [2, 2], multipliers={"demand": multiplier}, **evidence))
    assert (result.verdict, result.multipliers_ok) == ("optimal", holds)
    assert result.solution.dual["demand"] == (multiplier if holds else 4)
    assert holds or result.conditions.duality_gap.residual == close(gap, rel=1e-6)


@pytest.mark.parametrize(
    ("x", "point", "holds"),
    [(3, 2, True), (3, 3, False), (2, 3, False), (1, 2, True), (1, 3, False)],
)
def test_right_multipliers_need_a_good_point_but_not_a_good_claim(x, point, holds):
    checker = on_floor([x], points=[[point]], multipliers={"floor": 3}, repaired=dual([3]))
    assert assess(checker).multipliers_ok == holds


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


@pytest.mark.parametrize(
    ("supplied", "holds"),
    [
        ({"cone": [1, -0.6, -0.8]}, True),
        ({"fixed": [-0.6, -0.8]}, True),
        ({"fixed": [-0.6, -0.7]}, False),
        ({"cone": [1, -0.6, -0.802]}, True),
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
    point = np.array([5 + 5e-14, 3, 4]) * unit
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


def test_time_running_out_leaves_only_an_optimal_points_multipliers_open():
    late = [Finding("time_limit", "")]
    assert assess(on_floor([2], multipliers={"floor": 1}), late).is_open
    assert not assess(on_floor([2], multipliers={"floor": 1}, value=7.0), late).is_open
    assert not assess(on_floor([3], multipliers={"floor": 1}), late).is_open
    assert not assess(on_floor([2]), late).is_open


# ---------------------------------------------------- the conditions in a certificate


def test_a_condition_that_holds_has_a_small_residual_even_at_an_optimal_point():
    result = assess(on_floor([2], local=dual([1])))
    assert (result.ok, failed(result)) == (True, {"stationarity"})
    assert result.conditions.stationarity.residual == 2
    assert [finding.kind for finding in result.findings] == ["not_a_kkt_point"]
    assert not failed(assess(on_floor([2], local=dual([3]))))


def test_a_refusal_shows_the_condition_that_fails():
    assert failed(assess(on_floor([3], local=dual([3])))) == {
        "complementary_slackness",
        "duality_gap",
    }
    assert failed(assess(on_floor([3], local=dual([0])))) == {"stationarity", "duality_gap"}
    beaten = assess(on_floor([2 - 3e-6], local=dual([3])))
    assert {"primal_feasibility", "duality_gap"} <= failed(beaten)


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


@pytest.mark.parametrize("unit", [1e-9, 1.0])
def test_a_row_is_active_if_its_slack_is_zero_or_slight_beside_its_multiplier(unit):
    slack = np.array([-0.5, 0, 1e-5, 1e-5, 0.5])
    form = floors(unit)
    state = assess(checker_for(form, 1 + slack, local=dual(np.r_[0, 0, 0, 1, 1] / unit)))
    state = state.constraints["floor"]
    assert state.active.tolist() == [1, 1, 0, 1, 0]
    assert state.violated.tolist() == [1, 0, 0, 0, 0]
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


def test_the_record_gives_the_same_verdict_again():
    first = assess(checker_for(parabola(), [4], points=[[3]], duals=[dual([], [0])]))
    checker = checker_for(first.record.form, first.record.claim.point)
    checker.offer(first.record.evidence)
    again = assess(checker)
    assert (again.verdict, again.lower, again.upper) == ("suboptimal", first.lower, first.upper)
