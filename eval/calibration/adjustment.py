import sys

from surespan.calibration import adjustment

sys.modules[__name__] = adjustment
