"""What a certificate says, in each format."""

import json
import math
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import escape, unescape
from html.parser import HTMLParser
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from markdown_it import MarkdownIt
from rich.console import Console

import kktlab
from kktlab import Finding, Problem, Solution, Verdict, verify
from kktlab.model import Statement

# |x|^2 / 2 + x0 - x1 - 3 x2 over the simplex's hull: at (0, 0, 1) the value is -2.5, and
# stationarity gives the multipliers 2 for the sum and (3, 1, 0) for the bounds.
QP = Problem.from_matrices(np.eye(3), [1, -1, -3], A_ub=[[1, 1, 1]], b_ub=[1], lb=0)
POINT, MULTIPLIERS = {"x": [0, 0, 1]}, {"A_ub": [2], "lb": [3, 1, 0]}
EMPTY = Problem.from_matrices(q=[1, 1], A_ub=[[1, 1]], b_ub=[-1], lb=0)
OPEN = Problem.from_matrices(q=[-1], lb=0)

CASES = {
    "pass": (
        QP,
        Solution(POINT, MULTIPLIERS),
        "OPTIMAL. The point is optimal: its objective, -2.5,",
    ),
    "multipliers": (QP, Solution(POINT, {"A_ub": [7]}), "but the supplied multipliers do not"),
    "value": (QP, Solution(POINT, value=3), "but the reported value, 3, is not its objective"),
    "worse": (QP, {"x": [0, 0, 0.5]}, "is -1.375, and a feasible point reaches -2.5"),
    "outside": (QP, {"x": [0, 0, 3]}, "not feasible: it breaks A_ub by 2."),
    "status": (QP, Solution(status="infeasible"), "said to be infeasible, but a feasible point"),
    "infeasible": (EMPTY, Solution(status="infeasible"), "The claimed status is right."),
    "mislabelled": (EMPTY, Solution(status="unbounded"), "status, unbounded, is wrong."),
    "point of none": (EMPTY, {"x": [0, 0]}, "breaks A_ub by 1."),
    "unbounded": (OPEN, Solution(status="unbounded"), "improves without limit"),
    "ray": (OPEN, {"x": [1]}, "improves without limit. The claimed status, optimal, is wrong."),
    "local": (
        Problem.from_matrices([[-1]], [0], lb=-2, ub=2),
        {"x": [2]},
        "not known to be convex",
    ),
}
NAME = "<b>[red]`a|b`*c*$x$ [l](h) &lt;\\\x1b[2J\n\u202e"
SPELLED = NAME.replace("\x1b", r"\x1b").replace("\n", r"\n").replace("\u202e", r"\u202e")


def certificate(name):
    return verify(*CASES[name][:2])


def oddly_named():
    def build(builder):
        x = builder.variable("x")
        builder.inequality(NAME, 1 - x)
        return builder.finish(x)

    cert = verify(Problem.from_statement(Statement(build, title=NAME)), {"x": 0})
    return replace(cert, findings=(Finding("cause", NAME, NAME),), conflict=(NAME,))


def in_terminal(cert, **options):
    console = Console(width=200, **options)
    with console.capture() as captured:
        console.print(cert)
    return captured.get()


class Page(HTMLParser):
    """The tags of some HTML, and the text that is left without its styles."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(re.sub(r"<style>.*?</style>", "", source, flags=re.DOTALL))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def rendered(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


@pytest.mark.parametrize("name", CASES)
def test_every_format_opens_with_the_verdict(name):
    cert = certificate(name)
    assert CASES[name][2] in str(cert).splitlines()[0]
    assert len(str(cert).splitlines()) < 60
    data = json.loads(cert.to_json(full=True), parse_constant=pytest.fail)
    assert data == cert.to_dict(full=True)
    assert (data["verdict"], data["ok"]) == (cert.verdict, cert.ok)
    pages = Page(cert.to_html()), Page(cert._repr_html_()), rendered(cert.to_markdown())
    for text in (str(cert), in_terminal(cert), *(page.text for page in pages)):
        assert data["summary"] in text[:300]
        assert "nan" not in text.split()


@pytest.mark.parametrize("name", [name for name in CASES if name != "pass"])
def test_every_format_goes_on_with_why_and_what_to_do(name):
    cert = certificate(name)
    data = cert.to_dict()
    why = f"{'Cause' if data['cause_kind'] else 'Why'}: {data['cause']}"
    pages = Page(cert.to_html()), Page(cert._repr_html_()), rendered(cert.to_markdown())
    for text in (str(cert), in_terminal(cert), *(page.text for page in pages)):
        assert f"{data['summary']} {why} Remedy: {data['remedy']}" in " ".join(text.split())
    assert data["cause"] and data["remedy"]


def test_the_page_holds_the_better_point():
    size = 300
    cert = verify(Problem.from_matrices(q=np.ones(size), lb=np.arange(size) / 8), np.full(size, 99))
    shown = Page(cert.to_html()).text.partition("Values of the better point")[2]
    values = [float(value) for value in re.findall(r"x\[\d+\]\s*(\S+)", shown)]
    assert values == pytest.approx(np.arange(size) / 8)
    assert "Values of" not in cert._repr_html_()


def test_values_that_differ_are_not_printed_alike():
    cert = verify(Problem.from_matrices(q=[1, -1], lb=1e9, ub=[2e9, 1e9]), [1e9 + 25, 1e9])
    assert "x[0] is 1000000025 here, and 1000000000 at a better point" in str(cert)


@pytest.mark.parametrize("width", [40, 50, 60])
def test_a_narrow_terminal_breaks_no_number(width):
    console, cert = Console(width=width), verify(QP, {"x": [1.234567e-5, 0, 0.5123456]})
    with console.capture() as captured:
        console.print(cert)
    numbers = re.findall(r"-?\d\.\d+(?:e-\d+)?", str(cert))
    assert len(numbers) > 10
    assert [number for number in numbers if number not in captured.get()] == []


def test_a_point_that_is_optimal_for_its_integers_is_not_called_nonconvex():
    n = cp.Variable(name="n", integer=True)
    text = str(verify(cp.Problem(cp.Maximize(n), [2 * n <= 3]), {n: 1}))
    assert text.startswith("OPTIMAL FOR THESE INTEGER VALUES. The point is optimal for these")
    assert "convex" not in text


def test_sections_come_in_order_with_the_culprits_by_name():
    text = str(certificate("worse"))
    headings = [block.splitlines()[0] for block in text.split("\n\n")[1:]]
    assert headings[:5] == [
        "Largest differences",
        "Optimal value",
        "Conditions",
        "Where the gap comes from",
        "Constraints",
    ]
    assert re.search(r"duality gap +FAILS +1\.1[23]", text)
    assert re.search(r"A_ub +active +0 +-2\n", str(certificate("pass")))
    assert re.search(r"A_ub +VIOLATED +-2 ", str(certificate("outside")))
    assert "cannot all hold.\n  A_ub\n  lb[0]\n  lb[1]" in str(certificate("infeasible"))


def test_a_refusal_gives_the_error_to_hold_against_tol():
    assert "a relative error of 0.45." in str(certificate("worse"))  # 1.125 / 2.5


def test_a_report_leaves_out_what_does_not_apply():
    assert "gap comes from" not in str(certificate("pass"))
    assert "Cause" not in str(certificate("pass"))
    assert "Remedy" not in str(certificate("pass"))
    text = str(verify(Problem.from_matrices([[2]], [-2]), {"x": [3]}))
    assert "with no constraints" in text
    assert "multipliers" not in text.replace("no multipliers", "")


def test_a_long_vector_does_not_crowd_a_constraint_out_of_the_conflict():
    conflict = (*(f"lb[{j}]" for j in range(30)), "target")
    text = str(replace(certificate("infeasible"), conflict=conflict))
    assert "\n  target\n  lb (30 entries, such as lb[0])\n" in text


@pytest.mark.parametrize(("first", "is_explained"), [(None, True), ("g7", False)])
def test_many_unnamed_constraints_get_a_legend(first, is_explained):
    x = cp.Variable(name="x")
    floors = [(x >= 0).set_label(first), *(x >= k for k in range(1, 5))]
    problem = cp.Problem(cp.Minimize(x), floors)
    assert ("your inequalities" in " ".join(str(verify(problem, {x: 3})).split())) == is_explained
    assert "inequalities" not in str(verify(problem, {x: 4}))


def test_printed_bounds_are_still_bounds():
    text = str(replace(certificate("pass"), lower=2 / 3, upper=4 / 3))
    lower, upper = map(float, re.findall(r"at (?:least|most) +(\S+)", text))
    assert 2 / 3 - 1e-6 < lower <= 2 / 3
    assert 4 / 3 <= upper < 4 / 3 + 1e-6


def test_what_was_not_checked_never_reads_as_a_pass():
    cert = certificate("pass")
    conditions = replace(cert.conditions, stationarity=kktlab.Condition(False, math.nan))
    changes = {"verdict": Verdict.UNDECIDED, "ok": False, "lower": -math.inf, "gap": math.inf}
    text = str(replace(cert, conditions=conditions, **changes))
    assert "neither confirmed nor refuted: there is no checked bound" in text
    assert re.search(r"stationarity +not shown", text)
    assert "holds" not in str(certificate("infeasible")).split()


def test_json_spells_what_it_has_no_number_for():
    data = certificate("infeasible").to_dict()
    assert (data["lower"], data["objective"]) == ("Infinity", None)
    assert certificate("pass").to_dict(full=True)["solution"]["primal"] == POINT


def test_names_stay_text():
    cert = oddly_named()
    for page in (Page(cert.to_html()), Page(cert._repr_html_()), rendered(cert.to_markdown())):
        assert page.text.count(SPELLED) >= 7
        assert not page.tags & {"a", "em", "script"}
    for text in (str(cert), in_terminal(cert)):
        assert SPELLED in text
        assert not {"\x1b", "\u202e"} & set(text)
    assert "\x1b[2J" not in in_terminal(cert, force_terminal=True)
    assert json.loads(cert.to_json())["conflict"] == [NAME]


def test_a_million_constraints_make_a_short_report():
    size = 10**6
    cost = np.ones(size)
    cost[123_456] = 9
    problem = Problem.from_matrices(q=cost, lb=1)
    cert = verify(problem, Solution({"x": np.ones(size)}, {"lb": cost}))
    assert re.search(r"price\n  lb\[123456\] +active +0 +9\n", str(cert))
    assert "1,000,000 active of 1,000,000" in str(cert)
    cert = replace(cert, conflict=("row",) * size)
    for text in (str(cert), cert.to_markdown(), cert.to_json(), cert.to_html()):
        assert len(text) < 12_000


def test_residuals_print_as_a_table():
    text = str(kktlab.residuals(QP, {"x": [0, 0, 3]}))
    assert re.search(r"primal feasibility +FAILS +2 +A_ub: 2", text)


MEASURE = """<pre id="found"></pre><script>onload = () => {
  found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
    const page = frame.contentDocument, style = frame.contentWindow.getComputedStyle(page.body);
    const boxes = [page.documentElement, ...page.querySelectorAll(".section")];
    const texts = page.createTreeWalker(page.body, NodeFilter.SHOW_TEXT), broken = [];
    while (texts.nextNode()) {
      for (const number of texts.currentNode.data.matchAll(/(?<!\\S)-?\\d[\\d.,e+-]*\\d/g)) {
        const range = page.createRange();
        range.setStart(texts.currentNode, number.index);
        range.setEnd(texts.currentNode, number.index + number[0].length);
        if (range.getClientRects().length > 1) broken.push(number[0]);
      }
    }
    const isSeen = each => each.getBoundingClientRect().bottom <= frame.contentWindow.innerHeight;
    return {
      overflows: boxes.some(box => box.scrollWidth > box.clientWidth),
      fetched: frame.contentWindow.performance.getEntriesByType("resource").length,
      firstScreen: [...page.querySelectorAll("p")].filter(isSeen).map(p => p.innerText).join(" "),
      shades: [style.color, style.backgroundColor].map(colour => +colour.match(/\\d+/)),
      broken,
    };
  }));
}</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_pages_fit_and_their_first_screen_says_why_and_what_to_do(tmp_path):
    certs = [*map(certificate, ("pass", "worse", "outside", "infeasible", "unbounded"))]
    tiny = Problem.from_matrices(2e-9 * np.diag([1, 4, 9]), A_eq=[[1, 1, 1]], b_eq=[1], lb=0)
    certs += [oddly_named(), verify(tiny, kktlab.solve(tiny, "CLARABEL"))]
    screens = [(1280, 800, "light"), (390, 720, "light"), (360, 720, "dark")]
    shown = list(product(certs, screens))
    frames = "".join(
        f'<iframe style="color-scheme: {scheme}" width="{width}" height="{height}" '
        f'srcdoc="{escape(cert.to_html())}"></iframe>'
        for cert, (width, height, scheme) in shown
    )
    (tmp_path / "frames.html").write_text(frames + MEASURE)
    command = [
        shutil.which("chromium"),
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--dump-dom"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "frames.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    measured = json.loads(unescape(re.search(r'id="found">(.*?)</pre>', dom.stdout)[1]))
    for (cert, (*_, scheme)), found in zip(shown, measured, strict=True):
        data = cert.to_dict()
        for part in ("summary",) if cert else ("summary", "cause", "remedy"):
            assert data[part] in found["firstScreen"]
        assert not found["overflows"]
        assert not found["fetched"]
        assert found["broken"] == []
        ink, paper = found["shades"]
        assert (ink - paper) * (1 if scheme == "dark" else -1) > 180
