"""Records from JSON or from a data set, each handed to the reader of its shape."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from surespan.corpus.formats import label_studio
from surespan.corpus.formats.fields import document_of, fields_of, listed
from surespan.corpus.formats.marks import cuts_a_word
from surespan.corpus.formats.other_records import translated
from surespan.corpus.formats.predictions import with_predictions_marked
from surespan.corpus.formats.span_records import SHAPE, holds_spans, span_example
from surespan.corpus.formats.tag_names import given_names
from surespan.corpus.formats.tagged import TaggedSentence, tagged_examples
from surespan.corpus.source import Located, Placed, Source
from surespan.errors import InputError
from surespan.io.json_rows import PLAIN, read_json_document, unwrap
from surespan.io.rows import stop_at_bad_row
from surespan.io.text import Line

_SPAN_OPTIONS = ("text", "spans", "start", "end", "label", "offsets", "annotation")
_TAG_OPTIONS = ("word", "tag", "tag_names", "join")
RECORD_OPTIONS = (*_SPAN_OPTIONS, *_TAG_OPTIONS, "document")
_WORD_KEYS = ("tokens", "words", "text", "sentence")
_TAG_KEYS = ("ner_tags", "tags", "labels", "ner", "label")

_JSON_START = re.compile(r"""\{\s*(["'][^\n]*:|\}|\Z)|\[\s*(\{|\[\s*"|"[^\n]*",|\]\s*\Z|\Z)""")
# Under a title or a code fence it is still JSON, and its error should say so.
_LATE_JSON_START = re.compile(r'(?!# )(.*\n){1,3}(\[\s*)?\{\s*"\w+": ?["\d{\[]')
_WORD_AND_TAG = re.compile(r'[^\t\n]*\t(O|B-[^"\n]+)(\n|\Z)')

TagNames = Mapping[str, Sequence[str]]


def looks_like_json(lines: Sequence[Line]) -> bool:
    opening = "\n".join(line[:2000] for _, line in lines[:200]).strip()
    if _WORD_AND_TAG.match(opening):
        return False
    return bool(_JSON_START.match(opening) or _LATE_JSON_START.match(opening))


def json_examples(lines: Sequence[Line], source: Source) -> Iterator[Located]:
    """Read JSON Lines, a list of records, or an object that wraps one."""
    name = str(source.path)
    text_keys = {"text", "tokens", source.options.text}
    stream = io.StringIO("\n".join(line for _, line in lines))
    values: list[Placed] = []
    for row in stop_at_bad_row(read_json_document(stream, PLAIN, name=name), name):
        if (records := translated(row.value, source, row.place)) is not None:
            values += records
        elif (wrapped := unwrap(row, text_keys.intersection)) is not None:
            for record in wrapped:
                values.append((record.place, record.value))
        elif row.place.endswith(", record 2") and isinstance(values[-1][1], str):
            # spaCy's ["text", {"entities": ...}] on a line by itself is one record, not two.
            place, text = values.pop()
            values.append((place.partition(",")[0], [text, row.value]))
        else:
            values.append((row.place, row.value))
    return record_examples(values, source)


def record_examples(
    values: Iterable[Placed], source: Source, tag_names: TagNames | None = None
) -> Iterator[Located]:
    """Read records of any shape. The first decides between words with tags and text with spans.

    Args:
        values: Each record, after its place in the file.
        source: The corpus.
        tag_names: A data set's names for its numbered tags, by column.
    """
    records = [(place, _as_object(value, source, place)) for place, value in values]
    if not records:
        return
    first_place, first = records[0]
    if keys := _tagged_keys(first, source, first_place):
        _refuse_span_fields(source, "lists of words and tags")
        names: Sequence[str] = ()
        if tag_names and not source.options.tag_names:
            names = tag_names.get(keys[1], ())
        sentences = [_sentence(record, keys, names, source, place) for place, record in records]
        yield from tagged_examples(sentences, source)
        return
    records = list(with_predictions_marked(records, source))
    found = list(_span_examples(records, source))
    _refuse_word_offsets(found, records, source)
    _note_shifted(found, source)
    yield from found


def _span_examples(records: Sequence[Placed], source: Source) -> Iterator[Located]:
    label_names = given_names(source.options.tag_names)
    minimal = any(label_studio.is_minimal_task(record) for _, record in records)
    if minimal or any(label_studio.is_task(record) for _, record in records):
        _refuse_span_fields(source, "Label Studio's export")
    superseded = set()
    if minimal and source.options.annotation == "latest":
        superseded = label_studio.superseded(records)
    for place, record in records:
        if place in superseded:
            continue
        if label_studio.is_task(record):
            example = label_studio.task_example(record, source, place)
        elif minimal and label_studio.could_be_minimal(record):
            example = label_studio.minimal_example(record, source, place)
        else:
            example = span_example(record, source, place, label_names)
        if example is not None:
            yield Located(place, example)


def _refuse_span_fields(source: Source, kind: str) -> None:
    """Refuse an option that would change nothing, such as `label` where `labels` was meant."""
    for option in ("start", "end", "label"):
        if getattr(source.options, option):
            raise InputError(
                f"{source.path} is read as {kind}, with no option {option!r}. Remove it."
            )


def _refuse_word_offsets(
    found: Sequence[Located], records: Sequence[Placed], source: Source
) -> None:
    """Refuse offsets that seem to count a record's words, although they lie inside its text."""
    if source.options.offsets or len(found) != len(records):
        return
    odd = []
    count = 0
    for item, (_, record) in zip(found, records, strict=True):
        text = item.example.text
        words = record.get("tokens", record.get("words"))
        for span in item.example.entities:
            if not isinstance(words, list) or span.end > len(words):
                return
            count += 1
            covered = text[span.start : span.end]
            if cuts_a_word(text, (span.start, span.end)) or covered != covered.strip():
                odd.append((item.place, covered))
    if 2 * len(odd) > count:
        place, covered = odd[0]
        raise source.error(
            place,
            f"a span covers {covered[:40]!r}, and the file's offsets seem to count words. Give "
            "offsets in characters, or a tag for each word. If they do count characters, read "
            f"{source.hint('offsets=codepoint')}",
        )


def _note_shifted(found: Sequence[Located], source: Source) -> None:
    """Warn if most spans cut a word, as when offsets count from 1 or include the end."""
    span_count = 0
    places = []
    for item in found:
        for span in item.example.entities:
            span_count += 1
            if cuts_a_word(item.example.text, (span.start, span.end)):
                places.append(item.place)
    if len(places) <= max(span_count / 2, 2):
        return
    for place in places:
        source.note(place, "found most spans to cut a word (offsets count from 0, end excluded)")


def _as_object(value: Any, source: Source, place: str) -> Mapping[str, Any]:
    match value:
        case dict():
            return value
        case [str(text), dict(labels)]:
            return {**labels, "text": text}
    raise source.error(place, f'expected an object with a string "text": {SHAPE}')


def _tagged_keys(record: Mapping[str, Any], source: Source, place: str) -> tuple[str, str] | None:
    """Return the fields with the words and their tags, if the file has them in place of spans."""
    options = source.options
    words = _list_keys(record, options.word, _WORD_KEYS)
    tags = _list_keys(record, options.tag, _TAG_KEYS)
    if not options.word and not options.tag:
        has_text = isinstance(record.get(options.text or "text"), str)
        is_untagged = not tags or (record[tags[0]] == [] and any(record[key] for key in words))
        has_spans = options.spans or "entities" in record or is_untagged
        if not words or (has_text and has_spans):
            return None
    if not words or not tags or (len(tags) > 1 and tags[0] != "ner_tags"):
        raise source.error(
            place,
            f"cannot tell which fields hold the words and their tags. {listed(record)} Name them: "
            f"{source.hint('word=FIELD,tag=FIELD')}",
        )
    return words[0], tags[0]


def _list_keys(record: Mapping[str, Any], given: str | None, usual: Iterable[str]) -> list[str]:
    """Return the key that an option has `given`, or else the `usual` ones that hold flat lists."""
    if given:
        return [given]
    keys = []
    for key in usual:
        if isinstance(record.get(key), list) and not holds_spans(record[key]):
            keys.append(key)
    return keys


def _sentence(
    record: Mapping[str, Any],
    keys: tuple[str, str],
    names: Sequence[str],
    source: Source,
    place: str,
) -> TaggedSentence:
    word_key, tag_key = keys
    words = record.get(word_key)
    tags = record.get(tag_key)
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise source.error(place, f"{word_key!r} is {words!r:.60}. Give a list of strings.")
    if not isinstance(tags, list) or not all(type(tag) in (str, int) for tag in tags):
        raise source.error(place, f"{tag_key!r} is {tags!r:.60}. Give a tag for each word.")
    if len(words) != len(tags):
        raise source.error(place, f"{len(words)} words have {len(tags)} tags. Give one for each.")
    sentence = TaggedSentence(places=[place])
    for word, tag in zip(words, tags, strict=True):
        if names:
            if tag not in range(len(names)):
                raise source.error(
                    place,
                    f"tag {tag!r} is none of the {len(names)} that the data set names, so the "
                    "row is not labelled. Use a split that is.",
                )
            tag = names[tag]
        sentence.words.append(word.strip(" \t\r\n"))
        sentence.tags.append(str(tag))
    text_key = source.options.text or "text"
    if isinstance(record.get(text_key), str):
        sentence.text = record[text_key]
    sentence.document = document_of(record, source, place)
    sentence.fields = fields_of(record, without=[text_key])
    return sentence
