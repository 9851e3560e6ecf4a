"""The dual function in closed form: the Lagrangian, minimised over one variable after another."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import sympy as sp

from kktlab.errors import UnsupportedError
from kktlab.symbolic import indices, matrices, scalars
from kktlab.symbolic.conditions import has_entries
from kktlab.symbolic.notation import (
    Definite,
    Expr,
    Limit,
    Semidefinite,
    atoms_of,
    is_matrix,
    length,
    mentions,
    relation,
    split_terms,
    symbols_in,
)
from kktlab.symbolic.program import Program, base_of

MAX_LENGTH = 1500  # nodes of a formula: pages long, and sympy takes minutes on its next step


@dataclass(frozen=True)
class ClosedForm:
    value: Expr
    minimiser: dict[str, Expr] = field(default_factory=dict)  # equations, by variable
    domain: tuple[Expr, ...] = ()  # relations; where one fails, the value is minus infinity
    provided: tuple[Expr, ...] = ()  # relations; where one fails, the formula says nothing
    inexact: frozenset[str] = frozenset()  # variables whose minimiser serves only to test the value


def eliminate(program: Program) -> ClosedForm | str:
    """The closed form, or why there is none."""
    found = ClosedForm(program.lagrangian)
    # Scalars first: an intercept then centres the data, where last it would sit inside an inverse.
    waiting = sorted(program.unknowns, key=lambda x: is_matrix(x) or isinstance(x, sp.IndexedBase))
    while waiting and found.value != -sp.oo:
        if length(found.value) > MAX_LENGTH:
            return "A closed form would be too long to be of use."
        for unknown in waiting:
            others = [other for other in waiting if other != unknown]
            step = _step(program, found.value, unknown)
            # A condition on a variable that is still to be minimised over would be a constraint.
            if step and not any(
                mentions(r, x) for r in step.domain + step.provided for x in others
            ):
                break
        else:
            left = ", ".join(map(str, waiting))
            return f"No closed form was found for the minimum over {left}."
        waiting = others
        found = ClosedForm(
            step.value,
            found.minimiser | step.minimiser,
            tuple(dict.fromkeys(found.domain + step.domain)),
            tuple(dict.fromkeys(found.provided + step.provided)),
            found.inexact | step.inexact,
        )
    return replace(found, value=indices.gathered(program.letters.name(found.value)[0]))


def _step(program: Program, expr: Expr, unknown: Expr) -> ClosedForm | None:
    expr = matrices.multiplied_out(expr, unknown, program.symmetric)
    if is_matrix(unknown) and not has_entries(expr, unknown):
        found = _quadratic(program, expr, unknown)
        if found is not None:
            return found
    try:
        if is_matrix(unknown):
            expr = indices.with_indices(expr, unknown)
    except UnsupportedError:
        return None
    free = program.indices_of(unknown)
    split = indices.separated(expr, unknown, free)
    if split is not None:
        return _entrywise(program, unknown, free, *split)
    return _as_matrices(program, expr, unknown) if len(free) == 1 else None


def _quadratic(program: Program, expr: Expr, x: Expr) -> ClosedForm | None:
    """`x'Hx / 2 + c'x` is least at `-H^-1 c`, or needs `c = 0` if there is no `H`."""
    part, rest = split_terms(expr, x)
    if not all(isinstance(atom, sp.Trace) for atom in atoms_of(part) if mentions(atom, x)):
        return None
    found = matrices.linear_parts(
        matrices.gradient(part, x, program.symmetric), x, program.symmetric
    )
    if found is None:
        return None
    H, c = found
    diagonals = [isinstance(factor, sp.DiagMatrix) for product in H for factor in product]
    if diagonals and all(diagonals):  # entry by entry, it needs no inverse
        return None
    rest += matrices.multiplied_out(part, x, program.symmetric, sp.ZeroMatrix(*x.shape))
    if not H:
        return ClosedForm(
            rest, domain=(rearranged(sp.Eq, matrices.assemble(c, x.shape)),) * bool(c)
        )
    scale, H = _common_factor(H)
    c_scale, c = _common_factor(c)
    matrix, size = matrices.assemble(H, (x.rows, x.rows)), scale * H.get((), 0)
    k, factors = matrices.factored(matrices.assemble(c, x.shape))
    k *= c_scale
    # Of a sum and its negative, the one that leaves the minimiser without a leading minus sign.
    if isinstance(factors[-1], sp.MatAdd) and not (k * scale).could_extract_minus_sign():
        k, factors = -k, [*factors[:-1], matrices.negated(factors[-1])]
    if list(H) == [()]:
        if size.is_negative:
            return ClosedForm(-sp.oo)
        step, solved = 1 / size, factors
        kind = sp.Gt if c else sp.Ge
        convexity = () if _is_known(program, kind, size) else (relation(kind, size),)
    else:
        # A first factor that H and c share cancels, and may then be singular.
        cancels = len(factors) > 1 and factors[0] == matrix
        step, solved = 1 / scale, factors[1:] if cancels else [sp.Inverse(matrix), *factors]
        signed = matrix if scale > 0 else matrices.negated(matrix)
        strictly = bool(c) and not cancels
        is_known = _is_definite(program, signed, strictly)
        convexity = () if is_known else ((Definite if strictly else Semidefinite)(signed),)
    if not c:  # a quadratic form is least at zero, or unbounded below
        return ClosedForm(rest, {str(x): relation(sp.Eq, x)}, domain=convexity)
    transposes = [matrices.transposed(factor, program.symmetric) for factor in reversed(factors)]
    decrease = k**2 * step / 2 * matrices.as_scalar(matrices.times(*transposes, *solved))
    best = matrices.times(-k * step, *solved)
    return ClosedForm(rest - decrease, {str(x): relation(sp.Eq, x, best)}, provided=convexity)


def _common_factor(terms: matrices.Polynomial) -> tuple[Expr, matrices.Polynomial]:
    """A number that the coefficients share, and the polynomial without it."""
    numbers = [sp.factor_terms(k).as_coeff_Mul()[0] for k in terms.values()] or [sp.S.One]
    shared = min(map(abs, numbers), key=lambda number: -list(map(abs, numbers)).count(number))
    shared *= -1 if all(number < 0 for number in numbers) else 1
    return shared, {product: sp.expand_mul(k / shared) for product, k in terms.items()}


def _is_definite(program: Program, matrix: Expr, strictly: bool) -> bool:
    """Whether it is a positive multiple of the identity plus products such as `A'A`."""
    terms = matrices.polynomial(matrix)
    return _is_known(program, sp.Gt if strictly else sp.Ge, terms.get((), sp.S.Zero)) and all(
        len(product) % 2 == 0
        and product == tuple(matrices.transposed(factor) for factor in reversed(product))
        and _is_known(program, sp.Ge, k)
        for product, k in terms.items()
    )


def _as_matrices(program: Program, expr: Expr, unknown: Expr) -> ClosedForm | None:
    """A quadratic that couples its entries needs an inverse, which only matrices can write."""
    total = sp.S.Zero
    for body, limits in indices.monomials(expr, lambda part: mentions(part, unknown)):
        term = indices.summed(body, limits)
        if mentions(body, unknown):
            term = indices.as_product((body, limits))
        if term is None:
            return None
        total += term
    whole = {s.name: s for s in symbols_in(total) if is_matrix(s)}
    indexed = (x for x in program.unknowns if x != unknown and isinstance(x, sp.IndexedBase))
    if any(x.name in whole for x in indexed) or unknown.name not in whole:
        return None
    return _quadratic(program, total, whole[unknown.name])


def _signed_dummies(program: Program, expr: Expr) -> dict[Expr, Expr]:
    """A real symbol for each atom, with the sign that it is known to have."""
    dummies = {}
    for atom in atoms_of(expr):
        signs = ("positive", "nonnegative", "negative")
        known = {sign: True for sign in signs if getattr(atom, f"is_{sign}")}
        if base_of(atom) in program.nonnegative:
            known["nonnegative"] = True
        dummies[atom] = sp.Dummy(real=True, **known)
    return dummies


def _is_known(program: Program, kind: Expr, expr: Expr) -> bool:
    return bool(kind(expr.xreplace(_signed_dummies(program, expr)), 0) == sp.true)


def _entrywise(
    program: Program, unknown: Expr, free: tuple[Limit, ...], part: Expr, rest: Expr
) -> ClosedForm | None:
    entry = indices.at(unknown, free)
    part, limits = program.letters.name(part, free)
    entry = entry.xreplace({old[0]: new[0] for old, new in zip(free, limits, strict=True)})
    part = _collected(part, entry)
    dummies = _signed_dummies(program, part + entry)
    x = dummies.setdefault(entry, sp.Dummy(real=True))
    found = scalars.minimise(part.xreplace(dummies), x)
    if found is None:
        return None
    if found.value == -sp.oo:
        return ClosedForm(found.value)
    back = {dummy: atom for atom, dummy in dummies.items()}

    def stated(pairs: tuple[tuple[Expr, Expr], ...]) -> tuple[Expr, ...]:
        open_ = [(kind, side.xreplace(back)) for kind, side in pairs if kind(side, 0) != sp.true]
        return tuple(
            rearranged(kind, side, tuple(limit for limit in limits if side.has(limit[0])))
            for kind, side in open_
        )

    if any(kind(side, 0) == sp.false for kind, side in found.domain):
        return ClosedForm(-sp.oo)
    minimiser = {}
    if found.minimiser is not None:
        minimiser[str(unknown)] = relation(sp.Eq, entry, found.minimiser.xreplace(back), limits)
    value = rest + indices.summed(found.value.xreplace(back), limits)
    inexact = frozenset(() if found.is_exact else minimiser)
    return ClosedForm(value, minimiser, stated(found.domain), stated(found.provided), inexact)


def _collected(part: Expr, entry: Expr) -> Expr:
    """With the sums that multiply the entry gathered into one."""
    terms = sp.Add.make_args(part)
    linear = [term for term in terms if term.has(sp.Sum) and not (term / entry).has(entry)]
    slope = indices.gathered(sp.Add(*(term / entry for term in linear)))
    return part - sp.Add(*linear) + slope * entry


def rearranged(kind: Expr, expr: Expr, limits: tuple[Limit, ...] = ()) -> Expr:
    """`expr` against zero, with its negative terms moved to the other side."""
    if not is_matrix(expr) and expr.is_Mul and expr.args[0].is_Number:
        expr /= abs(expr.args[0])
    terms = matrices.polynomial(expr) if is_matrix(expr) else {}
    terms = terms or {(term,): term for term in sp.Add.make_args(expr)}
    left = {product: k for product, k in terms.items() if not k.could_extract_minus_sign()}
    right = {product: -k for product, k in terms.items() if product not in left}
    both = [
        matrices.assemble(side, expr.shape) if is_matrix(expr) else sp.Add(*side.values())
        for side in (left, right)
    ]
    if not left or (both[0].is_number and not both[1].is_number):
        kind, both = kind(*sp.symbols("a b")).reversed.func, both[::-1]
    return relation(kind, both[0], both[1], limits)
