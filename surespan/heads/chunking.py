"""Reading entities off a path of tag ids, as `tags.chunks` does off tags."""

from collections.abc import Callable, Sequence

import numpy as np

from surespan.tags import Tag, continues
from surespan.text.batch import Indices, Mask, marked


def tag_pairs(tags: Sequence[Tag], test: Callable[[Tag, Tag], bool]) -> Mask:
    """Apply a test to every tag and every tag after it, and return `[previous, next]`."""
    passed = np.zeros((len(tags), len(tags)), dtype=np.bool_)
    for row, previous in enumerate(tags):
        passed[row] = [test(previous, tag) for tag in tags]
    return passed


class Chunker:
    """Finds the entities in paths over `tags`, which are in the order of the model's outputs."""

    def __init__(self, tags: Sequence[Tag]) -> None:
        self.is_entity = np.array([tag.role != "O" for tag in tags])
        self.continues = tag_pairs(tags, continues)

    def chunks(self, path: Indices, opens_cell: Mask) -> tuple[Indices, Indices]:
        """Return the first word and the last word + 1 of each entity.

        Args:
            path: `[words]`, each word's tag id.
            opens_cell: `[words]`, the words into which no entity goes on.
        """
        goes_on = np.zeros(len(path) + 1, dtype=np.bool_)
        goes_on[1:-1] = self.continues[path[:-1], path[1:]] & ~opens_cell[1:]
        inside = self.is_entity[path]
        return marked(inside & ~goes_on[:-1]), marked(inside & ~goes_on[1:]) + 1
