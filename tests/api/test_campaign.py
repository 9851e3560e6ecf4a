"""A quick share of the campaign in benchmarks/soundness, and checks on its judge and references."""

from dataclasses import replace
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

from benchmarks.soundness import campaign, families, truth
from benchmarks.soundness.answers import solved_exactly
from benchmarks.soundness.atoms import ATOMS
from benchmarks.soundness.judge import Case, Optimum, Standing, faults
from benchmarks.soundness.models import MODELS, Sheet
from benchmarks.soundness.rational import rational


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_no_verdict_in_the_campaign_is_false(first):
    outcomes = [campaign.run(seed) for seed in range(first, first + 40)]
    assert [outcome for outcome in outcomes if outcome.is_fault] == []
    assert sum(each.is_well_posed and "undecided" in each.marks for each in outcomes) <= 3


@pytest.fixture
def only_planted(monkeypatch):
    monkeypatch.setattr(families, "REALISTIC_EVERY", 2**62)


# Narrow wedges, a barely infeasible problem, multipliers at nested kinks, and scant constants.
@pytest.mark.parametrize(
    "seed", [912947, 1003788, 1014003, 1011764, 3001479, 3008922, 3014443, 4001799, 4013528]
)
def test_rare_hard_cases_are_not_misjudged(seed, only_planted):
    assert not campaign.run(seed).is_fault


def test_a_proofs_far_point_does_not_widen_the_allowance_on_a_reported_value():
    cert = families.case(14006882).verify()
    assert (cert.verdict, cert.ok) == ("optimal", False)
    assert cert.allowance == pytest.approx(1e-6 * cert.objective)


def test_a_thin_farkas_ray_is_tried_in_exact_arithmetic(monkeypatch, only_planted):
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


@pytest.mark.parametrize("model", MODELS)
def test_the_rational_solver_meets_the_kkt_conditions_exactly(model):
    for seed in range(3):
        p = model(np.random.default_rng(seed))
        P, c, _ = p.quadratic()
        A, b = p.inequalities()
        if (found := solved_exactly(p, P, c)) is None:
            assert linprog(0 * p.f.c, A, b, bounds=(None, None)).status == 2
            continue
        x, dual = found
        assert all(rational(A) @ x <= rational(b))
        pull = dual["A_ub"] @ p.A_ub + dual["A_eq"] @ p.A_eq + dual["ub"] - dual["lb"]
        assert truth.rounded(P @ x + c) == pytest.approx(-pull, abs=1e-8)
        for name, (rows, limits) in zip(("A_ub", "A_eq", "lb", "ub"), p.linear(), strict=True):
            priced = dual[name] != 0
            assert all(rational(rows[priced]) @ x == rational(limits[priced]))
            assert name == "A_eq" or all(dual[name] >= 0)


def floor_case(x, floor, constant=0.0):
    """The claim `x` on `min x + constant` with `floor <= x <= 1e12`."""
    m, best = Sheet(), truth.mp.mpf(floor) + constant
    p, x = m.minimise(m.variables(1, floor, 1e12)[0], constant), np.array([x], dtype=float)
    optimum = Optimum(best, best, constant, abs(floor))
    return Case("", (), None, optimum, *p.at(x))


def certificate(verdict, **changes):
    fields = {"lower": -np.inf, "upper": np.inf, "ok": verdict == "optimal", "is_open": False}
    fields |= {"verdict": verdict, "proved": False, "multipliers_ok": None}
    return SimpleNamespace(**fields | changes)


@pytest.mark.parametrize(
    ("claim", "cert", "expected"),
    [
        ((5, 5), certificate("optimal", lower=5, upper=5), []),
        ((1e9 - 2e-4, 1e9), certificate("optimal"), ["violation passes"]),
        ((1e9 - 5e-5, 1e9), certificate("optimal"), []),
        ((1e9 - 5e-5, 1e9), certificate("violates_constraints"), []),
        ((1e9 - 1e-7, 1e9), certificate("suboptimal"), ["false refusal"]),
        ((5 - 1e-12, 5), certificate("violates_constraints"), ["false refusal"]),
        ((0.9e-9, 1e-9), certificate("optimal"), ["violation passes", "objective passes"]),
        # Two units in the last place are 2.4e-4: rounding, which a proof may not plead.
        ((1e12 - 2.4e-4, 1e12), certificate("optimal"), []),
        ((1e12 - 2.4e-4, 1e12), certificate("optimal", proved=True), ["violation passes"]),
        ((5 + 1e-5, 5), certificate("optimal"), ["objective passes"]),
        ((5.1, 5, 1e9), certificate("optimal"), ["objective passes"]),
        ((1e-9, 0), certificate("optimal"), ["objective passes"]),
        ((1e9 + 1e-3, 1e9, -1e9), certificate("optimal"), ["objective passes"]),
        ((6, 5), certificate("suboptimal", lower=5.0001), ["enclosure misses"]),
        ((6, 5), certificate("undecided", upper=np.nan), ["enclosure misses"]),
        ((6, 5), certificate("infeasible"), ["wrong status"]),
        ((5, 5), certificate("optimal", ok=False), ["false refusal"]),
    ],
)
def test_the_judge_catches_false_certificates(claim, cert, expected):
    assert faults(floor_case(*claim), cert) == expected


def test_the_judge_catches_a_right_status_that_is_refuted():
    case = Case("", (), None, Optimum(truth.mp.inf, truth.mp.inf), status="infeasible")
    assert faults(case, certificate("infeasible")) == []
    assert faults(case, certificate("wrong_status")) == ["wrong status"]


def test_only_a_miss_within_the_rounding_of_the_data_is_excused():
    case = floor_case(5, 5)
    case = replace(case, optimum=replace(case.optimum, drift=1e-13))
    assert not faults(case, certificate("optimal", lower=5 + 5e-14), data_may_move=True)
    assert faults(case, certificate("optimal", lower=5 + 5e-13), data_may_move=True)


@pytest.mark.parametrize(
    ("on_rows", "on_bounds", "expected"),
    [
        ([0, 0], [1e9, 1, 2], Standing.PLAIN),
        ([0.5, 0], [1e9, 1, 1.5], Standing.KEPT),  # another optimal set
        ([0, 0], [1e9, 1.002, 2], Standing.KEPT),
        ([0, 0], [1e9, 1.01, 2], Standing.BROKEN),  # the large one excuses no other
        ([-0.5, 0], [1e9, 1, 2.5], Standing.BROKEN),
        ([0, 0.5], [1e9, 0.5, 2], Standing.BROKEN),  # stationary, but on a slack row
    ],
)
def test_the_judge_takes_each_multiplier_by_itself(on_rows, on_bounds, expected):
    m, cost, best = Sheet(), np.array([1e9, 1, 2]), np.zeros(3)
    x = m.variables(3)
    m.at_most(-x[[2, 1]], [0, 1])
    p = m.minimise(cost @ x)
    known = {"A_ub": [0, 0], "A_eq": [], "lb": cost, "ub": [0, 0, 0], "curved": []}
    given = known | {"A_ub": on_rows, "lb": on_bounds}
    found = p.multiplier_standing(given, best, known, best, rational(cost))
    assert found == expected
    case = replace(floor_case(5, 5), multipliers=found)
    passed = faults(case, certificate("optimal", multipliers_ok=True))
    assert passed == ["multiplier passes"] * (expected == Standing.BROKEN)
