"""What earlier releases stored, brought up to today's format."""
