"""Judging a model's confidence by a yes or no on a random sample of its entities."""
