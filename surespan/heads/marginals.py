"""The exact probability of a tag or of a span, over all the tag sequences that a scheme allows."""

import numpy as np
from numpy.typing import NDArray

from surespan.heads.viterbi import Constraints
from surespan.text.batch import Indices, Mask, marked

Probabilities = NDArray[np.float64]


class Marginals:
    """Forward-backward over many sequences at once.

    A sequence's probability is the product of its words' tag probabilities, over the sum of that
    product for all allowed sequences.

    Args:
        tags: `[words, tags]`, each word's own probabilities. That of O must be above 0.
        opens: `[words]`, the words at which a new sequence begins.
        constraints: The scheme's.
    """

    def __init__(self, tags: Probabilities, opens: Mask, constraints: Constraints) -> None:
        self._constraints, self._opens = constraints, opens
        self._closes = np.append(opens[1:], True)
        starts = marked(opens)
        lengths = marked(self._closes) + 1 - starts
        order = np.argsort(-lengths)
        starts, lengths = starts[order], lengths[order]
        # For each step, the words that the sequences have there.
        counts = np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()
        steps = [starts[:count] + step for step, count in enumerate(counts)]

        # Each word is scaled so that its forward values sum to 1, and nothing underflows.
        self._scaled = np.where(self._closes[:, None], tags * constraints.last, tags)
        self._forward = np.empty_like(tags)
        for step, words in enumerate(steps):
            reach = self._reach(words, constraints.follows) if step else constraints.first
            unscaled = reach * self._scaled[words]
            total = unscaled.sum(axis=1, keepdims=True)
            self._forward[words] = unscaled / total
            self._scaled[words] /= total
        self._backward = np.ones_like(tags)
        for words in reversed(steps[1:]):
            self._backward[words - 1] = self._rest(words, constraints.follows)

    def of_tags(self) -> Probabilities:
        """Return the probability of each tag at each word, `[words, tags]`."""
        return self._forward * self._backward

    def of_spans(
        self, label_tags: Mask, continues: Mask, lowest: float
    ) -> tuple[Indices, Indices, Probabilities]:
        """Return the first word, last word + 1 and probability of one label's likely spans.

        At most 1 / `lowest` spans can cover a word, so the time is linear.

        Args:
            label_tags: `[tags]`, the label's tags.
            continues: `[previous, next]`, the pairs of tags that stay in one entity.
            lowest: The least probability of a span that is returned.
        """
        follows = self._constraints.follows
        first = marked((self.of_tags() * label_tags).sum(axis=1) >= lowest)
        begins = self._reach(first, follows & ~continues)
        begins[self._opens[first]] = self._constraints.first
        word, paths = first, begins * label_tags * self._scaled[first]
        found = [(first[:0], first[:0], np.zeros(0))]
        while len(word):
            goes_on = ~self._closes[word]
            ends = np.ones_like(paths)
            ends[goes_on] = self._rest(word[goes_on] + 1, follows & ~continues)
            found.append((first, word + 1, (paths * ends).sum(axis=1)))
            goes_on &= (paths * self._backward[word]).sum(axis=1) >= lowest
            first, word = first[goes_on], word[goes_on] + 1
            paths = _through(paths[goes_on], (follows & continues).T) * self._scaled[word]
        first, stop, probability = map(np.concatenate, zip(*found, strict=True))
        kept = probability >= lowest
        return first[kept], stop[kept], probability[kept]

    def _reach(self, words: Indices, pairs: Mask) -> Probabilities:
        """The weight of all that comes before each tag of some words."""
        return _through(self._forward[words - 1], pairs.T)

    def _rest(self, words: Indices, pairs: Mask) -> Probabilities:
        """The weight of all from some words on, for each tag of the word before."""
        return _through(self._scaled[words] * self._backward[words], pairs)


def _through(weights: Probabilities, pairs: Mask) -> Probabilities:
    """`weights @ pairs.T`, whose rounding would depend on the size of the batch."""
    return np.asarray(np.multiply(weights[:, None, :], pairs, order="C").sum(axis=2))
