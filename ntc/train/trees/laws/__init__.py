"""Fits a tree to a regression in float64 and without a ridge, as one fits a law."""
