"""Cuts recordings into cases."""
