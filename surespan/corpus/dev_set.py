"""A dev set for a recipe that names none, and the part of a large one that picks the epoch."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from surespan.corpus.checks import folded
from surespan.corpus.corpus import PREDICTED_BY, Corpus
from surespan.errors import InputError
from surespan.formatting import counted
from surespan.spans import Example, Span
from surespan.text.sentences import split_sentences

_SHARE = 0.2
_MOST_CHARACTERS = 150_000
# With fewer documents, one of them would be the whole dev set.
FEWEST_DOCUMENTS = 10
_SAMPLE_CHARACTERS, _SAMPLE_ENTITIES = 30_000, 200


def hold_out(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """Split into train and dev, always in the same way. Train keeps half of each label or more.

    Args:
        corpus: Where `predict` labelled only some of its examples, dev comes from the others.
    """
    gold_examples = []
    predicted = []
    for example in corpus.examples:
        if PREDICTED_BY in example.fields:
            predicted.append(example)
        else:
            gold_examples.append(example)
    gold = replace(corpus, examples=gold_examples)
    if not predicted or not gold.labels:
        return _hold_out(corpus)
    train, dev = _hold_out(gold)
    held = set(map(folded, dev.texts))
    for example in predicted:
        if folded(example.text) not in held:
            train.examples.append(example)
    return train, dev


def _hold_out(corpus: Corpus) -> tuple[Corpus, Corpus]:
    parts = None
    if corpus.document_numbers().max() + 1 >= FEWEST_DOCUMENTS:
        parts = _split(corpus)
    if parts is None:
        parts = _split(by_sentence(corpus))
    if parts is None:
        entities = counted(corpus.labels.total(), "entity", "entities")
        raise InputError(
            f"{corpus.name} has {entities}, in too few distinct sentences to hold a fifth of them "
            "out. Label more text, or give --dev."
        )
    return parts


def _split(corpus: Corpus) -> tuple[Corpus, Corpus] | None:
    """Hold out whole documents. None if that gives no entity, or under half of the text wanted."""
    share = min(_SHARE, _MOST_CHARACTERS / _characters(corpus))
    held = _held_out_ids(corpus, share)
    # A text that is on both sides would flatter the model.
    seen = set()
    for example in corpus.examples:
        if id(example) not in held:
            seen.add(folded(example.text))
    train = replace(corpus, examples=[])
    dev = replace(corpus, name=f"the held-out part of {corpus.name}", examples=[], parts=())
    for example in corpus.examples:
        if folded(example.text) in seen:
            train.examples.append(example)
        else:
            dev.examples.append(example)
    if not dev.labels or _characters(dev) < share * _characters(corpus) / 2:
        return None
    return train, dev


def _held_out_ids(corpus: Corpus, share: float) -> set[int]:
    """Choose documents with about `share` of the characters, and return their examples' `id`s."""
    by_document: dict[tuple[str, str], list[Example]] = defaultdict(list)
    for example in corpus.examples:
        if example.document:
            by_document["document", example.document].append(example)
        else:
            by_document["text", folded(example.text)].append(example)
    documents = [Corpus(corpus.name, examples) for examples in by_document.values()]
    random.Random(0).shuffle(documents)
    with_entities = []
    without_entities = []
    for document in documents:
        if document.labels:
            with_entities.append(document)
        else:
            without_entities.append(document)

    spare = Counter({label: count // 2 for label, count in corpus.labels.items()})
    held: set[int] = set()
    # Each kind gives its share, or rare entities could all fall on one side.
    for kind in (with_entities, without_entities):
        room = share * sum(map(_characters, kind))
        for document in kind:
            if _characters(document) <= 1.25 * room and document.labels <= spare:
                held.update(map(id, document.examples))
                room -= _characters(document)
                spare -= document.labels
    return held


def _characters(corpus: Corpus) -> int:
    return sum(map(len, corpus.texts))


def by_sentence(corpus: Corpus) -> Corpus:
    """Make each sentence an example and a document. No entity is cut."""
    examples = []
    places: dict[Example, str] = {}
    for index, example in enumerate(corpus.examples):
        for sentence in _sentences(example):
            examples.append(sentence)
            places.setdefault(sentence, corpus.place(index))
    return replace(corpus, examples=examples, places=places)


def _sentences(example: Example) -> Iterator[Example]:
    inside: set[int] = set()
    for span in example.entities:
        inside.update(range(span.start + 1, span.end))
    cuts = []
    for sentence in split_sentences(example.text):
        if sentence.start not in inside:
            cuts.append(sentence.start)
    for start, end in pairwise([*cuts, len(example.text)]):
        spans = []
        for span in example.entities:
            if start <= span.start < end:
                spans.append(Span(span.start - start, span.end - start, span.label))
        yield replace(example, text=example.text[start:end], entities=tuple(spans), document=None)


def epoch_sample(dev: Corpus) -> Corpus:
    """Take evenly spaced examples, few enough that scoring them costs less than a short epoch."""
    step = min(round(_characters(dev) / _SAMPLE_CHARACTERS), dev.labels.total() // _SAMPLE_ENTITIES)
    sample = replace(dev, examples=dev.examples[:: max(1, step)])
    return sample if sample.labels else dev
