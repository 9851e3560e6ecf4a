import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from file_samples import LP, LP_SOLUTIONS, SDP, saved_fixture  # noqa: F401

import kktlab
from kktlab.api import registry
from kktlab.cli import main

TABLE = "Size;Age;Price\n1;0;1,5\n2;1;2\n3;0;4\n4;2;3,5\n"
SCRIPT = """\
import kktlab
print("chatter")
problem = kktlab.Problem.from_matrices(P=[[1.0]], lb=[2.0])
"""
SOLVERS = """
@kktlab.register_solver("sleepy")
def sleepy(problem):
    import time
    time.sleep(600)

@kktlab.register_solver("=liar")
def liar(problem):
    return {"x": [3.0]}

@kktlab.register_solver("crasher")
def crasher(problem):
    import os
    os._exit(9)
"""


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    kktlab.problems  # noqa: B018 - registers the instances before the tables are copied
    monkeypatch.setattr(registry, "_PROBLEMS", dict(registry.registered()))
    monkeypatch.setattr(registry, "_SOLVERS", {})
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kktlab", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "verify" in done.stdout
    assert not any(name in done.stderr for name in ("numpy", "scipy", "rich", "pandas"))


def test_demo(run):
    code, out, _ = run("demo --json")
    verdicts = [step["certificate"]["verdict"] for step in json.loads(out)]
    assert (code, verdicts) == (0, ["optimal", "optimal", "optimal", "suboptimal"])


def test_the_demo_is_short_and_names_a_cause(run):
    code, out, _ = run("demo")
    assert (code, out.count("   OPTIMAL."), out.count("SUBOPTIMAL.")) == (0, 3, 1)
    assert "Cause:" in out and len(out.splitlines()) < 60


def test_list(run):
    code, out, _ = run("list")
    assert code == 0 and all(word in out for word in ("ridge", "norm_constrained", "svr", "lam=1"))


@pytest.mark.parametrize("intercept", [True, False])
def test_run_agrees_with_the_normal_equations(run, saved, intercept):
    saved("t.csv", TABLE)
    flag = "" if intercept else "--no-intercept"
    code, out, _ = run(f"run ridge t.csv --target price --lam 2 {flag} --json")
    X, y = np.array([[1, 0], [2, 1], [3, 0], [4, 2.0]]), np.array([1.5, 2, 4, 3.5])
    X = X - X.mean(axis=0) * intercept
    w = np.linalg.solve(X.T @ X + 2 * np.eye(2), X.T @ y)
    assert code == 0 and json.loads(out)["solution"]["primal"]["w"] == pytest.approx(w)


@pytest.mark.parametrize(
    "line", ["norm_constrained t.csv --xi 0.5", "svr t.csv --C 10 --kernel rbf --gamma 0.5"]
)
def test_run_prints_the_report_and_the_solution(run, saved, line):
    saved("t.csv", TABLE)
    code, out, _ = run(f"run {line} --target Price")
    assert code == 0 and "from 4 rows and 2 features" in out


def test_run_takes_a_users_problem(run, saved):
    saved("t.csv", TABLE)
    saved(
        "mine.py",
        "import kktlab\n@kktlab.register('floor')\ndef floor(X, y, shift, tol=0.0):\n"
        "    return kktlab.Problem.from_matrices(q=[1.0], lb=[y.max() + shift + tol])\n",
    )
    line = "run floor t.csv --target Price --load mine.py"
    code, out, _ = run(f"{line} --shift 1 --problem-tol 2 --json")
    assert code == 0 and json.loads(out)["objective"] == pytest.approx(7)
    assert "--shift" in run(line)[2]


@pytest.mark.parametrize(
    ("solution", "options", "code", "verdict"),
    [
        (LP_SOLUTIONS["highs"], "", 0, "optimal"),
        (LP_SOLUTIONS["highs"].replace("cap 1", "cap 9"), "", 1, "optimal"),
        ("x,3\ny,2\nw,0\n", "", 1, "violates_constraints"),
        ("x,3\ny,0.99\nw,0\n", "", 1, "suboptimal"),
        ("x,3\ny,0.99\nw,0\n", "--tol 1e-2", 0, "optimal"),
        ("x,3\ny,0.99\nw,0\n", "--atol 0.1", 0, "optimal"),
    ],
)
def test_the_exit_code_tells_the_verdict(run, saved, solution, options, code, verdict):
    saved("a.mps", LP), saved("a.sol", solution)
    found, out, _ = run(f"verify a.mps a.sol --json {options}")
    assert (found, json.loads(out)["verdict"]) == (code, verdict)


def test_a_kkt_point_exits_with_3(run, saved):
    saved("a.py", SCRIPT.replace("[[1.0]], lb", "[[-1.0]], lb=[1.0], ub") + "solution = {'x': 2}")
    code, out, _ = run("verify a.py --json")
    assert (code, json.loads(out)["verdict"]) == (3, "kkt_point")


def test_verify_solves_saves_and_rechecks(run, saved):
    saved("a.dat-s", SDP), saved("a.mps", LP)
    code, out, _ = run("verify a.dat-s --save c.json --report r.html --time-limit 30")
    assert code == 0 and "stationarity" in out.lower()
    assert "<html" in Path("r.html").read_text()
    code, out, _ = run("recheck c.json a.dat-s --json")
    assert code == 0 and json.loads(out)["objective"] == pytest.approx(4)
    assert run("recheck c.json a.mps")[0] == 2
    assert json.loads(run("verify a.mps --prove --json")[1])["proved"]


@pytest.mark.parametrize(
    ("script", "code"),
    [
        (SCRIPT, 0),
        (SCRIPT.replace("problem =", "model ="), 0),
        (SCRIPT + "solution = {'x': [3.0]}", 1),
        (
            "import cvxpy as cp\nx = cp.Variable()\np = cp.Problem(cp.Minimize(x), [x >= 2])\n"
            "p.solve()\nx.value = 3",
            1,
        ),
    ],
)
def test_a_python_file_defines_the_problem(run, saved, script, code):
    saved("a.py", script)
    found, out, _ = run("verify a.py --json")
    assert (found, json.loads(out)["ok"]) == (code, code == 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve", "invalid choice"),
        ("verify missing.mps", "Cannot read missing.mps"),
        ("verify a.mps t.csv", "not a solution"),
        ("verify a.mps t.csv --solver scs", "not both"),
        ("verify a.mps --tol 2", "between 0 and 1"),
        ("verify a.mps --time-limit nan", "positive"),
        ("verify a.mps --solver nothing", "not installed"),
        ("verify a.mps --save no/c.json", "folder that exists"),
        ("verify a.mps --report a.mps", "would overwrite"),
        ("verify broken.py", "broken.py, line 2: ZeroDivisionError"),
        ("verify exits.py", "SystemExit"),
        ("verify nothing.py", "defines no problem"),
        ("run lasso t.csv --target Price", "one of: "),
        ("run ridge t.csv", "--target"),
        ("run ridge t.csv --target Cost", "no column 'Cost'"),
        ("run ridge t.csv --target Price --C 1", "--C"),
        ("run svr t.csv --target Price --C -1", "C "),
        ("compare a.mps missing.mps", "Cannot read"),
        ("compare a.mps --solver nothing", "not installed"),
        ("recheck a.mps", "a.mps"),
    ],
)
def test_bad_input_gives_one_message(run, saved, line, message):
    scripts = {"broken.py": "\n1 / 0", "exits.py": "raise SystemExit(0)", "nothing.py": "x = 1"}
    for name, content in {"a.mps": LP, "t.csv": TABLE, **scripts}.items():
        saved(name, content)
    code, out, err = run(line)
    assert (code, out, err.count("\n")) == (2, "", 1) and message in err


def test_a_bug_is_not_taken_for_a_verdict(run, saved, monkeypatch):
    monkeypatch.setattr(kktlab, "solve", None)
    code, _, err = run(f"verify {saved('a.mps', LP)}")
    assert code == 70 and "Traceback" in err


def test_compare_stops_checks_and_survives_solvers(run, saved):
    saved("+a.py", SCRIPT + SOLVERS)
    solvers = "clarabel,sleepy,=liar,crasher"
    code, out, _ = run(f"compare +a.py --solver {solvers} --time-limit 1 --csv out.csv")
    with open("out.csv", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert code == 1 and "suboptimal" in out and "chatter" not in out
    assert [(row["solver"], row["claimed"], row["verdict"]) for row in rows] == [
        ("CLARABEL", "optimal", "optimal"),
        ("SLEEPY", "", ""),
        ("'=LIAR", "optimal", "suboptimal"),
        ("CRASHER", "", ""),
    ]
    assert rows[0]["problem"] == "'+a.py"
    assert "limit of 1 s" in rows[1]["remark"] and "code 9" in rows[3]["remark"]


@pytest.mark.parametrize(("solvers", "code"), [("clarabel,osqp", 0), ("osqp", 3)])
def test_compare_leaves_out_a_solver_that_cannot_take_the_problem(run, saved, solvers, code):
    found, out, _ = run(f"compare {saved('a.dat-s', SDP)} --solver {solvers} --json")
    assert found == code and json.loads(out)[-1]["failed"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("", 1),
        ("--feas-tol 1e-2", 0),
        ("--feas-tol cap=1e-2 --feas-tol least=0", 0),
        ("--feas-tol least=1e-2", 1),
        ("--feas-tol cup=1e-2", 2),
        ("--feas-tol cap", 2),
        ("--feas-tol cap=-1", 2),
        ("--feas-tol 1 --feas-tol cap=1", 2),
    ],
)
def test_the_violation_allowed_may_be_given(run, saved, options, code):
    files = saved("a.mps", LP), saved("a.csv", "x,3\ny,1.001\nw,0\n")
    assert run(f"verify {' '.join(files)} --atol 1e-2 {options}")[0] == code


OWN_FUNCTION = """
from dataclasses import dataclass
import kktlab
from kktlab.functions import Scalar
from kktlab.model import Statement

@dataclass(frozen=True)
class Bowl(Scalar):
    def at(self, u): return u * u / 2
    def minimiser(self): return 0.0
    def clip(self, slope): return slope
    def conjugate_at(self, slope): return slope * slope / 2

def build(builder):
    x = builder.variable("x")
    return builder.finish(builder.apply(Bowl(), x) - x)

problem, solution = kktlab.Problem.from_statement(Statement(build)), {"x": 1}
"""


def test_recheck_loads_a_users_own_function(run, saved, monkeypatch):
    from kktlab.functions.base import FUNCTIONS

    saved("own.py", OWN_FUNCTION)
    before = set(FUNCTIONS)
    assert run("verify own.py --save own.json")[0] == 0
    for name in set(FUNCTIONS) - before:
        monkeypatch.delitem(FUNCTIONS, name)
    code, _, error = run("recheck own.json")
    assert code == 2 and "--load" in error
    assert run("recheck own.json --load own.py")[0] == 0


OWN_FRONTEND = """
import types
import kktlab

class Model:
    __module__ = "library.models"

square = kktlab.Problem.from_matrices(P=[[1.0]])
kktlab.register_frontend("library.models.Model", types.SimpleNamespace(
    statement=lambda model: square.statement, solution=lambda model: kktlab.Solution({"x": [1.0]})
))
problem = Model()
"""


def test_verify_checks_the_answer_that_a_users_own_frontend_gives(run, saved, monkeypatch):
    monkeypatch.setattr("kktlab.frontends._FRONTENDS", {})
    saved("own.py", OWN_FRONTEND)
    code, output, _ = run("verify own.py")
    assert code == 1 and output.startswith("SUBOPTIMAL")
