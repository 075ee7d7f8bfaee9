"""What the strategy `grow` does with one model of the front."""
