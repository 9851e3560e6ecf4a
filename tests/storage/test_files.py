"""Saving certificates and checking them again."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import sympy
from file_samples import LP
from kktlab.problems import ridge, svr
from scipy import optimize, sparse

import kktlab
from kktlab import InputError, Problem, Solution, UnsupportedError
from kktlab.storage import container

DATA = Path(__file__).parent / "data"
x = sympy.Symbol("x", real=True)


def linear(limit=1.0):
    return Problem.from_matrices(q=[-1, -2], A_ub=sparse.csr_array([[3.0, 3]]), b_ub=[limit], lb=0)


def conic():
    w, M = cp.Variable(2, name="w"), cp.Variable((2, 2), symmetric=True, name="M")
    objective = cp.sum(cp.log(w)) + cp.log_det(M) - cp.norm(w - 1, 3)
    return cp.Problem(cp.Maximize(objective), [cp.SOC(2, w), M << np.diag([1.0, 4])])


def regression(instance, samples=700, **parameters):
    X = np.random.default_rng(0).normal(size=(samples, 3))
    return instance(X, X[:, 0] ** 2, **parameters)


def endless():
    w = cp.Variable(name="w")
    return cp.Problem(cp.Minimize(cp.square(cp.pos(w)) + w))


CASES = {
    "linear": linear,
    "quadratic": lambda: Problem.from_matrices(P=[[2, 1], [1, 2]], q=[-1, 0], A_eq=[1, 1], b_eq=1),
    "conic": conic,
    "infeasible": lambda: linear(-1.0),
    "unbounded": endless,
    "dense": lambda: regression(ridge),
    "kernel": lambda: regression(svr, 12, kernel="rbf"),
}


@pytest.fixture
def path(tmp_path):
    kktlab.verify(linear(), {"x": [0, 1 / 3]}).save(tmp_path / "c.json")
    return tmp_path / "c.json"


@pytest.mark.parametrize("prove", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_a_recheck_gives_the_same_certificate(name, prove, tmp_path):
    problem, file = CASES[name](), tmp_path / "c.json"
    first = kktlab.verify(problem, kktlab.solve(problem), prove=prove)
    first.save(file)
    assert first.ok and first.proved == (prove and name != "kernel")
    for again in (kktlab.recheck(file), kktlab.recheck(str(file), CASES[name]())):
        for member in ("verdict", "ok", "proved", "multipliers_ok", "tol"):
            assert getattr(again, member) == getattr(first, member)
        assert [again.lower, again.upper] == pytest.approx([first.lower, first.upper], rel=1e-13)
    kktlab.recheck(file).save(tmp_path / "copy.json")
    saved, copied = (json.loads(p.read_text())["content"] for p in (file, tmp_path / "copy.json"))
    assert saved["claim"] == copied["claim"] and saved["proof"] == copied["proof"]


def test_no_bit_is_lost(tmp_path):
    numbers = np.array([5e-324, -0.0, np.nextafter(1, 2), 1.7e308])
    problem = Problem.from_matrices(q=np.zeros(4), ub=numbers)
    claim = Solution({"x": numbers}, value=np.nextafter(0, 1))
    kktlab.verify(problem, claim, tol=1 / 3, atol=1e-7 / 3).save(tmp_path / "c.json")
    found = kktlab.recheck(tmp_path / "c.json")
    assert (
        found.record.claim.point.tobytes() == found.record.form.upper.tobytes() == numbers.tobytes()
    )
    assert (found.tol, found.atol, found.record.claim.value) == (1 / 3, 1e-7 / 3, 5e-324)


@pytest.mark.parametrize("prove", [False, True])
@pytest.mark.parametrize(
    ("miss", "feas_tol", "verdict"),
    [
        (1e-3, None, "violates_constraints"),
        (1e-3, 1e-2, "optimal"),
        (1e-3, {"ub": 1e-2}, "optimal"),
        (1e-3, {"lb": 1e-2}, "violates_constraints"),
        (1e-9, {"lb": 0}, "optimal"),
        (1e-9, {"ub": 0}, "violates_constraints"),
        (1e-9, 0, "violates_constraints"),
    ],
)
def test_a_recheck_allows_the_violation_that_was_allowed(miss, feas_tol, verdict, prove, path):
    problem = Problem.from_matrices(q=[1, 0], lb=1, ub=2)
    first = kktlab.verify(problem, [1, 2 + miss], feas_tol=feas_tol, prove=prove)
    first.save(path)
    kktlab.recheck(path).save(path)
    for found in (first, kktlab.recheck(path), kktlab.recheck(path, problem)):
        assert (found.verdict, found.proved) == (verdict, prove)


@pytest.mark.parametrize("prove", [False, True])
@pytest.mark.parametrize(("price", "is_right"), [(1.0, True), (0.0, False), (1.5, False)])
def test_multipliers_for_only_some_rows_are_judged_again(price, is_right, prove, path):
    # At the optimum (3, 1, 0), cap is worth y's profit. The row least gets no multiplier.
    (file := path.with_name("a.mps")).write_text(LP)
    problem, claim = kktlab.read(file), Solution({"x": 3, "y": 1, "w": 0}, {"cap": price})
    first = kktlab.verify(problem, claim, prove=prove)
    first.save(path)
    for found in (first, kktlab.recheck(path), kktlab.recheck(path, problem)):
        assert (found.verdict, found.multipliers_ok) == ("optimal", is_right)


# Written by release 0.1.0, and never to be written again. The optima are worked out by hand.
FORMAT_1 = {
    "linear_proved": ("optimal", True, Fraction(-2, 3)),
    "quadratic_proved": ("optimal", True, 0),  # at (1, 0)
    "quadratic": ("suboptimal", False, 0),
    "conic": ("optimal", False, np.log(8) - 2 ** (1 / 3) * (2**0.5 - 1)),  # at w = sqrt 2
    "infeasible_proved": ("infeasible", True, np.inf),
    "unbounded": ("unbounded", False, -np.inf),
    "kernel": ("optimal", False, 0.81 / (1 - np.exp(-1))),  # two points, both on the tube's edge
    "smooth": ("kkt_point", False, None),
}


@pytest.mark.parametrize("name", FORMAT_1)
def test_files_of_format_1_still_open(name):
    verdict, proved, optimum = FORMAT_1[name]
    found = kktlab.recheck(DATA / f"format1_{name}.json")
    assert (found.verdict, found.proved) == (verdict, proved)
    if optimum is not None:
        assert [found.lower, found.upper] == pytest.approx([float(optimum)] * 2, 1e-6, 1e-9)


def test_a_recheck_imports_no_solver():
    code = (
        "import sys, kktlab\n"
        "for path in sys.argv[1:]: kktlab.recheck(path)\n"
        "names = 'cvxpy sympy clarabel highspy scs osqp sklearn scipy.optimize'\n"
        "names += ' kktlab.solvers kktlab.search.floating kktlab.search.exact'\n"
        "print([name for name in names.split() if name in sys.modules])"
    )
    files = [str(DATA / f"format1_{name}.json") for name in FORMAT_1]
    done = subprocess.run([sys.executable, "-c", code, *files], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("[]", "")


def test_another_problem_is_told_apart_by_one_bit(path):
    with pytest.raises(InputError, match="another problem: they differ in the constraints"):
        kktlab.recheck(path, linear(np.nextafter(1, 2)))
    dense = Problem.from_matrices(q=[-1, -2], A_ub=[[3, 3]], b_ub=[1], lb=0)
    assert kktlab.recheck(path, dense)


def test_only_the_original_can_vouch_for_a_formula(tmp_path):
    problem = Problem(sympy.sqrt(1 + x**4) + x**2 - x * sympy.atan(x) / 9 + sympy.erf(x / 9))
    first = kktlab.verify(problem, kktlab.solve(problem))
    first.save(tmp_path / "c.json")
    alone = kktlab.recheck(tmp_path / "c.json")
    assert (alone.verdict, alone.lower) == ("kkt_point", -np.inf)
    assert kktlab.recheck(tmp_path / "c.json", problem).verdict == first.verdict


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "not JSON"),
        (lambda data: b"", "not JSON"),
        (lambda data: b"\x80\x04\x95 pickled", "not JSON"),
        (lambda data: b"[" * 100_000, "not JSON"),
        (lambda data: b'{"verdict": "optimal"}', "not a certificate"),
        (lambda data: data.replace(b'"1e-06"', b'"1e-01"'), "checksum"),
        (lambda data: data.replace(b'"format":2', b'"format":"2"'), "no format number"),
        (lambda data: data.replace(b'"format":2', b'"format":3'), "newer format 3.*Upgrade"),
    ],
)
def test_damaged_and_newer_files_are_refused(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(kktlab.KKTError, match=message):
        kktlab.recheck(path)


def test_an_editor_may_reformat_the_file(path):
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert kktlab.recheck(path)


def test_bad_paths_are_named(path):
    certificate = kktlab.recheck(path)
    for call, where in (
        (kktlab.recheck, path.parent / "absent.json"),
        (kktlab.recheck, path.parent),
        (certificate.save, path.parent / "absent" / "c.json"),
        (certificate.save, path.parent),
    ):
        with pytest.raises(InputError, match=where.name):
            call(where)


def test_no_depth_of_nesting_escapes_as_another_error(path):
    for depth in range(sys.getrecursionlimit() - 200, sys.getrecursionlimit()):
        content = "[" * depth + "]" * depth
        path.write_text(f'{{"kind": "{container.KIND}", "format": 1, "content": {content}}}')
        with pytest.raises(InputError, match="damaged"):
            kktlab.recheck(path)


def test_a_null_character_is_no_path(path):
    with pytest.raises(InputError, match="null character"):
        kktlab.recheck(path).save("a\0b")


def test_saving_again_keeps_the_permissions(path):
    path.chmod(0o600)
    before = path.stat().st_mode
    kktlab.recheck(path).save(path)
    assert path.stat().st_mode == before


def test_the_size_limit_holds_both_ways(path, monkeypatch):
    certificate = kktlab.recheck(path)
    monkeypatch.setattr(container, "MAX_BYTES", 100)
    for call in (kktlab.recheck, certificate.save):
        with pytest.raises(kktlab.KKTError, match="1 GiB"):
            call(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(container.os, "fsync", full)
    with pytest.raises(InputError, match="No space"):
        kktlab.verify(linear(), {"x": [0, 0]}).save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_the_next_save_removes_what_a_killed_one_left(path):
    before = path.read_bytes()
    script = (
        "import os, sys, pathlib; from kktlab.storage import container; "
        "os.fsync = lambda _: os._exit(9); container.write(pathlib.Path(sys.argv[1]), {})"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert path.read_bytes() == before and len(list(path.parent.iterdir())) == 2
    kktlab.recheck(path).save(path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["c.json", "other.json"])
def test_a_save_in_the_middle_of_another_harms_neither(name, tmp_path, monkeypatch):
    first, second = (kktlab.verify(linear(limit), [0, limit / 3]) for limit in (3, 6))

    def interrupt(descriptor):
        monkeypatch.undo()
        second.save(tmp_path / name)
        assert kktlab.recheck(tmp_path / name).objective == -4

    monkeypatch.setattr(container.os, "fsync", interrupt)
    first.save(tmp_path / "c.json")
    assert kktlab.recheck(tmp_path / "c.json").objective == -2
    assert {each.name for each in tmp_path.iterdir()} == {"c.json", name}


def test_a_python_callable_is_not_saved(tmp_path):
    call = {"fun": lambda u: (u[0] - 1) ** 2 + 1, "x0": [0.0], "jac": lambda u: 2 * (u - 1)}
    certificate = kktlab.verify_scipy(optimize.minimize(**call), **call)
    with pytest.raises(UnsupportedError, match="given by code"):
        certificate.save(tmp_path / "c.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "verdict", "proved", "bounds"),
    [
        ("integers", "kkt_point", False, (3375, 3500)),  # off by 0.01, within its feas_tol
        ("integers_proved", "optimal", True, (5850, 5850)),
    ],
)
def test_files_of_format_2_open(name, verdict, proved, bounds):
    found = kktlab.recheck(DATA / f"format2_{name}.json")
    assert (found.verdict, found.proved) == (verdict, proved)
    assert (found.lower, found.upper) == pytest.approx(bounds)


def test_a_stored_point_that_is_only_near_an_optimum_of_zero_still_passes():
    found = kktlab.recheck(DATA / "format2_near_zero.json")  # its enclosure ends at 2.5e-24
    assert found.ok and found.lower <= 0 <= found.upper < 1e-28


def test_stored_multipliers_that_only_close_the_gap_still_confirm_right_ones():
    assert kktlab.recheck(DATA / "format2_rough_multipliers.json").multipliers_ok
