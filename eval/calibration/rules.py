import sys

from surespan.calibration import rules

sys.modules[__name__] = rules
