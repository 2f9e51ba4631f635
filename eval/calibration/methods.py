import sys

from surespan.calibration import methods

sys.modules[__name__] = methods
