import pytest

import kktlab
from kktlab.testing import assert_optimal

# min x^2 / 2 with x >= 2: x = 2, and the multiplier is the gradient there, 2.
PROBLEM = kktlab.Problem.from_matrices(P=[[1.0]], lb=[2.0])


def test_a_right_answer_gives_its_certificate():
    assert assert_optimal(PROBLEM, kktlab.Solution({"x": [2.0]}, {"lb": [2.0]})).objective == 2


@pytest.mark.parametrize(
    "solution",
    [
        {"x": [2.1]},
        {"x": [1.9]},
        kktlab.Solution({"x": [2.0]}, {"lb": [-2.0]}),
        kktlab.Solution({"x": [2.0]}, value=3.0),
        kktlab.Solution(status="infeasible"),
    ],
)
def test_a_wrong_answer_fails_with_the_report(solution):
    with pytest.raises(AssertionError) as failure:
        assert_optimal(PROBLEM, solution)
    assert str(failure.value) == str(kktlab.verify(PROBLEM, solution))


def test_a_proof_that_was_asked_for_must_be_found(monkeypatch):
    assert assert_optimal(PROBLEM, {"x": [2.0]}, prove=True).proved
    unproved = kktlab.verify(PROBLEM, {"x": [2.0]})
    monkeypatch.setattr("kktlab.testing.verify", lambda *_, **__: unproved)
    with pytest.raises(AssertionError, match="none was found"):
        assert_optimal(PROBLEM, {"x": [2.0]}, prove=True)


def test_a_rightly_infeasible_problem_is_not_optimal():
    problem = kktlab.Problem.from_matrices(q=[1.0], lb=[2.0], ub=[1.0])
    with pytest.raises(AssertionError):
        assert_optimal(problem, kktlab.Solution(status="infeasible"))


def test_options_reach_verify_and_bad_input_is_no_assertion():
    assert assert_optimal(PROBLEM, {"x": [2.001]}, tol=1e-2).tol == 1e-2
    with pytest.raises(kktlab.InputError):
        assert_optimal(PROBLEM, {"z": [2.0]})
