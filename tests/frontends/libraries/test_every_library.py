"""What holds for every modelling library, with each of its solvers."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import pytest
from library_models import INF, LIBRARIES, Spec, solved

import kktlab
from kktlab.cli import main

PAIRS = [
    *("pyomo:highs", "pyomo:appsi_highs", "pyomo:gurobi_direct", "pyomo:cbc"),
    *("pulp:COIN_CMD", "pulp:HiGHS", "pulp:GUROBI"),
    *("linopy:highs", "linopy:gurobi", "gurobipy", "highspy", "ortools:GLOP", "ortools:CLP"),
]
ONE_EACH = ["pyomo:highs", "pulp:HiGHS", "linopy:highs", "gurobipy", "highspy", "ortools:GLOP"]
SENSES = pytest.mark.parametrize("maximize", [True, False], ids=["max", "min"])

# Each variable but y is held by one row: x = 4 - y - f = 1, z = x + 2, u = 5, v = 1, w = 2.
# So the rows are worth 3 - 1, -1, 4, -5 and -6 a unit, and y's upper bound 7 - 2.
PLAN = Spec(
    bounds={"x": (0, INF), "y": (0, 1), "f": (2, 2), "unused": (1, 3)}
    | dict.fromkeys("zuvw", (-INF, INF)),
    objective={"x": 3, "y": 7, "f": 1, "z": -1, "u": 4, "v": -5, "w": -6},
    rows={
        "cap": (-INF, {"x": 1, "y": 1, "f": 1}, 4),
        "link": (2, {"z": 1, "x": -1}, 2),
        "top": (1, {"u": 1}, 5),
        "bottom": (1, {"v": 1}, 5),
        "need": (2, {"w": 1}, INF),
        "loose": (-INF, {"x": 1, "w": 1}, 50),
    },
    maximize=True,
    constant=10,
)
POINT = {"x": 1, "y": 1, "f": 2, "z": 3, "u": 5, "v": 1, "w": 2}
BEST = 22
PRICES = {"cap": 2, "link": -1, "top": 4, "bottom": -5, "need": -6, "loose": 0}
# On x + y = 1 the slope of x^2 + x y + 2 y^2 - x is 4 x - 4: x = 1, y = 0, and the price is 1.
BOWL = Spec(
    dict.fromkeys("xy", (-9, 9)),
    {("x", "x"): 1, ("x", "y"): 1, ("y", "y"): 2, "x": -1},
    {"need": (1, {"x": 1, "y": 1}, INF)},
    constant=3,
)
# The most of x + y on x^2 + x y + y^2 <= b is 2 sqrt(b / 3).
ELLIPSE = Spec(
    dict.fromkeys("xy", (-9, 9)),
    {"x": 1, "y": 1},
    {"ball": (-INF, {("x", "x"): 1, ("x", "y"): 1, ("y", "y"): 1}, 3)},
    maximize=True,
)
LINE = replace(BOWL, objective={"x": 1, "y": 1})
INFEASIBLE = Spec(
    dict.fromkeys("xy", (0, INF)),
    {"x": 1, "y": 1},
    {"few": (-INF, {"x": 1, "y": 1}, 1), "many": (3, {"x": 1, "y": 2}, INF)},
)
UNBOUNDED = Spec(
    dict.fromkeys("xy", (0, INF)), {"x": 1, "y": 1}, {"gap": (-INF, {"x": 1, "y": -1}, 1)}, True
)


def in_sense(spec, maximize):
    return (spec, 1) if spec.maximize == maximize else (spec.negated(), -1)


@cache
def solved_plan(pair, maximize):
    """Shared by the tests that do not change it."""
    return solved(pair, in_sense(PLAN, maximize)[0])


def price(cert, row):
    """Of both limits together, where the library needs two rows for a range."""
    names = {row, f"{row}_low"} & set(cert.constraints)
    return sum(cert.constraints[name].shadow_price[0] for name in names)


@SENSES
@pytest.mark.parametrize("pair", PAIRS)
def test_a_solved_linear_program_is_optimal_with_its_own_duals(pair, maximize):
    _, sign = in_sense(PLAN, maximize)
    cert = kktlab.verify(solved_plan(pair, maximize)[0].model)
    assert cert and cert.multipliers_ok
    assert cert.objective == pytest.approx(sign * BEST)
    assert {name: cert.solution.primal[name] for name in POINT} == pytest.approx(POINT)
    assert {row: sign * price(cert, row) for row in PRICES} == pytest.approx(PRICES)


@SENSES
@pytest.mark.parametrize("pair", PAIRS)
def test_the_duals_read_are_the_finite_differences(pair, maximize):
    spec, _ = in_sense(PLAN, maximize)
    written, value = solved_plan(pair, maximize)
    dual = kktlab.frontends.frontend_for(written.model).solution(written.model).dual
    # The steps are so far apart that no other signs of the prices give the same total.
    steps = {"cap": 2**-1, "link": 2**-3, "top": 2**-7, "bottom": 2**-9, "need": 2**-11}
    for row, step in steps.items():
        spec = spec.shifted(row, step)
    change = sum(step * (dual[row] + dual.get(f"{row}_low", 0)) for row, step in steps.items())
    # A textbook multiplier is the gain in a maximum, and the fall in a minimum.
    assert solved(pair, spec)[1] - value == pytest.approx(change if maximize else -change, abs=1e-5)


@SENSES
@pytest.mark.parametrize("pair", ["pyomo:highs", "linopy:highs", "gurobipy", "highspy"])
def test_a_quadratic_objective(pair, maximize):
    spec, sign = in_sense(BOWL, maximize)
    cert = kktlab.verify(solved(pair, spec)[0].model)
    assert cert and cert.multipliers_ok
    assert (cert.objective, price(cert, "need")) == pytest.approx((3 * sign, sign), rel=1e-5)


@SENSES
@pytest.mark.parametrize("pair", ["pyomo:gurobi_direct", "gurobipy"])
def test_a_quadratic_constraint(pair, maximize):
    spec, sign = in_sense(ELLIPSE, maximize)
    cert = kktlab.verify(solved(pair, spec)[0].model)
    assert cert and cert.multipliers_ok
    assert (cert.objective, price(cert, "ball")) == pytest.approx((2 * sign, sign / 3), rel=1e-4)


@pytest.mark.parametrize("pair", ["pyomo:gurobi_direct", "gurobipy"])
def test_a_second_order_cone(pair):
    cone = (-INF, {("x", "x"): 1, ("y", "y"): 1, ("t", "t"): -1}, 0)
    spec = Spec({"x": (3, 9), "y": (4, 9), "t": (0, INF)}, {"t": 1}, {"cone": cone})
    cert = kktlab.verify(solved(pair, spec)[0].model)
    assert cert and cert.objective == pytest.approx(5)


@pytest.mark.parametrize("pair", PAIRS)
def test_infeasibility_is_confirmed(pair):
    written, _ = solved(pair, INFEASIBLE)
    cert = kktlab.verify(written.model, written.results)
    assert (cert.verdict, cert.ok) == ("infeasible", True)
    assert {"few", "many"} <= set(cert.conflict)


@pytest.mark.parametrize(
    "pair", [*ONE_EACH[:-1], "pyomo:gurobi_direct", "pulp:COIN_CMD", "ortools:CBC"]
)
def test_unboundedness_is_confirmed(pair):
    written, _ = solved(pair, UNBOUNDED)
    cert = kktlab.verify(written.model, written.results)
    assert (cert.verdict, cert.ok) == ("unbounded", True)


@pytest.mark.parametrize("pair", ["ortools:GLOP", "pulp:GUROBI"])
def test_a_library_that_reports_infeasible_or_unbounded_as_infeasible_is_caught(pair):
    assert kktlab.verify(solved(pair, UNBOUNDED)[0].model).verdict == "wrong_status"


@pytest.mark.parametrize("pair", ONE_EACH)
def test_a_spoiled_point_is_refused(pair):
    written, _ = solved(pair, PLAN)
    best = dict(kktlab.verify(written.model).solution.primal)
    for x, verdict in ((1.5, "violates_constraints"), (0.5, "suboptimal")):
        spoiled = {"x": x, "z": x + 2}
        assert kktlab.verify(written.model, best | spoiled).verdict == verdict
        if spoil := getattr(LIBRARIES[pair.partition(":")[0]], "spoil", None):
            for name, value in spoiled.items():
                spoil(written, name, value)
            assert kktlab.verify(written.model).verdict == verdict


@pytest.mark.parametrize("name", ["pulp", "gurobipy", "highspy", "ortools"])
def test_the_librarys_objects_are_keys(name):
    written = LIBRARIES[name].write(LINE)
    primal = {written.variables["x"]: 1, written.variables["y"]: 0}
    right, wrong = (kktlab.Solution(primal, {written.rows["need"]: y}) for y in (-1, -2))
    assert kktlab.verify(written.model, right).multipliers_ok
    assert kktlab.verify(written.model, wrong).multipliers_ok is False
    assert kktlab.verify(written.model, [1, 0])
    with pytest.raises(kktlab.InputError, match="neither a name nor a part"):
        kktlab.verify(written.model, {object(): 1})


@pytest.mark.parametrize("name", LIBRARIES)
def test_an_unsolved_model_has_nothing_to_check_and_kktlab_solves_it(name):
    model = LIBRARIES[name].write(PLAN).model
    answer = kktlab.solve(model)
    assert answer.value == pytest.approx(BEST) and answer.primal["x"] == pytest.approx(1)
    assert kktlab.verify(model, answer)
    with pytest.raises(kktlab.InputError, match="holds no solution to check"):
        kktlab.verify(model)


@pytest.mark.parametrize("pair", ONE_EACH)
def test_residuals_proofs_and_certificate_files(pair, tmp_path):
    written, _ = solved_plan(pair, True)
    library, before, after = LIBRARIES[pair.partition(":")[0]], tmp_path / "a.lp", tmp_path / "b.lp"
    library.save(written, before)
    assert all(condition.ok for condition in kktlab.residuals(written.model).values())
    kktlab.verify(written.model, prove=True).save(tmp_path / "plan.json")
    again = kktlab.recheck(tmp_path / "plan.json", written.model)
    assert again and again.proved and price(again, "cap") == pytest.approx(2)
    library.save(written, after)
    assert before.read_text() == after.read_text()


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("pair", ONE_EACH)
def test_the_models_files_get_the_same_verdict_and_prices(pair, suffix, tmp_path):
    written, _ = solved(pair, replace(PLAN, constant=0))  # for which some writers add a row
    path = tmp_path / f"plan{suffix}"
    LIBRARIES[pair.partition(":")[0]].save(written, path)
    problem = kktlab.read(path, maximize=True)
    certs = kktlab.verify(written.model), kktlab.verify(problem, kktlab.solve(problem))
    # Writers rename rows and split ranges, so the prices are compared in order of size.
    prices = [
        sorted(
            p for name, c in cert.constraints.items() if name != "bounds" for p in c.shadow_price
        )
        for cert in certs
    ]
    assert [cert.verdict for cert in certs] == ["optimal"] * 2
    for found in prices:
        assert [p for p in found if abs(p) > 1e-6] == pytest.approx([-6, -5, -1, 2, 4])


@pytest.mark.parametrize("pair", ONE_EACH)
def test_the_command_checks_the_scripts_answer_or_else_finds_one(pair, tmp_path, capsys):
    script, spec = tmp_path / "model.py", repr(LINE)
    head = "from math import inf\nfrom library_models import *\n"
    script.write_text(f"{head}m = LIBRARIES[{pair.partition(':')[0]!r}].write({spec}).model")
    assert main(["verify", str(script)]) == 0
    script.write_text(f"{head}m = solved({pair!r}, {spec})[0].model")
    assert main(["verify", str(script)]) == 0
    assert "need" in capsys.readouterr().out


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_huge_limit_is_none(name):
    rows = UNBOUNDED.rows | {"total": (-INF, {"x": 1, "y": 1}, 1e30)}
    bounds = {"x": (0, 1e20), "y": (0, 1e100)}
    model = LIBRARIES[name].write(replace(UNBOUNDED, bounds=bounds, rows=rows))
    assert kktlab.verify(model.model, kktlab.Solution(status="unbounded")).verdict == "unbounded"


@pytest.mark.parametrize("pair", [*ONE_EACH[:-1], "pulp:COIN_CMD", "ortools:CBC"])
def test_integers_are_passed_on_and_a_branching_solver_claims_no_duals(pair):
    cert = kktlab.verify(solved(pair, replace(LINE, integers=("y",)))[0].model)
    marked = [each.name for each in cert.record.stated.form.variables if each.integer is not None]
    assert (marked, cert.multipliers_ok, cert.verdict) == (["y"], None, "optimal")


def test_no_library_is_imported_until_its_model_is_passed():
    code = (
        "import sys, kktlab; kktlab.verify(kktlab.Problem.from_matrices(q=[1], lb=[0]), [0]);"
        "assert not {'pyomo', 'pulp', 'linopy', 'gurobipy', 'ortools'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
