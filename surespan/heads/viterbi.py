"""The best sequence of tags that a scheme allows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Constraints:
    """Which tags may open `[tags]`, follow `[previous, next]` and close `[tags]` a sentence."""

    first: NDArray[np.bool_]
    follows: NDArray[np.bool_]
    last: NDArray[np.bool_]

    def allow(self, path: NDArray[np.intp]) -> bool:
        ends = self.first[path[0]] and self.last[path[-1]]
        return bool(ends and self.follows[path[:-1], path[1:]].all())


def viterbi(logits: NDArray[np.float32], constraints: Constraints) -> NDArray[np.intp]:
    """The allowed path `[words]` with the highest sum of `logits` `[words, tags]`.

    Softmax shifts all of a word's logits alike and a temperature scales them all alike, so this is
    the most probable path at every temperature.
    """
    path: NDArray[np.intp] = logits.argmax(axis=1)
    if constraints.allow(path):
        return path

    step = np.where(constraints.follows, 0.0, -np.inf)
    best = np.where(constraints.first, logits[0].astype(np.float64), -np.inf)
    came_from = np.zeros(logits.shape, dtype=np.intp)
    for word in range(1, len(logits)):
        candidates = best[:, None] + step
        came_from[word] = candidates.argmax(axis=0)
        best = candidates.max(axis=0) + logits[word]

    path[-1] = np.where(constraints.last, best, -np.inf).argmax()
    for word in range(len(logits) - 1, 0, -1):
        path[word - 1] = came_from[word, path[word]]
    return path
