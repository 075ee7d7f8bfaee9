"""What would make a score lie: running numbers, subjects, copies and rows seen in training."""
