"""What a report says, section by section."""

from __future__ import annotations

import math
from collections import Counter
from decimal import ROUND_CEILING, ROUND_FLOOR
from functools import partial

from kktlab.certify import Verdict
from kktlab.explain.assessment import Assessment, Condition, Residuals
from kktlab.model import Finding
from kktlab.report import blame, constraints, wording
from kktlab.report.advice import REMARKS, advise
from kktlab.report.document import Column, NumberLine, Remark, Report, Section, Table
from kktlab.report.wording import counted, has_point, level, name, number, prose

_NEGLIGIBLE = 1e-4  # a share of a gap that does not show in its three printed digits
_FEW = 4  # constraints among which a reader finds g2 without help


def of_certificate(cert: Assessment) -> Report:
    advice = advise(cert)
    sections = (
        blame.differences(cert),
        blame.loosening(cert),
        blame.conflict(cert, _legend(cert)),
        blame.ray(cert),
        *(part(cert) for part in (_enclosure, _conditions, _gap, _constraints)),
        _findings(cert, advice.finding),
    )
    opening = Remark("Cause" if advice.kind else "Why", advice.why), Remark("Remedy", advice.remedy)
    return Report(
        wording.label(cert),
        wording.sentence(cert),
        wording.tone(cert),
        _subject(cert),
        tuple(filter(None, sections)),
        tuple(remark for remark in opening if remark.text),
        partial(blame.better_point, cert),
    )


def of_residuals(residuals: Residuals) -> Report:
    failed = [key.replace("_", " ") for key, found in residuals.items() if not found.ok]
    sentence = f"Not met: {', '.join(failed)}." if failed else "The conditions are met."
    return Report(
        "RESIDUALS",
        f"{sentence} Residuals alone do not decide optimality: kktlab.verify does.",
        "bad" if failed else "open",
        "",
        (Section("Conditions", _ranking(residuals), _condition_table(residuals)),),
    )


def _subject(cert: Assessment) -> str:
    form, solver = cert.record.form, cert.record.claim.solver
    unknowns = sum(variable.layout.size for variable in form.variables if not variable.hidden)
    rows = sum(constraint.size for constraint in form.constraints if constraint.source != "domain")
    sense = "maximise" if form.maximize else "minimise"
    text = f"{sense} over {counted(unknowns, 'variable')} with {counted(rows, 'constraint')}"
    answer = f"; answer from {name(solver)}" if not cert.title.startswith(solver) else ""
    return f"{name(cert.title) or 'Problem'}: {text}{answer}."


def _enclosure(cert: Assessment) -> Section | None:
    if math.isinf(cert.lower) and cert.lower == cert.upper:
        is_infeasible = (cert.lower > 0) != cert.record.form.maximize
        evidence = (
            "multipliers combine the constraints into a contradiction (a Farkas ray)"
            if is_infeasible
            else "from a feasible point, a direction stays feasible and keeps improving"
        )
        lead = f"It is {number(cert.lower)}: {evidence}. {_arithmetic(cert)}"
        return Section("Optimal value", lead)
    duals = "multipliers" if cert.record.form.rows.size else "subgradients"
    sources = (f"from {duals}, by weak duality", "reached by a feasible point")
    rows = [
        (text, level(cert, end, rounding), source if math.isfinite(end) else "no evidence")
        for text, end, rounding, source in zip(
            ("at least", "at most"),
            (cert.lower, cert.upper),
            (ROUND_FLOOR, ROUND_CEILING),
            sources[:: -1 if cert.record.form.maximize else 1],
            strict=True,
        )
    ]
    if has_point(cert):
        rows.append(("this point", level(cert, cert.objective), "recomputed from the data"))
        if cert.value_ok is False and cert.record.claim.value is not None:
            rows.append(("reported", level(cert, cert.record.claim.value), "does not match"))
        settings = f"tol={cert.tol:g}" + (f", atol={cert.atol:g}" if cert.atol else "")
        rows.append(("allowed error", number(cert.allowance, 2), settings))
    table = Table((Column(""), Column("", "number"), Column("")), tuple(rows))
    is_evident = math.isfinite(cert.lower) or math.isfinite(cert.upper)
    lead = _arithmetic(cert) if is_evident else ""
    return Section("Optimal value", lead, table, line=_number_line(cert))


def _arithmetic(cert: Assessment) -> str:
    if cert.proved:
        return "Proved for the data exactly as given."
    if cert.rounding > 0:
        return f"Checked in floating point, for data within {cert.rounding:.0e} of yours."
    return "Checked in floating point."


def _number_line(cert: Assessment) -> NumberLine | None:
    accepted = cert.lower - cert.allowance, cert.upper + cert.allowance
    values = (cert.lower, cert.upper, *accepted, cert.objective)
    start, width = min(values), max(values) - min(values)
    if cert.verdict is Verdict.VIOLATES_CONSTRAINTS:  # its objective may be right by chance
        return None
    if not (all(map(math.isfinite, values)) and 0 < width < math.inf):
        return None
    low, high, least, most, point = ((value - start) / width for value in values)
    return NumberLine((low, high), (least, most), point)


def _conditions(cert: Assessment) -> Section | None:
    if not has_point(cert):
        return None
    lead = {
        None: "At recovered multipliers.",
        True: "At the supplied multipliers, which are right.",
        False: "At the supplied multipliers, which do not certify an optimum.",
    }[cert.multipliers_ok]
    if not cert.record.form.rows.size:
        lead = "There are no constraints, and so no multipliers."
    is_open = wording.tone(cert) == "open"
    lead = f"{lead} {_ranking(cert.conditions)}".strip()
    return Section("Conditions", lead, _condition_table(cert.conditions, is_open))


def _ranking(conditions: Residuals) -> str:
    """Explains a residual that is not its own first entry."""
    is_puzzling = any(
        not found.ok and found.worst and abs(found.worst[0].value) < found.residual
        for key, found in conditions.items()
        if key != "duality_gap"
    )
    return "The worst entries matter most, and need not be the largest." * is_puzzling


def _condition_table(conditions: Residuals, gap_is_open: bool = False) -> Table:
    def row(key: str, found: Condition) -> tuple[str, ...]:
        is_gap = key == "duality_gap"
        is_open = math.isnan(found.residual) or (is_gap and gap_is_open)
        mark = "holds" if found.ok else "not shown" if is_open else "FAILS"
        # The gap's entries have a section of their own; those of a condition that holds are noise.
        shown = () if is_gap else found.worst[: 1 if found.ok else None]
        if key == "complementary_slackness":  # its entries alone are all in the same units
            shown = tuple(e for e in shown if not abs(e.value) < _NEGLIGIBLE * found.residual)
        worst = ", ".join(
            name(entry.name) + ("" if found.ok else f": {number(entry.value)}") for entry in shown
        )
        return key.replace("_", " "), mark, number(found.residual), worst

    columns = (
        Column("condition"),
        Column("result", "mark"),
        Column("residual", "number"),
        Column("worst entries", "name"),
    )
    return Table(columns, tuple(row(key, found) for key, found in conditions.items()))


def _gap(cert: Assessment) -> Section | None:
    entries = [entry for entry in cert.gap_sources if math.isfinite(entry.value)]
    # An optimal point's gap is within the tolerance, and mostly rounding: it needs no explaining.
    if not math.isfinite(cert.gap) or cert.verdict is Verdict.OPTIMAL:
        return None
    largest = max([abs(cert.gap), *(abs(entry.value) for entry in entries)])
    entries = [entry for entry in entries if abs(entry.value) > _NEGLIGIBLE * largest]
    if not entries:
        return None
    table = Table(
        (Column("term or constraint", "name"), Column("contribution", "number")),
        tuple((name(entry.name), number(entry.value)) for entry in entries),
        tuple(abs(entry.value) / largest for entry in entries),
    )
    lead = f"The least gap that was checked is {number(cert.gap)}."
    return Section("Where the gap comes from", lead, table)


def _constraints(cert: Assessment) -> Section | None:
    found = constraints.select(cert)
    if not found.total:
        return None
    violated = f"{found.violated:,} violated and " if found.violated else ""
    lead = f"{violated}{found.active:,} active of {found.total:,}"
    if len(found.rows) < found.total:
        lead += f"; the {len(found.rows)} that matter most are shown"
    columns = (
        Column("constraint", "name"),
        Column("state", "mark"),
        Column("slack", "number"),
        Column("price", "number"),
    )
    rows = tuple(
        (
            name(row.name),
            row.state.upper() if row.state == "violated" else row.state,
            number(row.slack),
            constraints.price_text(row),
        )
        for row in found.rows
    )
    if all(math.isnan(row.price) for row in found.rows):
        table = Table(columns[:-1], tuple(row[:-1] for row in rows))
        return Section("Constraints", f"{lead}.{_legend(cert)}", table)
    lead += f". {constraints.price_legend(cert, found)}"
    if cert.verdict in (Verdict.SUBOPTIMAL, Verdict.VIOLATES_CONSTRAINTS):
        lead += " The slacks are this point's, and the prices those of the best multipliers found."
    return Section("Constraints", lead + _legend(cert), Table(columns, rows))


def _legend(cert: Assessment) -> str:
    """How to find a culprit among many constraints that the user did not name."""
    stated = [each for each in cert.record.form.constraints if each.source == "user"]
    if cert or len(stated) <= _FEW:
        return ""
    counts: Counter[str] = Counter()
    for each in stated:
        letter = "h" if each.kind == "equality" else "g"
        counts[letter] += 1
        if each.name != f"{letter}{counts[letter]}":
            return ""
    return " g1, g2, ... are your inequalities and h1, h2, ... your equations, in the order given."


def _findings(cert: Assessment, leading: Finding | None) -> Section | None:
    """Those that do not stand beside the verdict."""
    remarks, others = [], [finding for finding in cert.findings if finding is not leading]
    for finding in others[: constraints.SHOWN]:
        is_cause = finding.kind not in REMARKS and not cert
        is_cause &= finding.kind != "wrong_value" or cert.verdict is Verdict.OPTIMAL
        remarks.append(Remark("Cause" if is_cause else "Note", prose(finding.message)))
        if finding.remedy:
            remarks.append(Remark("Remedy", prose(finding.remedy)))
    if len(others) > constraints.SHOWN:
        remarks.append(Remark("More", f"The certificate has {len(cert.findings):,} findings."))
    if cert.better is not None:
        quality = "An optimal" if cert.better.status == "optimal" else "A feasible"
        remarks.append(Remark("Found", f"{quality} point is in the certificate, as .better."))
    return Section("Notes", remarks=tuple(remarks)) if remarks else None
