"""Cones, attributes, parameters, convexity, long loops and bad input."""

import cvxpy as cp
import numpy as np
import pytest
import sympy
from cvxpy.atoms.affine.wraps import nonneg_wrap
from flint import fmpq
from scipy import linalg, sparse

import kktlab
from kktlab.api.problem import as_problem
from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.cvxpy import solution as solution_of
from kktlab.frontends.cvxpy.stale import stale_parameters

pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", r"ignore:(?s).*(NonPos|sparse CVXPY)"
)

RNG = np.random.default_rng(0)
TARGET = RNG.normal(size=(3, 3))
COMPLEX = TARGET + 1j * RNG.normal(size=(3, 3))
WEIGHTS = np.array([[0.2, 0.5, 0.3], [0.8, 0.5, 0.7]])
TIGHT = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)


def nearest(X, constraints, target=TARGET):
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - target)), constraints)
    problem.solve(cp.CLARABEL, **TIGHT)
    return problem


def check(problem, X):
    cert = kktlab.verify(problem)
    assert (cert.verdict, cert.ok) == ("optimal", True)
    assert cert.objective == pytest.approx(problem.value, rel=1e-7)
    point = solution_of(problem).primal
    assert kktlab.verify(problem, point).verdict == "optimal"
    worse = kktlab.verify(problem, {**point, X: point[X] * 0.8})
    assert worse.verdict in ("suboptimal", "violates_constraints")
    return cert


CONSTRAINTS = {
    "zero": lambda X: cp.Zero(X[0] - 1),
    "nonneg": lambda X: cp.NonNeg(X - 0.1),
    "nonpos": lambda X: cp.NonPos(X + 0.1),
    "broadcast": lambda X: X[:2] >= np.array([0.1, 0.5, -0.3]),
    "no limit": lambda X: X[0] <= np.array([np.inf, -1, np.inf]),
    "soc": lambda X: cp.SOC(X[0, 0] - 1, X[1]),
    "soc by columns": lambda X: cp.SOC(X[0], X[1:] + 0.3, axis=0),
    "soc by rows": lambda X: cp.SOC(X[:, 0], X[:, 1:] + 0.3, axis=1),
    "rotated": lambda X: cp.RSOC(X[0, 0], X[0, 1], X[2]),
    "rotated by columns": lambda X: cp.RSOC(X[0], X[1], cp.vstack([X[2], X[0] + 1])),
    "rotated by rows": lambda X: cp.RSOC(X[0], X[1], cp.vstack([X[2], X[0] + 1]).T, axis=1),
    "psd": lambda X: X >> 0.2 * np.eye(3),
    "psd batch": lambda X: cp.PSD(cp.stack([X[:2, :2] - np.eye(2), X[1:, 1:]])),
    "exp": lambda X: cp.ExpCone(X[:2, :2], X[1:, :2] + 1, X[:2, 1:]),
    "power": lambda X: cp.PowCone3D(X[0], X[1], X[2] - 1, [0.2, 0.5, 0.7]),
    "power by columns": lambda X: cp.PowConeND(X[:2], X[2] - 1, WEIGHTS),
    "power by rows": lambda X: cp.PowConeND(X[:2].T, X[2] - 1, WEIGHTS.T, axis=1),
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_multipliers_have_cvxpys_shapes_and_signs(name):
    X = cp.Variable((3, 3))
    constraint = CONSTRAINTS[name](X)
    problem = nearest(X, [constraint])
    assert check(problem, X).multipliers_ok
    ours, theirs = kktlab.solve(problem).dual[constraint], constraint.dual_value
    for own, other in zip(
        *(d if isinstance(d, list) else [d] for d in (ours, theirs)), strict=True
    ):
        assert np.squeeze(own) == pytest.approx(np.squeeze(other), abs=1e-3)
    assert as_problem(problem).assemble(exact=True).rows.size == as_problem(problem).form.rows.size


@pytest.mark.parametrize(
    "constraint",
    [
        lambda X: X[0] == np.array([1, 1j, 2 - 1j]),
        lambda X: X >> 0,
        lambda X: cp.SOC(cp.real(X[0, 0]), X[1]),
        lambda X: cp.abs(X) <= 0.5,
        lambda X: cp.matrix_frac(X[0], np.eye(3) + cp.Constant(np.ones((3, 3)))) <= 0.1,
    ],
)
def test_complex_constraints(constraint):
    X = cp.Variable((3, 3), complex=True)
    check(nearest(X, [constraint(X)], COMPLEX), X)


def test_a_quadrature_cone_is_checked_as_cvxpy_rewrites_it():
    X = cp.Variable((3, 3))
    problem = nearest(X, [cp.RelEntrConeQuad(X[0] + 2, X[1] + 1, X[2], 2, 2)])
    cert = kktlab.verify(problem)
    assert cert.ok
    assert "rewrites" in str(cert)
    assert kktlab.verify(problem, {X: 0.8 * X.value}).verdict == "violates_constraints"


@pytest.mark.parametrize("symmetric", [True, False])
def test_the_operator_relative_entropy_cone(symmetric):
    # The least Z is A^(1/2) log(A^(1/2) B^-1 A^(1/2)) A^(1/2), which the quadrature has to 1e-9.
    A, B = np.array([[2.0, 1], [1, 3]]), np.array([[1.0, -0.5], [-0.5, 2]])
    root = linalg.sqrtm(A)
    least = root @ linalg.logm(root @ np.linalg.solve(B, root)) @ root
    X, Z = cp.Variable((2, 2), symmetric=symmetric), cp.Variable((2, 2), symmetric=symmetric)
    cone = cp.OpRelEntrConeQuad(X, cp.Constant(B), Z, 3, 3)
    problem = cp.Problem(cp.Minimize(cp.trace(Z)), [cone, X == A])
    cert = kktlab.verify(problem, kktlab.solve(problem))
    assert cert and cert.objective == pytest.approx(np.trace(least), rel=1e-6)
    assert "rewrites" in str(cert)
    for shift, verdict in ((0, "optimal"), (0.1, "suboptimal"), (-0.1, "violates_constraints")):
        assert kktlab.verify(problem, {X: A, Z: least + shift * np.eye(2)}).verdict == verdict


def test_a_complex_operator_relative_entropy_cone_is_refused():
    Z, one = cp.Variable((2, 2), hermitian=True), cp.Constant(np.eye(2))
    problem = cp.Problem(cp.Minimize(0), [cp.OpRelEntrConeQuad(one, one, Z, 2, 2)])
    with pytest.raises(UnsupportedError, match=r"OpRelEntrConeQuad in g1.*real arguments"):
        kktlab.verify(problem, {Z: np.zeros((2, 2))})


@pytest.mark.parametrize(
    "attributes",
    [
        {"nonneg": True},
        {"nonpos": True},
        {"pos": True},
        {"bounds": [-0.2, None]},
        {"bounds": [np.where(TARGET > 0, -np.inf, -0.1), np.full((3, 3), 0.3)]},
        {"bounds": [cp.Parameter(value=-0.1), 2 * cp.Parameter(value=0.1)]},
        {"symmetric": True},
        {"symmetric": True, "nonneg": True},
        {"PSD": True},
        {"NSD": True},
        {"diag": True},
        {"sparsity": ([0, 1, 2], [2, 0, 0])},
        {"sparsity": ([0, 1, 2], [2, 0, 0]), "nonneg": True},
        {"complex": True},
        {"imag": True},
        {"hermitian": True},
    ],
    ids=lambda attributes: "+".join(attributes),
)
def test_attributes(attributes):
    X = cp.Variable((3, 3), **attributes)
    target = COMPLEX if X.is_complex() else TARGET
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X - target) + cp.sum_squares(X + target) / 4))
    problem.solve(cp.CLARABEL, **TIGHT)
    check(problem, X)
    if "complex" not in attributes:
        assert kktlab.verify(problem, {X: target * 0.6}).verdict == "violates_constraints"


def test_names():
    x = cp.Variable(2, name="x", nonneg=True)
    constraints = [x <= 3, (x[0] == 1).set_label("pin"), cp.norm(x) <= 4, x[1] == 2]
    form = as_problem(cp.Problem(cp.Minimize(cp.norm1(x)), [*constraints, constraints[0]])).form
    assert [c.name for c in form.constraints] == ["x >= 0", "g1", "pin", "g2", "h2"]
    assert {term.name(0) for term in form.terms} == {"norm1 in the objective", "norm in g2"}


def test_variables_may_share_a_name():
    a, b = cp.Variable(name="x"), cp.Variable(name="x")
    problem = kktlab.Problem(cp.square(a - 1) + cp.square(b - 2) + 1)
    assert kktlab.verify(problem, {a: 1, b: 2}).verdict == "optimal"
    assert kktlab.verify(problem, {a: 2, b: 1}).verdict == "suboptimal"


def test_expressions_and_constraints_as_entries():
    x = cp.Variable(2, name="x")
    problem = kktlab.Problem(-cp.sum_squares(x), {"demand": 1 - cp.sum(x)}, [x[0] == x[1]], True)
    solution = kktlab.solve(problem)
    assert (solution.value, solution.dual["demand"]) == pytest.approx((-0.5, 1.0))
    assert kktlab.verify(kktlab.Problem(0, [x >= 1]), {x: [1, 2]}).verdict == "optimal"


def test_empty_variables_and_constraints_are_ignored():
    x, nothing = cp.Variable(2), cp.Variable(0)
    problem = kktlab.Problem(cp.sum(x) + cp.sum(nothing), [cp.hstack([x, nothing]) >= 1, nothing])
    assert kktlab.verify(problem, {x: [1, 1]}).verdict == "optimal"


# ------------------------------------------------------------------ parameters


def test_a_problem_follows_its_parameters():
    x, centre = cp.Variable(name="x"), cp.Parameter(name="centre")
    problem = kktlab.Problem(cp.square(x - 2 * centre) + 1)
    with pytest.raises(InputError, match="centre has no value"):
        kktlab.verify(problem, {x: 2})
    for centre.value, verdict in ((1, "optimal"), (3, "suboptimal")):
        assert kktlab.verify(problem, {x: 2}).verdict == verdict


@pytest.mark.parametrize("changed", ["price", "floor"])
@pytest.mark.parametrize("solver", [cp.CLARABEL, cp.SCS, cp.OSQP, cp.HIGHS])
def test_stale_parameters(solver, changed):
    x = cp.Variable(2)
    given = {name: cp.Parameter(2, name=name, value=[1.0, 2.0]) for name in ("price", "floor")}
    problem = cp.Problem(cp.Minimize(given["price"] @ x), [x >= given["floor"]])
    problem.solve(solver)
    assert stale_parameters(problem) == []
    given[changed].value = [3.0, 2.0]
    assert stale_parameters(problem) == [changed]


# ------------------------------------------------------------------- convexity

x = cp.Variable(2, name="x")
INDEFINITE = np.diag([1.0, -1.0])


@pytest.mark.parametrize(
    ("f", "g", "h"),
    [
        (-cp.norm1(x), [], []),
        (cp.square(cp.norm(x) - 1), [], []),
        (cp.square(nonneg_wrap(cp.norm(x) - 1)), [], []),
        (cp.quad_form(x, INDEFINITE, assume_PSD=True), [], []),
        (cp.exp(-cp.sum_squares(x)), [], []),
        (-cp.log(cp.sum_squares(x)), [], []),
        (-cp.sum(cp.entr(cp.abs(x))), [], []),
        (np.array([1, -1]) @ cp.exp(x), [], []),
        (cp.sum(-np.ones((1001, 2)) @ cp.exp(x)), [], []),
        (cp.sum(x), [1 - cp.norm(x)], []),
        (cp.sum(x), [], [cp.norm(x) - 1]),
        (cp.sum(x), [cp.SOC(cp.norm1(x), x)], []),
        (cp.lambda_max(cp.diag(-cp.square(x))), [], []),
    ],
)
def test_convexity_is_never_assumed(f, g, h):
    assert not kktlab.Problem(f, g, h).form.convex


def test_a_saddle_is_refuted_though_the_matrix_was_said_to_be_semidefinite():
    saddle = kktlab.Problem(cp.quad_form(x, cp.psd_wrap(INDEFINITE)) + 1)
    assert kktlab.verify(saddle, {x: [0, 0]}).verdict == "suboptimal"


def test_hidden_variables_need_the_right_curvature():
    with pytest.raises(UnsupportedError, match="matrix_frac"):
        kktlab.Problem(-cp.matrix_frac(x, cp.diag(x)))


@pytest.mark.parametrize(
    ("p", "verdict"), [(3, "violates_constraints"), (6, "violates_constraints"), (4, "optimal")]
)
def test_the_implied_domain_of_a_power(p, verdict):
    problem = kktlab.Problem(cp.sum(x**p), [x <= -1])
    assert kktlab.verify(problem, {x: [-1, -1]}).verdict == verdict


def test_lambda_max_implies_symmetry_but_rounding_does_not_break_it():
    X = cp.Variable((3, 3))
    claim = kktlab.verify(kktlab.Problem(cp.lambda_max(X), [X >= 0]), {X: np.triu(np.ones((3, 3)))})
    assert claim.verdict == "violates_constraints"
    S = cp.Variable((3, 3), symmetric=True)
    assert not kktlab.Problem(cp.lambda_max(TARGET @ (S / 7) @ TARGET.T)).form.constraints


def test_a_geometric_program_is_recognised_unsolved():
    y = cp.Variable(2, name="y", pos=True, bounds=[None, 4])
    problem = kktlab.Problem(y[0] + 4 * y[1], [y[0] * y[1] >= 9])
    assert kktlab.solve(problem).primal["y"] == pytest.approx([4, 2.25], rel=1e-5)
    assert kktlab.verify(problem, {y: [4, 2.25]}).verdict == "optimal"
    assert kktlab.verify(problem, {y: [3, 3]}).verdict == "suboptimal"
    with pytest.raises(UnsupportedError, match="not rational"):
        problem.assemble(exact=True)


def test_exact_assembly_rounds_nothing():
    tenth, fifth = (fmpq(*value.as_integer_ratio()) for value in (0.1, 0.2))
    f = (cp.Constant(0.1) + 0.2) * x[0] / 3 + np.array([0.1, 0.2]) @ (0.1 * x) + cp.square(0.1)
    objective = kktlab.Problem(f).assemble(exact=True).objective.merge()
    assert list(objective.vals) == [(tenth + fifth) / 3 + tenth * tenth, tenth * fifth]
    assert objective.const[0] == tenth * tenth
    with pytest.raises(UnsupportedError, match="exactly"):
        kktlab.Problem(cp.sqrt(2) * x[0]).assemble(exact=True)


# ------------------------------------------------------------------------ size


def test_large_matrices_are_not_copied():
    y = cp.Variable(100)
    for data in (np.ones((100, 100)), sparse.csc_array(np.tri(100))):
        matrix = cp.Constant(data)
        kept = kktlab.Problem(0, [matrix @ y <= 1]).form.rows.blocks[0].matrix
        assert kept is matrix.value


def deep_sum(y):
    total = y[0]
    for step in range(1, y.size):
        total = 0.5 * total + y[step]
    return total, [], 2.0


def deep_nest(y):
    total = y[0]
    for step in range(1, y.size):
        total = cp.maximum(total, y[step])
    return total, [], 1.0


def many_constraints(y):
    return y[0], [y[step] <= y[step - 1] for step in range(1, y.size)], 1.0


@pytest.mark.parametrize("loop", [deep_sum, deep_nest, many_constraints])
def test_long_loops_are_read_whole(loop):
    f, g, value = loop(cp.Variable(10_000))
    form = kktlab.Problem(f, g).form
    assert form.objective(form.evaluate(np.ones(form.width)))[0] == pytest.approx(value)


def test_long_running_sums_stay_sparse():
    y = cp.Variable(3000)
    problem = kktlab.Problem(cp.sum_squares(y), [cp.cumsum(y) >= np.arange(1, 3001)])
    assert problem.form.rows.stored < 10 * y.size
    assert kktlab.verify(problem, {y: np.ones(y.size)}).verdict == "optimal"
    assert not kktlab.verify(problem, {y: np.full(y.size, 0.99)}).ok


def test_an_expression_that_reuses_itself():
    total = cp.sum(x)
    for _ in range(14):
        total = 0.5 * total + total / 2
    assert kktlab.Problem(total).form.cost == pytest.approx([1, 1])


# ------------------------------------------------------------------- bad input


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((x,), "must be one number"),
        ((cp.Minimize(x[0]),), "Pass its expression"),
        ((x[0], [x == 1]), "g1 is an equality"),
        ((x[0], [], [x <= 1]), "h1 is an inequality"),
        ((x[0], [True]), "g1 is a truth value"),
        ((x[0], [[x <= 1]]), "its own entry"),
        ((x[0], ["x <= 1"]), "but is str"),
        ((x[0], [sympy.Symbol("y") - 1]), "Use one library"),
        ((x[0], [x <= np.array([np.nan, 1])]), "g1.*NaN"),
        ((x[0], [np.full((1001, 2), np.inf) @ x <= 1]), "g1.*infinite"),
        ((cp.quad_form(x, cp.psd_wrap(np.diag([np.inf, 1]))),), "quad_form.*infinite"),
        ((x[0] + cp.log(-1),), "objective.*NaN"),
        ((x[0] / 0,), "division by zero"),
        ((cp.Constant(1),), "no variables"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        kktlab.Problem(*arguments)


class shifted_log(cp.log):
    def numeric(self, values):
        return np.log(values[0] + 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((x[0], [cp.FiniteSet(x, [1, 2])]), "FiniteSet in g1"),
        ((x[0] * x[1],), "both factors.*sympy"),
        ((1 / x[0],), "divisor"),
        ((1j * x[0],), "complex"),
        ((-shifted_log(x[0]),), "shifted_log"),
    ],
)
def test_what_is_unsupported_is_named(arguments, message):
    with pytest.raises(UnsupportedError, match=message):
        kktlab.Problem(*arguments)


def test_an_unsolved_problem_has_no_solution():
    with pytest.raises(InputError, match="solve"):
        kktlab.verify(cp.Problem(cp.Minimize(cp.Variable())))


def test_a_nan_multiplier_is_not_dropped():
    y = cp.Variable()
    problem = cp.Problem(cp.Minimize(y), [y >= 1])
    problem.solve(cp.CLARABEL)
    problem.constraints[0].save_dual_value(np.nan)
    with pytest.raises(InputError, match=r"g1.*NaN"):
        kktlab.verify(problem)


@pytest.mark.parametrize("solver", [cp.CLARABEL, cp.SCS, cp.OSQP])
def test_claims_of_no_solution(solver):
    y = cp.Variable(2)
    for constraints, verdict in (([y >= 1, cp.sum(y) <= 1], "infeasible"), ([y <= 1], "unbounded")):
        problem = cp.Problem(cp.Minimize(cp.sum(y)), constraints)
        problem.solve(solver)
        cert = kktlab.verify(problem)
        assert (cert.verdict, cert.ok) == (verdict, True)


@pytest.mark.parametrize("on_left", [True, False])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_large_matrix_times_a_matrix_of_variables_stays_whole(on_left, storage):
    rng = np.random.default_rng(0)
    X, Y, W = rng.normal(size=(1000, 12)), rng.normal(size=(1000, 3)), cp.Variable((12, 3))
    error = storage(X) @ W - Y if on_left else W.T @ storage(X.T) - Y.T
    problem = kktlab.Problem(cp.sum_squares(error))
    assert len(problem.form.terms[0].argument.blocks) == 3
    best, squares, *_ = np.linalg.lstsq(X, Y, rcond=None)
    cert = kktlab.verify(problem, {W: best}, prove=True)
    assert cert and cert.proved and cert.objective == pytest.approx(squares.sum())
    assert kktlab.verify(problem, {W: best + 0.1}).verdict == "suboptimal"
