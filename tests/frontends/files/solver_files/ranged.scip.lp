\ SCIP STATISTICS
\   Problem name     : t
\   Variables        : 7 (0 binary, 0 integer, 0 implicit integer, 7 continuous)
\   Constraints      : 5
Minimize
 Obj: -3 x -2 y +1 z +4 w -5 u +7 v +9 k +10
Subject to
 r1: +1 x +1 y +1 w +1 u +1 k <= +14
 r2_lhs: +1 x -1 z >= -2
 r2_rhs: +1 x -1 z <= +3
 r3_lhs: +1 y +2 z >= +6
 r3_rhs: +1 y +2 z <= +9
 r4_lhs: +1 x -1 w >= -1
 r4_rhs: +1 x -1 w <= +1
 r5_lhs: +1 y +1 z +1 v >= +14
 r5_rhs: +1 y +1 z +1 v <= +20
Bounds
 0 <= x <= 5
 z free
 -3 <= w
 0 <= u <= 2
 v free
End
