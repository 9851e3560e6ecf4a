"""`kktlab demo`: three right answers certified, and a wrong one caught, on bundled real data."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any, NamedTuple

from scipy import sparse

import kktlab
from kktlab.api.certificate import Certificate
from kktlab.certify import Verdict
from kktlab.cli.exits import Exit, say
from kktlab.cli.output import show, show_json
from kktlab.report.wording import label, level, number


class Step(NamedTuple):
    description: str
    expected: Verdict
    certificate: Certificate

    @property
    def is_as_expected(self) -> bool:
        is_right = self.expected is Verdict.OPTIMAL
        return self.certificate.verdict is self.expected and self.certificate.ok == is_right


def demo(options: Namespace) -> Exit:
    steps = []
    for place, step in enumerate(_steps(), start=1):
        steps.append(step)
        if not options.json:
            show(f"{place}. {step.description}")
            _show(step.certificate)
    if options.json:
        show_json(
            [
                {"story": description, "expected": expected, "certificate": certificate.to_dict()}
                for description, expected, certificate in steps
            ]
        )
    for step in steps:
        if not step.is_as_expected:
            say(f"A fault: the verdict should have been {step.expected}. {step.description}")
            return Exit.REFUTED
    if not options.json:
        show(
            "Three answers certified, one refuted. Next: kktlab run ridge data.csv --target COLUMN"
        )
    return Exit.OK


def _show(cert: Certificate) -> None:
    """A right answer takes one line, and only a wrong one its whole report."""
    if cert:
        value, gap = level(cert, cert.objective), number(cert.gap, 2)
        show(f"   {label(cert)}. All five conditions hold: objective {value}, duality gap {gap}.\n")
    else:
        for part in ("", cert, ""):
            show(part)


def _steps() -> Iterator[Step]:
    from sklearn.datasets import load_breast_cancer, load_diabetes
    from sklearn.linear_model import Ridge

    problems = kktlab.problems
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    data = f"the diabetes data ({len(X)} patients, {X.shape[1]} features)"
    yield _solved(f"Ridge regression with lam = 1, on {data}.", problems.ridge(X, y, lam=1.0))
    yield _solved(
        "Least squares with |w|^2 <= 250000.", problems.norm_constrained(X, y, xi=250_000.0)
    )
    yield _solved(
        "Support vector regression with C = 100.", problems.svr(X, y, C=100.0, epsilon=10.0)
    )
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    model = Ridge().fit(sparse.csr_matrix(X.to_numpy()), y)
    yield Step(
        "scikit-learn's Ridge() on the breast cancer data, stored sparse.\n"
        "   Its iterative solver stops early, and gives no warning.",
        Verdict.SUBOPTIMAL,
        kktlab.verify_estimator(model, X, y),
    )


def _solved(description: str, problem: Any) -> Step:
    return Step(description, Verdict.OPTIMAL, kktlab.verify(problem, kktlab.solve(problem)))
