"""New sentences for the teacher to label.

A teacher is sure of all in the text that it was trained on. Other names in the same sentences show
what it knows about names, and where it is in doubt.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from random import Random

from surespan.extractor import Extractor
from surespan.spans import Example
from surespan.training.augment.case import CaseChanger
from surespan.training.augment.edits import Edit, apply_edits, some_of

_REPLACED = 0.7
_RECASED = 0.08
_OTHER_LABEL = 0.15
# One draw picks a word of the vocabulary, else a blend of two names' words, else no change.
_VOCABULARY_WORD_BELOW = 0.4
_BLENDED_WORD_BELOW = 0.7
_TRIES = 3


def sentences_of(extractor: Extractor, texts: Iterable[str]) -> list[str]:
    """Return the distinct sentences of some texts, in order, as this model cuts them."""
    sentences = []
    for text in texts:
        for sentence in extractor.encoder.encode(text):
            _, end = sentence.words[-1]
            sentences.append(text[sentence.starts[0] : end])
    return list(dict.fromkeys(sentences))


def whole_words(teacher: Extractor, vocabulary_size: int) -> list[str]:
    """List the teacher's pieces that start a word, and go on in letters."""
    words = []
    for spelling in teacher.encoder.tokenizer.spellings(vocabulary_size):
        if spelling.startswith(" ") and spelling[2:].isalpha():
            words.append(spelling[1:])
    return words


def completed(gold: Example, found: Example, labels: Collection[str]) -> Example:
    """Add the teacher's entities of other labels than `labels`, on which the gold is silent."""
    entities = list(gold.entities)
    for span in found.entities:
        overlaps = any(map(span.overlaps, gold.entities))
        if span.label not in labels and not overlaps:
            entities.append(span)
    return Example(gold.text, tuple(sorted(entities)))


class Rewriter:
    """Puts other names in the place of mentions.

    Args:
        examples: Sentences with their entities.
        vocabulary: The teacher's whole words.
        seed: One seed gives one list of texts.
    """

    def __init__(self, examples: Sequence[Example], vocabulary: Iterable[str], seed: int) -> None:
        self._sources = [example for example in examples if example.entities]
        self._random = Random(seed)
        mentions: dict[str, dict[str, None]] = defaultdict(dict)
        for example in self._sources:
            for span in example.entities:
                mentions[span.label][example.text[span.start : span.end]] = None
        self._mentions = {label: list(names) for label, names in mentions.items()}
        words = list(vocabulary)
        self._words = [word for word in words if word.istitle()] or words

    def new_texts(self, count: int) -> list[str]:
        """Make up to `count` distinct texts. Each source is used about equally often."""
        if not self._sources:
            return []
        new: dict[str, None] = {}
        sources = self._shuffled()
        for _ in range(_TRIES * count):
            source = next(sources)
            text = self._rewritten(source).text
            if text != source.text:
                new[text] = None
            if len(new) == count:
                break
        return list(new)

    def _shuffled(self) -> Iterator[Example]:
        while True:
            yield from self._random.sample(self._sources, len(self._sources))

    def _rewritten(self, example: Example) -> Example:
        edits = []
        reached = 0
        for span in some_of(sorted(example.entities), _REPLACED, self._random):
            if span.start >= reached:
                edits.append(Edit(span.start, span.end, self._name(span.label)))
                reached = span.end
        new = apply_edits(Example(example.text, ()), edits)
        if self._random.random() < _RECASED:
            new = apply_edits(new, CaseChanger().edits([new], self._random)[0])
        return new

    def _name(self, label: str) -> str:
        """Draw a known mention, mostly of this label, and in most cases with one word changed."""
        choice = self._random.choice
        if self._random.random() < _OTHER_LABEL:
            label = choice(list(self._mentions))
        words = choice(self._mentions[label]).split(" ")
        place = self._random.randrange(len(words))
        change = self._random.random()
        if change < _VOCABULARY_WORD_BELOW and self._words:
            words[place] = choice(self._words)
        elif change < _BLENDED_WORD_BELOW:
            other = choice(choice(self._mentions[label]).split(" "))
            words[place] = words[place][: self._random.randint(1, 4)] + other[len(other) // 2 :]
        return " ".join(words)
