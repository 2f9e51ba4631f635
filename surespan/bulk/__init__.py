"""Extraction from files of any size: rows in, chunks through a model, rows out."""
