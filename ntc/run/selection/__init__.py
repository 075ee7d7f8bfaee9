"""What follows the search: choosing the models, and their final training."""
