import sys

from surespan.calibration import recall

sys.modules[__name__] = recall
