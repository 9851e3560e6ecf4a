"""Problems and answers as the rest of kktlab sees them."""

from kktlab.affine import Affine
from kktlab.model.builder import Builder
from kktlab.model.claim import Claim, to_claim, to_solution
from kktlab.model.cones import add_cone
from kktlab.model.dual import Dual
from kktlab.model.form import Constraint, Form, Term, Variable
from kktlab.model.layout import Layout
from kktlab.model.solution import Solution
from kktlab.model.statement import Statement

__all__ = [
    "Affine",
    "Builder",
    "Claim",
    "Constraint",
    "Dual",
    "Form",
    "Layout",
    "Solution",
    "Statement",
    "Term",
    "Variable",
    "add_cone",
    "to_claim",
    "to_solution",
]
