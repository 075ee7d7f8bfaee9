"""Cuts time series into cases."""
