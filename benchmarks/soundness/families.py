"""From a seed to a case: a family, a program, a variant of it, units and a claim."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import kktlab

from . import answers, claims, closed_forms, files, frontends, learning, variants
from .atoms import ATOMS
from .judge import PLAINLY, TOL, Case, Standing
from .planting import plant
from .programs import Units
from .rational import rational
from .truth import WELL_CONDITIONED, pick

REALISTIC_EVERY = 5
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
        planted = self._varied(rng, planted)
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
        claim = _in_units(claim, units)
        case = Case(self.name, (claim.kind, *traits), partial(stated.verify, claim), None)
        if claim.kind == "not finite":
            return replace(case, is_well_posed=False)
        program = replace(program, curved=stated.curved or program.curved)
        case = replace(
            case,
            evaluate=lambda primal: program.at(stated.point(primal, program.n)),
            optimum=planted.optimum.scaled(units.f),
            status=claim.status,
            sense=stated.sense,
            is_well_posed=planted.has_interior and planted.condition < WELL_CONDITIONED,
            is_provable=self.state is not frontends.minimize,
        )
        if claim.x is None:
            return case
        objective, rows = program.at(claim.x)
        standing = _multiplier_standing(planted, units, program, claim)
        return replace(
            case, objective=objective, rows=rows, value=claim.value, multipliers=standing
        )

    def _varied(self, rng, planted):
        options = [
            variants.split_variable,
            variants.unbounded,
            variants.recession_column,
            variants.cut,
            variants.cut,
        ]
        options += [variants.elastic, variants.far_rows, variants.extreme_variable]
        if self.state is not frontends.minimize:  # there the user vouches for smooth convexity
            options += [variants.nearly_convex] * bool(self.quadratic)
            options += [variants.soft_constraint] * bool(self.atoms)
        options += [variants.unattained, variants.tangent_balls] * bool(self.atoms)
        return pick(rng, options)(rng, planted) if rng.random() < 0.45 else planted

    def _claim(self, rng, planted):
        weights = dict(claims.CLAIMS)
        weights[claims.extreme] *= 1 if planted.ray is None else 8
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

        return Case(self.name, ("data not finite",), verify, None, is_well_posed=False)


def _multiplier_standing(planted, units, program, claim):
    optimum = planted.optimum
    if claim.dual is None:
        return Standing.PLAIN
    # The planted multipliers leave the enclosure as their gap, which rounded data may make wide.
    if not planted.is_convex or optimum.high - optimum.low > PLAINLY * TOL * optimum.scale:
        return Standing.KEPT
    best, gradient = planted.x / units.x, None
    if not program.pieces and optimum.low == optimum.high:
        P, c, _ = program.quadratic()
        gradient = P @ rational(best) + c
    known = units.dual(planted.dual)
    return program.multiplier_standing(claim.dual, claim.x, known, best, gradient)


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
    family = _weighted(rng, FAMILIES) if (seed + 1) % REALISTIC_EVERY else answers.realistic
    while (found := family(rng)) is None:
        pass
    return found
