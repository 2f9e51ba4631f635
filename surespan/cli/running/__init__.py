"""The commands that run a model on new text."""
