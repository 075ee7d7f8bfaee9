"""Finds the derivation of a given architecture."""
