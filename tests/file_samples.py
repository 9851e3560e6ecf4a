"""Small problem and solution files whose answers are derived by hand."""

import pytest

# max 3x + y - w + 5 with x + y + w <= 4, x >= 1, x <= 3. The optimum is 15 at (3, 1, 0). The row
# "cap" is worth y's profit, 1; x's upper bound 3 - 1 = 2; and w's lower bound -1 - 1 = -2.
LP = """\
* A comment
NAME          small
OBJSENSE
    MAX
ROWS
 N  profit
 L  cap
 G  least
COLUMNS
    x         profit    3.0            cap       1.0
    x         least     1.0
    y         profit    1.0            cap       1.0
    w         profit    -1.0           cap       1.0
RHS
    rhs       cap       4.0            least     1.0
    rhs       profit    -5.0
BOUNDS
 UP bnd       x         3.0
ENDATA
"""

LP_FORMAT = """\
\\ A comment
Maximize
 profit: 3.0 x + y - w + 5
Subject To
 cap: x + y
   + w <= 4.0
 least: x >= 1.0
Bounds
 x <= 3.0
End
"""

# min x1 + 4 x2 with [[x1, 1], [1, x2]] PSD and x1 <= 10. As x1 x2 >= 1, the optimum is 4 at
# (2, 1/2), and the dual matrix is [[1, -2], [-2, 4]].
SDP = """\
"A comment
2 = mDIM
2 = nBLOCK
{2, -1}
1.0, 4.0
0 1 1 2 -1.0
0 2 1 1 -10.0
1 1 1 1 1.0
1 2 1 1 -1.0
2 1 2 2 1.0
"""

# min t with |(a, b)| <= t, a = 3, b = 4.
CONIC = """\
# A comment
VER
3

OBJSENSE
MIN

VAR
3 1
Q 3

CON
2 1
L= 2

OBJACOORD
1
0 1.0

ACOORD
2
0 1 1.0
1 2 1.0

BCOORD
2
0 -3.0
1 -4.0
"""

LP_SOLUTIONS = {
    "highs": """\
Model status
Optimal

# Primal solution values
Feasible
Objective 15
# Columns 3
x 3
y 1
w 0
# Rows 2
cap 4
least 3

# Dual solution values
Feasible
# Columns 3
x 2
y 0
w -2
# Rows 2
cap 1
least 0
""",
    "highs pretty": """\
Columns
    Index Status  Lower  Upper  Primal  Dual  Name
        0     UB      0      3       3     2  x
        1     BS      0    inf       1    -0  y
        2     LB      0    inf       0    -2  w
Rows
    Index Status  Lower  Upper  Primal  Dual  Name
        0     UB   -inf      4       4     1  cap
        1     BS      1    inf       3     0  least

Model status: Optimal

Objective value: 15
""",
    "gurobi json": """\
{"SolutionInfo": {"Status": 2, "ObjVal": 15},
 "Vars": [{"VarName": "x", "X": 3, "RC": 2}, {"VarName": "y", "X": 1, "RC": 0},
          {"VarName": "w", "X": 0, "RC": -2}],
 "Constrs": [{"ConstrName": "cap", "Pi": 1}, {"ConstrName": "least", "Pi": 0}]}
""",
    "cplex": """\
<?xml version = "1.0" encoding="UTF-8" standalone="yes"?>
<CPLEXSolution version="1.2">
 <header objectiveValue="15" solutionStatusValue="1" writeLevel="1"/>
 <linearConstraints>
  <constraint name="cap" dual="1"/>
  <constraint name="least" dual="0"/>
 </linearConstraints>
 <variables>
  <variable name="x" value="3" reducedCost="2"/>
  <variable name="y" value="1" reducedCost="0"/>
  <variable name="w" value="0" reducedCost="-2"/>
 </variables>
</CPLEXSolution>
""",
    "gurobi sol": "# Solution for model small\n# Objective value = 15\nx 3\ny 1\nw 0\n",
    "cbc": """\
Optimal - objective value 15.00000000
      0 cap                    4                       1
      1 least                  3                      -0
      0 x                      3                       2
      1 y                      1                       0
      2 w                      0                      -2
""",
    "scip": """\
solution status: optimal solution found
objective value:                   15
x                                   3 \t(obj:3)
y                                   1 \t(obj:1)
""",
    "table": "name,value\nx,3.0\ny,1.0\nw,0.0\n",
}

CSDP = """\
2.0 0.5
1 1 1 1 2.0
1 1 1 2 1.0
1 1 2 2 0.5
1 2 1 1 8.0
2 1 1 1 1.0
2 1 1 2 -2.0
2 1 2 2 4.0
"""


@pytest.fixture(name="saved")
def saved_fixture(tmp_path):
    """Writes text or bytes to a file of the given name, and returns its path."""

    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return save
