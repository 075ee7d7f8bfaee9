"""Files to cases: read, type the columns, cut into cases, and split."""
