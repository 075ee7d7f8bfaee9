"""Members of fixed features: their kernel, and their pruning to a budget."""
