"""Damaged files give a result or a KKTError: no other exception, and no warning."""

import os
import random
import re

import pytest
from file_samples import CONIC, CSDP, LP, LP_FORMAT, LP_SOLUTIONS, SDP

import kktlab
from kktlab.frontends import files
from kktlab.frontends.files import solutions
from kktlab.frontends.files.data import read_data
from kktlab.frontends.files.text import File

ROUNDS = int(os.environ.get("KKTLAB_FUZZ_ROUNDS", "150"))
QP = LP.replace(
    "BOUNDS",
    "RANGES\n r cap 2\nQUADOBJ\n x x -2\n x y 1\nQCMATRIX least\n x x -1\nBOUNDS\n MI bnd y",
)
CONES = """min
 obj: t + 2 + [ 2 x ^ 2 - x * y + 2 y ^2 ] / 2
st
 cone: [ x ^ 2 + 4 y * y - t ^ 2 ] <= 0
 - [ x ^ 2 - 2 t * u ] >= 1
 r: -1 <= x - y <= 1e30
bounds
 x free
 -inf <= y <= 4
 u = 2
general
 u
binary
 b
end
"""
MATRICES = (
    "VER|4|OBJSENSE|MIN|POWCONES|1 2|2|1|3|POW*CONES|1 2|2|1|3|PSDVAR|1|2|VAR|6 2|@0:POW 3|EXP* 3|"
    "PSDCON|1|2|CON|6 2|QR 3|@0:POW* 3|OBJFCOORD|1|0 1 0 1|OBJBCOORD|2|FCOORD|1|0 0 0 0 1|"
    "HCOORD|1|0 0 1 0 1|DCOORD|1|0 1 1 3"
).replace("|", "\n")
WORDS = (
    '0|1|2|3|-1|-0|1e308|-1e308|1e-320|1e999|1e30|-inf|nan|1d2|1,5|"|,|;|{|}|[|]|<|*|#|=|$|| |\n|'
    "\t|\r|\x0c|\x00|\u0663|\u2028|\u017f|\ufeff|null|true|RHS|ENDATA|'MARKER'|FR|E|sparse|^|+|-|<=|>=|:|/|\\|End|free|**|"
    f"{'9' * 18}|{'9' * 5000}"
).split("|")

pytestmark = pytest.mark.filterwarnings("error")


def damaged(text, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        parts = re.split(rng.choice([r"(\s+)", r"([\s,:\"]+)", r"(?<=\n)", ""]), text)
        i, j = rng.randrange(len(parts)), rng.randrange(len(parts))
        choices = [[rng.choice(WORDS)]] * 4 + [[parts[j]], [parts[i], parts[j]], []]
        text = "".join(parts[:i] + rng.choice(choices) + parts[i + 1 :] * (rng.random() > 0.1))
    return text


def fuzz(text, name, read):
    rng, refused = random.Random(text), 0
    for _ in range(ROUNDS):
        content = damaged(text, rng)
        try:
            read(File(name, content.encode()))
        except kktlab.KKTError:
            refused += 1
        except Exception as error:
            raise AssertionError(repr(content)) from error
    assert 0 < refused < ROUNDS


def problem_in(file):
    return kktlab.Problem.from_statement(files.statement(file))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mps", LP),
        ("a.qps", QP),
        ("a.lp", LP_FORMAT),
        ("b.lp", CONES),
        ("a.dat-s", SDP),
        ("a.cbf", CONIC),
        ("b.cbf", MATRICES),
    ],
    ids=lambda value: value[:7],
)
def test_problems(name, text):
    fuzz(text, name, lambda file: problem_in(file).assemble(exact=True))


@pytest.mark.parametrize("kind", [*LP_SOLUTIONS, "csdp"])
def test_solutions(kind):
    name, content = ("a.dat-s", SDP) if kind == "csdp" else ("a.mps", LP)
    problem = problem_in(File(name, content.encode()))
    fuzz(LP_SOLUTIONS.get(kind, CSDP), "a.sol", lambda file: solutions.solution(file, problem))


def test_highs_pretty_with_integers():
    text = (
        "Columns\n Index Status Lower Upper Primal Dual Type Name\n 0 0 3 3 Integer x\n"
        " 1 0 inf 1 Continuous y\n 2 0 inf 0 Continuous w\nModel status: Optimal\nMIP rel gap: 0%\n"
    )
    problem = problem_in(File("a.mps", LP.replace(" UP", " UI").encode()))
    fuzz(text, "a.sol", lambda file: solutions.solution(file, problem))


@pytest.mark.parametrize("text", ['a,"b",y\n1.5,2,3\n4,5,6\n', "T\n;a;y\n0;1,5;2\n", "a y\n1 2\n"])
def test_tables(text):
    fuzz(text, "a.csv", lambda file: read_data(file, "y"))
