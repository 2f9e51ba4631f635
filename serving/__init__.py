"""The HTTP service, on BentoML."""
