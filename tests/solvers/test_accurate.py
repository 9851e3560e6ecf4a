"""`solve` ends on neither one try's status nor a stall beside the optimum."""

import pytest

import kktlab
from benchmarks import sensitivity


class Built(Exception):
    pass


@pytest.mark.parametrize("seed", [41, 45, 63])
def test_a_planted_optimum_is_found(seed, monkeypatch):
    def keep(problem):
        raise Built(problem)

    monkeypatch.setattr(kktlab, "sensitivity", keep)
    with pytest.raises(Built) as built:
        next(sensitivity.curved(seed))
    (problem,) = built.value.args
    solution = kktlab.solve(problem)
    assert solution.status == "optimal"
    assert solution.value == pytest.approx(problem.objective.value)  # at the planted point
