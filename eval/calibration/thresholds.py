import sys

from surespan.calibration import thresholds

sys.modules[__name__] = thresholds
