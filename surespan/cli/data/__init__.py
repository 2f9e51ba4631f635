"""The commands that audit and write corpora."""
