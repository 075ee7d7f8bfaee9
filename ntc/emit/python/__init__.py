"""Writing Python source, and the numpy back end."""
