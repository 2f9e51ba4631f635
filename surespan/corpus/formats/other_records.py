"""The JSON of GLiNER, DyGIE, DataTurks, NER Annotator and spaCy 2, as records in our own shapes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from surespan.corpus.formats.fields import fields_of
from surespan.corpus.formats.marks import Offset, Strict, checked, code_points_by_offset
from surespan.corpus.formats.spacy_files import from_version_2
from surespan.corpus.formats.tagged import joined, joins_without_spaces
from surespan.corpus.source import Placed, Source


def translated(record: Any, source: Source, place: str) -> list[Placed] | None:
    """Return the records that it holds with their places, or None if it is none of these."""
    if source.options.text or source.options.word:
        return None
    match record:
        case {"tokenized_text": _, "ner": _} if "entities" not in record:
            return [(place, _from_gliner(record, source, place))]
        case {"text": str()}:
            return None
        case {"doc_key": _, "sentences": _} | {"sentences": [[str(), *_], *_], "ner": _}:
            return list(_from_dygie(record, source, place))
        case {"content": str(), "annotation": _}:
            return list(_from_dataturks(record, source, place))
        case {"paragraphs": [] | [{"sentences": _}, *_]}:
            return list(from_version_2(record, source, place))
        case {"classes": list(), "annotations": list(texts)}:
            return list(_from_annotator(texts, source, place))
    return None


def _from_annotator(pairs: Sequence[Any], source: Source, place: str) -> Iterator[Placed]:
    for number, pair in enumerate(pairs, start=1):
        here = f"{place}, text {number}"
        if pair is None:
            source.note(here, "left out a text that was skipped")
        else:
            yield here, _in_code_points(pair, source)


def _in_code_points(pair: Any, source: Source) -> Any:
    """Convert the offsets of NER Annotator, which counts UTF-16 units as a browser does."""
    match pair:
        case [str(text), {"entities": list(spans)}] if not source.options.offsets:
            index = code_points_by_offset(text, "utf16")
            moved = []
            for span in spans:
                match span:
                    case [int(start), int(end), label] if start in index and end in index:
                        moved.append([index[start], index[end], label])
                    case _:
                        moved.append(span)
            return {"text": text, "entities": moved}
    return pair


class _Gliner(Strict):
    tokenized_text: list[str]
    ner: list[list[int | str]]


def _from_gliner(record: Mapping[str, Any], source: Source, place: str) -> dict[str, Any]:
    read = checked(_Gliner, record, source, place)
    return fields_of(record, without=()) | _from_words(read.tokenized_text, read.ner, source, place)


class _Dygie(Strict):
    sentences: list[list[str]]
    ner: list[list[list[int | str]]]


def _from_dygie(record: Mapping[str, Any], source: Source, place: str) -> Iterator[Placed]:
    """Yield each sentence of a document, whose spans count words from the document's start."""
    remedy = "DyGIE's labelled documents have `sentences` of words, and `ner` for each."
    read = checked(_Dygie, record, source, place, remedy)
    if len(read.ner) != len(read.sentences):
        problem = f"`sentences` has {len(read.sentences)} lists, and `ner` has {len(read.ner)}"
        raise source.error(place, f"{problem}. {remedy}")
    fields = {**fields_of(record, without=()), "document": record.get("doc_key")}
    before = 0
    for number, (words, spans) in enumerate(zip(read.sentences, read.ner, strict=True), start=1):
        here = f"{place}, sentence {number}"
        yield here, fields | _from_words(words, spans, source, here, before=before)
        before += len(words)


def _from_words(
    words: Sequence[str], spans: Sequence[Any], source: Source, place: str, *, before: int = 0
) -> dict[str, Any]:
    """Make a record from spans of a first and a last word. The words are numbered from `before`."""
    text, bounds = joined(words, unspaced=joins_without_spaces([words], source))
    entities = []
    for span in spans:
        match span:
            case [int(first), int(last), str(label)] if (
                before <= first <= last < before + len(words)
            ):
                start, _ = bounds[first - before]
                _, end = bounds[last - before]
                entities.append({"start": start, "end": end, "label": label})
            case _:
                raise source.error(
                    place,
                    f"{span!r:.60} is no span of {len(words)} words. Give the first word, the last "
                    f"word and the label, counting from {before}.",
                )
    return {"text": text, "entities": entities}


class _Point(Strict):
    start: Offset
    end: Offset
    text: str | None = None


class _Annotation(Strict):
    label: list[str] | str
    points: list[_Point]


class _Dataturks(Strict):
    annotation: list[_Annotation] | None


def _from_dataturks(record: Mapping[str, Any], source: Source, place: str) -> Iterator[Placed]:
    annotations = checked(_Dataturks, record, source, place).annotation
    if annotations is None:
        source.note(place, "left out a text that nobody has annotated")
        return
    entities = []
    for annotation in annotations:
        if not annotation.label:
            source.note(place, "left out a span that was given no label")
        labels = annotation.label
        if isinstance(labels, str):
            labels = [labels]
        for label, point in product(labels, annotation.points):
            if label:
                # Its ends are inclusive.
                entities.append({**point.model_dump(), "end": point.end + 1, "label": label})
    yield place, {"text": record["content"], "entities": entities}
