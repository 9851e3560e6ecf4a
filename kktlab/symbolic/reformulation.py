"""An equivalent program with a new variable for each `A x - b` inside a function of the objective.

`f(A x - b) + g(x)` has no constraint, so its dual is a constant. With `z = A x - b` as a
constraint, the dual is `-f*(nu) - g*(-A'nu) - b'nu`: the usual one of the lasso and its kin.
"""

from __future__ import annotations

from dataclasses import replace

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction

from kktlab.symbolic import matrices
from kktlab.symbolic.notation import Expr, Inner, Limit, is_matrix, mentions, symbols_in
from kktlab.symbolic.program import Names, Program, Restriction, base_of, restriction, shaped_like


def with_new_variables(program: Program) -> Program | None:
    """None if there is nothing to name."""
    namer = _Namer(program)
    objective = namer.named(program.objective, ())
    if not namer.added:
        return None
    variables, restrictions = zip(*namer.added.values(), strict=True)
    unknowns = (*map(base_of, variables), *program.unknowns)
    return replace(program, objective=objective, unknowns=unknowns).subject_to(restrictions)


class _Namer:
    def __init__(self, program: Program) -> None:
        self.program = program
        taken = (*symbols_in(program.lagrangian), *program.lagrangian.atoms(sp.Symbol))
        self.names = Names([*map(str, taken), *program.data, *program.multipliers])
        self.added: dict[tuple[Expr, tuple[Limit, ...]], tuple[Expr, Restriction]] = {}

    def named(self, node: Expr, bound: tuple[Limit, ...]) -> Expr:
        if not self._varies(node):
            return node
        if isinstance(node, sp.Sum):
            return sp.Sum(self.named(node.function, (*bound, *node.limits)), *node.limits)
        if isinstance(node, ElementwiseApplyFunction) and self._mixes(node.expr) and not bound:
            return ElementwiseApplyFunction(node.function, self._variable(node.expr, ()))
        if isinstance(node, Inner) and not bound:
            k, (first, *others) = matrices.factored(node.arg)
            last = others[-1] if others else first
            is_square = matrices.polynomial(sp.Transpose(first)) == matrices.polynomial(last)
            if others and is_square and self._mixes(last):
                z = self._variable(last, ())
                return k * matrices.as_scalar(matrices.times(z.T, *others[:-1], z))
        is_function = node.is_Pow or isinstance(node, sp.Function | sp.Max | sp.Min)
        args = [
            self._variable(arg, bound)
            if is_function and self._mixes(arg)
            else self.named(arg, bound)
            for arg in node.args
        ]
        return node if args == list(node.args) else node.func(*args)

    def _varies(self, expr: Expr) -> bool:
        return any(mentions(expr, x) for x in self.program.unknowns)

    def _mixes(self, expr: Expr) -> bool:
        """Whether it is affine, and an entry of it combines several entries of a variable."""
        products = (sp.Sum, sp.Trace) if not is_matrix(expr) else (sp.MatMul,)
        sums = [node for node in expr.atoms(*products) if self._varies(node)]
        mixes = (not is_matrix(s) or len(matrices.factored(s)[1]) > 1 for s in sums)
        return any(mixes) and self._is_affine(expr)

    def _is_affine(self, expr: Expr) -> bool:
        varying = [arg for arg in expr.args if self._varies(arg)]
        if isinstance(expr, sp.Mul | sp.HadamardProduct) and len(varying) > 1:
            return False
        linear = sp.Add | sp.Mul | sp.HadamardProduct | sp.Sum | sp.Trace | sp.Transpose
        if isinstance(expr, linear):
            return all(map(self._is_affine, varying))
        return not self._varies(expr) or base_of(expr) in self.program.unknowns

    def _variable(self, expr: Expr, bound: tuple[Limit, ...]) -> Expr:
        limits = tuple(tuple(limit) for limit in bound if limit[0] in expr.free_symbols)
        if (expr, limits) not in self.added:
            z = shaped_like(expr, limits, self.names.new("z"))
            row = sp.MatAdd(*sp.MatAdd.make_args(expr), -z) if is_matrix(z) else expr - z
            each = restriction("nu", "equality", row, self.names, limits)
            self.added[expr, limits] = z, replace(each, name=base_of(each.multiplier).name)
        return self.added[expr, limits][0]
