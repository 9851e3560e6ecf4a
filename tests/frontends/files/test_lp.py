import numpy as np
import pytest
from file_samples import LP, LP_FORMAT, saved_fixture  # noqa: F401
from flint import fmpq

import kktlab
from kktlab import InputError, UnsupportedError

INF = np.inf


def lp(objective="x", rows="r: x >= 1", rest=""):
    return f"Minimize\n {objective}\nSubject To\n {rows}\n{rest}\nEnd\n"


def numbers(form):
    n = form.variables[0].layout.size
    points = [form.evaluate(np.resize(row, form.width)) for row in np.tri(n + 1, n, -1) * 2]
    values = [[*form.objective(z), *form.rows(z)] for z in points]
    return values, list(form.lower), list(form.upper), form.maximize


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
        lambda text: text.replace("\n", "\n    "),
        lambda text: text.replace("\n ", "\n"),
        lambda text: text.replace(" ", "").replace("SubjectTo", "s.t."),
        lambda text: text.replace("Maximize\n", "max").replace("To\n", "To"),
        lambda text: text.replace("+ y", "- - 1e0 y \\ + z\n").replace("<=", "=<"),
        lambda text: text.replace("3.0 x", "x + 2 x").replace("x <= 3.0", "3 >= x >= 0"),
        lambda text: text.replace("y", "gen").replace("w", "flow[a-b,1]").replace("cap:", "end :"),
        lambda text: text.replace("cap:", "").replace("least:", ""),
        lambda text: text.replace("least: x >= 1.0", "1 <= x <= inf"),
    ],
)
def test_an_lp_file_states_what_its_mps_file_does(saved, change):
    problem = kktlab.read(saved("a.lp", change(LP_FORMAT)))
    assert numbers(problem.form) == numbers(kktlab.read(saved("a.mps", LP)).form)
    certificate = kktlab.verify(problem, [3, 1, 0], prove=True)
    assert certificate.ok and certificate.proved


@pytest.mark.parametrize(
    ("rest", "limits", "integer"),
    [
        ("", (0, INF), False),
        ("Bounds\n x Free", (-INF, INF), False),
        ("Bounds\n -Infinity <= x <= -1", (-INF, -1), False),
        ("Bounds\n -2 <= x\n x < 1e30", (-2, INF), False),
        ("Bounds\n x = -2", (-2, -2), False),
        ("Bounds\n x <= 3\n x <= 5", (0, 5), False),
        ("Generals\n x\nsemi", (0, INF), True),
        ("Bounds\n x free\nBinary x", (0, 1), True),
        ("Bounds\n x = 1\nbin\n x", (1, 1), True),
    ],
)
@pytest.mark.parametrize("exact", [False, True])
def test_bounds_and_integers(saved, rest, limits, integer, exact):
    form = kktlab.read(saved("a.lp", lp(rest=rest))).assemble(exact=exact)
    assert (float(form.lower[1]), float(form.upper[1])) == limits
    assert (form.variables[0].integer is not None) == integer


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (lp(rest="Bounds\n x <= 3\n x <= 5"), "twice"),
        (lp(rest="Bounds\n x <= -3"), "leaves the lower one at 0"),
        (lp("x + a-b"), "Gurobi as one name"),
    ],
)
def test_a_reading_that_may_surprise_is_noted(saved, content, note):
    assert note in "".join(kktlab.read(saved("a.lp", content)).form.notes)


def test_decimals_are_exact_as_written(saved):
    content = lp("0.1 x + 0.2 x - .1 + [ 0.7 x ^ 2 ] / 2", "r: - 1e-15 x >= -0.3")
    form = kktlab.read(saved("a.lp", content)).assemble(exact=True)
    assert (form.objective.vals[0], form.objective.const[0]) == (fmpq(3, 10), fmpq(-1, 10))
    assert (form.rows.vals[0], form.lower[0]) == (fmpq(-1, 10**15), fmpq(-3, 10))
    assert form.terms[0].function.given[2][0] == fmpq(7, 10)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lp().replace("End\n", ""), "line 4: .*cut short"),
        (lp() + "\nx", "line 8: 'x' follows End"),
        ("/* lp_solve */\nmin: x;", "line 1: expected Minimize"),
        (lp("x y"), "line 2: .*found 'y' after 'x'"),
        (lp("1,5 x"), "line 2: .*decimal point"),
        (lp("\N{MINUS SIGN}x"), "line 2: "),
        (lp("x * y"), r"line 2: .*found '\*'"),
        (lp("[ x ^ 2 ]"), "line 2: solvers disagree .*halve"),
        (lp("[ x ^ 3 ] / 2"), "line 2: expected 2, but found '3'"),
        (lp("[ x ^ 2 + y ] / 2"), "line 2: .*found '\\+'"),
        (lp("1e999 x"), "line 2: .*not a finite"),
        (lp("", ""), "no variable"),
        (lp(rows="r: x + 1 >= 2"), "line 4: solvers disagree on a constant"),
        (lp(rows="r: x >= y"), "line 4: .*found 'y' after '>='"),
        (lp(rows="r: x >= 2 + y\n - z <= 1"), "line 4: expected one number alone"),
        (lp(rows="r: x\n + y\n s: x >= 1"), "line 6: .*found 's'"),
        (lp(rows="r: x +"), "line 4: .*the end of the section"),
        (lp(rows="r: 1 <= x >= 2"), "line 4: two relations"),
        (lp(rows="r: x >= inf"), "line 4: no number is within"),
        (lp(rest="Bounds\n 2 x <= 1"), "line 6: expected a bound"),
        (lp(rest="Bounds\nBounds"), "line 6: .*repeated"),
        (lp(rest="Generals\n x <= 1"), "line 6: expected the name"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(saved, content, message):
    with pytest.raises(InputError, match=message):
        kktlab.read(saved("a.lp", content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lp(rows="r: b = 1 -> x >= 1"), "line 4: indicator"),
        (lp(rest="Semi-Continuous\n x"), "line 5: .*Semi-Continuous"),
        (lp(rest="SOS\n s: S1:: x:1"), "line 5: .*SOS"),
        (lp(rest="General Constraints\n g: y = ABS ( x )"), "line 5: .*General Constraints"),
        (lp("multi-objectives"), "several objectives"),
    ],
)
def test_what_cannot_be_checked_is_refused_by_name(saved, content, message):
    with pytest.raises(UnsupportedError, match=message):
        kktlab.read(saved("a.lp", content))
