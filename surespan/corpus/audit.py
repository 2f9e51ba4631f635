"""What is in a corpus, and what in it would mislead a model or its scores."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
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
    """The size of a corpus. Words are the file's own where it has any; see `corpus_words`."""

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
        """The share of words outside every entity."""
        return self.outside_words / self.words if self.words else None

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "o_share": self.o_share}


@dataclass(frozen=True)
class Audit:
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
        """A line for each corpus, and a warning for each problem that reading it did not give."""
        for name, counts in self.corpora:
            logger.info("%s: %d examples, %d entities.", name, counts.examples, counts.entities)
        for problem in self.problems:
            if problem.kind != "reading":
                problem.log()


def audit(
    *corpora: Corpus, inexpressible: Callable[[Example], Sequence[Span]] | None = None
) -> Audit:
    """Count corpora, and find their problems.

    Args:
        corpora: One corpus, or its splits with train first.
        inexpressible: Gives the entities that a model cannot express, as an extractor's does.
    """
    problems: list[DataProblem] = []
    for index, corpus in enumerate(corpora):
        problems += checks.within(corpus)
        if inexpressible:
            problems += checks.inexpressible(corpus, inexpressible)
        for earlier in corpora[:index]:
            problems += checks.between(earlier, corpus)
    if corpora:
        problems += checks.of_labels(corpora)
    counts = [_count(corpus) for corpus in corpora]
    names = [corpus.name for corpus in corpora]
    return Audit(list(zip(names, counts, strict=True)), _sum(counts), problems)


def _count(corpus: Corpus) -> Counts:
    words = corpus_words(corpus)
    inside_words = inside_characters = 0
    for example, bounds in zip(corpus.examples, words, strict=True):
        if inside := {at for span in example.entities for at in range(span.start, span.end)}:
            inside_characters += len(inside)
            inside_words += sum(not inside.isdisjoint(range(*word)) for word in bounds)
    lengths = list(map(len, corpus.texts))
    return Counts(
        examples=len(corpus.examples),
        without_entities=sum(not spans for spans in corpus.gold),
        documents=len(set(corpus.document_numbers().tolist())),
        entities=corpus.labels.total(),
        labels=dict(sorted(corpus.labels.items())),
        words=sum(map(len, words)),
        outside_words=sum(map(len, words)) - inside_words,
        longest_in_words=max(map(len, words), default=0),
        characters=sum(lengths),
        outside_characters=sum(lengths) - inside_characters,
        longest_in_characters=max(lengths, default=0),
    )


def _sum(parts: Sequence[Counts]) -> Counts:
    def combined(name: str, values: Iterable[Any]) -> Any:
        if name == "labels":
            return dict(sorted(sum(map(Counter, values), Counter()).items()))
        return max(values, default=0) if name.startswith("longest") else sum(values)

    names = [field.name for field in fields(Counts)]
    return Counts(**{name: combined(name, [getattr(p, name) for p in parts]) for name in names})
