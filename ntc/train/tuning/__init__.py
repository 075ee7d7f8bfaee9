"""Fine-tuning, which goes on from a stored model's weights."""
