"""The steps from raw values to a graph's input."""
