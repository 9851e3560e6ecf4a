"""What the plots draw, read back from the axes and compared with hand derivations."""

import io

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from kktlab.problems import norm_constrained, ridge, svr
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver
from matplotlib.text import Text
from scipy.optimize import LinearConstraint, minimize
from sklearn.svm import SVR

import kktlab
from kktlab import InputError, Problem, Solution, plots

pytestmark = pytest.mark.filterwarnings("error")

x, y = sp.symbols("x y")
MINUS = "\N{MINUS SIGN}"
# The optimum is (2, 1), worth 6, with the multiplier 4. The dual function is 3 lam - 3 lam^2 / 8.
PLANTS = Problem(x**2 + 2 * y**2, g={"demand": 3 - x - y})
rng = np.random.default_rng(0)
X = rng.normal(size=(30, 3))
T = X @ [3, -1, 1] + 2 + 0.3 * rng.normal(size=30)


@pytest.fixture
def ax():
    return Figure().subplots()


def line(ax, label):
    (found,) = (each for each in ax.lines if label in each.get_label())
    return found.get_xydata()


def arrows(ax):
    quivers = (each for each in ax.collections if isinstance(each, Quiver))
    return {each.get_gid(): np.r_[each.U, each.V] for each in quivers}


def is_shaded(ax, point):
    filled = (each for each in ax.collections if getattr(each, "filled", False))
    return any(path.contains_point(point) for each in filled for path in each.get_paths())


def plants_in_cvxpy():
    v = cp.Variable(2)
    problem = cp.Problem(cp.Minimize(v[0] ** 2 + 2 * v[1] ** 2), [cp.sum(v) >= 3])
    problem.solve(cp.CLARABEL)
    return problem


def plants_in_scipy():
    call = {
        "fun": lambda v: v[0] ** 2 + 2 * v[1] ** 2,
        "jac": lambda v: v * [2, 4],
        "x0": [3.0, 3.0],
        "constraints": [LinearConstraint([[1, 1]], 3)],
    }
    return kktlab.verify_scipy(minimize(**call), **call, convex=True)


FRONTENDS = {
    "sympy": lambda: PLANTS,
    "cvxpy": plants_in_cvxpy,
    "matrices": lambda: Problem.from_matrices(np.diag([2, 4]), [0, 0], [[-1, -1]], [-3]),
    "certificate": lambda: kktlab.verify(PLANTS, {x: 2, y: 1}),
    "scipy": plants_in_scipy,
}


@pytest.mark.parametrize("make", FRONTENDS.values(), ids=FRONTENDS)
def test_every_frontend_gives_the_same_pictures(make):
    subject, (plane, slack, dual) = make(), Figure().subplots(3)
    assert plots.contours(subject, ax=plane) is plane
    assert line(plane, "the point")[0] == pytest.approx([2, 1], abs=1e-3)
    slope, wall = arrows(plane).values()
    assert slope == pytest.approx(-wall, rel=1e-3) and slope[0] == pytest.approx(slope[1], rel=1e-3)
    assert slope[0] < 0 and is_shaded(plane, (2.2, 1.2)) and not is_shaded(plane, (1.8, 0.8))

    assert plots.slackness(subject, ax=slack).lines[-1].get_xydata()[0] == pytest.approx(
        [0, 4], abs=1e-3
    )
    sign = -1 if make is plants_in_scipy else 1  # the multiplier of a lower limit
    plots.dual_function(subject, values=sign * np.array([1, 2, 6, 9]), ax=dual)
    lam, bound = (line(dual, "dual function") * [sign, 1]).T
    assert bound == pytest.approx(3 * lam - 3 * lam**2 / 8, abs=1e-4)
    assert line(dual, "optimal value")[0, 1] == pytest.approx(6)


def test_what_no_multiplier_can_balance_runs_along_the_wall(ax):
    plots.contours(PLANTS, {x: 3, y: 0}, ax=ax)
    found = arrows(ax)
    assert found["unbalanced"] / -found[f"{MINUS}∇f"][0] == pytest.approx([-0.5, 0.5])
    assert line(ax, "the optimum")[0] == pytest.approx([2, 1], abs=1e-4)


def test_supplied_multipliers_are_drawn_as_supplied():
    claim, (plane, slack) = Solution({x: 4, y: 2}, {"demand": -1}), Figure().subplots(2)
    assert "1 ∇(demand)" in arrows(plots.contours(PLANTS, claim, ax=plane))
    assert line(plots.slackness(PLANTS, claim, ax=slack), "demand")[0] == pytest.approx([3, -1])


def test_at_a_kink_the_arrow_is_the_subgradient_that_balances(ax):
    plots.contours(Problem((x - 2) ** 2 + (y - 0.5) ** 2, [sp.Abs(x) + sp.Abs(y) - 1]), ax=ax)
    slope, wall = arrows(ax).values()
    assert wall == pytest.approx(-slope, rel=1e-3) and wall[0] == pytest.approx(2 * wall[1], 1e-3)
    assert ax.get_xlim()[0] < -1 and ax.get_ylim()[1] > 1  # all of a bounded feasible set


def test_a_free_minimum_has_no_arrows(ax):
    assert not arrows(plots.contours(Problem((x - 1) ** 2 + sp.cosh(y), [x - 5]), ax=ax))


@pytest.mark.parametrize("unit", [1e-6, 1])
def test_a_solvers_tiny_multiplier_is_drawn_as_zero_and_a_small_true_one_is_not(unit):
    # The target (2, 1) is on the wall, which need not push. Moved by 0.05, it needs 0.1.
    def answer(shift, multiplier):
        problem = Problem(unit * ((x - 2 - shift) ** 2 + (y - 1 - shift) ** 2), [x + y <= 3])
        return kktlab.verify(problem, Solution({x: 2 - 2e-8, y: 1}, {"g1": unit * multiplier}))

    touching, (plane, slack, dual, pressed) = answer(0, 4e-8), Figure().subplots(4)
    assert not arrows(plots.contours(touching, ax=plane))
    assert line(plots.slackness(touching, ax=slack), "g1")[0, 1] == 0
    assert line(plots.dual_function(touching, ax=dual), "dual function")[-1, 0] > 1
    assert len(arrows(plots.contours(answer(0.05, 0.1), ax=pressed))) == 2


def test_arrows_cross_contours_at_right_angles_in_any_units(ax):
    problem = Problem((x / 1e6) ** 2 + 2 * (y * 1e3) ** 2, [3 - x / 1e6 - y * 1e3])
    slope, _ = arrows(plots.contours(problem, limits=((0, 4e6), (0, 4e-3)), ax=ax)).values()
    assert slope[0] / 4e6 == pytest.approx(slope[1] / 4e-3, rel=1e-3)


def test_domains_cones_and_problems_with_no_point():
    logs, cone, none, endless, geometric = Figure().subplots(5)
    window = ((-2, 4), (-2, 4))
    plots.contours(Problem(x + y, [-sp.log(x) - sp.log(y)]), limits=window, ax=logs)
    assert is_shaded(logs, (2, 2)) and not any(is_shaded(logs, p) for p in [(-1, 3), (0.5, 0.5)])
    v, side = cp.Variable(2), cp.Variable(2, pos=True, name="side")
    plots.contours(cp.Problem(cp.Minimize(cp.sum(v)), [cp.SOC(cp.Constant(1), v)]), ax=cone)
    assert is_shaded(cone, (0.6, 0.6)) and not is_shaded(cone, (0.8, 0.8))
    assert "infeasible" in plots.contours(Problem(x + y, [x >= 1, x <= 0]), ax=none).get_title()
    assert "unbounded" in plots.contours(Problem(x + y, [x <= 0]), ax=endless).get_title()
    plots.contours(cp.Problem(cp.Minimize(cp.sum(side)), [cp.prod(side) >= 9]), ax=geometric)
    assert geometric.get_xlabel() == "log side[0]"
    assert line(geometric, "the point")[0] == pytest.approx(np.log([3, 3]), abs=1e-3)


def test_other_multipliers_follow_along_the_dual_function(ax):
    g = {"oven": x + y - 4, "flour": x + 3 * y - 9, "x": -x, "y": -y}
    plots.dual_function(Problem(3 * x + 2 * y, g, maximize=True), values=[0, 1, 5], ax=ax)
    # 4 lam, and the most that (3 - lam) x + (2 - lam) y reaches within the flour
    expected = np.array([[0, 27], [1, 22], [3, 12], [5, 20]])
    assert line(ax, "dual function") == pytest.approx(expected, abs=1e-4)


def test_where_the_dual_function_is_infinite_is_marked(ax):
    plots.dual_function(Problem(2 * x, [1 - x]), values=[1, 3], ax=ax)
    assert line(ax, "no bound")[:, 0].tolist() == [1, 3]
    assert line(ax, "best bound")[0] == pytest.approx([2, 2]) and np.ptp(ax.get_ylim()) > 0.1


def test_thinning_many_constraints_keeps_the_outlier(ax):
    n = 20_000
    point, multipliers = np.linspace(0, 1, n), np.zeros(n)
    multipliers[n // 2] = 7
    v = cp.Variable(n, name="v")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(v - point)), [v >= 0])
    drawn = line(plots.slackness(problem, Solution({v: point}, {"g1": multipliers}), ax=ax), "g1")
    assert len(drawn) < 1000 and drawn[:, 1].max() == 7


@pytest.mark.parametrize("columns", [2, 3])
def test_the_ridge_path_runs_from_least_squares_to_zero_through_the_ball(ax, columns):
    A, t = X[:, :columns] - X[:, :columns].mean(axis=0), T - T.mean()
    w = np.linalg.solve(A.T @ A + 5 * np.eye(columns), A.T @ t)
    plots.ridge_path(norm_constrained(X[:, :columns], T, w @ w), features=(1, 0), ax=ax)
    path = line(ax, "ridge path")
    assert path[0] == pytest.approx(np.linalg.lstsq(A, t)[0][[1, 0]]) and not path[-1].any()
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).max() < 0.1
    assert line(ax, "lam = 5")[0] == pytest.approx(w[[1, 0]])
    assert ax.patches[0].radius == pytest.approx(np.linalg.norm(w))


def test_the_multiplier_lies_between_its_bounds(ax):
    # With X = diag(1, 2) and y = (3, 2): X'y = (3, 4), and the eigenvalues are 1 and 4.
    plots.multiplier_bounds(ridge(np.diag([1, 2]), [3, 2], intercept=False), ax=ax)
    xi, lam = line(ax, "the multiplier").T
    assert line(ax, "lower")[:, 1] == pytest.approx(np.maximum(5 / xi**0.5 - 4, 0))
    assert line(ax, "upper")[:, 1] == pytest.approx(np.maximum(5 / xi**0.5 - 1, 0))
    assert (3 / (1 + lam)) ** 2 + (4 / (4 + lam)) ** 2 == pytest.approx(np.minimum(xi, 10))


@pytest.mark.parametrize(("columns", "kernel"), [(1, "linear"), (1, "rbf"), (3, "linear")])
def test_the_tube_has_scikit_learns_support_vectors(columns, kernel):
    A, options = X[:, :columns], {"C": 2, "epsilon": 0.3, "kernel": kernel}
    model = SVR(tol=1e-9, **options).fit(A, T)
    at_limit = int(np.isclose(np.abs(model.dual_coef_), 2).sum())
    expected = [30 - len(model.support_), len(model.support_) - at_limit, at_limit]
    for solution in (None, kktlab.verify_estimator(model, A, T)):
        ax = plots.tube(svr(A, T, **options), solution, tol=1e-4, ax=Figure().subplots())
        assert [len(line(ax, kind)) for kind in ("inside", "on the edge", "outside")] == expected


@pytest.mark.parametrize("name", [r"$\bad{$", "_hidden", r"\$a$ $b"])
def test_names_stay_text(name):
    problem = Problem(sp.Symbol(name) ** 2 + y**2, {name + "!": 1 - y})
    table = pd.DataFrame({name: X[:, 0], "other": X[:, 1]})
    for plot, subject in [
        (plots.contours, problem),
        (plots.slackness, problem),
        (plots.dual_function, problem),
        (plots.ridge_path, ridge(table, T)),
        (plots.tube, svr(table[[name]], T)),
    ]:
        figure = plot(subject, ax=Figure(dpi=30).subplots()).figure
        figure.savefig(io.BytesIO(), format="raw")  # bad mathematics would raise here
        assert any(name in each.get_text().replace(r"\$", "$") for each in figure.findobj(Text))


def test_without_axes_a_figure_is_made():
    from matplotlib import pyplot

    figure = plots.slackness(PLANTS).figure
    assert pyplot.fignum_exists(figure.number)
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: plots.contours(Problem(x**2)), "exactly 2 unknowns"),
        (lambda: plots.contours(PLANTS, limits=(0, 1)), "limits must be"),
        (lambda: plots.contours(PLANTS, ax="left"), "ax must be"),
        (lambda: plots.contours("x + y"), "Expected a kktlab.Problem"),
        (lambda: plots.contours(FRONTENDS["certificate"](), {x: 0}), "its own solution"),
        (lambda: plots.slackness(Problem(x**2, h=[x - 1])), "no inequality"),
        (lambda: plots.slackness(Problem(x, [x >= 1, x <= 0])), "no point"),
        (lambda: plots.dual_function(Problem(x**2)), "needs a constraint"),
        (lambda: plots.dual_function(PLANTS, constraint="supply"), "demand"),
        (lambda: plots.dual_function(PLANTS, values=[-1]), "at least zero"),
        (lambda: plots.ridge_path(PLANTS), "ridge or norm_constrained"),
        (lambda: plots.ridge_path(ridge(X[:, :1], T)), "features must be two"),
        (lambda: plots.ridge_path(ridge(X, np.ones(30))), "no path"),
        (lambda: plots.multiplier_bounds(ridge(X, T), xis=[0, 1]), "positive"),
        (lambda: plots.tube(SVR()), "kktlab.problems.svr"),
    ],
)
def test_what_cannot_be_drawn_is_refused_by_name(call, words):
    with pytest.raises(InputError, match=words):
        call()
