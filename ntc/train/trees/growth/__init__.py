"""Fits the trees of a forest one at a time, and says which terms to add and to remove."""
