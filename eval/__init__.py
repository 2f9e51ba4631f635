"""Metrics, fitting calibration, and parity. Nothing here needs PyTorch."""
