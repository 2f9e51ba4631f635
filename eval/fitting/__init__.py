"""The parts of a calibration: temperature, span calibrator, choice of method, thresholds."""
