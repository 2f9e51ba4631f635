"""Letting the mentions of one name inform each other, before a tagger decodes them.

The model sees one sentence at a time. Here each mention's logits move towards the labels that the
same words get elsewhere in the text. Stored models refer to this as `mentions/1`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surespan.confidence.features import log_softmax
from surespan.tags import OUTSIDE, chunks, read_model_tags
from surespan.text.encoder import Sentence

# These were chosen on the dev sets of CoNLL-2003 and EWT. The temperature is the rule's own, so
# that no calibration changes which entities are found.
_TEMPERATURE = 1.5
_WEIGHT = 2.0
# Added to each label's mean probability, so that other mentions cannot rule a label out.
_FLOOR = 0.02
# "Jordan" after "Charlotte Jordan" is the person, however well the model knows the country. Other
# names are seldom shortened so: "England" after "Bank of England" is no bank.
_SHORTENED = 6.0
_PERSON_LABELS = ("per", "pers", "person")


class _Mention(NamedTuple):
    """An entity by the model's own best tags, or a capitalised word that might be one."""

    sentence: int
    first: int
    stop: int
    label: str
    words: tuple[str, ...]

    @property
    def names(self) -> set[tuple[str, ...]]:
        """The mentions that it speaks for: its own words, and each word of a person's name."""
        if self.label.lower() in _PERSON_LABELS:
            return {self.words, *((word,) for word in self.words if len(word) > 2)}
        return {self.words}


class MentionContext:
    """Adjusts the logits of a model whose outputs are `names`, in time linear in the text."""

    def __init__(self, names: Sequence[str]) -> None:
        self._tags = tags = [tag or OUTSIDE for tag in read_model_tags(names)]
        self._labels = sorted({tag.label for tag in tags})
        self._label_of_tag = np.array([self._labels.index(tag.label) for tag in tags])
        self._tags_to_labels = np.eye(len(self._labels))[self._label_of_tag]

    def adjust(
        self, sentences: Sequence[Sentence], logits: Sequence[NDArray[np.float32]]
    ) -> list[NDArray[np.float32]]:
        """Return each sentence's logits `[words, tags]` in the light of the other sentences."""
        mentions = list(self._mentions(sentences, logits))
        voters: dict[tuple[str, ...], list[_Mention]] = defaultdict(list)
        for mention in mentions:
            for name in mention.names:
                voters[name].append(mention)

        adjusted = list(logits)
        for name, group in voters.items():
            own = [index for index, mention in enumerate(group) if mention.words == name]
            if len(group) < 2 or not own:
                continue
            votes = np.array([self._vote(mention, logits) for mention in group])
            others = len(group) - 1
            means = np.maximum(votes.sum(axis=0) - votes, 0) / others
            changes = _WEIGHT * others / (others + 0.5) * np.log(means + _FLOOR)
            in_full = votes[[mention.words != name for mention in group]]
            # Only a person's name has other words, and its likeliest label is that of persons.
            shortened = _SHORTENED * in_full.max(axis=0, initial=0) ** 2
            for index in own:
                number, first, stop, label, _ = group[index]
                # A name after "in" is a place even if a person in the text has it too.
                if label and sentences[number].spellings[max(first - 1, 0)].lower() != "in":
                    changes[index] += shortened
                if adjusted[number] is logits[number]:
                    adjusted[number] = logits[number].copy()
                change = changes[index] - changes[index].max()
                adjusted[number][first:stop] += change[self._label_of_tag]
        return adjusted

    def _mentions(
        self, sentences: Sequence[Sentence], logits: Sequence[NDArray[np.float32]]
    ) -> Iterator[_Mention]:
        for number, (sentence, own) in enumerate(zip(sentences, logits, strict=True)):
            tags = [self._tags[tag] for tag in own.argmax(axis=1).tolist()]
            words = sentence.spellings
            found = [
                (cell + first, cell + stop, label)
                for cell, end in sentence.cells
                for first, stop, label in chunks(tags[cell:end])
            ]
            found += [
                (index, index + 1, "")
                for index, word in enumerate(words)
                if not tags[index].label and (sentence.recased[index] or word[0].isupper())
            ]
            for first, stop, label in found:
                name = tuple(word.lower() for word in words[first:stop])
                yield _Mention(number, first, stop, label, name)

    def _vote(
        self, mention: _Mention, logits: Sequence[NDArray[np.float32]]
    ) -> NDArray[np.float64]:
        """The mean probability of each label over a mention's words."""
        own = logits[mention.sentence][mention.first : mention.stop]
        by_tag = np.exp(log_softmax(own, _TEMPERATURE)).mean(axis=0)
        return np.asarray(by_tag @ self._tags_to_labels)
