"""Every atom that cvxpy exports is read as cvxpy means it, or is refused by name."""

import inspect
import warnings

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.atoms.affine import wraps
from cvxpy.transforms.partial_optimize import partial_optimize
from scipy import sparse

import kktlab
from kktlab.api.problem import as_problem
from kktlab.errors import UnsupportedError
from kktlab.model import to_claim

pytestmark = pytest.mark.filterwarnings("ignore:conv is deprecated", "ignore::UserWarning")

RNG = np.random.default_rng(0)
A, B, C = RNG.normal(size=(4, 2)), RNG.normal(size=(3, 4)), RNG.normal(size=(2, 3))
BATCH = RNG.normal(size=(2, 2, 3))
SPD = np.array([[2.0, 0.5, 0.1], [0.5, 1.5, -0.2], [0.1, -0.2, 1.0]])
V, M, S, T, Q = (3,), (2, 3), (3, 3), (2, 3, 2), (4, 4)


def sym(x):
    return wraps.symmetric_wrap((x + x.T) / 2 + 2 * np.eye(x.shape[0]))


def perspective(x):
    inner, s = cp.Variable(2), cp.Variable(nonneg=True)
    return cp.perspective(cp.sum_squares(inner - 1), s).copy([s, x[:2]]) + cp.square(s - 1)


def support(x):
    inner = cp.Variable(3)
    return cp.suppfunc(inner, [cp.norm(inner) <= 1, inner >= -0.2])(x)


def partial(x):
    inner = cp.Variable(3)
    problem = cp.Problem(cp.Minimize(cp.norm1(inner) + cp.sum_squares(x - inner)), [inner <= 0.4])
    return partial_optimize(problem, opt_vars=[inner], solver=cp.CLARABEL)


# A name in cvxpy, then after a colon the variant: the variable's shape and the expression.
AFFINE = {
    "AddExpression": (M, lambda x: x + x[0] + x[:, :1] + 1 - x[1, 1]),
    "AddExpression:nd": (T, lambda x: x + x[0] - x[:, :1, :] / 4),
    "MulExpression": (M, lambda x: A @ x @ B),
    "MulExpression:vector": (M, lambda x: cp.hstack([A[0] @ x, x @ C[0], x[0] @ B, C @ x[1]])),
    "MulExpression:sparse": (M, lambda x: sparse.csr_array(A) @ x @ (2 * sparse.coo_array(B)).T.T),
    "matmul": (T, lambda x: cp.matmul(BATCH, x) + C @ x),
    "matmul:right": (T, lambda x: x @ BATCH + x @ C + x[0] @ BATCH),
    "matmul:1d": (T, lambda x: cp.sum(x @ A[0]) + cp.sum(C[0] @ x) + cp.sum(BATCH @ x[0, :, 0])),
    "multiply": (M, lambda x: cp.multiply(C, x) + cp.multiply(x[0], C) + x / C),
    "index": (T, lambda x: x[::-1, 1:, 0] + x[1, None, 0, ::-1]),
    "index:special": (M, lambda x: cp.hstack([x[C > 0], x[[1, 1], [0, 2]], x[0, [2, 0]]])),
    "block": (M, lambda x: cp.block([[x, C[:, :1]], [2 * x, x[:, :1]]])),
    "bmat": (M, lambda x: cp.bmat([[x, C], [C, -x]])),
    "broadcast_to": (V, lambda x: cp.broadcast_to(x, (2, 2, 3))),
    "concatenate": (T, lambda x: cp.concatenate([x, 2 * x[:, :1]], axis=1)),
    "conj": (M, lambda x: cp.imag(cp.conj((1 + 2j) * x))),
    "conv": (V, lambda x: cp.conv(A[:, 0], x)),
    "convolve": (V, lambda x: cp.convolve(A[:, 0], 2 * x + x[0])),
    "cumsum": (T, lambda x: cp.cumsum(x, axis=1) + cp.cumsum(x, axis=-1)),
    "cumsum:flat": (M, lambda x: cp.cumsum(x, axis=None)),
    "deep_flatten": (M, lambda x: cp.deep_flatten([x, [x[0]]])),
    "diag": (S, lambda x: cp.diag(cp.diag(x, -1), 1) + cp.diag(x[0])),
    "diff": (M, lambda x: cp.diff(x, axis=1)),
    "einsum": (T, lambda x: cp.einsum("ijk,kj->ij", x, C)),
    "hstack": (M, lambda x: cp.hstack([x, C, x[:, :1]])),
    "imag": (M, lambda x: cp.imag((A + 1j * A[::-1]) @ (x + 1j * x[::-1]))),
    "kron": (M, lambda x: cp.kron(A, x) + cp.kron(x, A)),
    "mean": (T, lambda x: cp.mean(x, axis=1)),
    "moveaxis": (T, lambda x: cp.moveaxis(x, [0], [2])),
    "outer": (V, lambda x: cp.outer(A[0], x)),
    "partial_trace": (Q, lambda x: cp.partial_trace(x, [2, 2], 1)),
    "partial_transpose": (Q, lambda x: cp.partial_transpose(x, [2, 2], 0)),
    "permute_dims": (T, lambda x: cp.permute_dims(x, [1, 2, 0])),
    "promote": (V, lambda x: cp.promote(x[1], (2, 2))),
    "real": (M, lambda x: cp.real((x + 1j * x[::-1]) / (C + 1j))),
    "reshape": (T, lambda x: cp.reshape(x, (4, 3), "F") + 2 * cp.reshape(x, (4, 3), "C")),
    "scalar_product": (M, lambda x: cp.scalar_product(C, x)),
    "squeeze": (T, lambda x: cp.squeeze(x[:, :1])),
    "stack": (M, lambda x: cp.stack([x, -x], axis=1)),
    "sum": (T, lambda x: cp.sum(x, axis=(0, 2), keepdims=True) + cp.sum(x)),
    "Sum": (T, lambda x: cp.Sum(x, axis=1)),
    "swapaxes": (T, lambda x: cp.swapaxes(x, 0, 1)),
    "trace": (S, lambda x: cp.trace(SPD @ x)),
    "Trace": (T, lambda x: cp.Trace(x[:, :2])),
    "transpose": (T, lambda x: cp.transpose(x)),
    "upper_tri": (S, lambda x: cp.vec(cp.upper_tri(x), "C")),
    "vdot": (M, lambda x: cp.vdot(x, C)),
    "vec": (M, lambda x: cp.vec(x, order="F")),
    "vec_to_upper_tri": (V, cp.vec_to_upper_tri),
    "vstack": (V, lambda x: cp.vstack([x, C, 2 * x])),
    **{
        name: (S, getattr(wraps, name))
        for name in dir(wraps)
        if name.endswith("_wrap") and not name.startswith("_")
    },
}
NONLINEAR = {
    "abs": (M, lambda x: cp.abs(x - 0.8)),
    "abs:complex": (M, lambda x: cp.abs(x[0] + 1j * x[1] - 0.5)),
    "cummax": (T, lambda x: cp.cummax(x, axis=1)),
    "cvar": (Q, lambda x: cp.cvar(x[0], 0.4)),
    "dotsort": (M, lambda x: cp.dotsort(x, [2, -1, 0.5, 2])),
    "dotsort:concave": (V, lambda x: cp.dotsort(cp.sqrt(x), [-2, -1])),
    "entr": (M, cp.entr),
    "exp": (M, lambda x: cp.exp(cp.abs(x) / 2)),
    "geo_mean": (M, lambda x: cp.geo_mean(x, [1, 0, 2, 3, 1, 1])),
    "GeoMean": (T, lambda x: cp.geo_mean(x, [1, 2, 3, 4], axis=(0, 2), approx=False)),
    "GeoMeanApprox": (M, lambda x: cp.geo_mean(cp.sqrt(x), axis=0)),
    "harmonic_mean": (V, cp.harmonic_mean),
    "huber": (M, lambda x: cp.huber(cp.pos(2 * x - 1), 0.3)),
    "HuberAtom": (M, lambda x: cp.huber(x - 1, cp.Parameter(nonneg=True, value=0.2))),
    "HuberPerspectiveAtom": (V, lambda x: cp.huber(x[:2], 0.5, t=x[2])),
    "indicator": (V, lambda x: cp.transforms.indicator([cp.sum(x) <= 4]) - 2 * cp.sum(x)),
    "inv_pos": (M, cp.inv_pos),
    "inv_prod": (V, cp.inv_prod),
    "kl_div": (M, lambda x: cp.kl_div(x, np.abs(C)) + cp.kl_div(x[0, 0], x[1, 1])),
    "lambda_max": (S, cp.lambda_max),
    "lambda_max:batch": (T, lambda x: cp.lambda_max(x[:, :2] + cp.swapaxes(x[:, :2], 1, 2))),
    "lambda_max:complex": (S, lambda x: cp.lambda_max(x + x.T + 1j * (x - x.T))),
    "lambda_min": (S, lambda x: cp.lambda_min(sym(x))),
    "lambda_sum_largest": (S, lambda x: cp.lambda_sum_largest(sym(x), 1.5)),
    "lambda_sum_smallest": (S, lambda x: cp.lambda_sum_smallest(sym(x), 2)),
    "log": (M, lambda x: cp.log(cp.minimum(x, 1.2))),
    "log1p": (M, cp.log1p),
    "log_det": (S, lambda x: cp.log_det(sym(x))),
    "log_det:complex": (S, lambda x: cp.log_det(sym(x) + 0.5j * (x - x.T))),
    "log_normcdf": (V, cp.log_normcdf),
    "log_sum_exp": (T, lambda x: cp.log_sum_exp(x, axis=1, keepdims=True)),
    "loggamma": (V, cp.loggamma),
    "logistic": (M, cp.logistic),
    "matrix_frac": (V, lambda x: cp.matrix_frac(x, SPD)),
    "MatrixFrac": (S, lambda x: cp.matrix_frac(x[:, :2], sym(x))),
    "max": (T, lambda x: cp.max(x, axis=(0, 2))),
    "maximum": (M, lambda x: cp.maximum(x, x[0], 0.7)),
    "min": (M, lambda x: cp.min(x, axis=0, keepdims=True)),
    "minimum": (M, lambda x: cp.minimum(x, x[:, :1] + 0.1)),
    "mixed_norm": (M, lambda x: cp.mixed_norm(x, 1, 2)),
    "neg": (M, lambda x: cp.neg(x - 1)),
    "norm": (M, lambda x: cp.norm(x, "fro") + cp.norm(x, 1) + cp.norm(x, "inf")),
    "norm:complex": (M, lambda x: sum(cp.norm(x[0] + 1j * x[1], p) for p in (1, 2, 3, "inf"))),
    "norm1": (M, lambda x: cp.norm1(x - 0.7, axis=0)),
    "norm2": (M, lambda x: cp.norm2(x, axis=1)),
    "normNuc": (M, lambda x: 0.3 * cp.normNuc(x)),
    "normNuc:complex": (M, lambda x: 0.3 * cp.normNuc(x + 1j * C)),
    "norm_inf": (M, lambda x: cp.norm_inf(x - 0.2, axis=1) + cp.norm_inf(-cp.square(x))),
    "partial_optimize": (V, partial),
    "perspective": (V, perspective),
    "pnorm": (M, lambda x: cp.pnorm(x, 3)),
    "Pnorm": (V, lambda x: cp.pnorm(x, 0.4, approx=False)),
    "PnormApprox": (V, lambda x: cp.pnorm(x, -2)),
    "pos": (M, lambda x: cp.pos(x - 0.8)),
    "power": (V, lambda x: x**3 + x**4 + x**1.5 + x**-2 + x**1 + x**0 + cp.abs(x) ** 3),
    "Power": (V, lambda x: cp.power(x, 0.37, approx=False)),
    "PowerApprox": (V, lambda x: 2**x + (x - 0.6) ** 6),
    "ptp": (M, lambda x: cp.ptp(x, axis=1)),
    "quad_form": (V, lambda x: cp.quad_form(x, SPD) + cp.quad_form(x, sparse.eye_array(3))),
    "quad_form:complex": (M, lambda x: cp.quad_form(x[0] + 1j * x[1], SPD + 0.1j * SKEW)),
    "QuadForm": (V, lambda x: cp.quad_form(x, -SPD / 9)),
    "quad_over_lin": (M, lambda x: cp.quad_over_lin(x, cp.sqrt(x[0, 0]), axis=0)),
    "quantum_cond_entr": ((2, 2), lambda x: cp.quantum_cond_entr(sym(x), [1, 2], 1)),
    "quantum_rel_entr:joint": (
        (2, 4),
        lambda x: cp.quantum_rel_entr(sym(x[:, :2]), sym(2 * x[:, 2:])),
    ),
    "quantum_rel_entr": ((2, 2), lambda x: cp.quantum_rel_entr(sym(x), SPD[:2, :2])),
    "rel_entr": (M, lambda x: cp.rel_entr(x[0], cp.sqrt(x[1]))),
    "scalene": (M, lambda x: cp.scalene(x - 1, 0.5, 2)),
    "sigma_max": (M, lambda x: cp.square(cp.sigma_max(x)) / 4),
    "sqrt": (M, cp.sqrt),
    "square": (M, lambda x: cp.square(cp.minimum(x - 1, 0))),
    "std": (M, cp.std),
    "sum_largest": (T, lambda x: cp.sum_largest(x, 2.5, axis=(0, 1))),
    "sum_smallest": (M, lambda x: cp.sum_smallest(x, 2)),
    "sum_squares": (M, lambda x: cp.sum_squares(x, axis=1) + cp.sum_squares(x + 1j * C)),
    "suppfunc": (V, support),
    "tr_inv": (S, lambda x: cp.tr_inv(sym(x))),
    "tv": (S, lambda x: 0.1 * cp.tv(x) + 0.1 * cp.tv(x[0])),
    "var": (M, cp.var),
    "von_neumann_entr": (S, lambda x: cp.von_neumann_entr(sym(x))),
    "xexp": (V, lambda x: cp.xexp(cp.abs(x) / 2)),
}
SKEW = np.triu(SPD, 1) - np.tril(SPD, -1)
GEOMETRIC = {
    "cumprod": (M, lambda x: cp.cumprod(x, axis=1)),
    "diff_pos": (V, lambda x: cp.diff_pos(9 * x[0], x[1]) ** -1),
    "eye_minus_inv": (S, lambda x: cp.eye_minus_inv(x / 9)),
    "gmatmul": (M, lambda x: cp.gmatmul(A, x)),
    "one_minus_pos": (V, lambda x: 1 / cp.one_minus_pos(x / 5)),
    "pf_eigenvalue": (S, cp.pf_eigenvalue),
    "prod": (M, lambda x: cp.prod(x, axis=0)),
    "Prod": (M, lambda x: cp.Prod(x)),
    "resolvent": (S, lambda x: cp.resolvent(x, 9.0)),
    "matmul:gp": (S, lambda x: x @ x + np.abs(SPD) @ x[0] + cp.trace(x)),
    "norm:gp": (M, lambda x: cp.pnorm(x, 3) + cp.norm1(x[0]) + cp.norm_inf(x[1]) + cp.max(x)),
    "exp:gp": (V, lambda x: cp.exp(x) + cp.xexp(x) + 1 / cp.log(9 * x) + cp.maximum(x, 0.9)),
    "geo_mean:gp": (V, lambda x: cp.geo_mean(x, [1, 2, 3]) + x ** cp.Parameter(value=-1.5)),
    "quad_form:gp": (V, lambda x: cp.quad_form(x, np.abs(SPD)) + cp.quad_over_lin(x, x[0])),
}
REFUSED = {
    "ceil": (V, cp.ceil),
    "floor": (V, cp.floor),
    "sign": (V, cp.sign),
    "length": (V, cp.length),
    "condition_number": (S, cp.condition_number),
    "gen_lambda_max": (S, lambda x: cp.gen_lambda_max(x, SPD)),
    "dist_ratio": (V, lambda x: cp.dist_ratio(x, C[0], C[1])),
    "sin": (V, cp.nlp.sin),
    "tanh": (V, cp.nlp.tanh),
}
CASES = {**AFFINE, **NONLINEAR, **GEOMETRIC}
# These have hidden variables, so that their value takes a solve.
BY_INNER_PROBLEM = {
    *("HuberPerspectiveAtom", "MatrixFrac", "partial_optimize", "perspective", "suppfunc"),
    *("eye_minus_inv", "pf_eigenvalue", "resolvent"),
}


def build(name):
    shape, expression = CASES[name]
    x = cp.Variable(shape, name="x", pos=name in GEOMETRIC)
    target = np.random.default_rng(1).uniform(0.5, 1.5, shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        value = expression(x)
    weights = np.random.default_rng(2).uniform(0.5, 1, value.shape)
    total = cp.sum(cp.multiply(weights, value))
    if name in GEOMETRIC:
        return x, cp.Problem(cp.Minimize(total + cp.sum(target / x) + cp.sum(x)), [cp.sum(x) <= 8])
    distance = cp.sum_squares(x - target) + 20
    if name == "partial_optimize":
        distance = cp.pos(distance)  # cvxpy cannot solve with it beside a quadratic
    sense = cp.Minimize(total + distance) if total.is_convex() else cp.Maximize(total - distance)
    return x, cp.Problem(sense, [cp.sum(x) <= 0.9 * target.sum()])


def test_every_exported_atom_has_a_case():
    exported = {
        name
        for name, item in vars(cp).items()
        if (inspect.isclass(item) or inspect.isfunction(item))
        and item.__module__.startswith("cvxpy.atoms")
    }
    assert len(exported) > 100
    assert exported - CASES.keys() - REFUSED.keys() == set()


@pytest.mark.parametrize("name", sorted(CASES.keys() - BY_INNER_PROBLEM))
def test_value_is_cvxpys(name):
    x, problem = build(name)
    point = np.random.default_rng(3).uniform(0.6, 1.2, x.shape)
    x.value = (point + point.T) / 2 if name == "lambda_max" else point
    form = as_problem(problem).form
    z = form.evaluate(to_claim(form, kktlab.Solution({x: x.value})).point)
    assert form.convex
    assert form.in_users_sense(form.objective(z)[0]) == pytest.approx(
        problem.objective.value, 1e-12
    )


@pytest.mark.parametrize("name", [*AFFINE, *NONLINEAR])
def test_exact_assembly_agrees_or_is_refused(name):
    held = as_problem(build(name)[1])
    try:
        exact = held.assemble(exact=True)
    except UnsupportedError:
        assert name not in AFFINE
        return
    pairs = [(held.form.objective, exact.objective), (held.form.rows, exact.rows)]
    pairs += [(a.argument, b.argument) for a, b in zip(held.form.terms, exact.terms, strict=True)]
    z = np.random.default_rng(4).normal(size=exact.width)
    for rounded, rational in pairs:
        i, j, vals = rational.entries
        assert vals.dtype == object or not len(vals)
        result = np.bincount(i, vals.astype(float) * z[j], rational.size)
        assert result + rational.const.astype(float) == pytest.approx(rounded(z), abs=1e-12)


@pytest.mark.parametrize("name", CASES)
def test_accurate_solution_is_optimal_and_a_worse_one_is_not(name):
    x, problem = build(name)
    tight = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)
    problem.solve(cp.CLARABEL, gp=name in GEOMETRIC, **tight)
    point = {variable: variable.value for variable in problem.variables()}
    with_duals = kktlab.verify(problem, time_limit=3)
    assert (with_duals.verdict, with_duals.ok) == ("optimal", True)
    assert kktlab.verify(problem, point).verdict == "optimal"
    worse = kktlab.verify(problem, {**point, x: 0.9 * x.value})
    assert worse.verdict in ("suboptimal", "violates_constraints")


@pytest.mark.parametrize("name", REFUSED)
def test_other_atoms_are_refused_by_name(name):
    shape, expression = REFUSED[name]
    with pytest.raises(UnsupportedError, match=f"{name} in the objective"):
        kktlab.Problem(cp.sum(expression(cp.Variable(shape))))
