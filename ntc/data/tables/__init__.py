"""Types a table's columns, and makes cases of its rows."""
