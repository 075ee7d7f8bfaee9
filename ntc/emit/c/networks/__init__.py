"""A network in C: its stages, the loops of each operator, and the arrays that they read."""
