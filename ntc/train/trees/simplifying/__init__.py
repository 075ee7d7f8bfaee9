"""Shortens a fitted tree, step by step, for as long as that shortens its description."""
