"""Bounds and rays, checked in floating point."""
