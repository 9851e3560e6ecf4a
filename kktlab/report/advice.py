"""What stands beside the verdict in every format: why, and one thing to do."""

from __future__ import annotations

from dataclasses import dataclass

from kktlab.certify import Verdict
from kktlab.explain.assessment import Assessment
from kktlab.explain.blame import LISTED, Change, families
from kktlab.model import Finding
from kktlab.report.blame import amount, earners
from kktlab.report.wording import counted, name, number, prose, told_apart

# Kinds of finding that tell the reader something, but that no test has shown to be a cause.
REMARKS = (
    *("note", "zero_optimum", "not_a_kkt_point", "conflict", "irreducible_conflict"),
    *("time_limit", "search_failed", "not_proved", "overruled", "integers_fixed"),
    *("constraint_qualification", "convex_lagrangian", "local_minimum", "second_order_undecided"),
    *("small_units", "other_data", "other_penalty"),
)
NAMED = 4  # in one sentence, which must leave the remedy on a phone's first screen


@dataclass(frozen=True)
class Advice:
    why: str = ""
    remedy: str = ""
    kind: str = ""  # of the cause; empty where none was confirmed, and `why` gives the evidence
    finding: Finding | None = None


def advise(cert: Assessment) -> Advice:
    if cert:
        return Advice()
    causes = [each for each in cert.findings if each.kind not in REMARKS]
    if cert.verdict is not Verdict.OPTIMAL:  # a second fault, and no cause of the first
        causes = [each for each in causes if each.kind != "wrong_value"]
    if cert.is_open:
        causes = [f for f in cert.findings if f.kind in ("time_limit", "integers_fixed")] + causes
    if cert.conflict or cert.ray is not None:
        causes = [f for f in causes if f.kind in ("stale_parameter", "wrong_sense") and not cert.ok]
    if causes:
        first = causes[0]
        kind = "" if first.kind == "integers_fixed" else first.kind
        return Advice(prose(first.message), prose(first.remedy) or _remedy(cert), kind, first)
    if cert.conflict:
        return Advice(_conflict(cert), _loosening(cert), "conflict")
    if cert.ray is not None:
        return _ray(cert)
    return Advice(_difference(cert), _remedy(cert))


def _listed(parts: list[str], total: int) -> str:
    parts = parts + [f"{total - len(parts):,} more"] * (total > len(parts))
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def _difference(cert: Assessment) -> str:
    if not cert.differences:
        return "" if cert.is_open else "No cause was confirmed."
    is_infeasible = cert.verdict is Verdict.VIOLATES_CONSTRAINTS
    first = max(
        cert.differences, key=lambda d: abs(d.claimed - d.better) if is_infeasible else d.cost
    )
    here, there = told_apart(first.claimed, first.better)
    effect = f"Alone, that {'costs' if first.cost > 0 else 'gains'} {number(abs(first.cost))}. "
    return (
        f"{name(first.name)} is {here} here, and {there} at a "
        f"{'feasible' if is_infeasible else 'better'} point. {effect * bool(first.cost)}"
        "No cause was confirmed."
    )


def _remedy(cert: Assessment) -> str:
    if cert.is_open:
        return "Solve again from another start or with another solver, and compare the answers."
    if cert.better is None:
        return "Solve again with kktlab.solve, or with another solver."
    quality = "optimal" if cert.better.status == "optimal" else "feasible"
    return f"Use the {quality} point that was found (cert.better), or solve again."


def _conflict(cert: Assessment) -> str:
    if len(cert.conflict) <= LISTED:
        names = _listed([*map(name, cert.conflict[:NAMED])], len(cert.conflict))
        return f"{names} cannot {('', 'both ', 'all ')[min(len(cert.conflict), 3) - 1]}hold."
    stem, rarest = next(iter(families(cert.conflict).items()))
    others = len(cert.conflict) - len(rarest)
    if not others:
        return f"{len(rarest):,} constraints of {name(stem)} cannot all hold."
    rare = f"{len(rarest):,} entries of {name(stem)}" if rarest[1:] else name(rarest[0])
    return f"{rare} cannot hold together with {counted(others, 'other constraint')}."


def _loosening(cert: Assessment) -> str:
    found = cert.blame.quick_loosening(cert.spare_time)
    if found is None:
        return "Loosen one of the conflicting constraints. cert.loosening() finds by how much."
    own = [each for each in found.changes if each.in_conflict or not found.other_conflicts]
    parts = [_step(cert, each) for each in own[: NAMED // 2]]
    if rest := len(own) - len(parts):
        parts.append(f"make {counted(rest, 'more such change')}")
    steps = _listed(parts, len(parts))
    outcome = "That makes the problem feasible: no other conflict remains."
    if found.other_conflicts:
        more = counted(len(found.changes) - len(own), "more constraint")
        outcome = f"Other conflicts remain after that, which take the loosening of {more}."
    elif len(cert.record.form.integers) or cert.record.stated:
        outcome = "That makes the problem feasible, if its integers may be fractions."
    return f"{steps[0].upper()}{steps[1:]}. {outcome}"


def _step(cert: Assessment, change: Change) -> str:
    if not change.limit:
        return f"loosen {name(change.name)} by {amount(cert, change)}"
    verb = "raise" if change.amount > cert.record.form.logarithmic else "lower"
    subject = name(change.name.removeprefix("bounds of "))
    return f"{verb} the {change.limit} of {subject} by {amount(cert, change)}"


def _ray(cert: Assessment) -> Advice:
    found = earners(cert)
    first, *others = [each for each in found if each.is_variable] or found
    subject, is_many = name(first.name), first.size > 1
    if is_many:
        subject = f"{first.size:,} entries of {subject}"
    why = f"{subject} can {'rise' if first.change > 0 else 'fall'} without limit"
    if others:
        why += f", as {_listed([name(each.name) for each in others[: NAMED - 1]], len(others))}"
        why += " move too" if others[1:] else " moves too"
    net = sum(each.earns for each in found) / abs(first.change)
    unit = f"each unit of {name(first.largest)}" if is_many else "each unit"
    where = "its logarithm" if cert.record.form.logarithmic else "the objective"
    return Advice(
        f"{why}. For {unit}, {where} improves by {number(net, 6)}.",
        f"Put a limit on {name(first.name)}, or check its sign in the objective.",
        "ray",
    )
