"""Gives each column of a table its role, and reads it in that role."""
