"""A quick share of the campaign in benchmarks/soundness, and checks on its references."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

from benchmarks.soundness import campaign, families, truth
from benchmarks.soundness.atoms import ATOMS


@pytest.mark.parametrize("first", range(0, 240, 60))
def test_no_verdict_in_the_campaign_is_false(first):
    outcomes = [campaign.run(seed) for seed in range(first, first + 60)]
    assert [outcome for outcome in outcomes if outcome.is_fault] == []
    assert sum(each.is_well_posed and "undecided" in each.marks for each in outcomes) <= 3


# Narrow wedges, a barely infeasible problem, multipliers at nested kinks, and scant constants.
@pytest.mark.parametrize(
    "seed", [912947, 1003788, 1014003, 1011764, 3001479, 3008922, 3014443, 4001799, 4013528]
)
def test_rare_hard_cases_are_not_misjudged(seed):
    assert not campaign.run(seed).is_fault


def test_a_thin_farkas_ray_is_tried_in_exact_arithmetic(monkeypatch):
    # The feasible points of this ill-conditioned problem lie 2^32 sizes away.
    sdpa = next(each for each in families.FAMILIES if getattr(each, "name", "") == "SDPA")
    monkeypatch.setattr(families, "FAMILIES", {sdpa: 1})
    assert families.case(509).verify().verdict == "wrong_status"


@pytest.mark.parametrize(
    "name", [name for name, atom in ATOMS.items() if atom in families.FOR_CVXPY]
)
def test_each_reference_formula_is_cvxpys_atom(name):
    u, atom = cp.Variable(4), ATOMS[name]
    u.value = np.array([0.3, 1.4, 0.7, 1.1])
    expected = float(atom.value(truth.exact(u.value)))
    assert np.isclose(atom.in_cvxpy(u).value, expected, rtol=1e-10)


def test_the_campaign_notices_each_kind_of_lie():
    cases = map(families.case, range(100))
    case = next(c for c in cases if c.verdicts == {"suboptimal"} and not c.is_fragile)
    cert = case.verify()
    assert truth.faults(case, cert) == []
    lies = {
        "false optimal": {"verdict": "optimal"},
        "false refusal": {"verdict": "infeasible"},
        "enclosure misses": {"lower": cert.upper + abs(cert.upper)},
    }
    for fault, changes in lies.items():
        lie = replace(cert, **changes)
        assert truth.faults(case, lie) == [fault]
        assert not truth.is_excused(case, lie, fault)
