"""A quick share of the campaign in benchmarks/random_dcp.py."""

import pytest
from random_models import trial


@pytest.mark.parametrize("first", range(0, 60, 15))
def test_no_verdict_on_a_random_model_is_false(first):
    outcomes = [outcome for seed in range(first, first + 15) for outcome in trial(seed)]
    assert len(outcomes) >= 20
    assert [outcome for outcome in outcomes if outcome.fault] == []
    assert sum(outcome.verdict == "undecided" for outcome in outcomes) <= 1
