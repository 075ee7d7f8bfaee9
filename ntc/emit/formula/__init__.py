"""The formula and LaTeX back ends."""
