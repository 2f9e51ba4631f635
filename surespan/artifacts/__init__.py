"""Runs and bundles: finding them, describing them, checking them and writing them."""
