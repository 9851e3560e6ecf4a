"""Numbers, names and the verdict, in words."""

from __future__ import annotations

import math
from decimal import ROUND_HALF_EVEN, Context

from kktlab.certify import Verdict
from kktlab.explain.assessment import Assessment
from kktlab.explain.blame import rounded_up
from kktlab.report.document import Tone, printable

NAME_LENGTH = 48  # leaves room for the numbers beside a name in a terminal
PROSE_LENGTH = 2000  # far above any finding's own words, so only a huge name is cut
ROUGHLY_RIGHT = 0.01  # a point that is less accurate than this is not called accurate to anything
_STATUSES = {"infeasible_or_unbounded": "infeasible or unbounded"}


def name(text: str) -> str:
    return printable(text, NAME_LENGTH)


def prose(text: str) -> str:
    return printable(text, PROSE_LENGTH)


def number(value: float, digits: int = 3) -> str:
    return "n/a" if math.isnan(value) else f"{value + 0.0:.{digits}g}"


def told_apart(a: float, b: float) -> tuple[str, str]:
    """With enough digits to show two of their difference."""
    share = abs(a - b) / max(abs(a), abs(b), math.ulp(0))
    digits = min(max(2 - math.floor(math.log10(share)), 6), 17) if 0 < share < 1 else 6
    return number(a, digits), number(b, digits)


def counted(count: int, noun: str) -> str:
    return f"{f'{count:,}' if count else 'no'} {noun}{'s' * (count != 1)}"


def level(cert: Assessment, value: float, rounding: str = ROUND_HALF_EVEN) -> str:
    """A value of the objective, with digits to spare beyond the tolerance.

    A bound is rounded outwards, so that it is still a bound as printed.
    """
    if not math.isfinite(value) or not value:
        return number(value)
    resolved = abs(value) / cert.allowance if 0 < cert.allowance < math.inf else 1 / cert.tol
    digits = round(math.log10(min(max(resolved, 1e3), 1e14))) + 3
    rounded = Context(prec=digits, rounding=rounding).create_decimal(repr(float(value)))
    return number(float(rounded), digits)


def label(cert: Assessment) -> str:
    word = cert.verdict.replace("_", " ").upper()
    if _has_fixed_integers(cert):
        word = "OPTIMAL FOR THESE INTEGER VALUES"
    if cert.verdict is Verdict.OPTIMAL and not cert.ok:
        return f"OPTIMAL POINT, {'UNCONFIRMED MULTIPLIERS' if cert.is_open else 'WRONG CLAIM'}"
    return f"{word} (PROVED)" if cert.proved else word


def _has_fixed_integers(cert: Assessment) -> bool:
    is_fixed = any(finding.kind == "integers_fixed" for finding in cert.findings)
    return is_fixed and cert.verdict is Verdict.KKT_POINT


def tone(cert: Assessment) -> Tone:
    if cert.ok:
        return "good" if cert else "plain"  # a confirmed infeasibility is not good news
    return "open" if cert.verdict in (Verdict.UNDECIDED, Verdict.KKT_POINT) else "bad"


def has_point(cert: Assessment) -> bool:
    return cert.record.claim.point is not None


def sentence(cert: Assessment) -> str:
    """The verdict, and whatever else was claimed and does not hold."""
    status = cert.record.claim.status
    status_text = _STATUSES.get(status, status)
    contrary = "" if status == "unknown" else f" The claimed status, {status_text}, is wrong."
    as_claimed = " The claimed status is right." if cert.ok else contrary
    return {
        Verdict.OPTIMAL: _optimal,
        Verdict.SUBOPTIMAL: _suboptimal,
        Verdict.VIOLATES_CONSTRAINTS: _violation,
        Verdict.WRONG_STATUS: lambda _: _wrong_status(status_text),
        Verdict.INFEASIBLE: lambda _: f"No point satisfies all the constraints.{as_claimed}",
        Verdict.UNBOUNDED: lambda _: f"The objective improves without limit.{as_claimed}",
        Verdict.KKT_POINT: _kkt_point,
        Verdict.UNDECIDED: _undecided,
    }[cert.verdict](cert) + _accuracy(cert)


def _accuracy(cert: Assessment) -> str:
    """A first-order solver's answer is seldom wrong, and often less accurate than was asked."""
    if cert.verdict is Verdict.OPTIMAL or not cert.tol < cert.accuracy <= ROUGHLY_RIGHT:
        return ""
    text = f" It is accurate to {rounded_up(cert.accuracy):g}, and {cert.tol:g} was asked."
    return text.replace("e-0", "e-")


def _optimal(cert: Assessment) -> str:
    if cert.ok:
        violation = cert.conditions.primal_feasibility.residual
        breaks = (
            f"no constraint by more than {number(violation, 2)}" if violation else "no constraint"
        )
        return (
            f"The point is optimal: its objective, {level(cert, cert.objective)}, is within "
            f"{number(cert.measures.largest_error, 2)} of the best possible"
            f"{f', and it breaks {breaks}' * bool(cert.record.form.rows.size)}."
        )
    faults = []
    if cert.multipliers_ok is False:
        outcome = "could not be confirmed" if cert.is_open else "do not show it"
        faults.append(f"the supplied multipliers {outcome}")
    if cert.value_ok is False and cert.record.claim.value is not None:
        faults.append(
            f"the reported value, {level(cert, cert.record.claim.value)}, is not its objective, "
            f"{level(cert, cert.objective)}"
        )
    return f"The point is optimal, but {', and '.join(faults) or 'the claimed status is wrong'}."


def _kkt_point(cert: Assessment) -> str:
    if _has_fixed_integers(cert):
        return (
            f"The point is optimal for these integer values, with an objective of "
            f"{level(cert, cert.objective)}. Other values may do better."
        )
    return (
        "The point meets the KKT conditions, but the problem is not known to be convex, so a "
        "better point may exist."
    )


def _suboptimal(cert: Assessment) -> str:
    reached = cert.lower if cert.record.form.maximize else cert.upper
    error = abs(cert.objective - reached)
    # This is the number to hold against `tol`. Beside an optimum near zero it means nothing.
    share = f", a relative error of {error / abs(reached):.2g}" if error < abs(reached) else ""
    return (
        f"The point is not optimal: its objective is {level(cert, cert.objective)}, "
        f"and a feasible point reaches {level(cert, reached)}{share}."
    )


def _violation(cert: Assessment) -> str:
    worst = cert.conditions.primal_feasibility.worst
    if worst:
        amount = f" by {number(worst[0].value)}" if math.isfinite(worst[0].value) else ""
        text = f"The point is not feasible: it breaks {name(worst[0].name)}{amount}."
    else:
        text = "The point is not feasible: its objective is better than any feasible point's."
    return f"{text} No point satisfies all the constraints." if cert.conflict else text


def _wrong_status(status: str) -> str:
    evidence = {
        "infeasible": "a feasible point exists",
        "unbounded": "the objective has a finite bound",
    }.get(status, "it has a feasible point and a finite bound")
    return f"The problem was said to be {status}, but {evidence}."


def _undecided(cert: Assessment) -> str:
    form = cert.record.form
    bound, reached = (cert.upper, cert.lower) if form.maximize else (cert.lower, cert.upper)
    if not has_point(cert):
        missing = "no ray was found to confirm the status, and nothing to contradict it"
    elif any(each.kind == "no_constraint_qualification" for each in cert.findings):
        missing = "no constraint qualification holds, so an optimum need not be a KKT point"
    elif not form.convex:
        missing = "the problem is not known to be convex, and no better point was found"
    elif math.isfinite(bound) and math.isfinite(reached):
        missing = "the bounds on the optimal value are not tight enough to tell"
    else:
        lacks = {"bound from multipliers": bound, "exactly feasible point": reached}
        missing = "there is no checked " + " and no ".join(
            lack for lack, end in lacks.items() if not math.isfinite(end)
        )
    return f"The claim is neither confirmed nor refuted: {missing}."
