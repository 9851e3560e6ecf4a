"""Affine maps `z -> A z + b`, whose matrices may be dense, sparse or known only by products."""

from kktlab.model.affine.maps import Affine
from kktlab.model.affine.pieces import SMALL
from kktlab.model.affine.stored import Block

__all__ = ["SMALL", "Affine", "Block"]
