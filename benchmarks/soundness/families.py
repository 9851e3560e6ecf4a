"""From a seed to a case: a family, a program, a variant of it, units and a claim."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components

import kktlab

from . import claims, closed_forms, files, frontends, learning, variants
from .atoms import ATOMS
from .planting import plant
from .programs import Units
from .truth import TOL, WELL_CONDITIONED, Case, exact, pick

FAR_LIMIT = 10  # planted points are under 10 in size
FOR_CVXPY = [atom for name, atom in ATOMS.items() if name != "x^2 + sin x"]
FOR_SYMPY = [atom for atom in ATOMS.values() if atom.in_sympy]
SMOOTH = [atom for atom in ATOMS.values() if atom.smooth]
CONES = [atom for atom in ATOMS.values() if atom.cone]


@dataclass(frozen=True)
class Family:
    name: str
    state: Callable
    atoms: tuple = ()  # for the objective
    row_atoms: tuple = ()
    quadratic: float = 0.0  # the chance of a quadratic term
    has_constant: bool = True
    has_multipliers: bool = True

    def __call__(self, rng):
        """A case, or None if this frontend cannot state the one that was drawn."""
        has_rows = self.row_atoms and (not self.atoms or rng.random() < 0.5)
        is_quadratic = bool(rng.random() < self.quadratic)
        planted = plant(rng, self.atoms, self.row_atoms if has_rows else (), quadratic=is_quadratic)
        if planted.program.f.const and not self.has_constant:
            return None
        planted = _with_far_measure(self._varied(rng, planted))
        decades = pick(rng, [0, 3, 6, 12, 12])
        units = Units.draw(rng, planted.program, decades)
        program, claim = units.program(planted.program), self._claim(rng, planted)
        traits = (*planted.traits, *(p.atom.name for p in program.pieces), f"units 1e{decades}")
        if rng.random() < 0.02:
            return self._malformed(rng, program, _in_units(claims.point(rng, planted), units))
        if (stated := self.state(rng, program)) is None:
            return None
        if claim.kind == "solved" and (claim := _solved(stated, claim, units)) is None:
            return None
        if claim.kind == "not finite" and _is_finite_as_stated(claim, stated):
            return None
        planted = _with_unit_measure(planted, units)
        optimum = planted.optimum.scaled(units.f * stated.sense)
        condition = max(planted.condition, optimum.magnification)
        verdicts = set() if claim.kind == "not finite" else _verdicts(planted, claim)
        is_fragile = planted.is_fragile or planted.optimum.is_fragile
        if self.state is frontends.minimize and verdicts:
            # A callable is what it returns, its own rounding included, inside the bounds.
            at = claim.x / units.x
            if is_fragile and any(frontends.callables(g)[0](at) > 0 for g in program.curved):
                verdicts.add("violates_constraints")
            value = program.f(exact(at))
            error = abs(frontends.callables(program.f)[0](at.clip(program.lb, program.ub)) - value)
            is_fragile |= bool(error > TOL / 10 * abs(value) and not optimum.is_near_zero)
        return Case(
            self.name,
            (claim.kind, *traits),
            partial(stated.verify, _in_units(claim, units)),
            None if claim.kind == "not finite" else optimum,
            verdicts,
            planted.has_interior and condition < WELL_CONDITIONED,
            is_fragile,
            claim.rest_holds,
            (planted, claim, units, stated),
        )

    def _varied(self, rng, planted):
        options = [variants.valley, variants.unbounded, variants.opened, variants.cut, variants.cut]
        options += [variants.elastic, variants.far_rows, variants.spectator]
        if self.state is not frontends.minimize:  # there the user vouches for smooth convexity
            options += [variants.nearly_convex] * bool(self.quadratic)
            options += [variants.soft_constraint] * bool(self.atoms)
        options += [variants.unattained, variants.pinched] * bool(self.atoms)
        return pick(rng, options)(rng, planted) if rng.random() < 0.45 else planted

    def _claim(self, rng, planted):
        weights = dict(claims.CLAIMS)
        weights[claims.wild] *= 1 if planted.ray is None else 8
        weights[claims.status] *= 1 if planted.optimum.status == "optimal" else 10
        if not self.has_multipliers:
            weights[claims.wrong_multipliers] = 0
        if self.state is frontends.minimize:
            weights[claims.status] = 0
        if self.state in (frontends.minimize, frontends.linprog):
            weights[claims.solved] = 0
        planted = planted if self.has_multipliers else replace(planted, dual=None)
        return _weighted(rng, weights)(rng, planted)

    def _malformed(self, rng, program, claim):
        if self.state in (frontends.in_cvxpy, frontends.in_sympy, files.cbf, files.sdpa):
            program = replace(program, f=replace(program.f, P=None))
        program, seed = claims.not_finite_data(rng, program), rng.integers(2**32)

        is_scipy = self.state in (frontends.linprog, frontends.minimize)
        if is_scipy and np.isnan([program.lb, program.ub]).any():  # scipy reads that as no bound
            return None

        def verify(**options):
            stated = self.state(np.random.default_rng(seed), program)
            if stated is None:
                raise kktlab.KKTError("The frontend has no way to say this.")
            return stated.verify(claim, **options)

        return Case(self.name, ("data not finite",), verify, None, set(), False, source=program)


def _with_far_measure(planted):
    """A zero optimum is measured against the problem's constants, even if all are far away:
    `x^2` on [-1e7, 1e7] at 0.1 is, in other units, `x^2` on [-1, 1] at 1e-8."""
    p, f, optimum = planted.program, planted.program.f, planted.optimum
    is_homogeneous = not p.curved and all(piece.atom.is_homogeneous for piece in f.pieces)
    if optimum.status != "optimal" or f.terms(planted.x) or not is_homogeneous:
        return planted
    (A, b), P = p.inequalities(), np.zeros((p.n, p.n)) if f.P is None else f.P
    in_functions = np.vstack([P, *(piece.A for piece in f.pieces)])
    used, links = (f.c != 0) | in_functions.any(axis=0), np.vstack([A, in_functions]) != 0
    # Where a cost and its curvature balance is a constant too.
    is_curved = P.diagonal() > 0
    A, b = np.vstack([A, np.diag(P.diagonal())[is_curved]]), np.r_[b, f.c[is_curved]]
    scales = np.zeros(p.n)
    _, groups = connected_components(links.T @ links)
    for group in (groups == each for each in set(groups[used])):
        for columns in (group, group & used):  # the objective's own variables have the last word
            rows = A[:, columns].any(axis=1) & (b != 0)
            if rows.any():
                scales[group] = min(np.abs(b[rows]) / np.abs(A[rows][:, columns]).sum(axis=1))
    sizes = [f.terms(scales * (groups == each)) for each in set(groups[scales > 0])]
    if (size := min(sizes, default=0)) <= optimum.size:
        return planted
    stretch = optimum.stretch * size / optimum.size
    natural = np.maximum(planted.natural, scales * (scales > FAR_LIMIT))
    return replace(planted, natural=natural, optimum=replace(optimum, size=size, stretch=stretch))


def _with_unit_measure(planted, units):
    """An objective that no constant reaches has no units, and the design gives it the size 1."""
    p, optimum, (A, b) = planted.program, planted.optimum, planted.program.inequalities()
    used = (p.f.c != 0) | (p.f.P is not None and p.f.P.any(axis=0))
    for _ in used:
        rows = A[:, used].any(axis=1)
        used = used | A[rows].any(axis=0)
    if p.pieces or p.f.const or b[rows].any() or (p.f.P is not None and p.f.c.any()):
        return planted
    size = max(optimum.size, 1 / units.f)
    stretch = optimum.stretch * max(size / (optimum.size or size), size * units.f)
    return replace(planted, optimum=replace(optimum, size=size, stretch=stretch))


def _is_finite_as_stated(claim, stated):
    """A row that is stated as a cone takes no planted multiplier, spoiled or not."""
    dual = getattr(stated, "dual", dict)(claim.dual) if claim.dual else {}
    return all(np.isfinite(part).all() for part in (claim.x, claim.value or 0, *dual.values()))


def _weighted(rng, weights):
    chances = np.array(list(weights.values()), dtype=float)
    return list(weights)[rng.choice(len(weights), p=chances / chances.sum())]


def _in_units(claim, units):
    return replace(
        claim,
        x=None if claim.x is None else claim.x / units.x,
        dual=claim.dual and units.dual(claim.dual),
        value=None if claim.value is None else claim.value * units.f,
    )


def _solved(stated, claim, units):
    try:
        status, x = stated.solve(len(units.x))
    except kktlab.KKTError:
        return None
    if status in ("infeasible", "unbounded"):
        return replace(claim, status=status)
    return replace(claim, x=x * units.x) if x is not None and np.isfinite(x).all() else None


def _verdicts(planted, claim):
    if claim.x is None:
        return planted.optimum.verdicts_for_status(claim.status)
    program = planted.program
    natural = np.maximum(np.abs(planted.x), np.abs(planted.step)) + planted.natural
    standing = program.standing(claim.x, natural)
    if claim.kind == "blurred" and planted.optimum.status == "optimal":
        standing["is_broken"] = False  # it is within 1e-9 of a feasible point, however steep a row
    value = program.f(exact(claim.x))
    if not np.isfinite(float(value)):  # at a pole, or past the largest double
        standing["is_feasible"] = False
    verdicts = planted.optimum.verdicts_for_point(value, **standing)
    return verdicts if planted.is_convex else verdicts | {"kkt_point"}


FAMILIES = {
    Family("matrices", frontends.matrices, quadratic=0.5, has_constant=False): 29.5,
    Family("cvxpy", frontends.in_cvxpy, tuple(FOR_CVXPY), tuple(FOR_CVXPY + 3 * CONES), 0.2): 24,
    Family("sympy", frontends.in_sympy, tuple(FOR_SYMPY), tuple(FOR_SYMPY), 0.3): 3,
    Family("MPS and QPS", files.mps, quadratic=0.5): 9,
    Family("CBF", files.cbf, row_atoms=tuple(CONES), has_multipliers=False): 7,
    Family(
        "SDPA",
        files.sdpa,
        row_atoms=(ATOMS["lambda_max"],),
        has_constant=False,
        has_multipliers=False,
    ): 4,
    Family("linprog", frontends.linprog, has_constant=False): 6,
    Family(
        "minimize", frontends.minimize, tuple(SMOOTH), tuple(SMOOTH), 0.3, has_multipliers=False
    ): 1.5,
    closed_forms.tiny_optimum: 1,
    closed_forms.geometric: 1,
    learning.estimator: 8,
    learning.instance: 6,
}


def case(seed):
    rng = np.random.default_rng(seed)
    family = _weighted(rng, FAMILIES)
    while (found := family(rng)) is None:
        pass
    return found
