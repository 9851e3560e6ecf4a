"""One program, written to a file with every digit and read back by kktlab."""

import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np

import kktlab

from .frontends import Stated
from .truth import pick

MPS_INFINITY = 1e20


def _line(*fields):
    return " ".join(str(Decimal(f)) if isinstance(f, float) else str(f) for f in fields)


def _read(name, lines):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text("\n".join(lines) + "\n")
        return kktlab.read(path)


def mps(rng, p):
    limits = np.r_[p.b_ub, p.b_eq]
    sizes = np.abs(np.r_[limits, p.lb, p.ub, p.f.const])
    if ((sizes >= MPS_INFINITY) & np.isfinite(sizes)).any():
        return None
    sense, A = pick(rng, [1.0, -1.0]), np.vstack([p.A_ub, p.A_eq])
    lines = ["NAME planted", "OBJSENSE", " MIN" if sense > 0 else " MAX", "ROWS", " N cost"]
    lines += [f" {'L' if i < len(p.b_ub) else 'E'} r{i}" for i in range(len(A))] + ["COLUMNS"]
    for j in range(p.n):
        lines.append(_line("", f"c{j}", "cost", sense * p.f.c[j]))
        lines += [_line("", f"c{j}", f"r{i}", A[i, j]) for i in np.flatnonzero(A[:, j])]
    lines += ["RHS", _line("", "rhs", "cost", -sense * p.f.const)]
    lines += [_line("", "rhs", f"r{i}", limit) for i, limit in enumerate(limits)] + ["BOUNDS"]
    for j, (low, high) in enumerate(zip(p.lb, p.ub, strict=True)):
        lines.append(f" MI set c{j}" if low == -np.inf else _line(" LO set", f"c{j}", low))
        lines += [] if high == np.inf else [_line(" UP set", f"c{j}", high)]
    if p.f.P is not None:
        entries = np.argwhere(np.tril(p.f.P))
        lines += [
            "QUADOBJ",
            *(_line("", f"c{i}", f"c{j}", sense * p.f.P[i, j]) for i, j in entries),
        ]

    def dual(given):
        named = {"rows": np.r_[given["A_ub"], given["A_eq"]], "bounds": given["ub"] - given["lb"]}
        return {name: values for name, values in named.items() if len(values)}

    return Stated(_read("planted.mps", [*lines, "ENDATA"]), dual=dual, sense=sense)


def _conic(g):
    """The cone that says `g <= 0`, and its entries as rows of `[A b]`; None if they would round."""
    (piece,) = g.pieces
    level, u = -np.r_[g.c, g.const], np.column_stack([piece.A, piece.b])
    if np.frexp(piece.weight)[0] != 0.5:
        return None
    u, one = u * piece.weight, np.eye(len(level))[-1] * piece.weight
    if piece.atom.name == "norm2":
        return "Q", np.vstack([level, u])
    if piece.atom.name == "one exp":
        return "EXP", np.vstack([level, one, u[0]])
    sums = (level, -2 * u[0]), (-u[1], -u[2]), (level, -2 * u[3])
    is_exact = all(((a + b) - a == b).all() and ((a + b) - b == a).all() for a, b in sums)
    return ("PSD", np.array([a + b for a, b in sums])) if is_exact else None


TRIANGLE = (0, 0), (1, 0), (1, 1)


def cbf(rng, p):
    cones = [_conic(g) for g in p.curved]
    if any(cone is None for cone in cones):
        return None
    A, b = p.inequalities()
    blocks = [rows for kind, rows in cones if kind == "PSD"]
    cones = [("L-", np.column_stack([A, -b])), *(cone for cone in cones if cone[0] != "PSD")]
    rows = np.vstack([rows for _, rows in cones])
    cones = [f"{kind} {len(rows)}" for kind, rows in cones if len(rows)]
    lines = ["VER", "3", "OBJSENSE", "MIN", "VAR", f"{p.n} 1", f"F {p.n}"]
    lines += ["PSDCON", str(len(blocks)), *["2"] * len(blocks)] if blocks else []
    lines += ["CON", f"{len(rows)} {len(cones)}", *cones] if cones else []
    entries = [
        (k, *ij, row) for k, B in enumerate(blocks) for ij, row in zip(TRIANGLE, B, strict=True)
    ]
    sections = {
        "OBJACOORD": list(enumerate(p.f.c)),
        "ACOORD": [(i, j, v) for (i, j), v in np.ndenumerate(rows[:, :-1])],
        "BCOORD": list(enumerate(rows[:, -1])),
        "HCOORD": [(k, m, i, j, row[m]) for k, i, j, row in entries for m in range(p.n)],
        "DCOORD": [(k, i, j, row[-1]) for k, i, j, row in entries],
    }
    for name, listed in sections.items():
        listed = [_line(*entry) for entry in listed if entry[-1]]
        lines += [name, str(len(listed)), *listed] if listed else []
    return Stated(_read("planted.cbf", [*lines, "OBJBCOORD", _line(float(p.f.const))]))


def sdpa(rng, p):
    cones = [_conic(g) for g in p.curved]
    if any(cone is None for cone in cones):
        return None
    A, b = p.inequalities()
    blocks = [(2, TRIANGLE, rows) for _, rows in cones]
    if len(b):
        blocks.append((-len(b), [(i, i) for i in range(len(b))], np.column_stack([-A, b])))
    lines = [str(p.n), str(len(blocks)), _line(*(block[0] for block in blocks)), _line(*p.f.c)]
    for k, (_, places, rows) in enumerate(blocks, start=1):
        for (i, j), row in zip(places, rows, strict=True):
            values = enumerate(np.r_[-row[-1], row[:-1]])
            lines += [_line(m, k, j + 1, i + 1, value) for m, value in values if value or m == p.n]
    return Stated(_read("planted.dat-s", lines))
