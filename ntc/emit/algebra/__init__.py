"""A small algebra of formulas whose numbers may be weights. It loads no SymPy."""
