"""Measuring a bundle beside its peers, in process and over HTTP."""
