"""Strategies behind ask and tell, the Bayesian networks that they learn, and the workers."""
