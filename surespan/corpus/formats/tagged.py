"""Words with tags, as text with spans."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from surespan.corpus.formats.tag_names import read_tags
from surespan.corpus.source import Bounds, Located, Source, place_name
from surespan.spans import Example, Span
from surespan.tags import Chunk, chunks
from surespan.text.words import FINE, split_words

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
    entities = _entities(sentences, source)
    without_text = [sentence for sentence in sentences if sentence.text is None]
    _strip_language(without_text, source)
    _strip_positions(without_text, source)
    if source.options.join is None:
        _spell_out(sentences)
    unspaced = joins_without_spaces([sentence.words for sentence in sentences], source)
    for sentence, found in zip(sentences, entities, strict=True):
        yield _located(sentence, found, source, unspaced=unspaced)


def _entities(sentences: Sequence[TaggedSentence], source: Source) -> list[list[Chunk]]:
    """Return each sentence's entities, and warn of those that lack a B- where most have one."""
    first_places: dict[str, str | int] = {}
    for sentence in sentences:
        for index, name in enumerate(sentence.tags):
            if name not in first_places:
                first_places[name] = sentence.place(index)
    meanings = read_tags(first_places, source)

    entities = []
    entity_count = 0
    unopened = []
    for sentence in sentences:
        tags = [meanings[name] for name in sentence.tags]
        found = chunks(tags)
        entities.append(found)
        entity_count += len(found)
        for first, _, _ in found:
            if tags[first].role in "IE":
                unopened.append(sentence.place(first))
    # A few are slips, or follow a stray blank row. Many are IOB1 or IO.
    if 2 * len(unopened) <= entity_count:
        for place in unopened:
            source.note(place, "read a tag that continues no entity as the start of one")
    return entities


def joins_without_spaces(sentences: Sequence[Sequence[str]], source: Source) -> bool:
    """Tell whether words are joined by nothing, by the option `join` or else by their script."""
    if source.options.join:
        return source.options.join == "none"
    return is_unspaced(sentences)


def is_unspaced(sentences: Sequence[Sequence[str]]) -> bool:
    """Tell whether most words are in a script that is written without spaces."""
    sample = list(islice(chain.from_iterable(sentences), 2000))
    count = 0
    for word in sample:
        if any(part.unspaced for part in split_words(word[:1], FINE)):
            count += 1
    return 2 * count > len(sample)


def joined(words: Sequence[str], *, unspaced: bool) -> tuple[str, list[Bounds]]:
    """Return a text of these words, and where each one is. An empty word takes no room."""
    parts = []
    bounds = []
    length = 0
    previous = ""
    for word in words:
        if word and previous and (not unspaced or _both_latin(previous, word)):
            parts.append(" ")
            length += 1
        parts.append(word)
        bounds.append((length, length + len(word)))
        length += len(word)
        previous = word or previous
    return "".join(parts), bounds


def _both_latin(first: str, second: str) -> bool:
    """Tell whether these are two English words inside Japanese, and not two single letters."""
    edge = first[-1] + second[0]
    return edge.isascii() and edge.isalnum() and len(first + second) > 2


def _aligned(words: Sequence[str], text: str) -> list[Bounds] | None:
    """Find each word in the text, or return None if it holds more than these words and gaps."""
    bounds = []
    position = 0
    for word in words:
        if not text.startswith(word, position):
            gap = _GAP.match(text, position)
            assert gap is not None
            position = text.find(word, position, gap.end() + len(word))
            if position < 0:
                return None
        bounds.append((position, position + len(word)))
        position += len(word)
    if not _GAP.fullmatch(text, position):
        return None
    return bounds


def _located(
    sentence: TaggedSentence, entities: Sequence[Chunk], source: Source, *, unspaced: bool
) -> Located:
    text, bounds = text_and_bounds(sentence, source, unspaced=unspaced)
    spans = []
    for first, stop, label in entities:
        if visible := _not_empty(bounds[first:stop]):
            spans.append(Span(visible[0][0], visible[-1][1], label))
        else:
            source.note(sentence.place(first), "left out an entity whose words are all empty")
    example = Example(text, tuple(spans), sentence.document, sentence.fields)
    return Located(place_name(sentence.place()), example, _not_empty(bounds))


def text_and_bounds(
    sentence: TaggedSentence, source: Source, *, unspaced: bool
) -> tuple[str, list[Bounds]]:
    """Return a sentence's text if its words match it, or else them joined, and each one's place."""
    if sentence.text is not None:
        bounds = _aligned(sentence.words, sentence.text)
        if bounds is not None:
            return sentence.text, bounds
        source.note(sentence.place(), "joined a sentence's words, since its text is not them")
    return joined(sentence.words, unspaced=unspaced)


def _not_empty(words: Sequence[Bounds]) -> tuple[Bounds, ...]:
    return tuple((start, end) for start, end in words if start < end)


def _all_words(sentences: Sequence[TaggedSentence]) -> list[str]:
    words = []
    for sentence in sentences:
        words += sentence.words
    return words


def _strip_language(sentences: Sequence[TaggedSentence], source: Source) -> None:
    """Remove the prefix that WikiANN gives every word, as in en:word."""
    words = _all_words(sentences)
    if len(set(words[:100])) <= 2:
        return
    prefix = _LANGUAGE.match(words[0])
    if prefix and all(word.startswith(prefix[0]) for word in words):
        source.note(sentences[0].place(), f"removed {prefix[0]!r} from the start of every word")
        for sentence in sentences:
            sentence.words = [word.removeprefix(prefix[0]) for word in sentence.words]


def _strip_positions(sentences: Sequence[TaggedSentence], source: Source) -> None:
    """Remove the position in its word that Weibo NER gives each character: 北0, 京1."""
    words = _all_words(sentences)
    characters = {}
    positions = set()
    for word in words:
        match = _POSITIONED.fullmatch(word)
        if match is None:
            return
        characters[word] = match["character"]
        positions.add(match["position"])
    if len(words) > 2 and {"0", "1"} <= positions and is_unspaced([words]):
        source.note(sentences[0].place(), "removed the position from the end of every character")
        for sentence in sentences:
            sentence.words = [characters[word] for word in sentence.words]


def _spell_out(sentences: Sequence[TaggedSentence]) -> None:
    """Join a file of single characters, as Korean ones are, with its empty words as spaces."""
    words = _all_words(sentences)
    if words.count("") > 1 and all(len(word) < 2 for word in words):
        for sentence in sentences:
            sentence.text = sentence.text or "".join(word or " " for word in sentence.words)
