from surespan.calibration.labels import fit_labels as fit_calibration

__all__ = ["fit_calibration"]
