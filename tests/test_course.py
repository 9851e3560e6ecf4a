"""The lessons' marks test the task: a solution with a typical slip in it is marked wrong."""

import json
from pathlib import Path

import pytest

SOLUTIONS = Path(__file__).parent.parent / "notebooks" / "solutions"


@pytest.mark.parametrize(
    ("lesson", "right", "slip"),
    [
        (4, "alpha <= C, ", ""),
        (4, ", y @ alpha == 0", ""),
        (5, "r = 1 / 5000", "r = 0"),
        (6, "StandardScaler", "Normalizer"),
        (6, "StandardScaler", "Binarizer"),
        (6, "mu = -2 /", "mu = -1 /"),
        (7, "c.min() - 1", "c.min()"),
        (8, '{x: 1, y: 0},\n    {"disc": 0.3}', '{x: 4, y: 0},\n    {"disc": 0}'),
        (8, "2 * np.cos(np.pi / 5)", "2"),
        (9, "rolls = 5,", "rolls = 4,"),
        (9, "rolls = 5,", "rolls = 6,"),
        (9, "bags = 15", "bags = 14"),
        (9, "bags = 15", "bags = 16"),
    ],
)
def test_a_slip_is_marked_wrong(lesson, right, slip):
    (path,) = SOLUTIONS.glob(f"0{lesson}_*.ipynb")
    cells = [cell for cell in json.loads(path.read_text())["cells"] if cell["cell_type"] == "code"]
    setup = ["".join(cell["source"]) for cell in cells if not cell["metadata"]]
    (exercise,) = (
        text for cell in cells if cell["metadata"] and right in (text := "".join(cell["source"]))
    )
    source = "\n".join([*setup, exercise.replace("\nmark", "\nfound = mark")])
    names = {}
    exec(source.replace(right, slip), names)
    assert names["found"].outcome == "wrong"
