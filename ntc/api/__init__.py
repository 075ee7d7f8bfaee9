"""The Python interface. `import ntc` offers its names."""
