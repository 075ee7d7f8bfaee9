"""Turns a tree into a program, and runs that on blocks of rows."""
