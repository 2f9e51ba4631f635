"""Metrics, fitting calibration, reports and benchmarks. Only the peers need PyTorch."""
