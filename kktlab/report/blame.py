"""The sections that name what is behind a refusal, a conflict or an unbounded objective."""

from __future__ import annotations

from typing import NamedTuple

from kktlab.explain.assessment import Assessment
from kktlab.explain.blame import LISTED, Change, families
from kktlab.report.document import Column, Section, Table
from kktlab.report.wording import name, number, told_apart

ON_PAGE = 10_000  # values of the better point, which make a page of about a megabyte
RARE = 4  # a family this small has each of its members named


class Earner(NamedTuple):
    """A variable along the ray, or a family of `size` with the change of the `largest`."""

    name: str
    size: int
    largest: str
    change: float
    earns: float
    is_variable: bool


def _rest(total: int, where: str) -> str:
    return f" Of {total:,}, the first {LISTED} are shown; see {where}." if total > LISTED else ""


def differences(cert: Assessment) -> Section | None:
    if not cert.differences:
        return None
    headings = ("this point", "better point", "cost")
    columns = (Column("variable", "name"), *(Column(heading, "number") for heading in headings))
    rows = tuple(
        (name(each.name), *told_apart(each.claimed, each.better), number(each.cost))
        for each in cert.differences
    )
    lead = "A cost is what the better point's objective would lose by that difference alone."
    return Section("Largest differences", lead, Table(columns, rows))


def better_point(cert: Assessment) -> Section | None:
    if cert.better is None:
        return None
    values, total = cert.blame.better_values(ON_PAGE)
    lead = f"It is {cert.better.status}."
    if len(values) < total:
        lead += f" Of {total:,} values, {len(values):,} are shown, and zeros were left out first."
    rows = tuple((name(key), repr(value).removesuffix(".0")) for key, value in values)
    table = Table((Column("variable", "name"), Column("value", "number")), rows)
    return Section("Values of the better point", lead, table)


def amount(cert: Assessment, change: Change) -> str:
    """With all its digits, since it was checked as it is."""
    if cert.record.form.logarithmic:
        return f"a factor of {number(max(change.amount, 1 / change.amount), 9)}"
    return repr(abs(change.amount)).removesuffix(".0")


def loosening(cert: Assessment) -> Section | None:
    found = cert.blame.quick_loosening(cert.spare_time)
    if found is None:
        return None
    signs = "+", "-"
    rows = tuple(
        (
            name(each.name),
            each.limit or "violation allowed",
            signs[each.amount < cert.record.form.logarithmic] + amount(cert, each),
            "this" if each.in_conflict else "another" if found.other_conflicts else "",
        )
        for each in found.changes[:LISTED]
    )
    columns = (
        Column("constraint", "name"),
        Column(""),
        Column("change", "number"),
        Column("conflict"),
    )
    width = 4 if found.other_conflicts else 3
    lead = "With these changes, in the constraints' own units, a checked point is feasible."
    lead += " No smaller total would do." * found.is_least
    lead += _rest(len(found.changes), "cert.loosening()")
    table = Table(columns[:width], tuple(row[:width] for row in rows))
    return Section("Least loosening" if found.is_least else "A loosening", lead, table)


def conflict(cert: Assessment, legend: str) -> Section | None:
    if not cert.conflict:
        return None
    count, lines = len(cert.conflict), [*map(name, cert.conflict[:LISTED])]
    lead = f"These {count:,} constraints cannot all hold." if count > 1 else "This cannot hold."
    if count > LISTED:
        lines = []
        for stem, own in families(cert.conflict).items():
            whole = f"{name(stem)} ({len(own):,} entries, such as {name(own[0])})"
            lines += map(name, own) if len(own) <= RARE else [whole]
        lead += " The rare ones come first. All are in the certificate, as .conflict."
    rows = [(line,) for line in lines[: 2 * LISTED]] + [("...",)] * (len(lines) > 2 * LISTED)
    return Section("Conflict", lead + legend, Table((Column("", "name"),), tuple(rows)))


def earners(cert: Assessment) -> list[Earner]:
    """The one that earns most comes first."""
    growth = {each.name: each for each in cert.blame.growth}
    groups = families(growth) if len(growth) > LISTED else {key: [key] for key in growth}
    found = []
    for stem, own in groups.items():
        largest = max(own, key=lambda key: abs(growth[key].change))
        earns = sum(growth[key].earns for key in own)
        title = stem if own[1:] else largest
        top = growth[largest]
        found.append(Earner(title, len(own), largest, top.change, earns, top.is_variable))
    return sorted(found, key=lambda each: (each.earns <= 0, -abs(each.earns)))


def ray(cert: Assessment) -> Section | None:
    if cert.ray is None:
        return None
    found = earners(cert)
    rows = tuple(
        (
            name(each.name) + f" ({each.size:,} entries)" * (each.size > 1),
            number(each.change, 6),
            number(each.earns, 6),
        )
        for each in found[:LISTED]
    )
    columns = (
        Column("variable or term", "name"),
        Column("change", "number"),
        Column("earns", "number"),
    )
    total = number(sum(each.earns for each in found), 6)
    lead = f"Each such step keeps a feasible point feasible, and earns {total} in all."
    lead += " A family shows its largest change." * any(each.size > 1 for each in found)
    lead += " Changes and earnings are in logarithms." * cert.record.form.logarithmic
    return Section("What grows", lead + _rest(len(found), "cert.ray"), Table(columns, rows))
