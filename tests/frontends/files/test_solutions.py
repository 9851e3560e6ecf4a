import pytest
from file_samples import CSDP, LP, LP_SOLUTIONS, SDP, saved_fixture  # noqa: F401

import kktlab
from kktlab import InputError

WITH_DUALS = ["highs", "highs pretty", "gurobi json", "cplex", "cbc"]
# The same LP as a minimisation: the solvers' multipliers change sign, and the textbook's do not.
MINIMISED = LP.replace("MAX", "MIN").replace("profit    ", "profit    -").replace("--", "")


def read(saved, content, problem=LP, name="a.mps"):
    problem = kktlab.read(saved(name, problem))
    return problem, kktlab.read_solution(saved("a.sol", content), problem)


@pytest.mark.parametrize("kind", LP_SOLUTIONS)
@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff\n ", " \r\n\r\n")])
def test_each_format_gives_the_point_the_value_and_the_textbook_signs(saved, kind, start, ending):
    problem, solution = read(saved, start + LP_SOLUTIONS[kind].replace("\n", ending))
    assert list(solution.primal["x"]) == [3, 1, 0]
    assert solution.value == (None if kind == "table" else 15)
    duals = {name: list(values) for name, values in solution.dual.items()}
    assert duals == ({"rows": [1, 0], "bounds": [2, 0, -2]} if kind in WITH_DUALS else {})
    assert kktlab.verify(problem, solution)


@pytest.mark.parametrize("kind", ["highs", "highs pretty", "gurobi sol", "cbc", "scip"])
def test_a_title_loses_no_claim_and_keeps_the_line_numbers(saved, kind):
    titled = "Tuesday's run\n\n" + LP_SOLUTIONS[kind]
    assert read(saved, titled)[1].value == 15
    line = titled[: titled.index("15")].count("\n") + 1
    with pytest.raises(InputError, match=f"line {line}: expected a number"):
        read(saved, titled.replace("15", "?"))


@pytest.mark.parametrize("content", [LP, MINIMISED])
@pytest.mark.parametrize(("style", "has_duals"), [(0, True), (1, True), (4, False)])
def test_what_highs_writes_is_certified(saved, content, style, has_duals):
    import highspy

    path, highs = saved("a.mps", content), highspy.Highs()
    highs.silent()
    highs.readModel(path)
    highs.run()
    highs.writeSolution(path + ".sol", style)
    problem = kktlab.read(path)
    certificate = kktlab.verify(problem, kktlab.read_solution(path + ".sol", problem))
    assert certificate and abs(certificate.objective) == 15
    assert certificate.multipliers_ok is (True if has_duals else None)


@pytest.mark.parametrize(
    "content",
    [
        '{"SolutionInfo": {"Status": 2, "ObjVal": "15"}, '
        '"Vars": [{"VarName": "x", "X": "3"}, {"VarName": "y", "X": 1}]}',
        '<CPLEXSolution><header solutionStatusValue="1" writeLevel="3"/>'
        '<variable name="x" value="3"/><variable name="y" value="1"/></CPLEXSolution>',
        "# By hand\n# Objective value = 15\nx 3\ny 1\nw 0\nMPS_Rgcap 7\n",
        "Optimal - objective value 15\n 0 x 3 2\n 1 y 1 0\n",
        "Stopped on time - objective value 15\n** 0 x 3 2\n 1 y 1 0\n",
        "objective value: 15\nx 3 (obj:3)\ny 1 (obj:1)\nqmatrixvar 2 (obj:1)\n",
        "objective value: 15\nx,3\ny,1\nw,0\n",
        "x 3\ny 1\nw 0",
        "x 3,0\ny 1,0\nw 0,0\n",
        ",0\nx,3\ny,1\nw,0\n",
        "x,at the optimum\nx,3\ny,1\nw,0\n",
        "W\t0\nX\t3\nY\t1\n",
        "My answer;\n;\nVariable;Wert\nx;3,0\n\ny;1,0\nw;0\n",
        'sep=;\nValue;Cost;Name\n3;1;"x"\n1;1;y\n0;1;w\n',
    ],
)
def test_omitted_zeros_and_tables_as_people_save_them(saved, content):
    assert list(read(saved, content)[1].primal["x"]) == [3, 1, 0]


@pytest.mark.parametrize(
    "content",
    [
        "Model status\nInfeasible\n\n# Primal solution values\nNone\n",
        '{"SolutionInfo": {"Status": 3}}',
        "Integer infeasible - objective value 0.0\n 0 x 0 0\n",
        "solution status: unbounded\nno solution available\n",
        LP_SOLUTIONS["cplex"].replace('StatusValue="1"', 'StatusValue="3"'),
        LP_SOLUTIONS["highs pretty"].replace("Optimal", "Unbounded"),
    ],
)
def test_a_false_status_is_caught(saved, content):
    assert kktlab.verify(*read(saved, content)).verdict == "wrong_status"


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("table", "w,0.0\n", "", "line 3: .*without the variable 'w'"),
        ("table", "w,", "v,", "line 4: the problem has no variable 'v'"),
        ("table", "name,value", "v,7", "line 1: the problem has no variable 'v'"),
        ("table", "w,", "x,", "line 4: .*given twice"),
        ("table", "1.0", "", "line 3: .*is empty"),
        ("table", "name,value\nx,3.0", "x,", "line 1: .*is empty"),
        ("table", "value", "value,Value", "line 1: two columns are named 'value'"),
        ("gurobi json", "SolutionInfo", "x", "no SolutionInfo"),
        ("table", "1.0", "1,5", "line 3: .*too many cells"),
        ("table", "name,value\nx,3.0", "x,3,5", "line 1: .*too many cells"),
        ("gurobi sol", "y 1", "y nan", "line 4: .*not a finite"),
        ("gurobi sol", "w 0\n", "", "without the variable 'w'"),
        ("highs", "least 0\n", "", "line 22: .*cut short"),
        ("highs", "cap 1", "other 1", "line 22: the problem has no row 'other'"),
        ("highs pretty", "Model status: Optimal", "", "cut short"),
        ("gurobi json", "]}\n", "", "line 4: this is not valid JSON"),
        ("gurobi json", '{"VarName": "x", "X": 3, "RC": 2}, ', "", "without the variable 'x'"),
        ("gurobi json", "15", "[" * 100_000, "nested too deeply"),
        ("cbc", "1 y ", "1 v ", "line 5: the problem has no variable 'v'"),
        ("cbc", "1 y ", "", "line 5: expected an index"),
        ("scip", "y  ", "v  ", "line 4: the problem has no variable 'v'"),
        ("cplex", "</CPLEXSolution>", "", "line 14: this is not valid XML"),
        ("cplex", "?>", '?><!DOCTYPE a [<!ENTITY b "c">]>', "line 1: .*DOCTYPE"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_solution_is_refused(saved, kind, old, new, message):
    with pytest.raises(InputError, match=message):
        read(saved, LP_SOLUTIONS[kind].replace(old, new))


@pytest.mark.parametrize(
    "content",
    [
        "Model status\nTime limit reached\n\n# Primal solution values\nNone\n",
        "Stopped on time (no integer solution - continuous used) - objective value 1\n 0 x 1 0",
        "solution status: time limit reached\nno solution available\n",
        "no solution available\n",
    ],
)
def test_no_point_is_invented_for_a_solver_that_stopped(saved, content):
    solution = read(saved, content)[1]
    assert not solution.primal and solution.value is None and solution.status != "optimal"


@pytest.mark.parametrize("constant", [-15, -10, 0, 5, 1e9])
def test_cplex_maximum_of_a_file_that_it_wrote_as_a_minimum(saved, constant):
    # CPLEX negates the costs and not the constant, so the file's optimum is constant - 10.
    problem = MINIMISED.replace("profit    5.0", f"profit    {-constant}")
    answer = LP_SOLUTIONS["cplex"].replace('"15"', f'"{constant + 10}"')
    certificate = kktlab.verify(*read(saved, answer, problem))
    assert certificate.ok and certificate.objective == constant - 10 and certificate.multipliers_ok


def test_columns_that_only_the_problem_file_has_are_filled_in(saved):
    problem = (
        "min\n - x + 7 Constant\nst\n r: x - Rgr = 1\n slo: x >= 0\n sup: x <= 2\n"
        "bounds\n Rgr <= 4\n Constant = 1\nend"
    )
    answer = "Optimal - objective value 5\n 0 r 2 0\n 1 s 2 -1\n 0 x 2 0\n"
    solution = read(saved, answer, problem, "a.lp")[1]
    assert list(solution.primal["x"]) == [2, 1, 1]
    assert solution.dual["rows"].tolist() == [0, None, 1]


def test_a_table_names_the_entries_of_any_problem(saved):
    problem = kktlab.Problem.from_matrices(q=[1, 1], lb=[2, 3])
    solution = kktlab.read_solution(saved("a.csv", "x[1],3\nx[0],2\n"), problem)
    assert list(solution.primal["x"]) == [2, 3]


def test_a_lone_variable_may_be_named_like_an_exponent(saved):
    assert read(saved, "e 2\n", "ROWS\n N c\nCOLUMNS\n e c 1\nENDATA\n")[1].primal["x"] == [2]


def test_csdp_point_and_dual_matrix(saved):
    problem, solution = read(saved, CSDP.replace("0.5", "5D-1"), SDP, "a.dat-s")
    assert solution.dual["block 1"].tolist() == [[1, -2], [-2, 4]]
    certificate = kktlab.verify(problem, solution)
    assert certificate and certificate.multipliers_ok
    wrong = kktlab.verify(*read(saved, CSDP.replace("2.0 0.5", "1.0 1.0"), SDP, "a.dat-s"))
    assert wrong.verdict == "suboptimal"
    with pytest.raises(InputError, match="needs an SDPA problem"):
        read(saved, CSDP)


@pytest.mark.parametrize(
    ("problem", "content", "verdict"),
    [
        # x >= 1 and x <= 0: the sum of the two is the ray.
        (
            "1\n1\n-2\n1\n0 1 1 1 1\n1 1 1 1 1\n1 1 2 2 -1\n",
            "0\n2 1 1 1 1\n2 1 2 2 1\n",
            "infeasible",
        ),
        # min -x with x >= 1.
        ("1\n1\n1\n-1\n0 1 1 1 1\n1 1 1 1 1\n", "1\n1 1 1 1 1\n2 1 1 1 1e-9\n", "unbounded"),
        # min x with x >= 1 has the value 1, as a ray has, but is none.
        ("1\n1\n1\n1\n0 1 1 1 1\n1 1 1 1 1\n", "1\n1 1 1 1 1e-9\n2 1 1 1 1\n", "optimal"),
    ],
)
def test_csdp_rays_are_told_from_points(saved, problem, content, verdict):
    certificate = kktlab.verify(*read(saved, content, problem, "a.dat-s"))
    assert certificate.ok and certificate.verdict == verdict


def test_an_objective_at_the_end_of_other_text_is_no_point_at_the_origin(saved):
    with pytest.raises(InputError, match="not a solution"):
        read(saved, "Solving the plan\nObjective value: 15\n")
    for content in ("objective value: 5\n", "solution status: optimal\nobjective value: 5\n"):
        assert list(read(saved, content)[1].primal["x"]) == [0, 0, 0]
