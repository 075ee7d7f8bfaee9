"""The compiled code that fits a program's weights and scores it."""
