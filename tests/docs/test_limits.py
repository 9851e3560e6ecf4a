"""The page of limits gives the values that the code has."""

from importlib import import_module
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
# Words of a row, and the constant that it states, in the unit that the row uses.
ROWS = [
    ("function values", "model.builder.MAX_WIDTH", 1),
    ("after decompression", "frontends.files.text.MAX_BYTES", 2**20),
    ("after decompression", "frontends.files.text.MAX_LINES", 1),
    ("a file declares", "frontends.files.text.MAX_ENTRIES", 1),
    ("number in a file", "frontends.files.text.MAX_DIGITS", 1),
    ("A certificate file", "storage.container.MAX_BYTES", 2**30),
    ("A certificate file", "storage.values.MAX_COUNT", 1),
    ("expression for `derive`", "symbolic.reading.MAX_DEPTH", 1),
    ("sympy sum", "frontends.sympy.scalars.MAX_ENTRIES", 1),
    ("determinant", "frontends.sympy.scalars.MAX_INVERSE_ORDER", 1),
    ("scipy as a solver", "solvers.scipy.MAX_DENSE_ORDER", 1),
    ("kernel machine", "model.affine.kernels.MAX_WHOLE", 1),
    ("derivation from numbers", "symbolic.lifting.MAX_BLOCKS", 1),
    ("by cases", "symbolic.cases.MAX_VARIABLES", 1),
    ("by cases", "symbolic.cases.MAX_INEQUALITIES", 1),
    ("contour plot", "plots.field.MAX_ROWS", 1),
    ("Linked variables", "frontends.sympy.grouping.MAX_HESSIAN_ORDER", 1),
    ("to be semidefinite", "certify.exact.spectra.MAX_ORDER", 1),
    ("already refuted", "search.floating.plan.CHEAP", 1),
    ("verify_estimator", "api.calls.DEFAULT_TIME_LIMIT", 1),
    ("kktlab compare", "cli.arguments._COMPARE_SECONDS", 1),
]


@pytest.mark.parametrize(("words", "constant", "unit"), ROWS)
def test_a_limit_is_stated_as_it_is(words, constant, unit):
    module, _, name = f"kktlab.{constant}".rpartition(".")
    (row,) = (line for line in PAGE.splitlines() if words in line)
    assert f" {getattr(import_module(module), name) / unit:,.0f} " in row
