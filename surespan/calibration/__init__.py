"""Fitting a calibration. `surespan.confidence` applies it."""
