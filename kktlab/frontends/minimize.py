"""The arguments and results of `scipy.optimize.minimize`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import matrices
from kktlab.frontends.callables import Box, Differentiable
from kktlab.frontends.derivatives import check_derivative, side_of_tangent, sides_of_tangent
from kktlab.frontends.linprog import limits_of
from kktlab.frontends.measures import Measures, largest_entry
from kktlab.functions.blackbox import BlackBox
from kktlab.model import Affine, Builder, Form, Solution
from kktlab.model.numbers import Array, Matrix, real_array

INSET = 1e-12  # a point that violates a bound is moved this far inside, relative to its size
_ASSUMED_CONVEX = (
    "The lower bound rests on convex=True, which kktlab cannot establish of a function."
)
_NOT_KNOWN_CONVEX = (
    "A Python function is not known to be convex, so the best verdict is kkt_point. "
    "Pass convex=True if the problem is."
)


@dataclass(frozen=True, eq=False)
class _Constraint:
    """`lower <= rows(x) <= upper`. A dict of type "ineq" has the rows `fun(x) >= 0`."""

    name: str
    rows: Differentiable | Matrix
    lower: Array
    upper: Array
    kind: str  # "linear", "nonlinear", or a dict's own type


class Minimisation:
    """One call of `minimize`, and its result."""

    def __init__(self, result: Mapping[str, Any], call: Mapping[str, Any], convex: bool) -> None:
        if result.get("x") is None:
            raise InputError("The result has no x. Pass what minimize returned.")
        self.result = result
        self.x = real_array(result["x"], "result.x").ravel()
        n = len(self.x)
        self.has_bounds = call.get("bounds") is not None
        low, high = limits_of(call["bounds"] if self.has_bounds else (None, None), n)
        for index in np.flatnonzero(low > high)[:1]:
            raise InputError(f"The lower bound of x[{index}] is above its upper bound.")
        start = self.x if call.get("x0") is None else matrices.real_vector(call["x0"], "x0", n)
        largest = np.full(n, largest_entry(self.x, start) or 1.0)
        self.box = Box(low, high, largest).with_sizes(largest)
        # Where the functions are first called: not on a violated bound, which may be a pole.
        inset = INSET * self.box.sizes * ((self.x < low) | (self.x > high))
        self.inside = np.clip(self.x, low + inset, high - inset)
        args = call.get("args", ())
        args = args if isinstance(args, tuple) else (args,)
        self.objective = self._function("fun", call["fun"], call.get("jac"), args)
        if self.objective.size != 1:
            raise InputError(f"fun must return one number, but returns {self.objective.size}.")
        with np.errstate(all="ignore"):
            measures = Measures(self.objective, self.inside, start)
            self.box = self.objective.box = self.box.with_sizes(measures.variable_sizes())
            self.objective_size = measures.objective_size(self.box.sizes)
        given = call.get("constraints") or ()
        single = isinstance(given, dict | optimize.LinearConstraint | optimize.NonlinearConstraint)
        self.constraints = [
            self._constraint(f"constraints[{number}]", each)
            for number, each in enumerate([given] if single else given)
        ]
        # A nonlinear equation is never met exactly, so one that looks affine becomes its tangent.
        self.linearises = True
        self._tangents: list[tuple[Differentiable, int]] = []
        # With the sign of the curvature that each component has in a convex problem.
        self.functions = {self.objective: np.ones(1)} | {
            each.rows: 1.0 * (each.upper < np.inf) - (each.lower > -np.inf)
            for each in self.constraints
            if each.kind != "linear"
        }
        self.without_jac = [each for each in self.functions if not each.has_derivative]
        # A tangent with an inexact slope lies above the function somewhere, so it bounds nothing.
        self.convex = convex and not self.without_jac
        # Functions whose derivative is withheld, so that stationarity cannot be found to hold.
        self.not_differentiable: list[Differentiable] = []

    def _function(self, name: str, fun: Any, jac: Any, args: tuple[Any, ...]) -> Differentiable:
        return Differentiable(name, fun, jac, args, self.box, self.inside)

    def _constraint(self, name: str, given: Any) -> _Constraint:
        if isinstance(given, optimize.LinearConstraint):
            rows = matrices.real_matrix(given.A, f"A of {name}", len(self.x))
            kind, size, limits = "linear", rows.shape[0], (given.lb, given.ub)
        elif isinstance(given, optimize.NonlinearConstraint):
            rows = self._function(name, given.fun, given.jac, ())
            kind, size, limits = "nonlinear", rows.size, (given.lb, given.ub)
        elif isinstance(given, dict) and (kind := str(given.get("type")).lower()) in ("eq", "ineq"):
            args = tuple(given.get("args", ()))
            rows = self._function(name, given.get("fun"), given.get("jac"), args)
            size, limits = rows.size, (0.0, 0.0 if kind == "eq" else np.inf)
        else:
            raise InputError(
                f"{name} must be a LinearConstraint, a NonlinearConstraint, or a dict whose type "
                "is 'eq' or 'ineq'."
            )
        lower, upper = (
            matrices.real_vector(limit, f"A limit of {name}", size, allow_infinite=True)
            for limit in limits
        )
        return _Constraint(name, rows, lower, upper, kind)

    def check_derivatives(self, x: Array) -> None:
        with np.errstate(all="ignore"):
            for function, curvature in self.functions.items():
                check_derivative(function, np.clip(x, self.box.low, self.box.high), curvature)

    def tangents_hold_at(self, x: Array) -> bool:
        """Whether the functions that were taken to be affine agree with that at `x`."""
        return not any(
            side_of_tangent(function, self.inside, x)[index] for function, index in self._tangents
        )

    # -------------------------------------------------------------- the problem

    def build(self, builder: Builder) -> Form:
        if builder.exact:
            raise UnsupportedError("A Python function cannot be evaluated exactly.")
        x = builder.variable("x", self.x.shape)
        self._tangents = []
        for each in self.constraints:
            if each.kind == "linear":
                rows = x.premultiply(each.rows)
            else:
                rows = self._values(builder, x, each.rows, each.lower, each.upper)
            if each.kind == "ineq":
                builder.inequality(each.name, -rows, negated=True)
            else:
                builder.between(each.name, rows, each.lower, each.upper)
        if self.has_bounds:
            builder.between("bounds", x, self.box.low, self.box.high)
        builder.notes += self._notes()
        objective = self._values(builder, x, self.objective, np.array([-np.inf]), np.zeros(1))
        return builder.finish(objective, convex=self.convex)

    def _notes(self) -> list[str]:
        if not self.without_jac:
            return [_ASSUMED_CONVEX if self.convex else _NOT_KNOWN_CONVEX]
        names = ", ".join(function.name for function in self.without_jac)
        return [
            f"There is no jac for {names}. Finite differences can test the KKT conditions and find "
            "a better point, but give no lower bound, so the best verdict is kkt_point. Passing "
            "jac, with convex=True, would allow optimal.",
            *(
                f"Differences of {function.name} do not settle at this point, so stationarity "
                "cannot be tested. It has a kink there, or its values are noisy."
                for function in self.functions
                if not (function.has_derivative or function.differences.are_accurate)
            ),
        ]

    def _values(
        self, builder: Builder, x: Affine, function: Differentiable, lower: Array, upper: Array
    ) -> Affine:
        """In a convex problem a function under a limit is convex, one over a limit is concave, and
        one between two is affine."""
        has_lower, has_upper = lower > -np.inf, upper < np.inf
        below, above = sides_of_tangent(function, self.inside)
        for row in np.flatnonzero((below & has_upper) | (above & has_lower))[: self.convex]:
            wanted = "concave" if not has_upper[row] else "affine" if has_lower[row] else "convex"
            raise InputError(
                f"convex=True needs {function.name} to be {wanted}, but it crosses its own "
                "tangent. Leave convex out, or correct its jac."
            )
        is_affine = has_lower & has_upper & ~below & ~above & self.linearises
        is_affine &= function not in self.not_differentiable
        box = self.box
        low, high = (tuple((limit / box.sizes).tolist()) for limit in (box.low, box.high))
        size = self.objective_size if function is self.objective else np.inf
        values, jacobian = function(self.inside)
        rows = []
        for index, sign in enumerate(np.where(has_upper, 1.0, -1.0).tolist()):
            if not (has_lower[index] or has_upper[index]):
                rows.append(Affine.constant(0.0))
            elif is_affine[index] and np.isfinite(values[index] + jacobian[index]).all():
                self._tangents.append((function, index))
                rows.append(matrices.dot(jacobian[index], x - self.inside) + values[index])
            else:
                convex = self.convex and not (has_lower[index] and has_upper[index])
                call = function.component(index, sign, function not in self.not_differentiable)
                entry = BlackBox(convex, low, high, call, size, function.has_derivative)
                rows.append(builder.apply(entry, x * (1 / box.sizes), name=function.name) * sign)
        return Affine.stack(rows)

    # ---------------------------------------------------------------- the claim

    def solution(self) -> Solution:
        result = self.result
        found = {}
        if result.get("v") is not None:
            names = [each.name for each in self.constraints] + ["bounds"] * self.has_bounds
            self._expect(len(result["v"]), len(names))
            found = dict(zip(names, map(np.asarray, result["v"]), strict=True))
        elif result.get("multipliers") is not None:
            found = self._from_slsqp(np.asarray(result["multipliers"]))
        # The multiplier of an "ineq" is that of `g = -fun <= 0`.
        signs = {each.name: -1 for each in self.constraints if each.kind == "ineq"}
        dual = {name: signs.get(name, 1) * v for name, v in found.items() if np.isfinite(v).all()}
        status = "optimal" if result.get("success", True) else "unknown"
        value = None if result.get("fun") is None else np.ravel(result["fun"])[0]
        return Solution({"x": self.x}, dual, status, value, "minimize")

    def _from_slsqp(self, multipliers: Array) -> dict[str, Array]:
        """SLSQP lists all equations, and then the inequalities: those of each constraint with its
        lower limits first, and those of a constraint that also has equations last of all."""
        plain: list[tuple[_Constraint, Array, int]] = []
        equations, mixed = plain.copy(), plain.copy()
        for each in self.constraints:
            is_equation = each.lower == each.upper
            equations.append((each, is_equation, -1))
            (mixed if is_equation.any() else plain).extend(
                (each, np.isfinite(limit) & ~is_equation, sign)
                for limit, sign in ((each.lower, -1), (each.upper, 1))
            )
        listed = equations + plain + mixed
        self._expect(len(multipliers), sum(int(rows.sum()) for _, rows, _ in listed))
        found = {each.name: np.zeros(len(each.lower)) for each in self.constraints}
        for each, rows, sign in listed:
            own, multipliers = np.split(multipliers, [rows.sum()])
            found[each.name][rows] += sign * own
        return found

    @staticmethod
    def _expect(given: int, needed: int) -> None:
        if given != needed:
            raise InputError(
                f"The result has multipliers for {given} constraints, and the arguments state "
                f"{needed}. Pass the same constraints and bounds as in the call."
            )
