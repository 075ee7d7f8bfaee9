"""Parse trees to expressions with every name, kind and decision site known."""
