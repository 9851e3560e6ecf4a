"""Repairs that need only products, projections and eigenvalues, as first-order solvers do.

Both sides work alike. Meet the equations; then move toward a strictly feasible point, just far
enough for the convex constraints to hold. That loses about as much as the claim was wrong by.
"""
