"""From a certificate to the content of a file. Every field is named here, not after a class."""

from __future__ import annotations

from typing import Any

import numpy as np

from kktlab.certify import Evidence
from kktlab.errors import UnsupportedError
from kktlab.explain.assessment import Assessment
from kktlab.model import Claim, Constraint, Dual, Form, Layout
from kktlab.model.affine import Affine
from kktlab.model.affine.kernels import KernelMatrix
from kktlab.model.numbers import Matrix, is_explicit
from kktlab.storage import container
from kktlab.storage.functions import write_function
from kktlab.storage.values import pack, pack_matrix

Json = dict[str, Any]


def save(certificate: Assessment, path: Any) -> None:
    target, record = container.as_path(path), certificate.record
    claim, fixed = record.claim, record.evidence if record.stated else None
    record = record.stated or record
    proof, feas_tol = record.proof, record.tolerance.feas_tol
    content = {
        "title": certificate.title,
        "verdict": str(certificate.verdict),
        "tol": _number(certificate.tol),
        "atol": _number(certificate.atol),
        "feas_tol": pack(feas_tol) if isinstance(feas_tol, np.ndarray) else _number(feas_tol),
        "problem": FormWriter(exact=bool(proof)).form(proof.form if proof else record.form),
        "claim": _claim(record.form, claim),
        "evidence": _evidence(record.evidence),
        "fixed_evidence": fixed and _evidence(fixed),
        "proof": proof
        and {
            "point": pack(proof.point),
            "dual": _dual(proof.dual),
            "farkas": _dual(proof.farkas),
            "direction": pack(proof.direction),
        },
    }
    container.write(target, content)


class FormWriter:
    """Keeps a table of the large matrices, so that one that is used twice is stored once."""

    def __init__(self, *, exact: bool) -> None:
        self.exact = exact
        self._numbers: dict[int, int] = {}
        self._matrices: list[Matrix] = []

    def number_of(self, matrix: Matrix) -> int:
        if id(matrix) not in self._numbers:
            self._numbers[id(matrix)] = len(self._matrices)
            self._matrices.append(matrix)
        return self._numbers[id(matrix)]

    def form(self, form: Form) -> Json:
        return {
            "width": int(form.width),
            "maximize": bool(form.maximize),
            "logarithmic": bool(form.logarithmic),
            "convex": bool(form.convex),
            "notes": list(form.notes),
            "variables": [
                {
                    "name": variable.name,
                    "start": int(variable.start),
                    "layout": write_layout(variable.layout),
                    "labels": _labels(variable.labels),
                    "logarithmic": bool(variable.logarithmic),
                    "hidden": bool(variable.hidden),
                }
                for variable in form.variables
            ],
            "integers": pack(form.integers),
            "objective": self.affine(form.objective),
            "terms": [
                {
                    "function": write_function(
                        term.function, term.names[0], self.number_of, exact=self.exact
                    ),
                    "argument": self.affine(term.argument),
                    "values": pack(term.out),
                    "starts": pack(np.array(term.starts)),
                    "names": list(term.names),
                }
                for term in form.terms
            ],
            "rows": self.affine(form.rows),
            "lower": pack(form.lower),
            "upper": pack(form.upper),
            "constraints": [write_constraint(constraint) for constraint in form.constraints],
            "matrices": [write_matrix(matrix) for matrix in self._matrices],
        }

    def affine(self, affine: Affine) -> Json:
        return {
            "constant": pack(affine.const),
            "rows": pack(affine.rows),
            "columns": pack(affine.cols),
            "values": pack(affine.vals),
            "blocks": [
                {
                    "matrix": self.number_of(block.matrix),
                    "rows": pack(block.rows),
                    "columns": pack(block.cols),
                    "scale": pack(block.scale),
                }
                for block in affine.blocks
            ],
        }


def write_matrix(matrix: Matrix) -> Json:
    if is_explicit(matrix):
        return pack_matrix(matrix)
    if isinstance(matrix, KernelMatrix):
        return {
            "storage": "kernel",
            "samples": pack_matrix(matrix.X),
            "kind": matrix.kind,
            "gamma": _number(matrix.gamma),
            "degree": int(matrix.degree),
            "coef0": _number(matrix.coef0),
        }
    raise UnsupportedError(
        f"The certificate cannot be saved: a matrix is given by code ({type(matrix).__name__}), "
        "and a certificate file holds only data. Pass the matrix's entries instead."
    )


def write_layout(layout: Layout) -> Json:
    links = layout.links
    return {
        "shapes": [[int(n) for n in shape] for shape in layout.shapes],
        "size": int(layout.size),
        "complex": bool(layout.is_complex),
        "links": links
        and {
            "flat": pack(links[0]),
            "user": pack(links[1]),
            "factor": pack(links[2].astype(float)),
        },
    }


def write_constraint(constraint: Constraint) -> Json:
    cone = constraint.cone
    return {
        "name": constraint.name,
        "kind": constraint.kind,
        "size": int(constraint.size),
        "layout": write_layout(constraint.layout),
        "source": constraint.source,
        "labels": _labels(constraint.labels),
        "negated": pack(np.flatnonzero(np.broadcast_to(constraint.negated, constraint.size))),
        "cone": cone
        and {
            "value": pack(cone.value),
            "position": pack(cone.position),
            "factor": pack(cone.factor),
            "domain_row": pack(cone.domain_row),
            "power": pack(cone.power),
        },
    }


def _labels(labels: Any) -> list[str] | None:
    return [str(label) for label in labels] if labels else None


def _number(value: float | None) -> str | None:
    return None if value is None else repr(float(value))


def _claim(form: Form, claim: Claim) -> Json:
    return {
        "status": claim.status,
        "point": pack(claim.point),
        "multipliers": [pack(claim.multipliers.get(c.name)) for c in form.constraints],
        "value": _number(claim.value),
        "misfits": [_number(claim.misfits.get(v.name)) for v in form.variables],
        "fractions": pack(claim.fractions),
        "solver": str(claim.solver),
    }


def _dual(dual: Dual | None) -> Json | None:
    if dual is None:
        return None
    return {"rows": pack(dual.rows), "slopes": [pack(slope) for slope in dual.slopes]}


def _evidence(evidence: Evidence) -> Json:
    return {
        "points": [pack(point) for point in evidence.points],
        "duals": [_dual(dual) for dual in evidence.duals],
        "repaired": _dual(evidence.repaired),
        "local": _dual(evidence.local),
        "farkas": _dual(evidence.farkas),
        "direction": pack(evidence.direction),
    }
