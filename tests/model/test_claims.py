"""Values given by the names of single entries."""

import pytest
from file_samples import LP, saved_fixture  # noqa: F401

import kktlab


@pytest.fixture
def problem(saved):
    return kktlab.read(saved("a.mps", LP))


@pytest.mark.parametrize("values", [{"x": 3, "y": 1, "w": 0}, {"x": [3, 1, 0]}])
def test_a_column_may_share_the_name_of_the_whole_vector(problem, values):
    assert kktlab.verify(problem, values).ok


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"x": 3, "yy": 1, "w": 0}, r"no variable named yy. The problem has: y\."),
        ({"x": 3, "y": 1, "tables": 0}, r"The problem has: x, y, w\."),
        ({"x": 3, "y": 1}, "no value for the variable w"),
        ({"x": [3, 1, 0], "y": 1}, "gives the variable y twice"),
    ],
)
def test_a_wrong_name_is_told_from_the_columns(problem, values, message):
    with pytest.raises(kktlab.InputError, match=message):
        kktlab.verify(problem, values)


@pytest.mark.parametrize(("price", "is_right"), [(1, True), (2, False)])
def test_multipliers_may_be_given_for_some_rows(problem, price, is_right):
    solution = kktlab.Solution({"x": [3, 1, 0]}, {"cap": price})
    assert kktlab.verify(problem, solution).multipliers_ok is is_right
