"""A model with an integer, in each format, with the answers that real solvers write.

Maximise 3x + y with 2x + y <= cap, y <= 2 and x whole. With cap = 4 the relaxation's optimum is
(2, 0), worth 6. With cap = 5.5 the optimum is (2, 1.5), worth 7.5, and the relaxation gives 8.25.
"""

import subprocess

import pytest
from file_samples import saved_fixture  # noqa: F401

import kktlab

FORMATS = {
    "lp": "max\n 3 x + y\nst\n cap: 2 x + y <= {}\nbounds\n x <= 9\n y <= 2\ngeneral\n x\nend\n",
    "mps": "NAME\nOBJSENSE\n MAX\nROWS\n N profit\n L cap\nCOLUMNS\n M 'MARKER' 'INTORG'\n"
    " x profit 3 cap 2\n M 'MARKER' 'INTEND'\n y profit 1 cap 1\nRHS\n rhs cap {}\n"
    "BOUNDS\n UP b x 9\n UP b y 2\nENDATA\n",
    "cbf": "VER\n3\nOBJSENSE\nMAX\nVAR\n2 1\nL+ 2\nINT\n1\n0\nCON\n2 1\nL- 2\nOBJACOORD\n2\n0 3\n"
    "1 1\nACOORD\n3\n0 0 2\n0 1 1\n1 1 1\nBCOORD\n2\n0 -{}\n1 -2\n",
}


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("cap", "point", "verdict"),
    [
        (4, [2, 0], "optimal"),
        (5.5, [2, 1.5], "kkt_point"),
        (5.5, [2, 1], "suboptimal"),
        (5.5, [2.75, 0], "violates_constraints"),
    ],
)
def test_each_format_keeps_its_integers(saved, suffix, cap, point, verdict):
    problem = kktlab.read(saved(f"a.{suffix}", FORMATS[suffix].format(cap)))
    assert kktlab.verify(problem, point).verdict == verdict


def by_highs(path, style):
    import highspy

    highs = highspy.Highs()
    highs.silent()
    highs.readModel(path)
    highs.run()
    highs.writeSolution(path + ".sol", style)
    return path + ".sol"


def by_gurobi(path, suffix):
    gp = pytest.importorskip("gurobipy")
    with gp.Env(params={"OutputFlag": 0}) as env, gp.read(path, env) as model:
        model.optimize()
        model.write(path + suffix)
    return path + suffix


def by_cbc(path, printed):
    cbc = pytest.importorskip("pulp").PULP_CBC_CMD().path
    command = [cbc, path, "solve", "printingOptions", printed, "solution", path + ".sol"]
    subprocess.run(command, check=True, capture_output=True)
    return path + ".sol"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("cap", "value", "verdict"), [(4, 6, "optimal"), (5.5, 7.5, "kkt_point")])
@pytest.mark.parametrize(
    ("solve", "style"),
    [
        *((by_highs, style) for style in (0, 1, 4)),
        *((by_gurobi, suffix) for suffix in (".sol", ".json")),
        *((by_cbc, printed) for printed in ("normal", "all")),
    ],
)
def test_each_solvers_answer_is_read(saved, solve, style, cap, value, verdict):
    text = FORMATS["lp"].format(cap).replace("max\n 3 x + y", "min\n - 3 x - y")
    problem = kktlab.read(path := saved("a.lp", text.replace("st\n", "subject to\n")))
    cert = kktlab.verify(problem, kktlab.read_solution(solve(path, style), problem))
    assert (cert.verdict, cert.objective, cert.value_ok) == (verdict, -value, True)
    assert cert.multipliers_ok is not False


@pytest.mark.parametrize(("price", "is_right"), [(1, True), (2, False)])
def test_prices_from_a_solve_with_the_integers_fixed_are_judged(saved, price, is_right):
    # With x fixed at 2, cap is worth y's profit, which leaves x a reduced cost of 3 - 2.
    answer = (
        '{"SolutionInfo": {"Status": 2}, "Vars": [{"VarName": "x", "X": 2, "RC": 1}, '
        '{"VarName": "y", "X": 1.5, "RC": 0}], "Constrs": [{"ConstrName": "cap", "Pi": PRICE}]}'
    ).replace("PRICE", str(price))
    problem = kktlab.read(saved("a.lp", FORMATS["lp"].format(5.5)))
    cert = kktlab.verify(problem, kktlab.read_solution(saved("a.json", answer), problem))
    assert (cert.verdict, cert.multipliers_ok) == ("kkt_point", is_right)
