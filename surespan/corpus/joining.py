"""Several corpora as one, in which each example keeps its corpus's labels and weight."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from surespan.corpus.corpus import CORPUS_WEIGHT, LABELLED_FOR, Corpus
from surespan.corpus.source import Bounds
from surespan.errors import InputError
from surespan.records import digest
from surespan.spans import Example


def annotated_labels(corpus: Corpus) -> frozenset[str]:
    """Return the labels that a corpus was labelled for: those that it names, or else uses."""
    if corpus.scope is not None:
        return corpus.scope
    if not corpus.labels:
        raise InputError(
            f"{corpus.name} has no entities. Give a file with labelled spans or, if it was "
            f"labelled and has none, say for which labels: {corpus.name}::labels=PER+LOC."
        )
    return frozenset(corpus.labels)


def labelled_for(example: Example, labels: Collection[str]) -> Example:
    """Mark an example as silent on all but these labels, in any corpus and any file."""
    return replace(example, fields={**example.fields, LABELLED_FOR: json.dumps(sorted(labels))})


def join(corpora: Sequence[Corpus], labels: Collection[str]) -> Corpus:
    """Join corpora, each of which is silent on the labels that it was not labelled for.

    Args:
        corpora: One or more.
        labels: All of the model's. A single corpus that has them all is returned as it is.
    """
    scopes = [annotated_labels(corpus) for corpus in corpora]
    if len(corpora) == 1 and scopes[0] >= set(labels):
        return corpora[0]

    examples = []
    places: dict[Example, str] = {}
    files: list[Path] = []
    file_words: dict[str, Sequence[Bounds]] = {}
    notes: dict[str, list[str]] = {}
    is_alone = len(corpora) == 1
    for number, (corpus, scope) in enumerate(zip(corpora, scopes, strict=True), start=1):
        for index, original in enumerate(corpus.examples):
            example = labelled_for(original, corpus.scope_of(original) or scope)
            place = corpus.place(index)
            if not is_alone:
                example = _among_others(example, number, corpus.weight * corpus.weight_of(original))
                place = f"{corpus.name}, {place}"
            examples.append(example)
            places.setdefault(example, place)
        files += corpus.files
        file_words.update(corpus.file_words)
        for remark, noted in corpus.notes.items():
            notes.setdefault(remark, []).extend(noted)
    return Corpus(
        _joint_name(corpora),
        examples,
        scope=frozenset().union(*scopes),
        parts=() if is_alone else tuple(corpus.fingerprint() for corpus in corpora),
        files=tuple(files),
        notes=notes,
        places=places,
        file_words=file_words,
        own_words=file_words,
    )


def _joint_name(corpora: Sequence[Corpus]) -> str:
    """Return a name that is short enough to start every message about the corpora."""
    if len(corpora) > 2:
        return f"{corpora[0].name} and {len(corpora) - 1} more corpora"
    return " and ".join(corpus.name for corpus in corpora)


def _among_others(example: Example, number: int, weight: float) -> Example:
    fields = dict(example.fields)
    if weight != 1:
        fields[CORPUS_WEIGHT] = str(weight)
    document = example.document
    # Each CoNLL file counts its documents from 1. Other names are kept, as they show a leak.
    if document and document.isdecimal():
        document = f"{number}{document:0>9}"
    return replace(example, document=document, fields=fields)


def as_test_set(corpus: Corpus, train: Corpus, labels: Collection[str]) -> Corpus:
    """Make a test set silent on the labels that it lacks, unless all training text has them.

    Args:
        corpus: The test set. One that names its labels is returned as it is.
        train: What the model learnt from.
        labels: The model's.
    """
    silent = train.ever_silent_on(labels) - set(corpus.labels)
    if corpus.scope is not None or not silent:
        return corpus
    return replace(corpus, scope=frozenset(labels) - silent)


def silence_and_weights(corpus: Corpus, labels: Collection[str]) -> str | None:
    """Hash which of `labels` each example is silent on, and its weight. None if there are none."""
    marks = []
    for example in corpus.examples:
        marks.append((sorted(corpus.silent_on(example, labels)), corpus.weight_of(example)))
    if all(mark == ([], 1) for mark in marks):
        return None
    return digest(marks)
