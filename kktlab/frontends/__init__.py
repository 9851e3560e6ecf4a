"""Each module turns one kind of input into a `Statement`, and loads its library on use."""
