"""An altered file, with its checksum put right, is refused or confirms only what is true."""

import copy
import json
import tracemalloc
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import kktlab
from kktlab import KKTError, Problem, Solution
from kktlab.functions import Exp, Power, Square
from kktlab.model import Statement
from kktlab.model.numbers import rational
from kktlab.storage import container
from kktlab.storage.values import MAX_COUNT, Node, pack, pack_matrix

DATA = Path(__file__).parent / "data"


def content_of(certificate, path):
    certificate.save(path)
    return json.loads(path.read_text())["content"]


@pytest.fixture
def recheck(monkeypatch):
    """Skips the disk and the checksum, which anyone can recompute."""

    def run(content, problem=None):
        version = 2 if isinstance(content, dict) and "feas_tol" in content else 1
        monkeypatch.setattr(container, "read", lambda path: container.migrated(content, version))
        return kktlab.recheck("altered.json", problem)

    return run


def variants(value):
    """Each way to alter one field somewhere in `value`."""
    if isinstance(value, dict) and "data" in value:
        array = Node(value, "").array([value["type"]], tuple(value["shape"]))
        spike = (np.arange(array.size) == 0).reshape(array.shape).astype(int)
        changed = [
            -array,
            np.zeros_like(array),
            array + 1,
            array - 3 * spike,
            np.flip(array),
            array[1:],
        ]
        if array.dtype == float:
            changed += [array * 0.5, array * np.nan]
        yield from {json.dumps(new): new for new in map(pack, changed) if new != value}.values()
    elif isinstance(value, dict):
        yield from ({**value, key: new} for key in value for new in variants(value[key]))
    elif isinstance(value, list):
        for i, item in enumerate(value):
            yield from ([*value[:i], new, *value[i + 1 :]] for new in variants(item))
        yield from (new for new in (value[1:], value[::-1], value * 2) if new != value)
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from (value + 1, value - 1, 10**12)
    elif isinstance(value, str) and value.lstrip("-")[:1].isdigit():
        yield from ("0.0", "-2.5", "0.5", "nan")
    elif isinstance(value, str):
        yield from ("optimal", "infeasible", "NegLog", "attribute")
    yield 0 if value is None else None


def problem_in_one_variable():
    """Least at x = 1, where it is 1/2 + 0 - 1; the row keeps it from going further."""
    x = cp.Variable(1, name="x")
    objective = cp.quad_form(x, np.array([[0.5]])) + cp.sum(
        cp.pos(x - 2) - cp.sqrt(x) - 2 * (x - 1)
    )
    return cp.Problem(cp.Minimize(objective), [x <= 1])


def feasible_objectives(form, grid):
    """By the definition of the form, with no part of the checker."""
    z = np.zeros((len(grid), form.width))
    z[:, ~form.computed] = grid[:, None]
    columns, inside = np.arange(form.width), np.ones(len(grid), dtype=bool)

    def at(affine):
        return np.nan_to_num(z) @ affine.matrix(columns, dense=True).T + affine.const

    with np.errstate(all="ignore"):
        for term in form.terms:
            u = at(term.argument).reshape(-1, term.shape[1])
            inside &= (term.function.project(u) == u).reshape(len(grid), -1).all(axis=1)
            z[:, term.out] = term.function.value(u).reshape(len(grid), -1)
        inside &= ((form.lower <= at(form.rows)) & (at(form.rows) <= form.upper)).all(axis=1)
        return at(form.objective)[inside & np.isfinite(z).all(axis=1), 0]


@pytest.mark.parametrize(("point", "prove"), [(0.25, False), (1.0, True)])
def test_no_altered_field_confirms_a_falsehood(point, prove, recheck, tmp_path):
    problem, grid = problem_in_one_variable(), np.arange(-320, 321) / 16
    first = kktlab.verify(problem, {"x": [point]}, prove=prove)
    content = content_of(first, tmp_path / "c.json")
    assert first.proved == prove and first.lower == pytest.approx(-0.5)
    opened = refused = 0
    for altered in variants(content):
        try:
            found = recheck(altered)
        except KKTError:
            refused += 1
            continue
        opened += 1
        form = found.record.form
        values = feasible_objectives(form, grid)
        best = values.min(initial=np.inf)
        with np.errstate(all="ignore"):
            lower = np.log(found.lower) if form.logarithmic else found.lower
        lower = -found.upper if form.maximize else lower
        assert lower <= best + 1e-9
        if found.verdict == "optimal" and not (form.maximize or form.logarithmic):
            assert found.objective <= best + found.allowance + 1e-9
        if altered["problem"] == content["problem"]:
            assert found.lower - 1e-9 <= -0.5 <= found.upper + 1e-9
            assert found.verdict not in ("infeasible", "unbounded")
            if found.verdict == "suboptimal":
                assert found.objective > -0.5 + found.tol / 2
        elif not prove:
            assert_true_of_the_original(recheck, altered, problem)
    assert opened > 100 and refused > 100


def assert_true_of_the_original(recheck, altered, problem):
    try:
        found = recheck(altered, problem)
    except KKTError as error:
        assert "another problem" in str(error)
    else:
        assert found.lower - 1e-9 <= -0.5 <= found.upper + 1e-9


@pytest.mark.parametrize("path", sorted(DATA.glob("format*.json")), ids=lambda path: path.stem)
def test_no_altered_field_escapes_as_another_error(path, recheck):
    content = json.loads(path.read_text())["content"]
    altered, truth, refused = list(variants(content)), recheck(content), 0
    for each in altered[:: 1 + len(altered) // 400]:  # all of them, in all but the longest files
        try:
            found = recheck(each)
        except KKTError:
            refused += 1
            continue
        if each["problem"] == content["problem"]:
            assert found.lower <= truth.upper + 1e-6 and truth.lower <= found.upper + 1e-6
    assert refused


def test_the_stored_verdict_counts_for_nothing(recheck, tmp_path):
    content = content_of(kktlab.verify(problem_in_one_variable(), {"x": [0.25]}), tmp_path / "c")
    found = recheck(content | {"verdict": "optimal"})
    assert found.verdict == "suboptimal" and found.findings[0].kind == "verdict_changed"


def test_a_declared_shape_alone_takes_no_memory(recheck):
    content = json.loads((DATA / "format1_quadratic.json").read_text())["content"]
    tall = pack_matrix(sparse.coo_array((MAX_COUNT, 1)))
    content["problem"]["matrices"] += [tall] * 3
    tracemalloc.start()
    found = recheck(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.verdict == content["verdict"] and peak < MAX_COUNT


def test_a_saddle_cannot_be_passed_off_as_convex(recheck, tmp_path):
    for prove in (False, True):
        bowl = kktlab.verify(Problem.from_matrices(P=np.eye(2)), {"x": [0, 0]}, prove=prove)
        content = content_of(bowl, tmp_path / "c")
        saddle = np.array([1.0, -1.0])
        if prove:
            content["problem"]["terms"][0]["function"]["values"] = pack(saddle)
        else:
            content["problem"]["matrices"][0]["values"] = pack(np.diag(saddle))
        found = recheck(content)
        assert bowl and not found.ok and not found.proved and found.lower == -np.inf


def built(build):
    return Problem.from_statement(Statement(build))


def test_a_direction_needs_monotone_composition(recheck, tmp_path):
    def build(builder):
        # The row means x <= 0, but exp(-x) does not grow along x, so from afar it seems to hold.
        x = builder.variable("x")
        builder.inequality("at most zero", 1.0 - builder.apply(Exp(), -x))
        return builder.finish(-x)

    problem = built(build)
    content = content_of(kktlab.verify(problem, Solution(status="unbounded")), tmp_path / "c")
    content["evidence"] |= {"direction": pack(np.ones(2)), "points": [pack(-np.ones(2))]}
    found = recheck(content)
    assert found.verdict == "undecided"
    assert "convexity_unconfirmed" in [finding.kind for finding in found.findings]


def test_a_function_cannot_lose_its_domain(recheck, tmp_path):
    def build(builder):
        x = builder.variable("x")
        return builder.finish(builder.apply(Power(3.0), x) + x)

    content = content_of(kktlab.verify(built(build), {"x": 0}), tmp_path / "c")
    freed = copy.deepcopy(content)
    freed["problem"]["upper"] = pack(np.array([np.inf]))
    assert recheck(content)
    with pytest.raises(KKTError, match="to its domain"):
        recheck(freed)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_number_too_small_for_a_float_keeps_its_sign(is_nested, recheck, tmp_path):
    def build(builder):
        x = builder.variable("x")
        decay = builder.apply(Exp(), -x)
        builder.inequality("row", (builder.apply(Square(), decay) if is_nested else decay) - 2.0)
        return builder.finish(-x)

    first = kktlab.verify(built(build), Solution(status="unbounded"), prove=True)
    content = content_of(first, tmp_path / "c")
    assert recheck(content).proved and first.verdict == "unbounded"
    tiny, problem = rational([2.0]) ** -2000, content["problem"]
    if is_nested:  # (exp(-x) - tiny)^2 <= tiny^2 / 4 holds only for x near 1386
        problem["terms"][1]["argument"]["constant"] = pack(-tiny)
        problem["rows"]["constant"] = pack(-tiny * tiny / 4)
    else:  # tiny (1 - exp(-x)) <= 0 means x <= 0
        problem["rows"] |= {"constant": pack(tiny), "values": pack(-tiny)}
    content["proof"]["point"] = pack(rational(np.full(problem["width"], 1386.0 * is_nested)))
    assert recheck(content).verdict != "unbounded"


@pytest.mark.parametrize(
    "feas_tol", ["-1.0", "inf", True, pack(np.ones(2)), pack(-np.ones(1))], ids=str
)
def test_a_stored_feas_tol_that_verify_would_refuse_is_damage(feas_tol, recheck, tmp_path):
    content = content_of(kktlab.verify(Problem.from_matrices(q=[1], lb=2), [2]), tmp_path / "c")
    with pytest.raises(KKTError, match="damaged"):
        recheck(content | {"feas_tol": feas_tol})


def test_a_pass_in_format_1_is_judged_by_the_present_rule(recheck, tmp_path):
    # A violation of 0.5 is under 1e-6 of its terms, which format 1's rule allowed.
    problem = Problem.from_matrices(q=[0], lb=1e9)
    content = content_of(kktlab.verify(problem, [1e9 - 0.5], feas_tol=1), tmp_path / "c")
    assert content["verdict"] == "optimal"
    del content["feas_tol"]
    found = recheck(content)
    assert (found.verdict, found.findings[0].kind) == ("violates_constraints", "verdict_changed")
