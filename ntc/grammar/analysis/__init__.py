"""Checks that follow all derivations of a grammar at once."""
