"""Files to tables and recordings."""
