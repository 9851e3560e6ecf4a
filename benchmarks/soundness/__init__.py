"""A seeded campaign that tries to make kktlab give a false verdict. See `__main__`."""
