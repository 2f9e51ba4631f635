"""A dev set for a recipe that names none, and the part of a large one that picks the epoch."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from surespan.corpus.checks import folded
from surespan.corpus.corpus import Corpus
from surespan.errors import InputError
from surespan.formatting import counted
from surespan.spans import Example, Span
from surespan.text.sentences import split_sentences

_SHARE = 0.2
_MOST_CHARACTERS = 150_000
# With fewer documents, one of them would be the whole dev set.
_FEWEST_DOCUMENTS = 10
_SAMPLE_CHARACTERS, _SAMPLE_ENTITIES = 30_000, 200


def hold_out(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """Split into train and dev, always in the same way. Train keeps half of each label or more.

    Where `predict` labelled only some of the examples, the dev set comes from the others.
    """
    predicted = set(corpus.predicted)
    gold = replace(
        corpus, examples=[e for i, e in enumerate(corpus.examples) if i not in predicted]
    )
    if not predicted or not gold.labels:
        return _hold_out(corpus)
    train, dev = _hold_out(gold)
    held = set(map(folded, dev.texts))
    others = [corpus.examples[index] for index in sorted(predicted)]
    unseen = [example for example in others if folded(example.text) not in held]
    return replace(train, examples=[*train.examples, *unseen]), dev


def _hold_out(corpus: Corpus) -> tuple[Corpus, Corpus]:
    parts = _split(corpus) if corpus.document_numbers().max() + 1 >= _FEWEST_DOCUMENTS else None
    parts = parts or _split(by_sentence(corpus))
    if parts is None:
        entities = counted(corpus.labels.total(), "entity", "entities")
        raise InputError(
            f"{corpus.name} has {entities}, in too few distinct sentences to hold a fifth of them "
            "out. Label more text, or give --dev."
        )
    return parts


def _split(corpus: Corpus) -> tuple[Corpus, Corpus] | None:
    """Hold out whole documents. None if that gives no entity, or under half of the text wanted."""
    documents: dict[tuple[bool, str], list[Example]] = defaultdict(list)
    for example in corpus.examples:
        documents[not example.document, example.document or folded(example.text)].append(example)
    groups = [Corpus(corpus.name, examples) for examples in documents.values()]
    random.Random(0).shuffle(groups)

    share = min(_SHARE, _MOST_CHARACTERS / _characters(corpus))
    spare = Counter({label: count // 2 for label, count in corpus.labels.items()})
    held: set[int] = set()
    # Each kind gives its own share, or rare entities could all fall on one side.
    for kind in ([g for g in groups if g.labels], [g for g in groups if not g.labels]):
        room = share * sum(map(_characters, kind))
        for group in kind:
            if _characters(group) <= 1.25 * room and group.labels <= spare:
                held.update(map(id, group.examples))
                room -= _characters(group)
                spare -= group.labels

    # A text that is on both sides would flatter the model.
    seen = {folded(example.text) for example in corpus.examples if id(example) not in held}
    train = replace(corpus, examples=[e for e in corpus.examples if folded(e.text) in seen])
    dev = replace(
        corpus,
        name=f"the held-out part of {corpus.name}",
        examples=[e for e in corpus.examples if folded(e.text) not in seen],
    )
    if not dev.labels or _characters(dev) < share * _characters(corpus) / 2:
        return None
    return train, dev


def _characters(corpus: Corpus) -> int:
    return sum(map(len, corpus.texts))


def by_sentence(corpus: Corpus) -> Corpus:
    """Make each sentence an example and a document. No entity is cut."""
    examples, places = [], {}
    for index, example in enumerate(corpus.examples):
        for sentence in _sentences(example):
            examples.append(sentence)
            places[sentence] = corpus.place(index)
    return replace(corpus, examples=examples, places=places)


def _sentences(example: Example) -> Iterator[Example]:
    inside = {at for span in example.entities for at in range(span.start + 1, span.end)}
    cuts = [own.start for own in split_sentences(example.text) if own.start not in inside]
    for start, end in pairwise([*cuts, len(example.text)]):
        spans = tuple(
            Span(span.start - start, span.end - start, span.label)
            for span in example.entities
            if start <= span.start < end
        )
        yield replace(example, text=example.text[start:end], entities=spans, document=None)


def epoch_sample(dev: Corpus) -> Corpus:
    """Evenly spaced examples, few enough that scoring them costs less than a short epoch."""
    step = min(round(_characters(dev) / _SAMPLE_CHARACTERS), dev.labels.total() // _SAMPLE_ENTITIES)
    sample = replace(dev, examples=dev.examples[:: max(1, step)])
    return sample if sample.labels else dev
