"""What is particular to each of PuLP, linopy, gurobipy, highspy and OR-Tools."""

import gurobipy
import highspy
import linopy
import numpy as np
import pandas as pd
import pulp
import pytest
import xarray as xr
from library_models import INF, LIBRARIES, Spec, solved

import kktlab

SMALL = Spec(
    dict.fromkeys("xy", (0, 3)), {"x": 2, "y": 1}, {"cap": (-INF, {"x": 1, "y": 1}, 4)}, True
)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("pulp", lambda m, x, y: m.sos1.update(one={x: 1, y: 2}), "SOS1 constraint one"),
        ("gurobipy", lambda m, x, y: m.addSOS(1, [x, y]), "SOS constraint"),
        ("gurobipy", lambda m, x, y: m.addGenConstrAbs(x, y, "size"), "general constraint size"),
        (
            "gurobipy",
            lambda m, x, y: m.addConstr((m.addVar(vtype="B") == 1) >> (x <= 1), "switch"),
            "indicator constraint switch",
        ),
        ("gurobipy", lambda m, x, y: m.addConstr(x**3 <= 1, "cube"), "nonlinear constraint cube"),
        ("gurobipy", lambda m, x, y: m.setObjective(x**3), "nonlinear objective"),
        ("gurobipy", lambda m, x, y: m.setObjectiveN(x + y, 1), "several objectives"),
        ("gurobipy", lambda m, x, y: m.setPWLObj(x, [0, 1, 3], [0, 1, 5]), "piecewise-linear"),
        ("gurobipy", lambda m, x, y: y.setAttr("VType", "S"), "semi-continuous variable y"),
        (
            "highspy",
            lambda m, x, y: m.changeColIntegrality(1, highspy.HighsVarType.kSemiContinuous),
            "semi-continuous variable y",
        ),
        ("highspy", lambda m, x, y: m.addLinearObjective(listed_objective()), "objectives"),
        (
            "linopy",
            lambda m, x, y: m.add_variables(1, 2, name="s", semi_continuous=True),
            "semi-continuous variable s",
        ),
        (
            "linopy",
            lambda m, x, y: m.add_sos_constraints(
                m.add_variables(0, 1, [pd.RangeIndex(2, name="i")], name="s"), 1, "i"
            ),
            "SOS constraint on s",
        ),
        (
            "linopy",
            lambda m, x, y: m.add_indicator_constraints(
                m.add_variables(binary=True), 1, x <= 1, name="switch"
            ),
            "indicator constraint switch",
        ),
    ],
)
def test_what_cannot_be_represented_is_refused_by_name(name, change, message):
    written = LIBRARIES[name].write(SMALL)
    change(written.model, *written.variables.values())
    with pytest.raises(kktlab.UnsupportedError, match=message):
        kktlab.verify(written.model, {"x": 3, "y": 1})


def listed_objective():
    objective = highspy.HighsLinearObjective()
    objective.coefficients, objective.weight = [1, 1], 1
    return objective


@pytest.mark.parametrize(
    ("pair", "change"),
    [
        ("gurobipy", lambda m, x: x.setAttr("UB", 1)),
        ("highspy", lambda m, x: m.changeColBounds(0, 0, 1)),
        ("ortools:GLOP", lambda m, x: x.SetUb(1)),
        ("pulp:HiGHS", lambda m, x: m.add(x + m.add_variable("new") <= 1)),
        ("linopy:highs", lambda m, x: m.add_constraints(x + m.add_variables(name="new") <= 1)),
    ],
)
def test_a_model_that_has_lost_its_answer_to_a_change_says_so(pair, change):
    written, _ = solved(pair, SMALL)
    change(written.model, written.variables["x"])
    with pytest.raises(kktlab.InputError, match="Call its"):
        kktlab.verify(written.model)


def test_pulp_without_an_objective_and_with_a_variable_that_cbc_gives_no_value():
    written = LIBRARIES["pulp"].write(SMALL)
    written.model.objective = None
    written.model += written.variables["x"] >= 1
    LIBRARIES["pulp"].solve(written, "COIN_CMD")
    written.model.addVariable(written.model.add_variable("spare", 2, 3))
    cert = kktlab.verify(written.model)
    assert cert and set(cert.solution.primal) == {"x", "y", "spare"} and "_C1" in cert.constraints


def test_pulps_duals_are_left_alone_where_their_solver_is_not_known():
    _, model = pulp.LpProblem.fromDict(solved("pulp:HiGHS", SMALL)[0].model.toDict())
    cert = kktlab.verify(model)
    assert cert and cert.multipliers_ok is None and "duals are not checked" in str(cert)


@pytest.mark.parametrize("frozen", [False, True])
def test_linopys_coordinates_masks_and_scaling(frozen):
    regions, hours = pd.Index(["north", "south"], name="region"), pd.RangeIndex(2, name="hour")
    cost = xr.DataArray([[1, 2], [3, 4]], [regions, hours])
    model = linopy.Model()
    power = model.add_variables(0, coords=[regions, hours], name="power", scaling=8)
    spare = model.add_variables(0, 1, coords=[regions, hours], name="spare", mask=cost > 3)
    model.add_constraints(power >= cost, name="balance", mask=cost > 1, freeze=frozen, scaling=4)
    model.add_objective((cost * power).sum() - spare.sum(), scaling=2)
    model.solve("highs", io_api="direct")
    cert = kktlab.verify(model)
    assert cert and cert.multipliers_ok and cert.value_ok
    assert cert.solution.primal["power"] == pytest.approx(np.array([[0, 2], [3, 4]]))
    assert cert.solution.dual["balance[south, 0]"] == pytest.approx(-3)
    assert kktlab.verify(model, model.solution.transpose().isel(hour=[1, 0]))
    short = kktlab.verify(model, model.solution.clip(max=3))
    assert short.conditions.primal_feasibility.worst[0].name == "balance[south, 1]"


def quiet_gurobi():
    model = gurobipy.Model()
    model.Params.OutputFlag = 0
    return model


def test_families_that_were_added_in_turns_and_names_that_repeat():
    model = quiet_gurobi()
    for t in range(3):
        x, y = model.addVar(obj=t + 1, name=f"x[{t}]"), model.addVar(obj=1, name=f"y[{t}]")
        model.addConstr(x >= 1, f"need[{t}]")
        model.addConstr(y * y - 4 * y <= -x - 2, "bowl")  # at x = 1, y is between 1 and 3
    model.Params.BarQCPConvTol = 1e-10
    model.optimize()
    cert = kktlab.verify(model)
    assert cert and cert.multipliers_ok is None  # Gurobi has none without QCPDual
    assert cert.constraints["need"].shadow_price == pytest.approx([1.5, 2.5, 3.5], rel=1e-4)
    assert {"bowl", "bowl #2", "bowl #3"} <= set(cert.constraints)


def test_a_matrix_of_gurobi_binaries_lies_in_the_unit_box():
    model = quiet_gurobi()
    x = model.addMVar((2, 2), -5, 5, obj=[[1, -1], [-1, 1]], vtype="B", name="x")
    model.optimize()
    cert = kktlab.verify(model, {"x": x.X})
    assert cert and cert.lower == pytest.approx(-2)


def test_many_unnamed_columns_are_one_vector_and_keep_highs_names():
    model, count = highspy.Highs(), 6000
    model.silent()
    model.addVars(count, np.arange(count), np.full(count, INF))
    model.changeColsCost(count, np.arange(count), np.ones(count))
    model.run()
    cert = kktlab.verify(model)
    assert cert and list(cert.solution.primal) == ["columns"] and cert.solution.primal["c17"] == 17


@pytest.mark.parametrize(
    ("name", "pick"),
    [
        ("pulp:HiGHS", lambda m: m.constraints["cap"]),
        ("gurobipy", lambda m: m.getConstrByName("cap")),
        ("gurobipy", lambda m: gurobipy.tupledict({1: m.getConstrByName("cap")})),
    ],
)
def test_sensitivity_takes_the_librarys_own_constraints(name, pick):
    model = solved(name, SMALL)[0].model
    found = kktlab.sensitivity(model, names=pick(model))
    assert found.constraints.price_high.to_dict() == {"cap": 1} and found.variables.empty
