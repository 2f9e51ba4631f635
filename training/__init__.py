"""Losses, augmenters and the trainer."""
