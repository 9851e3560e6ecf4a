"""Small models in `solver_files`, as CPLEX, Gurobi, HiGHS, OR-Tools, PuLP, CBC, GLPK and SCIP wrote
them. Each expected optimum is the one that the solver found."""

from pathlib import Path

import pytest

import kktlab
from kktlab.cli import main

FOLDER = Path(__file__).parent / "solver_files"


def verified(problem, solution, **options):
    problem = kktlab.read(FOLDER / problem, **options)
    return kktlab.verify(problem, kktlab.read_solution(FOLDER / solution, problem))


@pytest.mark.parametrize(
    ("problem", "solution", "value", "has_multipliers"),
    [
        ("cplex_max.mps", "cplex_max.sol", -10, True),
        ("cplex_noname.mps", "cplex_noname.sol", -8, True),
        ("cplex_accent.mps", "cplex_accent.sol", -9, True),
        ("ranged.mps", "ranged.cplex-level3.sol", -13, True),
        ("ranged.cplex.lp", "ranged.cplex-level3.sol", -13, True),
        ("ranged.scip.lp", "ranged.cplex-level3.sol", -13, True),
        ("plain.mps", "plain.cplex-level3.sol", -40.5, True),
        ("spaces.mps", "spaces.highs.sol", 4, True),
        ("renamed.mps", "renamed.gurobi.json", 29, True),
        ("tagged.mps", "tagged.gurobi.json", 29, True),
        ("pulp_max.mps", "pulp_max.csv", 30, None),
        ("cbc.mps", "cbc.sol", -30, True),
        ("scip.mps", "scip.sol", -13, None),
    ],
)
def test_a_right_answer_is_accepted(problem, solution, value, has_multipliers):
    certificate = verified(problem, solution)
    assert certificate.ok and certificate.verdict == "optimal"
    assert (certificate.objective, certificate.multipliers_ok) == (value, has_multipliers)


@pytest.mark.parametrize(
    ("problem", "solution", "code", "said"),
    [
        ("cplex_max.mps", "cplex_max.sol", 0, "negated objective"),
        ("renamed.mps", "renamed.gurobi.json", 0, "by position"),
        ("plain.mps", "plain.gurobi-no-solution.json", 3, "stopped with no answer"),
        ("crossed.mps", "crossed.gurobi.json", 0, "bounds of x"),
        ("glpk_max.mps", "glpk_max.csv", 1, "is the maximum"),
    ],
)
def test_the_command_says_what_happened(capsys, problem, solution, code, said):
    assert main(["verify", str(FOLDER / problem), str(FOLDER / solution)]) == code
    assert said in " ".join("".join(capsys.readouterr()).split())


def test_a_dropped_sense_can_be_given():
    paths = [str(FOLDER / name) for name in ("glpk_max.mps", "glpk_max.csv")]
    assert verified(*paths, maximize=True).objective == 30
    assert main(["verify", *paths, "--maximize"]) == 0


def test_a_point_that_is_no_maximum_is_not_called_one():
    point = {"x": 3, "y": 7, "z": -3, "w": -1, "u": -5}
    certificate = kktlab.verify(kktlab.read(FOLDER / "glpk_max.mps"), point)
    assert certificate.verdict == "unbounded" and "is the maximum" not in str(certificate)


def test_a_column_may_be_listed_only_under_bounds():
    problem = kktlab.read(FOLDER / "ortools_max.mps")
    assert kktlab.solve(problem).value == pytest.approx(37)
    assert "unused" in problem.form.variables[0].labels


def test_renamed_columns_are_named_as_the_cause_where_positions_are_unknown(tmp_path):
    answer = tmp_path / "a.json"
    answer.write_text('{"SolutionInfo": {"Status": 2}, "Vars": [{"VarName": "x[a b]", "X": 1}]}')
    with pytest.raises(kktlab.InputError, match="renames columns"):
        verified("renamed.mps", answer)
