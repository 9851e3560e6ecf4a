"""The optimisers that kktlab brings, for problems whose structure makes them much faster."""
