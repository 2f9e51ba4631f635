import sys

from surespan.calibration import sample

sys.modules[__name__] = sample
