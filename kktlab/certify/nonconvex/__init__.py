"""What can be checked without convexity, in the order to read it:

- `duality`: multipliers that make the Lagrangian convex still bound the optimal value.
- `expansion`: the problem's values and derivatives over a box, as intervals.
- `equations`: a point that meets nonlinear equations exists in a tiny box, by Krawczyk's test.
- `stationary`: the KKT point beside a given point, and which constraints are active there.
- `second_order`: whether that is a local minimum, by the curvature on the critical cone.
- `kinks`: what can be said of that where there is no curvature.
- `qualifications`: whether LICQ, MFCQ and Slater's condition hold.
"""
