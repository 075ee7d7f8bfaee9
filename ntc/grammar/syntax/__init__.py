"""Text to parse trees, and a grammar back to text."""
