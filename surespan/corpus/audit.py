"""What is in a corpus, and what in it would mislead a model or its scores."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from surespan.corpus import checks
from surespan.corpus.checks import DataProblem
from surespan.corpus.corpus import Corpus
from surespan.corpus.words import corpus_words
from surespan.spans import Example, Span

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Counts:
    """The size of a corpus. Its words are those of `corpus_words`."""

    examples: int
    without_entities: int
    documents: int
    entities: int
    labels: dict[str, int]
    words: int
    outside_words: int
    longest_in_words: int
    characters: int
    outside_characters: int
    longest_in_characters: int

    @property
    def o_share(self) -> float | None:
        """Return the share of words outside every entity, or None if there are no words."""
        if not self.words:
            return None
        return self.outside_words / self.words

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "o_share": self.o_share}


@dataclass(frozen=True)
class Audit:
    """The counts of each corpus after its name, their total, and the problems found."""

    corpora: list[tuple[str, Counts]]
    total: Counts
    problems: list[DataProblem]

    def as_dict(self) -> dict[str, Any]:
        return {
            **self.total.as_dict(),
            "corpora": [{"name": name, **counts.as_dict()} for name, counts in self.corpora],
            "problems": list(map(asdict, self.problems)),
        }

    def log(self) -> None:
        """Log each corpus's size, and warn of each problem that reading it did not warn of."""
        for name, counts in self.corpora:
            logger.info("%s: %d examples, %d entities.", name, counts.examples, counts.entities)
        for problem in self.problems:
            if problem.kind != "reading":
                problem.log()


def audit(
    *corpora: Corpus,
    inexpressible: Callable[[Example], Sequence[Span]] | None = None,
    known: Collection[str] = (),
) -> Audit:
    """Count corpora, and find their problems.

    Args:
        corpora: One corpus, or its splits with train first.
        inexpressible: Gives the entities that a model cannot express, as an extractor's does.
        known: The labels of the model that training starts from.
    """
    problems: list[DataProblem] = []
    for index, corpus in enumerate(corpora):
        problems += checks.within(corpus)
        if inexpressible:
            problems += checks.inexpressible(corpus, inexpressible)
        for earlier in corpora[:index]:
            problems += checks.between(earlier, corpus)
    if corpora:
        problems += checks.of_labels(corpora, known)
    named_counts = [(corpus.name, _count(corpus)) for corpus in corpora]
    total = _sum([counts for _, counts in named_counts])
    return Audit(named_counts, total, problems)


def _count(corpus: Corpus) -> Counts:
    words = corpus_words(corpus)
    inside_words = inside_characters = 0
    for example, bounds in zip(corpus.examples, words, strict=True):
        inside: set[int] = set()
        for span in example.entities:
            inside.update(range(span.start, span.end))
        if inside:
            inside_characters += len(inside)
            for start, end in bounds:
                if not inside.isdisjoint(range(start, end)):
                    inside_words += 1
    word_counts = list(map(len, words))
    lengths = list(map(len, corpus.texts))
    return Counts(
        examples=len(corpus.examples),
        without_entities=sum(not spans for spans in corpus.gold),
        documents=len(set(corpus.document_numbers().tolist())),
        entities=corpus.labels.total(),
        labels=dict(sorted(corpus.labels.items())),
        words=sum(word_counts),
        outside_words=sum(word_counts) - inside_words,
        longest_in_words=max(word_counts, default=0),
        characters=sum(lengths),
        outside_characters=sum(lengths) - inside_characters,
        longest_in_characters=max(lengths, default=0),
    )


def _sum(parts: Sequence[Counts]) -> Counts:
    labels: Counter[str] = Counter()
    for part in parts:
        labels.update(part.labels)
    totals: dict[str, Any] = {}
    for field in fields(Counts):
        values = [getattr(part, field.name) for part in parts]
        if field.name == "labels":
            totals[field.name] = dict(sorted(labels.items()))
        elif field.name.startswith("longest"):
            totals[field.name] = max(values, default=0)
        else:
            totals[field.name] = sum(values)
    return Counts(**totals)
