"""The solvers that are reached through cvxpy."""

import cvxpy as cp
import numpy as np
import pytest

import kktlab

PROBLEM = kktlab.Problem.from_matrices(np.eye(2), [1, 2], lb=-5)


@pytest.mark.parametrize(
    ("solver", "advice"),
    [
        ("SCIP", "pip install pyscipopt"),
        ("CBC", "pip install cylp"),
        ("COPT", "pip install coptpy"),
        ("PDLP", "pip install ortools"),
        ("GLOP", "pip install ortools"),
        ("GLPK_MI", "pip install cvxopt"),
        ("SDPA", "pip install sdpa-python"),
        ("NAG", "cvxpy.org/install"),
    ],
)
def test_a_missing_solver_names_its_package(solver, advice, monkeypatch):
    monkeypatch.setattr(cp, "installed_solvers", lambda: ["SCS"])
    with pytest.raises(kktlab.KKTError, match=advice):
        kktlab.solve(PROBLEM, solver)


def test_osqp_prints_only_if_asked(capfd):
    assert kktlab.solve(PROBLEM, "OSQP").primal["x"] == pytest.approx([-1, -2])
    assert capfd.readouterr() == ("", "")
    kktlab.solve(PROBLEM, "OSQP", verbose=True)
    assert "OSQP" in capfd.readouterr().out
