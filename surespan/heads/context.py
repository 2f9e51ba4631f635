"""Letting the mentions of one name inform each other, before a tagger decodes them.

The model sees one sentence at a time. Here each mention's logits move towards the labels that the
same words get elsewhere in the text. Stored models refer to this as `mentions/1`.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from surespan.confidence.features import log_softmax
from surespan.heads.chunking import Chunker
from surespan.tags import OUTSIDE, is_person, read_model_tags
from surespan.text.batch import Indices, WordBatch, WordTests, marked, ranges

# These were chosen on the dev sets of CoNLL-2003 and EWT. The temperature is the rule's own, so
# that no calibration changes which entities are found.
_TEMPERATURE = 1.5
_WEIGHT = 2.0
# Added to each label's mean probability, so that other mentions cannot rule a label out.
_FLOOR = 0.02
# "Jordan" after "Charlotte Jordan" is the person, however well the model knows the country. Other
# names are seldom shortened so: "England" after "Bank of England" is no bank.
_SHORTENED = 6.0

_AS_SPELT = WordTests(lambda word: word[0].isupper(), lambda word: word.lower() == "in")


class MentionContext:
    """Adjusts the logits of a model whose outputs are `names`, in time linear in the text.

    A mention is an entity by the model's own best tags, or a capitalised word that might be one.
    """

    def __init__(self, names: Sequence[str]) -> None:
        tags = [tag or OUTSIDE for tag in read_model_tags(names)]
        labels = sorted({tag.label for tag in tags})
        self._chunker = Chunker(tags)
        self._label_of_tag = np.array([labels.index(tag.label) for tag in tags])
        self._is_person = np.array([is_person(tag.label) for tag in tags])

    def adjust(self, batch: WordBatch, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return a batch's logits `[words, tags]` in the light of each text's other mentions."""
        path = logits.argmax(axis=1)
        has_capital, is_in = _AS_SPELT(batch.spellings)
        first, stop = self._chunker.chunks(path, batch.opens_cell)
        alone = marked((has_capital | batch.recased) & ~self._chunker.is_entity[path])
        first, stop = np.concatenate([first, alone]), np.concatenate([stop, alone + 1])
        name, persons, short_name = self._names(batch, path, first, stop)
        mention_counts = np.bincount(np.concatenate([name, short_name]))
        repeated = marked(mention_counts[name] > 1)
        if not len(repeated):
            return logits

        votes = self._votes(logits, first, stop)
        totals, in_full = np.zeros((2, len(mention_counts), votes.shape[1]))
        np.add.at(totals, name[repeated], votes[repeated])
        np.add.at(totals, short_name, votes[persons])
        np.maximum.at(in_full, short_name, votes[persons])

        name, first, stop = name[repeated], first[repeated], stop[repeated]
        others = mention_counts[name, None] - 1
        means = np.maximum(totals[name] - votes[repeated], 0) / others
        changes = _WEIGHT * others / (others + 0.5) * np.log(means + _FLOOR)
        # A name after "in" is a place even if a person in the text has it too.
        before = np.maximum(first - 1, batch.firsts[batch.sentence_of[first]])
        may_be_short = self._chunker.is_entity[path[first]] & ~is_in[before]
        changes += may_be_short[:, None] * _SHORTENED * in_full[name] ** 2
        changes -= changes.max(axis=1, keepdims=True)
        adjusted = logits.copy()
        adjusted[ranges(first, stop)[0]] += changes[:, self._label_of_tag].repeat(stop - first, 0)
        return adjusted

    def _names(
        self, batch: WordBatch, path: Indices, first: Indices, stop: Indices
    ) -> tuple[Indices, Indices, Indices]:
        """Number the names, of which no two parts of a text share one.

        Returns:
            Each mention's name. Then pairs of a person's mention and a name that is one of its
            words, for which it speaks too.
        """
        numbers: dict[tuple[object, str], int] = {}
        mentions = []
        name_numbers = []
        sentences = batch.sentence_of[first].tolist()
        for sentence, start, end in zip(sentences, first.tolist(), stop.tolist(), strict=True):
            mention = batch.parts[sentence], "\0".join(batch.spellings[start:end]).lower()
            mentions.append(mention)
            name_numbers.append(numbers.setdefault(mention, len(numbers)))

        persons = []
        short_names = []
        is_full_name = self._is_person[path[first]] & (stop - first > 1)
        for person in marked(is_full_name).tolist():
            part, name = mentions[person]
            for word in set(name.split("\0")):
                if len(word) > 2 and (part, word) in numbers:
                    persons.append(person)
                    short_names.append(numbers[part, word])
        return (
            np.array(name_numbers, dtype=np.intp),
            np.array(persons, dtype=np.intp),
            np.array(short_names, dtype=np.intp),
        )

    def _votes(
        self, logits: NDArray[np.float32], first: Indices, stop: Indices
    ) -> NDArray[np.float64]:
        """The mean probability of each label over each mention's words, `[mentions, labels]`."""
        words, starts = ranges(first, stop)
        by_tag = np.add.reduceat(np.exp(log_softmax(logits[words], _TEMPERATURE)), starts)
        votes = np.zeros((len(first), self._label_of_tag.max() + 1))
        # Not a matrix product, whose rounding would depend on the size of the batch.
        for tag, label in enumerate(self._label_of_tag.tolist()):
            votes[:, label] += by_tag[:, tag]
        votes /= (stop - first)[:, None]
        return votes
