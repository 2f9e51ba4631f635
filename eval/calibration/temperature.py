import sys

from surespan.calibration import temperature

sys.modules[__name__] = temperature
