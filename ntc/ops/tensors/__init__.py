"""The built-in operators on vectors, signals and images."""
