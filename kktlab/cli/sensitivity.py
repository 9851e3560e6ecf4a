"""`kktlab sensitivity`."""

from __future__ import annotations

import math
from argparse import Namespace

import pandas as pd

from kktlab.api.sensitivity import has_prices, of_certificate
from kktlab.cli.checking import checked
from kktlab.cli.exits import Exit, say
from kktlab.cli.output import as_csv, show, show_json, show_table, write
from kktlab.report import wording
from kktlab.report.constraints import PRICE
from kktlab.report.frames import Sensitivity


def sensitivity(options: Namespace) -> Exit:
    if (cert := checked(options)) is None:
        return Exit.UNDECIDED
    if not has_prices(cert):
        show(cert.to_json() if options.json else cert)
        say("Prices need an optimum, so there are none.")
        return Exit.UNDECIDED if cert.is_open else Exit.REFUTED
    is_given = options.solution or options.solver or options.problem.lower().endswith(".py")
    ranges = not options.no_ranges
    found = of_certificate(cert, options.name, ranges, options.time_limit, any_point=not is_given)
    if options.csv:
        write(options.csv, _as_csv(found))
    frames = {"constraints": found.constraints, "variables": found.variables}
    if options.json:
        tables = {
            key: frame.reset_index(names="name").to_dict("records") for key, frame in frames.items()
        }
        show_json(tables | {"reasons": found.reasons, "notes": found.notes})
    else:
        for frame in (frame for frame in frames.values() if len(frame)):
            rows = (
                [name, *(wording.number(v, 9) for v in row)] for name, *row in frame.itertuples()
            )
            show_table([frame.index.name, *frame.columns], rows)
            show("")
        show("\n".join([f"A price is {PRICE}.", *found.remarks]))
    is_open = found.constraints[["price_low", "price_high"]].isna().any(axis=None)
    return Exit.UNDECIDED if is_open else Exit.OK


def _as_csv(found: Sensitivity) -> str:
    """One table for both. An infinite end is spelled out, since an empty cell stands for NaN."""
    table = pd.concat({frame.index.name: frame for frame in (found.constraints, found.variables)})
    rows = (
        [kind, name, *(str(v) if math.isinf(v) else v for v in row), found.reasons.get(name, "")]
        for (kind, name), *row in table.itertuples()
    )
    return as_csv(["kind", "name", *table.columns, "reason"], rows)
