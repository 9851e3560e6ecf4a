"""What is particular to Pyomo: components, indices and nonlinear expressions."""

import math

import numpy as np
import pyomo.environ as pe
import pytest
from pyomo import gdp
from pyomo.contrib.solver.solvers.highs import Highs

import kktlab

DEMAND = {("north", 1): 3, ("north", 2): 8, ("so,uth", 1): 2, ("so,uth", 2): 9}


def supply():
    """Cheap power costs 1 up to 5 units, and the rest costs `price`."""
    m = pe.ConcreteModel()
    m.price = pe.Param(initialize=4, mutable=True)
    m.cheap, m.dear = pe.Var(DEMAND, bounds=(0, 5)), pe.Var(DEMAND, within=pe.NonNegativeReals)
    m.balance = pe.Constraint(DEMAND, rule=lambda m, *k: m.cheap[k] + m.dear[k] == DEMAND[k])
    m.cost = pe.Objective(expr=sum(m.cheap.values()) + m.price * sum(m.dear.values()))
    m.dual = pe.Suffix(direction=pe.Suffix.IMPORT)
    return m


def solve(m):
    pe.SolverFactory("highs").solve(m)
    return m


def test_entries_and_families_have_pyomos_names():
    m = solve(supply())
    cert = kktlab.verify(m)
    assert cert and cert.multipliers_ok
    assert cert.constraints["balance"].shadow_price == pytest.approx([1, 4, 1, 4])
    assert cert.solution.primal["dear"] == pytest.approx([0, 3, 0, 4])
    assert cert.solution.primal[m.dear["so,uth", 2]] == pytest.approx(4)
    m.dear["north", 2].value = 2
    assert "balance[north,2]" in str(kktlab.verify(m))


def test_a_solution_is_given_by_name_by_family_or_by_object():
    m = solve(supply())
    variables = list(m.component_data_objects(pe.Var))
    assert kktlab.verify(m, {v.name: v.value for v in variables})
    assert kktlab.verify(m, pe.ComponentMap((v, v.value) for v in variables))
    assert kktlab.verify(m, {m.cheap: m.cheap.extract_values(), "dear": [0, 3, 0, 4]})
    with pytest.raises(kktlab.InputError, match=r"dear\[north,1\] twice"):
        kktlab.verify(m, {"dear": m.dear.extract_values(), "dear[north,1]": 0})


def test_parameters_are_read_at_their_present_values():
    m = solve(supply())
    m.price = 0.5
    cert = kktlab.verify(m)
    assert (cert.verdict, cert.lower) == ("suboptimal", pytest.approx(11))


def test_deactivated_parts_and_unused_variables_do_not_count():
    m = supply()
    m.idle = pe.Var(bounds=(1, 2), within=pe.Integers)
    m.ban = pe.Constraint(expr=m.idle + m.dear["north", 2] <= -1)
    m.other = pe.Objective(expr=m.idle)
    m.block = pe.Block()
    m.block.ban = pe.Constraint(expr=m.cheap["north", 1] == 0)
    for part in (m.ban, m.other, m.block, m.balance["north", 1]):
        part.deactivate()
    cert = kktlab.verify(solve(m))
    assert cert and cert.objective == pytest.approx(17 + 2 + 21)
    assert kktlab.verify(m, {v.name: v.value for v in m.component_data_objects(pe.Var)})


def test_a_fixed_variable_is_a_constant():
    m = supply()
    m.on = pe.Var(within=pe.Binary)
    m.on.fix(1)
    del m.dual
    m.limit = pe.Constraint(expr=m.on * m.cheap["north", 1] <= 2)
    cert = kktlab.verify(solve(m), prove=True)
    assert cert.proved and cert.constraints["limit"].shadow_price == pytest.approx([-3])
    assert kktlab.verify(m, {**cert.solution.primal, "on": 1})
    with pytest.raises(kktlab.InputError, match="fixes it at 1"):
        kktlab.verify(m, {**cert.solution.primal, "on": 0})


def test_names_in_blocks_and_names_that_kktlab_uses_itself():
    m = pe.ConcreteModel()
    m.site = pe.Block(["a", "b"])
    for site in m.site.values():
        site.x = pe.Var([1, 2], bounds=(0, 1))
    m.x = pe.Var()
    m.rows = pe.Constraint(expr=m.x <= sum(m.site[:].x[:]))
    m.bounds = pe.Constraint(expr=m.site["b"].x[2] <= 0.5)
    m.goal = pe.Objective(expr=m.x, sense=pe.maximize)
    m.dual, m.rc = (pe.Suffix(direction=pe.Suffix.IMPORT) for _ in range(2))
    cert = kktlab.verify(solve(m))
    assert cert and cert.solution.primal["x"] == pytest.approx(3.5)
    assert cert.solution.primal["site[b].x"] == pytest.approx([1, 0.5])
    assert [cert.solution.dual[name] for name in ("rows", "bounds")] == pytest.approx([1, 1])


def test_a_wrong_dual_is_refused_and_a_missing_one_claims_nothing(tmp_path):
    m = solve(supply())
    m.dual[m.balance["north", 2]] = -4
    assert kktlab.verify(m).multipliers_ok is False
    del m.dual[m.balance["north", 2]]
    kktlab.verify(m).save(tmp_path / "some.json")
    assert kktlab.recheck(tmp_path / "some.json").multipliers_ok
    m.dual[m.balance["north", 1]] = 3
    assert kktlab.verify(m).multipliers_ok is False


def test_results_give_the_status():
    m = supply()
    with pytest.raises(kktlab.InputError, match="load_from"):
        kktlab.verify(m, pe.SolverFactory("highs").solve(m, load_solutions=False))
    assert kktlab.verify(m, pe.SolverFactory("highs").solve(m))
    m.dear.setub(1)
    results = Highs().solve(m, load_solutions=False, raise_exception_on_nonoptimal_result=False)
    assert kktlab.verify(m, results).verdict == "infeasible"


def model_of(objective, *rows, bounds=(None, None), sense=pe.minimize):
    m = pe.ConcreteModel()
    m.x, m.y = pe.Var(bounds=bounds), pe.Var(bounds=bounds)
    m.goal = pe.Objective(expr=objective(m.x, m.y), sense=sense)
    m.c = pe.ConstraintList()
    for row in rows:
        m.c.add(row(m.x, m.y))
    return m


def at(m, x, y, *duals):
    m.x.value, m.y.value = x, y
    m.dual = pe.Suffix(direction=pe.Suffix.IMPORT)
    m.dual.update(zip(m.c.values(), duals, strict=False))
    return m


def budget(x, y):
    return x + y <= 2


def unit(x, y):
    return x + y == 1


MOST, POSITIVE = {"sense": pe.maximize}, {"bounds": (0, None)}
# The objective, a row, options, the optimum, and the objective's slope in the row's limit.
CONVEX = {
    "logs": (lambda x, y: pe.log(x) + 3 * pe.log(y), budget, MOST, (0.5, 1.5), 2),
    "log10": (lambda x, y: pe.log10(x * y), budget, MOST | POSITIVE, (1, 1), 1 / math.log(10)),
    "entropy": (lambda x, y: x * pe.log(x) + y * pe.log(y), unit, {}, (0.5, 0.5), 1 - math.log(2)),
    "roots": (lambda x, y: pe.sqrt(x) + y**0.5, budget, MOST, (1, 1), 0.5),
    "reciprocals": (lambda x, y: 1 / x + 1 / (4 * y), unit, POSITIVE, (2 / 3, 1 / 3), -2.25),
    "cubes": (lambda x, y: x**3 + y**3, unit, POSITIVE, (0.5, 0.5), 0.75),
    "cosh": (lambda x, y: pe.cosh(x) + pe.cosh(y), unit, {}, (0.5, 0.5), math.sinh(0.5)),
    "powers of 2": (lambda x, y: 2**x + 2**y, unit, {}, (0.5, 0.5), math.log(2) * 2**0.5),
    "abs": (lambda x, y: abs(x - 3) + 2 * abs(y), budget, {}, (2, 0), -1),
    "above": (lambda x, y: x + y, lambda x, y: pe.exp(x) + pe.exp(y) <= 2, MOST, (0, 0), 1),
    "below": (lambda x, y: x + y, lambda x, y: pe.log(x) + pe.log(y) + 1 >= 1, {}, (1, 1), 1),
    "disc": (lambda x, y: x + y, lambda x, y: (x - 1) ** 2 + y**2 <= 2, MOST, (2, 1), 0.5),
}


@pytest.mark.parametrize("case", CONVEX)
def test_a_convex_model_is_optimal_at_its_optimum_only(case):
    objective, row, options, point, slope = CONVEX[case]
    m = at(model_of(objective, row, **options), *point, slope)
    cert = kktlab.verify(m)
    assert cert and cert.multipliers_ok
    assert cert.objective == pytest.approx(pe.value(m.goal))
    assert kktlab.solve(m).primal["x"] == pytest.approx(point[0], abs=1e-3)
    spoiled = kktlab.verify(m, {"x": point[0] - 0.1, "y": point[1] + 0.1})
    assert spoiled.verdict in ("suboptimal", "violates_constraints")


@pytest.mark.parametrize(
    ("objective", "row", "point"),
    [
        (lambda x, y: pe.cos(x) + x / 1e9 + y**2, lambda x, y: y <= 1, (math.pi, 0)),
        (lambda x, y: 1 / x**2 + (x - 2) ** 2 - y, lambda x, y: y == 0, None),
        (lambda x, y: x + y, lambda x, y: pe.exp(x) + pe.exp(y) == 2, (0, 0)),
        (lambda x, y: x + y, lambda x, y: (2, pe.exp(x) + pe.exp(y), 3), (0, 0)),
        (lambda x, y: x + y, lambda x, y: (x - 1) ** 2 + y**2 >= 2, (2, 1)),
    ],
)
def test_a_stationary_point_is_not_called_optimal_without_convexity(objective, row, point):
    # The negative root of x^4 - 2 x^3 - 1 is the worse of the two local minima.
    point = point or (np.roots([1, -2, 0, 0, -1]).real.min(), 0)
    cert = kktlab.verify(at(model_of(objective, row), *point))
    assert cert.verdict in ("kkt_point", "suboptimal")
    assert cert.conditions.stationarity.ok


@pytest.mark.parametrize(
    "name", ["sin", "cos", "tan", "sinh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
)
def test_a_smooth_function_has_its_value(name):
    x = 1.5 if name == "acosh" else -0.6
    m = model_of(lambda x, y: y, lambda x, y: getattr(pe, name)(x) == y)
    found = kktlab.residuals(m, {"x": x, "y": getattr(math, name)(x) + 0.25})
    assert found.primal_feasibility.residual == pytest.approx(0.25)


def test_both_limits_of_a_nonlinear_range_hold():
    m = model_of(lambda x, y: x + y, lambda x, y: (2, pe.exp(x) + y + 1, 3))
    broken = [
        not kktlab.residuals(m, {"x": 0, "y": y}).primal_feasibility.ok for y in (-1, 0, 1, 2)
    ]
    assert broken == [True, False, False, True]


def test_a_domain_that_algebra_would_cancel_is_kept():
    m = model_of(lambda x, y: pe.sqrt(x) ** 2 + y, bounds=(-1, 1))
    assert kktlab.verify(m, {"x": -1, "y": -1}).verdict == "violates_constraints"


def test_squares_of_large_numbers_are_not_expanded():
    m = model_of(lambda x, y: (x - 1e9) ** 2 + (x - 1e9 - 2) ** 2 + y**2)
    cert = kktlab.verify(m, {"x": 1e9 + 1, "y": 0}, prove=True)
    assert (cert.verdict, cert.objective, cert.proved) == ("optimal", 2, True)
    assert kktlab.verify(m, {"x": 1e9, "y": 0}).verdict == "suboptimal"


def test_linear_quadratic_and_nonlinear_rows_share_a_family(tmp_path):
    # The second row holds y at 1 and the third x at 0, each at a price of 1/2 or 1.
    rows = budget, lambda x, y: y * y <= 1, lambda x, y: pe.exp(x) <= 1
    m = at(model_of(lambda x, y: x + y, *rows, **MOST), 0, 1, 0, 0.5, 1)
    kktlab.verify(m).save(tmp_path / "mixed.json")
    cert = kktlab.recheck(tmp_path / "mixed.json", m)
    assert cert and cert.constraints["c"].shadow_price == pytest.approx([0, 0.5, 1])


def with_unset_fixed(m, expression):
    m.z = pe.Var()
    m.z.fix()
    return pe.Constraint(expr=expression(m.z))


def disjunct(m):
    part = gdp.Disjunct(concrete=True)
    part.c = pe.Constraint(expr=m.x <= 0)
    return part


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (lambda m: pe.SOSConstraint(var=m.w, sos=1), "SOSConstraint extra"),
        (lambda m: pe.Objective(expr=m.x), "several active objectives .goal, extra"),
        (disjunct, "Disjunct extra"),
        (lambda m: pe.Constraint(expr=pe.floor(m.x) <= 1), "extra uses floor"),
        (lambda m: pe.Constraint(expr=pe.Expr_if(m.x <= 0, m.x, m.y) <= 1), "extra uses Expr_if"),
        (lambda m: pe.Constraint(expr=m.size <= 9), "size, whose domain has gaps"),
        (lambda m: pe.Constraint(expr=m.unset * m.x <= 1), "cannot evaluate extra"),
        (lambda m: pe.Constraint(expr=m.x <= m.unset), "cannot evaluate extra"),
        (lambda m: pe.Constraint(expr=pe.exp(math.nan * m.x) <= 1), "extra holds .* not a number"),
        (lambda m: pe.Constraint(expr=(m.y, m.x, 3)), "cannot evaluate extra"),
        (lambda m: with_unset_fixed(m, lambda z: z + m.x <= 1), "extra holds .* not a number"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(part, message):
    m = model_of(lambda x, y: x + y)
    m.w, m.size = pe.Var([1, 2], bounds=(0, 1)), pe.Var(within=pe.Set(initialize=[1, 2, 5]))
    m.unset = pe.Param(mutable=True)
    m.extra = part(m)
    with pytest.raises(kktlab.KKTError, match=message):
        kktlab.verify(m, {"x": 0, "y": 0})


def test_an_abstract_model_is_told_apart():
    with pytest.raises(kktlab.InputError, match="create_instance"):
        kktlab.verify(pe.AbstractModel())
