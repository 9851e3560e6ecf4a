"""What a pass promises, on small models that each have a right and a plainly wrong point."""

import pytest
from verdict_cases import CASES

import kktlab

REFUSALS = ("suboptimal", "violates_constraints")
every_case = pytest.mark.parametrize(
    ("build", "parameter"), CASES, ids=[f"{build.__name__}-{value:g}" for build, value in CASES]
)


@every_case
@pytest.mark.parametrize("prove", [False, True])
def test_the_right_point_passes_and_the_wrong_one_is_refused(build, parameter, prove):
    problem, right, wrong = build(parameter)
    assert kktlab.verify(problem, wrong, prove=prove).verdict in REFUSALS
    if right is not None:
        assert kktlab.verify(problem, right, prove=prove).verdict == "optimal"
