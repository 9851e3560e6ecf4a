"""Marks rest on verification: every right answer passes, and no wrong or missing one does."""

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from kktlab.problems import ridge, svr

import kktlab
from kktlab import InputError, Problem, Solution
from kktlab.exercises import mark, mark_bound, mark_farkas, mark_solution, mark_solver, mark_verdict

x, y = sp.symbols("x y")
# The optimum is (2, 1), worth 6, with the multiplier 4. The dual function is 3 lam - 3 lam^2 / 8.
PLANTS = Problem(x**2 + 2 * y**2, g={"demand": 3 - x - y})


def test_every_optimum_is_right():
    flat = Problem(x + y, g=[x + y >= 1])
    assert all(mark_solution(flat, {x: t, y: 1 - t}, {"g1": 1}) for t in (0, sp.Rational(1, 3), 7))


@pytest.mark.parametrize(
    ("point", "multipliers", "words"),
    [
        ((3, 0), None, "a better one exists"),
        ((1, 1), None, "Primal feasibility fails at demand"),
        ((2, 1), {"demand": 1}, "multipliers are wrong. Stationarity fails"),
        ((2, 1), {"demand": -4}, "Dual feasibility fails at demand"),
        ((4, 2), {"demand": 8}, "Complementary slackness fails at demand"),
        ((2, 1), {"supply": 4}, "no constraint named supply"),
        (([2, 2], 1), None, "shape"),
        ((np.nan, 1), None, "The value of x"),
    ],
)
def test_a_wrong_answer_is_told_what_fails(point, multipliers, words):
    found = mark_solution(PLANTS, {x: point[0], y: point[1]}, multipliers, hint="Think.")
    assert not found and found.outcome == "wrong"
    assert words in repr(found) and repr(found).endswith("Hint: Think.")


@pytest.mark.parametrize("blank", [..., None])
def test_a_blank_is_not_answered_and_nothing_is_run(blank):
    marks = [
        mark_solution(PLANTS, {x: blank, y: 1}),
        mark_solution(PLANTS, {x: 2, y: 1}, {"demand": blank}),
        mark_bound(PLANTS, {"demand": blank}, within=1),
        mark_farkas(PLANTS, {"demand": blank}),
        mark_verdict(PLANTS, {x: 2, y: 1}, blank),
        mark([1, (blank,)], pytest.fail),
        mark(np.array([1, blank]), pytest.fail),
        mark_solver(lambda: Solution({x: blank, y: 1}), lambda: PLANTS, [()]),
    ]
    assert all(not each and repr(each).startswith("Not answered yet.") for each in marks)


@pytest.mark.parametrize("size", [1, 1e4, 1e7, 1e12])
def test_no_multipliers_are_right_where_none_exist(size):
    # At (1, 0) both discs' gradients are vertical, and the objective's is horizontal.
    discs = Problem(x**2 + y**2, [(x - 1) ** 2 + (y - side) ** 2 <= 1 for side in (1, -1)])
    for expect in ("optimal", "kkt_point"):
        found = mark_solution(discs, {x: 1, y: 0}, {"g1": size, "g2": size}, expect=expect)
        assert found.outcome == "wrong" and "Stationarity fails at x." in found.message


def test_a_message_names_only_what_was_asked_for():
    machine = svr([[0], [2]], [0, 4], C=10, epsilon=1)
    point = {"w": [1], "b": 1, "xi": [0, 0], "xi_star": [0, 0]}
    doubled = mark_solution(machine, point, {"alpha": [0, 1], "alpha_star": [1, 0]})
    assert doubled.message.endswith("Stationarity fails at w.")
    negative = mark_solution(machine.dual(), {"alpha": [0, -1], "alpha_star": [-1, 0]})
    assert negative.message == "The point breaks a constraint."


@pytest.mark.parametrize(
    ("goal", "weights", "is_right"),
    [
        (18, (2, 1, 1), True),
        (18, (1.4, 0.7, 0.7), True),
        (18, (2e-9, 1e-9, 1e-9), True),
        (18, (2, 1.01, 1), False),
        (18, (0, 0, 0), False),
        (16, (-2, -1, -1), False),
        *((17, (2 * k, k, k), False) for k in (0.1, 0.3, 0.7)),  # the sum is 0 <= 0
    ],
)
def test_weights_prove_infeasibility_at_any_scale(goal, weights, is_right):
    problem = Problem(x, [x + y <= 4, x + 3 * y <= 9, 3 * x + 5 * y >= goal])
    found = mark_farkas(problem, dict(zip(("g1", "g2", "g3"), weights, strict=True)))
    assert found.outcome == ("right" if is_right else "wrong")


def test_weights_prove_that_a_line_misses_a_disc():
    # x^2 + y^2 - 1 + k (2 - x - y) is least at x = y = k / 2, where it is 2 k - k^2 / 2 - 1.
    problem = Problem(x, [x**2 + y**2 <= 1, x + y >= 2])
    assert [bool(mark_farkas(problem, {"g1": 1, "g2": k})) for k in (0.5, 1, 4)] == [0, 1, 0]


def test_a_kkt_point_is_right_only_where_one_is_asked_for():
    answer = Problem(x * y, h=[x + y - 2]), {x: 1, y: 1}
    assert not mark_solution(*answer)
    assert mark_solution(*answer, {"h1": -1}, expect="kkt_point")
    assert not mark_solution(*answer, {"h1": 1}, expect="kkt_point")


@pytest.mark.parametrize(
    ("f", "point", "outcome"),
    [
        (x**3 - 3 * x, 1, "right"),
        (x**3 - 3 * x, -1, "wrong"),
        (x**3 - 3 * x, 2, "wrong"),
        (x**3, 0, "undecided"),
    ],
)
def test_a_local_minimum_can_be_asked_for(f, point, outcome):
    assert mark_solution(Problem(f), {x: point}, expect="local_minimum").outcome == outcome


def test_undecided_is_neither_right_nor_wrong():
    # The tip of a cusp is optimal, but has no multipliers to show it.
    found = mark_solution(Problem(-x, [y <= (1 - x) ** 3, y >= 0]), {x: 1, y: 0})
    assert not found and found.outcome == "undecided"


@pytest.mark.parametrize(("weights", "is_right"), [((1, 1), True), ((5, 5), True), ((2, 1), False)])
def test_another_verdict_can_be_asked_for(weights, is_right):
    def combined(weights):
        problem = Problem(x**2, g=[weights[0] * (2 - x) + weights[1] * (x - 1)])
        return kktlab.verify(problem, kktlab.solve(problem))

    found = mark(weights, combined, expect="infeasible")
    assert bool(found) is is_right
    assert is_right or found.message == "The verdict is optimal, and should be infeasible."


@pytest.mark.parametrize(("lam", "is_right"), [(4, True), (4.5, True), (4.6, False), (-1, False)])
@pytest.mark.parametrize("maximize", [False, True])
def test_a_bound_is_judged_by_its_distance_from_the_optimum(lam, is_right, maximize):
    sign = -1 if maximize else 1
    problem = Problem(sign * (x**2 + 2 * y**2), g={"demand": 3 - x - y}, maximize=maximize)
    assert bool(mark_bound(problem, {"demand": lam}, within=0.1)) is is_right


def test_multipliers_that_bound_nothing_are_wrong():
    v = cp.Variable()
    found = mark_bound(cp.Problem(cp.Minimize(v), [v >= 1]), {"g1": 2}, within=100)
    assert found.outcome == "wrong" and "no minimum" in found.message


def test_a_predicted_verdict():
    assert mark_verdict(PLANTS, {x: 0, y: 0}, " Violates constraints")
    wrong = mark_verdict(PLANTS, {x: 3, y: 0}, "optimal")
    assert not wrong and "suboptimal" not in repr(wrong)
    assert "must be one of" in mark_verdict(PLANTS, {x: 3, y: 0}, "bad").message


def test_a_solver_is_marked_on_every_case_and_cannot_change_them():
    def make(X, t):
        return ridge(X, t, 1, intercept=False)

    def right(X, t):
        return {"w": np.linalg.solve(X.T @ X + np.eye(2), X.T @ t)}

    def erasing(X, t):
        t[:] = 0
        return {"w": np.zeros(2)}

    cases = [(np.eye(2), np.zeros(2)), (np.eye(2), np.ones(2))]
    assert mark_solver(right, make, cases)
    assert mark_solver(erasing, make, cases).message.startswith("Case 2 of 2")


@pytest.mark.parametrize(
    "call",
    [
        lambda: mark(1, lambda _: True),
        lambda: mark(..., pytest.fail, expect="good"),
        lambda: mark_solution("x**2", {x: 0}),
        lambda: mark_bound(PLANTS, {"demand": 4}, within=0),
        lambda: mark_solver(dict, dict, []),
    ],
)
def test_a_fault_in_the_exercise_itself_raises(call):
    with pytest.raises(InputError):
        call()
