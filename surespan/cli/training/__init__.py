"""The commands that train models, and keep their versions."""
