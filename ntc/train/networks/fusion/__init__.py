"""Rewrites that make a network train faster on the CPU, and their kernels."""
