"""The problems that `inspect` looks for. A user's text is quoted with `repr`, so it stays text."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import regex

from surespan.corpus.corpus import Corpus
from surespan.corpus.formats.marks import cuts_a_word
from surespan.spans import Example, Span

logger = logging.getLogger(__name__)

RARE_BELOW = 20

_SHOWN = 5
# Beyond this many names, comparing each pair takes longer than the answer is worth.
_MOST_LABELS = 500
_FULL_NAMES = {
    "person",
    "persons",
    "location",
    "locations",
    "organisation",
    "organization",
    "miscellaneous",
    "product",
    "corporation",
    "facility",
}


@dataclass(frozen=True)
class DataProblem:
    """One kind of problem in a corpus. `cases` has the first few of `count`."""

    kind: str
    corpus: str
    count: int
    message: str
    cases: list[str]

    def log(self) -> None:
        logger.warning("%s: %s First: %s", self.corpus, self.message, self.cases[0])


def within(corpus: Corpus) -> Iterator[DataProblem]:
    """Find the problems of one corpus by itself."""
    for remark, places in corpus.notes.items():
        message = f"The reader {remark}."
        yield DataProblem("reading", corpus.name, len(places), message, list(places[:_SHOWN]))
    yield from _problem(
        "predictions",
        corpus,
        map(corpus.place, corpus.predicted),
        "Examples that `predict` labelled: {}. They can train a model, but never judge one.",
    )
    yield from _problem(
        "conflicting_labels",
        corpus,
        _conflicts(corpus),
        "Texts that occur again with other entities: {}. Keep one labelling of each.",
    )
    yield from _problem(
        "white_space_at_edge",
        corpus,
        _spans(corpus, _with_space_at_edge),
        "Entities that start or end with white space: {}. No model returns one, so trim them.",
    )
    yield from _problem(
        "inside_a_word",
        corpus,
        _spans(corpus, _cutting_a_word),
        "Entities that start or end inside a word: {}. Check that their offsets fit the text.",
    )
    yield from _problem(
        "overlapping_spans",
        corpus,
        _spans(corpus, Example.overlapping),
        "Entities that overlap an earlier one: {}. Only --head mrc can learn both.",
    )
    yield from _problem(
        "blank_texts",
        corpus,
        _blank_texts(corpus),
        "Blank texts: {}. They teach nothing, so check the export.",
    )


def inexpressible(
    corpus: Corpus, find: Callable[[Example], Sequence[Span]]
) -> Iterator[DataProblem]:
    """Report the entities that `find` gives for each example."""
    return _problem(
        "inexpressible_entities",
        corpus,
        _spans(corpus, find),
        "Entities that the model's words cannot express: {}. Each will count as a miss.",
    )


def between(earlier: Corpus, corpus: Corpus) -> Iterator[DataProblem]:
    """Find the texts that a corpus shares with an earlier split."""
    first_index: dict[str, int] = {}
    for index, text in enumerate(earlier.texts):
        first_index.setdefault(folded(text), index)
    shared = []
    conflicting = []
    for index, example in enumerate(corpus.examples):
        key = folded(example.text)
        if not key or key not in first_index:
            continue
        there = first_index[key]
        case = f"{corpus.place(index)} (there, {earlier.place(there)}): {example.text[:60]!r}"
        shared.append(case)
        other = earlier.examples[there]
        is_comparable = corpus.scope_of(example) == earlier.scope_of(other)
        if is_comparable and example.text == other.text and example.entities != other.entities:
            conflicting.append(case)
    yield from _problem(
        "split_overlap",
        corpus,
        shared,
        f"Examples whose text is also in {earlier.name}: {{}}. Scores on them flatter the model.",
    )
    yield from _problem(
        "conflicting_labels",
        corpus,
        conflicting,
        f"Texts that have other entities in {earlier.name}: {{}}. Keep one labelling of each.",
    )


def of_labels(corpora: Sequence[Corpus], known: Collection[str] = ()) -> Iterator[DataProblem]:
    """Find rare, unseen and similar labels.

    Args:
        corpora: The first is the one that a model learns.
        known: The labels that the model has already.
    """
    train, *others = corpora
    counts = train.labels
    rare = []
    for label, count in reversed(counts.most_common()):
        if count < RARE_BELOW and label not in known:
            rare.append(f"{label[:60]!r} ({count})")
    yield from _problem(
        "rare_labels",
        train,
        rare,
        f"Labels with fewer than {RARE_BELOW} entities: {{}}. Label more of them, or merge them.",
    )
    for corpus in others:
        yield from _problem(
            "unseen_labels",
            corpus,
            (repr(label[:60]) for label in sorted(set(corpus.labels) - {*counts, *known})),
            f"Labels that {train.name} lacks: {{}}. A model trained on that cannot find them.",
        )
    labels = set(known)
    for corpus in corpora:
        labels.update(corpus.labels)
    similar = []
    for first, second in combinations(sorted(labels)[:_MOST_LABELS], 2):
        if _are_alike(first, second):
            similar.append(f"{first[:60]!r} and {second[:60]!r}")
    yield from _problem(
        "similar_labels",
        train,
        similar,
        "Pairs of labels that look like one name: {}. If they are, rename one.",
    )


def _problem(
    kind: str, corpus: Corpus, cases: Iterable[str], message: str
) -> Iterator[DataProblem]:
    """Yield one problem if there are any cases. Their number replaces the message's last {}."""
    if found := list(cases):
        before, _, after = message.rpartition("{}")
        yield DataProblem(
            kind, corpus.name, len(found), f"{before}{len(found)}{after}", found[:_SHOWN]
        )


def _spans(corpus: Corpus, find: Callable[[Example], Iterable[Span]]) -> Iterator[str]:
    for index, example in enumerate(corpus.examples):
        if not example.entities:
            continue
        for span in find(example):
            covered = example.text[span.start : span.end][:60]
            yield f"{corpus.place(index)}: {covered!r} ({span.label[:60]!r})"


def _with_space_at_edge(example: Example) -> Iterator[Span]:
    for span in example.entities:
        if example.text[span.start].isspace() or example.text[span.end - 1].isspace():
            yield span


def _cutting_a_word(example: Example) -> Iterator[Span]:
    for span in example.entities:
        if cuts_a_word(example.text, (span.start, span.end)):
            yield span


def _blank_texts(corpus: Corpus) -> Iterator[str]:
    for index, text in enumerate(corpus.texts):
        if not text.strip():
            yield corpus.place(index)


def _conflicts(corpus: Corpus) -> Iterator[str]:
    versions: defaultdict[tuple[str, object], dict[tuple[Span, ...], int]] = defaultdict(dict)
    for index, example in enumerate(corpus.examples):
        versions[example.text, corpus.scope_of(example)].setdefault(example.entities, index)
    for (text, _), first in versions.items():
        if len(first) > 1:
            places = " and ".join(map(corpus.place, list(first.values())[:2]))
            yield f"{places}: {text[:60]!r}"


def folded(text: str) -> str:
    """Remove what differs between two exports of one text: spacing, case and width."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def _stem(label: str) -> str:
    without_role = regex.sub(r"^[BI]-", "", label[:60])
    return regex.sub(r"[\W_]", "", folded(without_role))


def _are_alike(first: str, second: str) -> bool:
    """Tell whether two labels look like one, as PER, per, PERSON and B-PER do, but not LOCpart."""
    short, long = sorted([_stem(first), _stem(second)], key=len)
    if short == long:
        return True
    if regex.findall(r"\d+", short) != regex.findall(r"\d+", long) or len(short) < 3:
        return False
    if long.startswith(short):
        return len(long) == len(short) + 1 or long in _FULL_NAMES
    if short[0] != long[0] or len(long) > len(short) + 1:
        return False
    swapped = sorted(short) == sorted(long) and sum(map(str.__ne__, short, long)) == 2
    one_slip = len(short) > 3 and regex.fullmatch(f"(?:{regex.escape(short)}){{e<=1}}", long)
    return swapped or bool(one_slip)
