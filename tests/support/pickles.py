"""A harmless pickle that shows whether it was run."""

from pathlib import Path


class Planted:
    """Makes the file `marker` if it is ever unpickled."""

    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)
