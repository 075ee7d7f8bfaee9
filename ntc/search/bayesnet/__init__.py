"""Learns a Bayesian network for each alternative of a grammar."""
