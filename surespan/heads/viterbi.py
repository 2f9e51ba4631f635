"""The best sequence of tags that a scheme allows, for many sequences at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surespan.text.batch import marked


@dataclass(frozen=True)
class Constraints:
    """Which tags may open `[tags]`, follow `[previous, next]` and close `[tags]` a sentence."""

    first: NDArray[np.bool_]
    follows: NDArray[np.bool_]
    last: NDArray[np.bool_]


def viterbi(
    logits: NDArray[np.float32], opens: NDArray[np.bool_], constraints: Constraints
) -> NDArray[np.intp]:
    """Return the allowed path of tag ids `[words]` with the highest sum of logits.

    Softmax shifts all of a word's logits alike and a temperature scales them all alike, so this is
    the most probable path at every temperature.

    Args:
        logits: `[words, tags]`.
        opens: `[words]`, the words at which a new sequence begins.
        constraints: The scheme's.
    """
    path: NDArray[np.intp] = logits.argmax(axis=1)
    starts = marked(opens)
    stops = np.concatenate([starts[1:], [len(path)]])
    allowed = np.ones(len(path), dtype=np.bool_)
    allowed[1:] = constraints.follows[path[:-1], path[1:]]
    allowed[starts] = constraints.first[path[starts]] & constraints.last[path[stops - 1]]
    broken = ~np.logical_and.reduceat(allowed, starts)
    if broken.any():
        _search(path, logits, starts[broken], (stops - starts)[broken], constraints)
    return path


def _search(
    path: NDArray[np.intp],
    logits: NDArray[np.float32],
    starts: NDArray[np.intp],
    lengths: NDArray[np.intp],
    constraints: Constraints,
) -> None:
    """Replace some sequences of `path`. They step together, so the longest are put first."""
    order = np.argsort(-lengths)
    starts, lengths = starts[order], lengths[order]
    # For each step from 1, how many sequences have a word there.
    active = np.searchsorted(-lengths, -np.arange(1, lengths[0])).tolist()
    into = np.where(constraints.follows.T, 0.0, -np.inf)
    best = np.where(constraints.first, logits[starts].astype(np.float64), -np.inf)
    came_from = []
    for step, count in enumerate(active, start=1):
        scores = best[:count, None, :] + into
        came_from.append(scores.argmax(axis=2))
        best[:count] = scores.max(axis=2) + logits[starts[:count] + step]

    tags = np.where(constraints.last, best, -np.inf).argmax(axis=1)
    for step in range(len(active), 0, -1):
        count = active[step - 1]
        path[starts[:count] + step] = tags[:count]
        tags[:count] = came_from[step - 1][np.arange(count), tags[:count]]
    path[starts] = tags
