"""Fits a tree as sums of products of powers, rounds its weights, and measures its description."""
