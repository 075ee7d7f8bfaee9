"""Compiles a grammar to closures that draw decisions and build a graph in one pass."""
