"""Affine maps `z -> A z + b`, whose matrices may be dense, sparse or known only by products."""

from kktlab.model.affine.maps import SMALL, Affine, Block

__all__ = ["SMALL", "Affine", "Block"]
