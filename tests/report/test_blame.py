"""What a report blames for a refusal, a conflict or an unbounded objective."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

import kktlab
from benchmarks import causes, energy
from kktlab import Problem, Solution, verify
from kktlab.explain.blame import families
from kktlab.frontends.program import Program

INFEASIBLE, UNBOUNDED = Solution(status="infeasible"), Solution(status="unbounded")
HOURS = 24
COAST = slice(8, 12)  # the columns of the coast's capacities
SHED = slice(15 + 21 * HOURS, 15 + 24 * HOURS)


def words(cert):
    return " ".join(str(cert).split())


def kinds(cert):
    return [finding.kind for finding in cert.findings]


def named(model):
    """The energy model as a modelling library would give it."""
    A, lower = model.A.tocoo(), np.where(model.is_equation, model.b, -np.inf)
    sizes = {"capacity": 12, "store": 3, "power": 12 * HOURS}
    sizes |= dict.fromkeys(("charge", "discharge", "level", "shed", "flow"), 3 * HOURS)
    program = Program(
        columns=[f"{name}({j})" for name, size in sizes.items() for j in range(size)],
        rows=[f"{name}({i})" for i, name in enumerate(model.names)],
        cost=model.cost,
        A=(A.row, A.col, A.data),
        row_lower=lower,
        row_upper=model.b,
        lower=model.lb,
        upper=model.ub,
    )
    return Problem.from_statement(kktlab.model.Statement(program.build))


def is_feasible(model):
    return energy.solved(model).getModelStatus().name == "kOptimal"


@pytest.fixture(scope="module")
def model():
    return energy.build(HOURS, is_dispatch=False)


# ------------------------------------------------------------------------ conflicts


def test_the_caps_come_first_and_the_loosening_is_just_enough(model):
    ub = model.ub.copy()
    ub[SHED], ub[COAST] = 0, 3500
    b = np.where(model.names == "carbon", 1e12, model.b)
    cert = verify(named(replace(model, ub=ub, b=b)), INFEASIBLE)
    caps = {f"bounds of capacity({j})" for j in range(8, 12)}
    assert len(cert.conflict) > 100
    assert set(cert.conflict[:4]) == caps
    assert all(cap in str(cert) and cap in cert.to_html() for cap in caps)
    assert "no other conflict remains" in words(cert)
    loosening = cert.loosening()
    assert loosening.is_least and loosening.other_conflicts is False
    raised = np.zeros(len(ub))
    for change in loosening.changes:
        assert change.name in caps and change.limit == "upper limit"
        raised[int(change.name[len("bounds of capacity(") : -1])] = change.amount
    assert is_feasible(replace(model, ub=ub + raised, b=b))
    assert not is_feasible(replace(model, ub=ub + 0.9999 * raised, b=b))


def test_other_conflicts_are_said_to_remain():
    x = cp.Variable(2, name="x")
    g = {"a": x[0] >= 3, "b": 2 * x[0] <= 2, "c": x[1] >= 50, "d": 4 * x[1] <= 40}
    cert = verify(Problem(cp.sum(x), g), INFEASIBLE)
    loosening = cert.loosening()
    assert {each.name: each.amount for each in loosening.changes} == {"a": 2, "c": 40}
    assert [each.in_conflict for each in loosening.changes] == [True, False]
    assert loosening.changes[0].name in cert.conflict
    assert "Other conflicts remain" in words(cert)
    assert cert.to_dict()["loosening"]["other_conflicts"] is True


def test_a_curved_conflict_is_loosened_in_its_own_units():
    x = cp.Variable(2, name="x")
    g = {"disc": cp.norm(x) <= 1, "far": 10 * (3 * x[0] + 4 * x[1]) >= 150}  # at a distance of 3
    loosening = verify(Problem(x[0], g), INFEASIBLE).loosening()
    (change,) = loosening.changes
    assert (change.name, loosening.is_least) == ("disc", True)
    assert 2 <= change.amount < 2.00001


def test_a_sign_or_a_domain_is_not_what_gets_loosened():
    cert = verify(Problem.from_matrices(q=[1, 1], A_eq=[[1, 1]], b_eq=[-2], lb=0), INFEASIBLE)
    assert "Raise the right side of A_eq by 2." in words(cert)
    x = cp.Variable(name="x")
    (change,) = verify(Problem(-cp.sqrt(x), {"cap": 9 * x <= -9}), INFEASIBLE).loosening().changes
    assert (change.name, change.amount) == ("cap", pytest.approx(9))


def test_an_equation_is_not_moved_past_the_one_value_that_fits():
    rows = {"A": [[1], [3]], "lower": [1, 1], "upper": [1, 1]}  # x = 1 and x = 1/3
    cert = verify(Problem.from_matrices(q=[1], **rows), INFEASIBLE)
    (change,) = cert.loosening().changes
    assert (change.limit, change.amount) == ("right side", pytest.approx(-2 / 3, rel=1e-14))
    assert "by 0.66666666666666" in words(cert)


def test_a_geometric_constraint_is_loosened_by_a_factor():
    x = cp.Variable(name="x", pos=True)
    problem = cp.Problem(cp.Minimize(x), [x**2 >= 36, x <= 2, cp.sqrt(x) * x <= 1000])
    problem.solve("CLARABEL", gp=True)
    assert "by a factor of 3" in words(verify(problem))


def test_a_report_solves_nothing_once_the_time_is_spent(tmp_path):
    cert = verify(Problem.from_matrices(q=[1], A_ub=[[1]], b_ub=[-2], lb=0), INFEASIBLE)
    cert.save(tmp_path / "saved.kkt")
    for late in (replace(cert, spare_time=0), kktlab.recheck(tmp_path / "saved.kkt")):
        assert "cert.loosening() finds by how much" in words(late)
        assert late.loosening().changes[0].amount == 2
        assert "Loosen A_ub by 2." in words(late)


def test_families_are_found_under_each_way_of_writing_an_index():
    names = ["a[0]", "a[1, 2]", "a[3]", "b(x_1)", "b(y_2)", "c_1", "c_22", "d"]
    assert [*families(names).values()] == [["d"], names[3:5], names[5:7], names[:3]]


# ----------------------------------------------------------------------------- rays


def test_an_unbounded_model_names_what_grows_and_what_it_earns(model):
    cost, ub = model.cost.copy(), np.where(model.ub == energy.NO_LIMIT, np.inf, model.ub)
    cost[5] = -2000  # a subsidy above the cost of building
    cert = verify(named(replace(model, cost=cost, ub=ub)), UNBOUNDED)
    assert np.array_equal(cert.ray["x"], np.arange(len(cost)) == 5)
    assert cert.ray["capacity(5)"] == 1
    assert "capacity(5) can rise without limit." in words(cert)
    assert "the objective improves by 2000" in words(cert)


@pytest.mark.parametrize("prove", [False, True])
def test_what_a_ray_earns_is_net_of_what_must_grow_with_it(prove):
    sold, made, idle = (cp.Variable(name=name, nonneg=True) for name in ("sold", "made", "idle"))
    problem = cp.Problem(cp.Maximize(7 * sold - 2 * made - idle), [2 * sold <= made + 5])
    cert = verify(problem, UNBOUNDED, prove=prove)
    assert dict(cert.ray) == pytest.approx({"sold": 0.5, "made": 1, "idle": 0})
    assert cert.to_dict()["cause"] == (
        "sold can rise without limit, as made moves too. "
        "For each unit, the objective improves by 3."
    )


def test_an_unbounded_problem_has_no_prices():
    problem = Problem.from_matrices(q=[1, -2], A_ub=[[1, 1], [0, 1]], b_ub=[4, 2])
    cert = verify(problem, {"x": [1, 2]})
    assert cert.verdict == "unbounded" and cert.to_frame()["price"].isna().all()
    assert "slack" in words(cert) and "price" not in words(cert)


def test_a_function_along_the_ray_has_its_cost():
    x, y = cp.Variable(name="x"), cp.Variable(name="y")
    cert = verify(cp.Problem(cp.Minimize(3 * x + cp.abs(x) + cp.square(y))), UNBOUNDED)
    assert dict(cert.ray) == {"x": -1, "y": 0}
    assert [each["earns"] for each in cert.to_dict()["growth"]] == pytest.approx([3, -1])
    assert "x can fall without limit. For each unit, the objective improves by 2." in words(cert)


def test_a_variable_is_named_though_it_earns_through_a_function():
    x = cp.Variable(12, name="x")
    cert = verify(cp.Problem(cp.Maximize(3 * cp.min(x))), UNBOUNDED)
    assert cert.ray[x] == pytest.approx(np.ones(12))
    assert "12 entries of x can rise without limit." in words(cert)
    assert "the objective improves by 3. Remedy: Put a limit on x," in words(cert)


def test_only_an_unbounded_problem_has_a_ray_and_only_an_infeasible_one_a_loosening():
    cert = verify(Problem.from_matrices(q=[1], lb=0), UNBOUNDED)
    assert (cert.verdict, cert.ray, cert.loosening()) == ("wrong_status", None, None)


# ------------------------------------------------------------------------- refusals


@pytest.mark.parametrize(
    ("column", "name", "change"),
    [(11, "capacity(11)", 100), (0, "capacity(0)", 100), (13, "store(1)", 500), (70, None, -50)],
)
def test_an_error_in_one_variable_is_shown_there_and_not_blamed_on_units(
    model, column, name, change
):
    x = np.array(energy.solved(model).getSolution().col_value)
    x[column] += change
    cert = verify(named(model), x)
    (difference,) = cert.differences
    assert difference.name == (name or "power(55)")
    assert difference.claimed - difference.better == pytest.approx(change)
    assert difference.cost == pytest.approx(change * model.cost[column])
    assert difference.better == cert.better.primal[difference.name]
    assert kinds(cert) == [] and "Cause" not in str(cert)
    assert cert.to_dict()["cause"].startswith(difference.name)


def test_a_difference_costs_what_it_alone_would_lose():
    x = cp.Variable(3, name="x")
    problem = cp.Problem(cp.Maximize(5 - np.array([1, 10, 1]) @ cp.square(x - 1)))
    found = verify(problem, {x: [4, 2, 1]}).differences
    assert [each.name for each in found] == ["x[1]", "x[0]"]
    assert [each.cost for each in found] == pytest.approx([10, 9])
    assert verify(problem, {x: [1, 1, 1]}).differences == ()


@pytest.mark.parametrize(("factor", "kind"), [(-1, "multiplier_sign"), (4, "multiplier_factor")])
@pytest.mark.parametrize("right", [[1, 0, 0], [0, 0.5, 0], [0.8, 0.1, 0], [0.1, 0.05, 0.2]])
def test_a_sign_or_a_factor_is_found_at_a_degenerate_vertex(factor, kind, right):
    """`x + y >= 1`, times 1, 2 and 4: any multipliers with `a + 2 b + 4 c = 1` are right."""
    A = -np.array([[1, 1], [2, 2], [4, 4]])
    problem = Problem.from_matrices(q=[1, 3], A_ub=A, b_ub=[-1, -2, -4], lb=0)
    dual = {"A_ub": factor * np.array(right), "lb": factor * np.array([0, 2])}
    assert kinds(verify(problem, Solution({"x": [1, 0]}, dual))) == [kind]


def test_the_energy_models_prices_negated_are_called_so(model):
    answer, problem = energy.solved(model).getSolution(), named(model)
    claim = Solution({"x": answer.col_value}, {"rows": answer.row_dual})  # in HiGHS's own signs
    assert kinds(verify(problem, claim)) == ["multiplier_sign"]


def test_one_wrong_number_is_not_called_a_factor():
    claim = Solution({"x": [1]}, {"lb": [7]})
    assert kinds(verify(Problem.from_matrices(q=[3], lb=1), claim)) == ["wrong_multipliers"]


def test_small_units_are_a_cause_only_where_the_solver_fails_by_them():
    problem = Problem.from_matrices(2e-9 * np.diag([1, 4, 9]), A_eq=[[1, 1, 1]], b_eq=[1], lb=0)
    answer = kktlab.solve(problem, "CLARABEL")
    assert kinds(verify(problem, answer)) == ["objective_units"]
    assert kinds(verify(problem, answer.primal)) == ["objective_units"]
    typed = verify(problem, [0.9, 0.05, 0.05])
    assert kinds(typed) == ["small_units"] and "Cause" not in str(typed)


@pytest.mark.parametrize(("size", "is_large"), [(20, False), (2e5, True)])
def test_units_are_called_large_only_if_they_are(size, is_large):
    problem = Problem.from_matrices(q=[1, -1], lb=[size + 1, 0], ub=[np.inf, size])
    cert = verify(problem, [size * (1 + 5e-7) + 1, size])
    assert (cert.verdict, kinds(cert)) == ("suboptimal", ["large_units"] * is_large)


@pytest.mark.parametrize("fault", causes.TRUE_CAUSES, ids=lambda fault: fault.__name__)
def test_no_stated_cause_of_a_planted_fault_is_false(fault):
    stated = [causes.stated_causes(fault, seed) for seed in range(6)]
    refused, true = [kinds for kinds in stated if kinds is not None], causes.TRUE_CAUSES[fault]
    assert refused and all(kinds <= true for kinds in refused)
    assert any(refused) or not true or fault is causes.silent_early_stop


def test_a_wrong_price_is_named_and_not_those_that_are_merely_not_unique():
    # The first two rows share a multiplier of 1 in any way, and the third's is 3.
    problem = Problem.from_matrices(q=[-1, -3], A_ub=[[1, 0], [1, 0], [0, 1]], b_ub=[2, 2, 5])
    cert = verify(problem, Solution({"x": [2, 5]}, {"A_ub": [0.9, 0.1, 7]}))
    assert "They give A_ub[2] a price of -7, but its price is -3. Remedy" in words(cert)


def test_a_tie_loosens_a_row_and_leaves_a_variable_its_bound():
    one, program = np.ones(1), (np.zeros(2, int), np.arange(2), np.ones(2))
    lower, upper = np.array([400.0, 10.0]), np.full(2, np.inf)
    blend = Program(
        ["a", "b"], np.ones(2), lower, upper, ["oil"], program, -np.inf * one, 250 * one
    )
    cert = verify(Problem.from_statement(kktlab.model.Statement(blend.build)), INFEASIBLE)
    assert "Raise the upper limit of oil by 160." in words(cert)


def test_no_member_of_a_small_conflict_is_singled_out():
    cert = verify(Problem.from_matrices(q=[1] * 5, A_ub=[[1] * 5], b_ub=[4], lb=1), INFEASIBLE)
    assert "and 2 more cannot all hold." in words(cert)
