"""Price intervals and ranges, and the prices that a certificate shows."""

import csv
import json
from itertools import combinations, product

import cvxpy as cp
import highspy
import numpy as np
import pytest
import sympy
from library_models import INF, Spec, solved
from scipy.optimize import linprog

import kktlab
from benchmarks import energy
from benchmarks import sensitivity as campaigns
from kktlab.certify.floating import polyhedra
from kktlab.cli import main
from kktlab.search.floating.polyhedra import Maximiser
from kktlab.search.floating.tableau import Tableau

LIBRARIES = ["pyomo:highs", "pulp:HiGHS", "linopy:highs", "gurobipy", "highspy", "ortools:GLOP"]
# The hydro plant just meets the load. A unit less saves 12, down to a load of 0, and a unit more
# costs 55, until the 100 of gas run out. Hydro stays the choice until it costs as much as gas.
HYDRO = Spec(
    {"hydro": (0, 180), "gas": (0, 100)},
    {"hydro": 12, "gas": 55},
    {"need": (180, {"hydro": 1, "gas": 1}, INF)},
)
LOAD = [12, 55, 0, 280]
HYDRO_FILE = """Minimize
 12 hydro + 55 gas
Subject To
 load: hydro + gas >= 180
Bounds
 hydro <= 180
 gas <= 100
End
"""


def ends(frame, name):
    return pytest.approx(frame.loc[name].tolist(), rel=1e-5, abs=1e-7, nan_ok=True)


def dispatch(load=lambda supply: supply >= 180):
    x = cp.Variable(2, name="x", bounds=[0, np.array([180, 100])])
    constraint = load(cp.sum(x))
    is_equation = isinstance(constraint, cp.constraints.Equality)
    return kktlab.Problem([12, 55] @ x, **{"gh"[is_equation]: {"load": constraint}})


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gets_both_prices_at_a_kink(library, maximize):
    found = kktlab.sensitivity(solved(library, HYDRO.negated() if maximize else HYDRO)[0].model)
    assert ends(found.constraints, "need") == ([-55, -12, 0, 280] if maximize else LOAD)
    variables = found.variables
    assert variables.loc["hydro", "value"] == 180
    costs = variables[["cost_low", "cost_high"]]
    assert ends(costs, "hydro") == ([-55, INF] if maximize else [-INF, 55])
    assert ends(costs, "gas") == ([-INF, -12] if maximize else [12, INF])
    assert not found.reasons


@pytest.mark.parametrize(
    "load",
    [
        lambda supply: supply >= 180,
        lambda supply: supply == 180,
        lambda supply: cp.Parameter(value=180) == supply,
        lambda supply: cp.Parameter(value=180) <= supply,
        lambda supply: 2 * supply >= supply + 180,
    ],
)
def test_a_price_is_per_unit_of_the_constant_side_in_cvxpy(load):
    assert ends(kktlab.sensitivity(dispatch(load)).constraints, "load") == LOAD


def test_and_in_sympy_entry_by_entry(tmp_path):
    x, y = sympy.symbols("x y")
    problem = kktlab.Problem(2 * x - 5 * y, {"box": [x >= 3, y <= 4], "plain": -y})
    found = kktlab.sensitivity(problem).constraints
    assert ends(found, "box[0]") == [2, 2, -INF, INF]
    assert ends(found, "box[1]") == [-5, -5, 0, INF]
    assert ends(found, "plain") == [0, 0, -4, INF]
    kktlab.verify(problem, {x: 3, y: 4}).save(tmp_path / "saved.json")
    box = kktlab.recheck(tmp_path / "saved.json", problem).constraints["box"]
    assert box.price == pytest.approx([2, -5])
    assert box.shadow_price == pytest.approx([-2, -5])


def test_cost_ranges_are_those_of_the_given_point():
    problem = kktlab.Problem.from_matrices(q=[1, 1], A_eq=[[1, 1]], b_eq=[2], lb=0)
    assert ends(kktlab.sensitivity(problem, [2, 0]).variables, "x[0]") == [2, 0, -INF, 1]
    assert ends(kktlab.sensitivity(problem, [1, 1]).variables, "x[0]") == [1, 0, 1, 1]
    rough = kktlab.sensitivity(problem, [2 - 1e-8, 2e-8])
    assert ends(rough.variables, "x[0]") == [2, 0, -INF, 1]
    assert ends(rough.constraints, "lb[1]") == [0, 0, -INF, 2]


@pytest.mark.parametrize(
    ("family", "seeds"),
    [
        (campaigns.degenerate, range(12)),
        (campaigns.ranging, range(4)),
        (campaigns.curved, range(6)),
    ],
)
def test_the_ends_agree_with_independent_solves(family, seeds):
    assert [(seed, end) for seed in seeds for end in family(seed) if not end[2]] == []


def test_so_they_do_when_a_neighbourhood_is_tried_first(monkeypatch):
    monkeypatch.setattr("kktlab.search.floating.polyhedra.LARGE", 0)
    monkeypatch.setattr("kktlab.search.floating.polyhedra.NEARBY", 3)
    assert all(is_right for seed in range(12, 18) for *_, is_right in campaigns.degenerate(seed))


X = cp.Variable(2, name="x")


@pytest.mark.parametrize(
    ("objective", "constraints", "low", "high"),
    [
        (cp.norm(X), [X[0] == 0], -1, 1),  # |b|
        (cp.norm1(X) + cp.sum_squares(X - 0.2), [X[0] == 0], -1.4, 0.6),  # |b| + (b - 0.2)^2
        (-cp.sum(X), [cp.norm(X) <= 1, cp.sum(X) <= 2**0.5], -(2**0.5), 0),  # a tangent
        (X[0], [X[1] == 1, 2 * X[1] == 2, cp.norm(X) <= 2], -INF, INF),  # no room at all
        (X[0], [cp.norm(X) <= 2, X[1] == 1], -2 / 3**0.5, -2 / 3**0.5),  # -sqrt(b^2 - 1)
    ],
)
def test_curved_problems_have_price_intervals_and_no_ranges(objective, constraints, low, high):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    found = kktlab.sensitivity(problem, names=constraints[0])
    (name,) = found.constraints.index
    assert ends(found.constraints, name) == [low, high, np.nan, np.nan]
    assert "linear programs" in found.reasons[name]


def test_a_piecewise_linear_program_has_ranges():
    found = kktlab.sensitivity(kktlab.Problem(cp.norm1(X), {"floor": X[1] >= 1}))
    assert ends(found.constraints, "floor") == [1, 1, 0, INF]
    assert ends(found.variables, "x[0]") == [0, 0, -1, 1]


def test_its_cost_ranges_are_those_of_a_point_between_vertices():
    u = cp.Variable(name="u")
    problem = kktlab.Problem(cp.abs(u) + cp.abs(u - 2))  # flat from 0 to 2, with slopes of 2 beyond
    assert ends(kktlab.sensitivity(problem, {u: 0.5}).variables, "u") == [0.5, 0, 0, 0]
    assert ends(kktlab.sensitivity(problem, {u: 2}).variables, "u") == [2, 0, -2, 0]


def test_a_lone_bound_has_its_price_and_an_exact_point():
    x = sympy.Symbol("x")
    for point in ({x: 1}, None):
        found = kktlab.sensitivity(kktlab.Problem(2 * x, [x >= 1]), point)
        assert found.constraints.loc["g1"].tolist() == [2, 2, -INF, INF]
        assert found.variables.loc["x"].tolist() == [1, 2, 0, INF]


def test_an_infinite_slope_is_given_no_finite_price():
    x, y = sympy.symbols("x y")
    found = kktlab.sensitivity(kktlab.Problem(y - sympy.sqrt(x), [x <= 0, y >= 1]), {x: 0, y: 1})
    assert not np.isfinite(found.constraints.loc["g1"]).any()


def test_an_optimal_value_of_zero_has_prices():
    """With x = (1, 1), a unit more of `both` goes to x[0], and a unit less comes from it."""
    limits = {"both": cp.sum(X) <= 2, "least": X[1] >= 1}
    found = kktlab.sensitivity(kktlab.Problem(-cp.log(X[0]) - cp.log(X[1]) / 2, limits))
    assert found.constraints["price_low"].tolist() == pytest.approx([-1, 0.5], rel=1e-5)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_row_of_one_variable_is_no_part_of_its_reduced_cost(library):
    rows = {"need": (200, {"hydro": 1, "gas": 1}, INF), "water": (-INF, {"hydro": 1}, 180)}
    spec = Spec({"hydro": (0, 500), "gas": (0, 100)}, {"hydro": 12, "gas": 55}, rows)
    found = kktlab.sensitivity(solved(library, spec)[0].model)
    assert found.constraints.loc["water", "price_low"] == pytest.approx(-43)
    assert found.variables["reduced_cost"].tolist() == [0, 0]


@pytest.mark.parametrize("grid", [(3, 3), (6, 3)])
def test_data_rounded_to_eight_digits_leave_no_end_open(grid):
    """The lightest truss. Many designs would tie, but for the rounding of its cosines."""
    nodes = np.array(list(product(*map(range, grid))), float)
    start, end = np.array(list(combinations(range(len(nodes)), 2))).T
    lengths = np.linalg.norm(spans := nodes[end] - nodes[start], axis=1)
    incidence = np.eye(len(nodes))[:, end] - np.eye(len(nodes))[:, start]
    A = (incidence[grid[1] :, None] * spans.T / lengths).reshape(-1, len(lengths)).round(8)
    A, cost, load = np.c_[A, -A], np.tile(lengths.round(8), 2), np.eye(len(A))[-1]
    found = kktlab.sensitivity(kktlab.Problem.from_matrices(q=cost, A_eq=A, b_eq=load, lb=0))
    assert not found.reasons
    below, at, above = (
        linprog(cost, A_eq=A, b_eq=load + step * np.eye(len(A))[0]).fun for step in (-1e-3, 0, 1e-3)
    )
    slopes = [1e3 * (at - below), 1e3 * (above - at)]
    assert found.constraints.iloc[0, :2].tolist() == pytest.approx(slopes, abs=1e-4)


def test_refinement_recovers_what_the_solver_gets_only_roughly(monkeypatch):
    read = highspy.Highs.getSolution

    def roughly(highs):
        found = read(highs)
        found.col_value = np.multiply(found.col_value, 1 + 1e-7)
        found.row_dual = np.multiply(found.row_dual, 1 + 1e-7)
        return found

    monkeypatch.setattr(highspy.Highs, "getSolution", roughly)
    entries = polyhedra.Entries(np.array([[1.0, 2.0], [3.0, 1.0]]))
    limits = np.array([[0, 0, -INF, -INF], [INF, INF, 4, 7]])
    value, x = Maximiser(entries, limits, INF).maximum(limits, np.array([1.0, 1, 0, 0]))
    assert [value, *x] == pytest.approx([3, 2, 1], rel=1e-12)


def test_integers_are_fixed():
    n, x = cp.Variable(integer=True, name="n"), cp.Variable(nonneg=True, name="x")
    problem = kktlab.Problem(3 * n + 2 * x, {"need": 2 * n + x >= 4.5, "built": n <= 9})
    found = kktlab.sensitivity(problem)
    assert ends(found.constraints, "need") == [2, 2, 4, INF]
    assert "integers fixed" in str(found)


def test_names_pick_rows_and_variables():
    found = kktlab.sensitivity(dispatch(), names=["x[1]", "upper bound of x"], ranges=False)
    assert list(found.constraints.index) == ["upper bound of x[0]", "upper bound of x[1]"]
    assert ends(found.constraints, "upper bound of x[0]") == [-43, 0, np.nan, np.nan]
    assert list(found.variables.index) == ["x[1]"]
    with pytest.raises(kktlab.InputError, match=r"named laod\. The problem has: load"):
        kktlab.sensitivity(dispatch(), names="laod")


def test_a_point_that_is_not_optimal_has_no_prices():
    with pytest.raises(kktlab.InputError, match="suboptimal"):
        kktlab.sensitivity(dispatch(), [100, 80])
    with pytest.raises(kktlab.InputError, match="the problem is infeasible"):
        kktlab.sensitivity(dispatch(lambda supply: supply >= 300))


def test_a_problem_that_is_not_convex_says_so():
    x = sympy.Symbol("x")
    found = kktlab.sensitivity(kktlab.Problem(-(x**2), {"top": x <= 1, "low": x >= 0}), {x: 1})
    assert found.constraints.isna().all(axis=None)
    assert "not known to be convex" in found.reasons["top"]


def test_a_wrong_answer_of_the_solver_gives_no_wrong_end(monkeypatch):
    answers = Maximiser._answers
    halved = lambda *given: ((x / 2, y) for x, y in answers(*given))  # noqa: E731
    monkeypatch.setattr(Maximiser, "_answers", halved)
    found = kktlab.sensitivity(dispatch(), [180, 0])
    row = found.constraints.loc["load"].to_numpy()
    assert np.isnan(row).any() and (np.isnan(row) | np.isclose(row, LOAD)).all()
    assert "passed the check" in found.reasons["load"]


def test_nor_does_a_wrong_tableau(monkeypatch):
    maximise = Tableau.maximise

    def halved(*given):
        x, y = maximise(*given)
        return x / 2, y

    monkeypatch.setattr(Tableau, "maximise", halved)
    assert all(is_right for seed in range(3) for *_, is_right in campaigns.degenerate(seed))


def test_highs_takes_over_where_pivoting_gives_up(monkeypatch):
    maximise = Tableau.maximise
    monkeypatch.setattr(Tableau, "maximise", lambda *given: maximise(*given[:-1], patience=1))
    assert all(is_right for seed in range(3) for *_, is_right in campaigns.degenerate(seed))


def test_pivoting_finds_the_ends_that_highs_does_and_spares_its_runs(monkeypatch):
    model = energy.build(12, is_dispatch=False)
    highs, runs, run = energy.solved(model), [], Maximiser._run
    monkeypatch.setattr(Maximiser, "_run", lambda *given: runs.append(1) or run(*given))
    names = [f"r{row}" for row in np.flatnonzero(np.isin(model.names, ["balance", "full"]))]
    for row in range(len(model.b)):
        highs.passRowName(row, f"r{row}")
    found = kktlab.sensitivity(highs, names=names).constraints
    assert len(runs) < len(names)
    monkeypatch.setattr(Maximiser, "_by_pivoting", lambda *_: iter(()))
    expected = kktlab.sensitivity(highs, names=names).constraints
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-7, abs=1e-6)


def test_the_checker_takes_only_a_point_and_multipliers_that_meet():
    entries = polyhedra.Entries(np.array([[1.0, 1.0]]))
    limits, first = np.array([[0, 0, -INF], [INF, INF, 2]]), np.array([1.0, 0, 0])

    def maximum(x, y):
        return polyhedra.maximum(entries, limits, first, np.array(x, float), np.array([y], float))

    assert maximum([2, 0], 1) == 2
    wrong = ([1, 0], 1), ([3, -1], 1), ([2, 0], 0.5), ([2, 0], 2), ([2, 0], np.nan)
    assert np.isnan([maximum(*each) for each in wrong]).all()
    for excess, passes in ((1e-16, True), (1e-12, False)):  # limits from terms near 1
        x, y = np.array([2e-8 + excess, 0]), np.ones(1)
        assert np.isfinite(polyhedra.maximum(entries, 1e-8 * limits, first, x, y, 1.0)) == passes
    assert not polyhedra.is_ray(entries, limits, first, np.array([1.0, 0]))


def test_a_report_gives_both_prices_and_verify_seeks_neither(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr("kktlab.explain.sensitivity.Analysis")
        cert = kktlab.verify(dispatch(), [180, 0])
    assert "12 to 55" in str(cert) and "not unique" in str(cert)
    (load,) = (row for row in cert.to_dict()["constraints"]["rows"] if row["name"] == "load")
    assert (load["price_low"], load["price_high"]) == pytest.approx((12, 55))
    assert "unique" not in str(kktlab.verify(dispatch(lambda supply: supply >= 170), [170, 0]))


def test_a_report_says_when_it_did_not_check(monkeypatch):
    monkeypatch.setattr("kktlab.explain.constraints.PATIENCE", -1.0)
    text = " ".join(str(kktlab.verify(dispatch(), [180, 0])).split())
    assert "Not all were checked for being unique" in text


def test_a_frame_has_each_row_and_an_inactive_one_costs_nothing():
    problem = dispatch(lambda supply: supply >= 200)
    cert = kktlab.verify(problem, kktlab.solve(problem, "CLARABEL"))
    frame = cert.to_frame()
    assert list(frame.columns) == ["slack", "active", "shadow_price", "price"]
    assert frame.loc["load", ["shadow_price", "price"]].tolist() == pytest.approx([-55, 55])
    assert frame.shadow_price[~frame.active].tolist() == [0, 0, 0]
    assert frame.loc["upper bound of x[1]", "slack"] == pytest.approx(80)
    assert cert.constraints["upper bound of x[0]"].price == pytest.approx([-43])
    assert "x[7]" not in cert.constraints


def test_a_report_shows_the_prices_that_matter_and_no_idle_bound():
    model = energy.build(168, is_dispatch=False)
    highs = energy.solved(model)
    for row, name in enumerate(model.names):
        highs.passRowName(row, f"{name}[{row}]")
    cert = kktlab.verify(highs)
    rows = cert.to_dict()["constraints"]["rows"]
    assert {"carbon", "balance"} <= {row["name"].partition("[")[0] for row in rows}
    bounded = [row["name"].removeprefix("bounds of ") for row in rows if "bounds" in row["name"]]
    assert all(cert.solution.primal[name] for name in bounded)


def test_the_command_prints_and_writes_the_tables(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hydro.lp").write_text(HYDRO_FILE.replace("gas", "@gas"))
    assert main(["sensitivity", "hydro.lp", "--csv", "out.csv"]) == 0
    assert ["load", "12", "55", "0", "280"] in map(str.split, capsys.readouterr().out.splitlines())
    rows = {
        row["name"]: row for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    }
    assert (rows["load"]["price_high"], rows["load"]["value"]) == ("55.0", "")
    assert (rows["'@gas"]["cost_high"], rows["hydro"]["cost_low"]) == ("inf", "'-inf")
    assert main(["sensitivity", "hydro.lp", "--json", "--name", "load"]) == 0
    assert json.loads(capsys.readouterr().out)["constraints"][0]["rhs_high"] == 280
    (tmp_path / "poor.csv").write_text("name,value\nhydro,100\n@gas,80\n")
    assert main(["sensitivity", "hydro.lp", "poor.csv"]) == 1
    assert "SUBOPTIMAL" in capsys.readouterr().out
