"""Words with tags, as text with spans."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile

from surespan.corpus.formats.tag_names import read_tags
from surespan.corpus.source import Bounds, Located, Source, place_name
from surespan.spans import Example, Span
from surespan.tags import Tag, chunks
from surespan.text.words import split_words

# What may lie between words: white space, and what a line of a text file cannot hold.
GAP = r"\s\x00\ud800-\udfff"

_GAP = re.compile(f"[{GAP}]*")
_POSITIONED = re.compile(r"(?P<character>\D+|\d)(?P<position>\d{1,2})")
_LANGUAGE = re.compile(r"[a-z]{2,3}(-[a-z]+)*:")


@dataclass
class TaggedSentence:
    """Words and their tags. `places` has one place for each word, or one for them all."""

    words: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    places: list[str | int] = field(default_factory=list)
    text: str | None = None
    document: str | None = None
    fields: Mapping[str, str] = field(default_factory=dict)

    def place(self, word: int = 0) -> str | int:
        return self.places[min(word, len(self.places) - 1)]


def tagged_examples(sentences: Sequence[TaggedSentence], source: Source) -> Iterator[Located]:
    """Turn sentences into examples. Tags are read as conlleval reads them, in any scheme."""
    first_places: dict[str, str | int] = {}
    for sentence in sentences:
        for index, name in enumerate(sentence.tags):
            if name not in first_places:
                first_places[name] = sentence.place(index)
    meanings = read_tags(first_places, source)
    tags = [[meanings[name] for name in sentence.tags] for sentence in sentences]
    found = list(map(chunks, tags))
    _note_unopened(sentences, tags, found, source)
    _strip_language(sentences, source)
    _strip_positions(sentences, source)
    join = source.options.join
    if join is None:
        _spell_out(sentences)
    unspaced = join == "none" if join else is_unspaced([s.words for s in sentences])
    for sentence, entities in zip(sentences, found, strict=True):
        yield _located(sentence, entities, source, unspaced=unspaced)


def is_unspaced(sentences: Sequence[Sequence[str]]) -> bool:
    """Whether most words are in a script that is written without spaces."""
    sample = list(islice(chain.from_iterable(sentences), 2000))
    count = sum(any(part.unspaced for part in split_words(word[:1], "fine/2")) for word in sample)
    return 2 * count > len(sample)


def joined(words: Sequence[str], *, unspaced: bool) -> tuple[str, list[Bounds]]:
    """A text of these words, and where each one is. An empty word takes no room."""
    parts, bounds = [], []
    length, previous = 0, ""
    for word in words:
        if word and previous and (not unspaced or _both_latin(previous, word)):
            parts.append(" ")
            length += 1
        parts.append(word)
        bounds.append((length, length + len(word)))
        length, previous = length + len(word), word or previous
    return "".join(parts), bounds


def _both_latin(first: str, second: str) -> bool:
    """Whether these are two English words inside Japanese, and not two single letters."""
    edge = first[-1] + second[0]
    return edge.isascii() and edge.isalnum() and len(first + second) > 2


def aligned(words: Sequence[str], text: str) -> list[Bounds] | None:
    """Find each word in the text, or return None if it holds more than these words and gaps."""
    bounds, position = [], 0
    for word in words:
        if not text.startswith(word, position):
            gap = _GAP.match(text, position)
            assert gap is not None
            position = text.find(word, position, gap.end() + len(word))
            if position < 0:
                return None
        bounds.append((position, position + len(word)))
        position += len(word)
    return bounds if _GAP.fullmatch(text, position) else None


def _located(
    sentence: TaggedSentence,
    entities: list[tuple[int, int, str]],
    source: Source,
    *,
    unspaced: bool,
) -> Located:
    text = sentence.text
    bounds = None if text is None else aligned(sentence.words, text)
    if text is None or bounds is None:
        if text is not None:
            source.note(sentence.place(), "joined a sentence's words, since its text is not them")
        text, bounds = joined(sentence.words, unspaced=unspaced)
    spans = []
    for first, stop, label in entities:
        if visible := [(start, end) for start, end in bounds[first:stop] if start < end]:
            spans.append(Span(visible[0][0], visible[-1][1], label))
        else:
            source.note(sentence.place(first), "left out an entity whose words are all empty")
    example = Example(text, tuple(spans), sentence.document, sentence.fields)
    words = tuple(word for word in bounds if word[0] < word[1])
    return Located(place_name(sentence.place()), example, words)


def _note_unopened(
    sentences: Sequence[TaggedSentence],
    tags: Sequence[Sequence[Tag]],
    found: Sequence[Sequence[tuple[int, int, str]]],
    source: Source,
) -> None:
    """Warn of entities that do not open with B- where most do: a slip, or a stray blank row."""
    openings = [
        (row[first].role, sentence.place(first))
        for sentence, row, entities in zip(sentences, tags, found, strict=True)
        for first, _, _ in entities
    ]
    unopened = [place for role, place in openings if role in "IE"]
    if 2 * len(unopened) <= len(openings):
        for place in unopened:
            source.note(place, "read a tag that continues no entity as the start of one")


def _strip_language(sentences: Sequence[TaggedSentence], source: Source) -> None:
    """Remove the prefix that WikiANN gives every word, as in en:word."""
    words = [word for sentence in sentences if sentence.text is None for word in sentence.words]
    prefix = _LANGUAGE.match(words[0]) if len(set(words[:100])) > 2 else None
    if prefix and all(word.startswith(prefix[0]) for word in words):
        source.note(sentences[0].place(), f"removed {prefix[0]!r} from the start of every word")
        for sentence in sentences:
            sentence.words = [word.removeprefix(prefix[0]) for word in sentence.words]


def _strip_positions(sentences: Sequence[TaggedSentence], source: Source) -> None:
    """Remove the position in its word that Weibo NER gives each character: 北0, 京1."""
    words = [word for sentence in sentences if sentence.text is None for word in sentence.words]
    matches = list(takewhile(bool, map(_POSITIONED.fullmatch, words)))
    parts = {match[0]: match for match in matches if match}
    counted = {"0", "1"} <= {match["position"] for match in parts.values()}
    if len(matches) == len(words) > 2 and counted and is_unspaced([words]):
        source.note(sentences[0].place(), "removed the position from the end of every character")
        for sentence in sentences:
            if sentence.text is None:
                sentence.words = [parts[word]["character"] for word in sentence.words]


def _spell_out(sentences: Sequence[TaggedSentence]) -> None:
    """Join a file of single characters, as Korean ones are, with its empty words as spaces."""
    words = [word for sentence in sentences for word in sentence.words]
    if words.count("") > 1 and all(len(word) < 2 for word in words):
        for sentence in sentences:
            sentence.text = sentence.text or "".join(word or " " for word in sentence.words)
