import gzip
import math

import numpy as np
import pytest
from file_samples import CONIC, LP, SDP, saved_fixture  # noqa: F401
from flint import fmpq
from scipy import sparse

import kktlab
from kktlab import InputError, UnsupportedError
from kktlab.frontends.files import text

INF = np.inf
SAMPLES = [("a.mps", LP, 15), ("a.dat-s", SDP, 4), ("a.cbf", CONIC, 5)]


def assert_optimum(path, value):
    problem = kktlab.read(path)
    assert kktlab.solve(problem).value == pytest.approx(value, rel=1e-6)
    assert problem.assemble(exact=True).rows.size == problem.form.rows.size


def mps(rows=" L r", columns=" x obj 1 r 1", rest=""):
    return f"NAME\nROWS\n N obj\n{rows}\nCOLUMNS\n{columns}\n{rest}\nENDATA\n"


def cbf(sections):
    return "VER|4|OBJSENSE|" + sections


@pytest.mark.parametrize(("name", "content", "value"), SAMPLES)
@pytest.mark.parametrize(
    "change",
    [
        str,
        str.lower,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n\n").replace("   ", "\t"),
        lambda text: text.replace(".0", ".0D+00").rstrip(),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_a_file_means_the_same_however_it_is_saved(saved, name, content, value, change):
    assert_optimum(saved(name.upper() + ".gz", change(content)), value)


def test_the_sense_may_come_first_as_pulp_writes_it(saved):
    assert_optimum(saved("a.mps", "OBJSENSE\n MAX\n" + LP.replace("OBJSENSE\n    MAX\n", "")), 15)


def test_columns_and_rows_keep_their_names(saved):
    solution = kktlab.solve(kktlab.read(saved("a.mps", LP)))
    assert solution.primal["x"] == pytest.approx([3, 1, 0], abs=1e-6)
    assert solution.primal["y"] == pytest.approx(1, abs=1e-6)
    assert solution.dual["cap"] == pytest.approx(1, abs=1e-6)
    assert solution.dual["bounds of w"] == pytest.approx(-2, abs=1e-6)


def test_fixed_format_allows_spaces_in_names_and_blank_sets(saved):
    content = LP.replace("  cap", "  c p").replace("x   ", "x 1 ").replace("rhs", "   ")
    path = saved("a.mps", content.replace("bnd", "   "))
    assert kktlab.read(path).form.variables[0].labels == ["x 1", "y", "w"]
    assert_optimum(path, 15)


@pytest.mark.parametrize(
    ("kind", "width", "limits"),
    [
        ("L", -2, (3, 5)),
        ("G", -2, (5, 7)),
        ("E", 2, (5, 7)),
        ("E", -2, (3, 5)),
        ("G", 1e30, (5, INF)),
    ],
)
@pytest.mark.parametrize("exact", [False, True])
def test_ranges(saved, kind, width, limits, exact):
    content = mps(f" {kind} r", rest=f"RHS\n r 5\nRANGES\n set r {width}")
    form = kktlab.read(saved("a.mps", content)).assemble(exact=exact)
    assert (float(form.lower[0]), float(form.upper[0])) == limits


@pytest.mark.parametrize(
    ("lines", "limits"),
    [
        ("", (0, INF)),
        (" UP b x 2", (0, 2)),
        (" UP b x -2", (-INF, -2)),
        (" UP b x -2\n LO b x -3", (-3, -2)),
        (" UP b x 2\n UP b x 2.0", (0, 2)),
        (" LO x -1e30\n UP x 1e30", (-INF, INF)),
        (" FX b x 2", (2, 2)),
        (" FR x", (-INF, INF)),
        (" MI b x 0\n UP b x 3", (-INF, 3)),
        (" PL b x\n LO b x 1", (1, INF)),
        (" UP b x 2\n UP other x 1", (0, 2)),
    ],
)
@pytest.mark.parametrize("exact", [False, True])
def test_bounds(saved, lines, limits, exact):
    form = kktlab.read(saved("a.mps", mps(rest=f"BOUNDS\n{lines}"))).assemble(exact=exact)
    assert (float(form.lower[1]), float(form.upper[1])) == limits


def test_a_choice_among_objectives_or_sets_is_noted(saved):
    content = mps(" N other\n G r", " x obj 1 r 1\n x other 7", "RHS\n one r 2\n two r 9")
    assert_optimum(saved("a.mps", content), 2)
    assert len(kktlab.read(saved("a.mps", content)).form.notes) == 2
    assert_optimum(saved("a.mps", content.replace("ROWS", "OBJNAME other\nROWS")), 14)


@pytest.mark.parametrize(
    "section",
    [
        "QUADOBJ\n x x {0}2\n x y {0}1\n y y {0}2",
        "QSECTION obj\n x x {0}2\n y x {0}1\n y y {0}2",
        "QMATRIX\n x x {0}2\n x y {0}1\n y x {0}1\n y y {0}2",
    ],
)
@pytest.mark.parametrize(("sense", "sign"), [("MIN", "+"), ("MAX", "-")])
def test_quadratic_objectives(saved, section, sense, sign):
    # x^2 + xy + y^2 with x + y >= 2 is least at (1, 1).
    rest = f"RHS\n r 2\n{section.format(sign)}\nOBJSENSE {sense}"
    path = saved("a.qps", mps(" G r", " x r 1\n y r 1", rest))
    assert kktlab.read(path).form.convex
    assert_optimum(path, float(sign + "3"))


@pytest.mark.parametrize(
    "section",
    [
        "QCMATRIX r\n x x 1\n x y .5\n y x .5\n y y 1",
        "QCMATRIX r\n x x 1\n x y .25\n y x .25\n y x .25\n x y .25\n y y 1",
        "QSECTION r\n x x 2\n x y 1\n y y 2",
    ],
)
def test_quadratic_rows(saved, section):
    # Within x^2 + xy + y^2 <= 3, x + y is largest at (1, 1).
    content = mps(columns=" x obj -1\n y obj -1", rest=f"RHS\n r 3\n{section}")
    assert_optimum(saved("a.mps", content), -2)


@pytest.mark.parametrize(
    ("bounds", "integer", "upper"),
    [
        ("", [True, False], [1, INF]),
        (" LO b x 0", [True, False], [INF, INF]),
        (" UP b x 4\n BV b y", [True, True], [4, 1]),
        (" LI b y 0\n UI b y 1e30", [True, True], [1, INF]),
    ],
)
def test_integer_columns(saved, bounds, integer, upper):
    columns = " M 'MARKER' 'INTORG'\n x r 1\n M 'MARKER' 'INTEND'\n y r 1"
    form = kktlab.read(saved("a.mps", mps(columns=columns, rest=f"BOUNDS\n{bounds}"))).form
    assert (list(form.variables[0].integer), list(form.upper[1:])) == (integer, upper)
    assert any("binary" in note for note in form.notes) == (upper[0] == 1)


def test_integers_in_cbf(saved):
    form = kktlab.read(saved("a.cbf", CONIC + "INT\n1\n2\n")).form
    assert list(form.variables[0].integer) == [False, False, True]


@pytest.mark.parametrize(("name", "content", "value"), SAMPLES)
def test_the_sense_asked_for_comes_first_and_a_change_is_noted(saved, name, content, value):
    path = saved(name, content)
    stated = kktlab.read(path).form.maximize
    assert not kktlab.read(path, maximize=stated).form.notes
    form = kktlab.read(path, maximize=not stated).form
    assert form.maximize is not stated and "as asked" in form.notes[0]
    with pytest.raises(InputError, match="True, False or None"):
        kktlab.read(path, maximize="no")


def test_decimals_are_exact_as_written_and_small_ones_are_kept(saved):
    content = mps(" G r", " x obj 0.3 r 1D-15", "RHS\n r .1\nRANGES\n r .2\nQUADOBJ\n x x 0.7")
    problem = kktlab.read(saved("a.mps", content))
    saved("a.mps", "changed since")
    form = problem.assemble(exact=True)
    assert (form.lower[0], form.upper[0]) == (fmpq(1, 10), fmpq(3, 10))
    assert (form.rows.vals[0], form.objective.vals[0]) == (fmpq(1, 10**15), fmpq(3, 10))
    assert form.terms[0].function.given[2][0] == fmpq(7, 10)
    assert problem.form.rows(np.ones(2))[0] == 1e-15


def test_agrees_with_what_highs_wrote(tmp_path):
    import highspy

    rng = np.random.default_rng(0)
    A = sparse.random_array((30, 20), density=0.3, rng=rng, format="csc")
    lower = rng.choice([-INF, -1.5, 0, 1], 50)
    upper = np.where(lower == -INF, -0.5, rng.choice([1, 2.25, INF], 50))
    lp = highspy.HighsLp()
    lp.num_row_, lp.num_col_ = A.shape
    lp.col_cost_, lp.offset_ = (cost := rng.normal(size=20)), 2.5
    lp.row_lower_, lp.col_lower_, lp.row_upper_, lp.col_upper_ = (
        part for limits in (lower, upper) for part in np.split(limits, [30])
    )
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = A.indptr, A.indices, A.data
    highs = highspy.Highs()
    highs.silent()
    highs.passModel(lp)
    highs.writeModel(str(tmp_path / "a.mps"))
    form, x = kktlab.read(tmp_path / "a.mps").form, rng.normal(size=20)
    assert form.rows(x) == pytest.approx(np.r_[A @ x, x])
    assert form.objective(x)[0] == pytest.approx(cost @ x + 2.5)
    assert (form.lower == lower).all() and (form.upper == upper).all()


@pytest.mark.parametrize(
    ("cone", "constants", "value"),
    [
        ("QR 3", (2, 6), 9),  # 2 t 2 >= 36
        ("EXP 3", (2, 6), 2 * math.exp(3)),
        ("EXP* 3", (-6, -2), 2 * math.exp(2)),
        ("@0:POW 3", (1, -2), 16),  # t^(1/4) >= 2
        ("@0:POW* 3", (0.75, 2), 4),  # (4 t)^(1/4) >= 2
    ],
)
def test_cbf_cones(saved, cone, constants, value):
    content = cbf(
        f"MAX|POWCONES|1 2|2|1|3|POW*CONES|1 2|2|1|3|VAR|1 1|F 1|CON|3 1|{cone}|OBJBCOORD|100|"
        f"OBJACOORD|1|0 -1|ACOORD|1|0 0 1|BCOORD|2|1 {constants[0]}|2 {constants[1]}"
    )
    assert_optimum(saved("a.cbf", content.replace("|", "\n")), 100 - value)


@pytest.mark.parametrize(
    "content",
    [
        # Both are the least eigenvalue of [[3, 1], [1, 3]], with 1 added by a scalar part.
        "MIN|PSDVAR|1|2|VAR|1 1|L+ 1|CON|2 2|L= 1|L- 1|OBJFCOORD|3|0 0 0 3|0 1 0 1|0 1 1 3|"
        "OBJACOORD|1|0 1|FCOORD|2|0 0 0 0 1|0 0 1 1 1|ACOORD|1|1 0 -1|BCOORD|2|0 -1|1 1",
        "MAX|VAR|1 1|F 1|PSDCON|2|1|2|OBJACOORD|1|0 1|OBJBCOORD|1|"
        "HCOORD|3|0 0 0 0 1|1 0 0 0 -1|1 0 1 1 -1|DCOORD|3|1 0 0 3|1 1 0 1|1 1 1 3",
    ],
)
def test_cbf_matrices(saved, content):
    assert_optimum(saved("a.cbf", cbf(content).replace("|", "\n")), 3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mps", LP.replace("ENDATA\n", ""), "line 18: .*cut short"),
        ("a.mps", LP + "QUADOBJ\n", "line 20: .*follows ENDATA"),
        ("a.mps", "Title\n" + LP, "line 1: expected NAME"),
        ("a.mps", LP.replace("least     1.0\n    y", "most 1\n y"), "line 11: 'most' is not in"),
        ("a.mps", LP.replace("    y ", "    x "), "line 12: .*already given on line 10"),
        ("a.mps", LP.replace("-1.0", "-1,0"), "line 13: .*decimal point"),
        ("a.mps", LP.replace("-1.0", "nan"), "line 13: .*not a finite"),
        ("a.mps", LP.replace("-1.0", "1_0"), "line 13: expected a number"),
        ("a.mps", LP.replace("-1.0", "1e-999999999"), "line 13: .*too small"),
        ("a.mps", LP.replace("-1.0", "\N{MINUS SIGN}1"), "line 13: .*in ASCII"),
        ("a.mps", LP.replace("-1.0", "1." + "0" * 1100), "line 13: .*limit for a number"),
        ("a.mps", LP.replace("small", "größe").encode("cp1252"), "line 2: .*UTF-8"),
        ("a.mps", LP.replace(" UP", " XX"), "line 18: expected a type of bound"),
        ("a.mps", mps(" L r\n G r"), "line 5: .*declared twice"),
        ("a.mps", mps(columns=" x r 1\n y r 1", rest="QMATRIX\n x y 1"), "line 9: .*triangles"),
        ("a.mps", mps(columns=" x r 1\n y r 1", rest="QUADOBJ\n x y 1\n y x 1"), "line 10"),
        ("a.mps", LP.encode("utf-16"), "line 1: .*UTF-8"),
        ("a.mps", gzip.compress(LP.encode(), mtime=0)[:-9], "damaged gzip"),
        ("a.mps", mps(rest="BOUNDS\n UP b x 2\n UP b x 3"), "line 9: .*twice.*keep the first"),
        ("a.mps", mps(rest="BOUNDS\n FR b x\n UP b x 3"), "line 9: .*twice, from line 8"),
        ("a.mps", mps(columns=" x r 1\n y r 1", rest="QCMATRIX r\n x y 1"), "line 9: .*triangles"),
        ("a.mps", mps(rest="QCMATRIX s\n x x 1"), "line 7: 's' is not in the ROWS"),
        ("a.mps", mps(rest="QCMATRIX r\n x x 1\nQSECTION r"), "line 9: .*given already"),
        ("a.cbf", CONIC + "INT\n1\n3\n", "the VAR index '3'"),
        ("a.mps", "", "empty"),
        ("a.txt", LP, "must end in"),
        ("a.dat-s", SDP.replace("2 1 2 2 1.0\n", ""), "line 9: .*cut short"),
        ("a.dat-s", SDP.replace("2 1 2 2", "2 1 3 2"), "line 10: the row '3' must be from 1 to 2"),
        ("a.dat-s", SDP.replace("1.0, 4.0", "1,0 4,0"), "line 5: .*too many"),
        ("a.dat-s", SDP + "0 1 2 1 5\n", "line 11: .*already given on line 6"),
        ("a.dat-s", SDP.replace("{2,", "{-2,"), "line 6: block 1 is diagonal"),
        ("a.cbf", CONIC.replace("1 -4.0\n", ""), "line 27: .*cut short"),
        ("a.cbf", CONIC.replace("1 2 1.0", "1 3 1.0"), "line 23: the VAR index '3'"),
        ("a.cbf", CONIC.replace("Q 3", "Q 2"), "line 8: .*do not add up"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(saved, name, content, message):
    with pytest.raises(InputError, match=message):
        kktlab.read(saved(name, content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mps", LP.replace(" UP", " SC"), "line 18: semi-continuous"),
        ("a.mps", mps(rest="SOS\n S1 s"), "SOS is not supported"),
        ("a.cbf", CONIC.replace("Q 3", "SVECPSD 3"), "SVECPSD"),
        ("a.dat-s", SDP + "*INTEGER\n*2\n", "the variable x2"),
        ("a.dat-s", SDP.replace("{2,", "{1000000000,"), "line 4: .*limit"),
        ("a.dat-s", "99999999999\n1\n1\n", "line 1: .*limit"),
        ("a.cbf", CONIC.replace("3 1\nQ 3", "9999999999 1\nQ 9999999999"), "line 9: .*limit"),
        (
            "a.cbf",
            "VER\n3\nOBJSENSE\nMIN\nPSDVAR\n1\n7000\nVAR\n49000000 1\nF 49000000",
            "73,503,500",
        ),
    ],
)
def test_what_cannot_be_checked_is_refused_by_name(saved, name, content, message):
    with pytest.raises(UnsupportedError, match=message):
        kktlab.read(saved(name, content))


@pytest.mark.parametrize(("limit", "message"), [("MAX_BYTES", "1 MiB"), ("MAX_LINES", "lines")])
def test_decompressed_size_is_limited(saved, monkeypatch, limit, message):
    monkeypatch.setattr(text, limit, 1 << 20)
    with pytest.raises(UnsupportedError, match=f"limit of .*{message}"):
        kktlab.read(saved("a.mps.gz", gzip.compress(b"\n" * (1 << 21))))


@pytest.mark.parametrize("path", ["missing.mps", ".", None, 0, "a\0.mps"])
def test_a_bad_path_is_an_input_error(path):
    with pytest.raises(InputError):
        kktlab.read(path)


@pytest.mark.parametrize("bound", ["UP bnd x 5", "FR bnd x", "BV bnd x"])
def test_a_short_free_line_among_fixed_ones_is_not_read_as_one_name(saved, bound):
    with pytest.raises(InputError, match="line 19: a bound of 'x' is given twice"):
        kktlab.read(saved("a.mps", LP.replace("ENDATA", f" {bound}\nENDATA")))
