"""Members of fixed features, which are pruned to a budget."""
