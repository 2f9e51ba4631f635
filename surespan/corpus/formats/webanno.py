"""WebAnno TSV 3, as INCEpTION exports it. Each sentence is an example."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from surespan.corpus.formats.tagged import TaggedSentence, text_and_bounds
from surespan.corpus.source import Located, Source
from surespan.io.text import Line
from surespan.spans import Example, Span

_ROW = re.compile(
    r"(?P<sentence>\d+)-\d+(?P<part>\.\d+)?\t(?P<start>\d+)-(?P<end>\d+)\t(?P<rest>.*)"
)
# One of a cell's stacked annotations: its value, and a number if it covers several words.
_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_ESCAPED = re.compile(r"\\(->|[\\\[\]|_;*tnrf])")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


class _Position(NamedTuple):
    """A word's index in its sentence, and an offset in that word in UTF-16 units."""

    word: int
    units: int


@dataclass
class _Sentence:
    line: int
    text: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)
    # The last word's offset in the document.
    word_start: int = 0
    # The start and end of each span, by its label and number.
    spans: dict[tuple[str, str], tuple[_Position, _Position]] = field(default_factory=dict)


def is_webanno(lines: Sequence[Line]) -> bool:
    return bool(lines) and lines[0][1].lstrip("\ufeff").startswith("#FORMAT=WebAnno TSV 3")


def webanno_examples(lines: Sequence[Line], source: Source) -> Iterator[Located]:
    source.allow_only(["encoding", "tag"], "WebAnno TSV")
    # Exports that were joined end to end may differ in their layers.
    starts = []
    for index, line in enumerate(lines):
        if is_webanno([line]):
            starts.append(index)
    for start, end in pairwise([*starts, len(lines)]):
        document = f"line {lines[start][0]}" if len(starts) > 1 else None
        yield from _document(lines[start:end], document, source)


def _document(lines: Sequence[Line], document: str | None, source: Source) -> Iterator[Located]:
    if not any(line.startswith("#T_SP=") for _, line in lines):
        source.note(lines[0][0], "left out a document that has no layer of spans")
        return
    spans_before: set[tuple[str, str]] = set()
    for sentence in _sentences(lines, source):
        if spans_before & sentence.spans.keys():
            source.note(sentence.line, "cut a span that runs on from the sentence before")
        spans_before = set(sentence.spans)
        if sentence.words:
            yield _located(sentence, document, source)


def _sentences(lines: Sequence[Line], source: Source) -> list[_Sentence]:
    column, fixed_label = _label_column(lines, source)
    sentences = [_Sentence(1)]
    for number, line in lines:
        row = _ROW.fullmatch(line)
        if line.startswith("#Text="):
            if sentences[-1].words:
                sentences.append(_Sentence(number))
            sentences[-1].text.append(_unescaped(line.removeprefix("#Text=").rstrip("\t")))
        elif row and row["rest"].count("\t") >= column:
            _add_row(sentences[-1], row, number, column, fixed_label, source)
        elif line.strip() and not line.lstrip("\ufeff").startswith("#"):
            raise source.error(
                number, f"{line[:60]!r} is not a word's row. Export the document again."
            )
    return sentences


def _add_row(
    sentence: _Sentence,
    row: re.Match[str],
    number: int,
    column: int,
    fixed_label: str | None,
    source: Source,
) -> None:
    """Add a word, or a part of the word before, and extend the spans that cover it."""
    cells = row["rest"].split("\t")
    if not (row["part"] and sentence.words):
        sentence.words.append(_unescaped(cells[0]))
        sentence.word_start = int(row["start"])
    word = len(sentence.words) - 1
    start = _Position(word, int(row["start"]) - sentence.word_start)
    end = _Position(word, int(row["end"]) - sentence.word_start)
    for value, group in _VALUE.findall(cells[column].strip()):
        if value == "*" and not fixed_label:
            source.note(number, "left out a span that was given no label")
        elif value != "_":
            key = (fixed_label or _unescaped(value), group or f"line {number}")
            first_start, _ = sentence.spans.get(key, (start, end))
            sentence.spans[key] = (first_start, end)


def _label_column(lines: Sequence[Line], source: Source) -> tuple[int, str | None]:
    """Return the labels' column, counted from the word's, and the label of a featureless layer."""
    columns = []
    span_columns = []
    custom_columns = []
    for _, line in lines:
        if not line.startswith("#T_"):
            continue
        layer, *features = line.strip().split("|")
        name = re.split("[.=]", layer)[-1]
        layer_columns = []
        for feature in features or [""]:
            layer_columns.append(f"{name}.{feature}".rstrip("."))
        columns += layer_columns
        if line.startswith("#T_SP="):
            span_columns += layer_columns
            if "custom." in layer:
                custom_columns.append(layer_columns[0])
    wanted = source.options.tag
    if wanted is None:
        wanted = span_columns[0] if len(span_columns) == 1 else "NamedEntity.value"
    if wanted not in span_columns:
        raise source.error(
            lines[0][0],
            f"the labels could be in {', '.join(span_columns)}. Say which: "
            f"{source.hint(f'tag={span_columns[-1]}')}",
        )
    unread = [column for column in custom_columns if column != wanted]
    if unread and not source.options.tag:
        source.note(lines[0][0], f"read {wanted}; for another layer, give tag={unread[0]}")
    fixed_label = None if "." in wanted else wanted
    return columns.index(wanted) + 1, fixed_label


def _located(sentence: _Sentence, document: str | None, source: Source) -> Located:
    words = TaggedSentence(sentence.words, places=[sentence.line], text="\n".join(sentence.text))
    text, bounds = text_and_bounds(words, source, unspaced=False)

    def in_code_points(position: _Position) -> int:
        start, end = bounds[position.word]
        before = text[start:end].encode("utf-16-le")[: 2 * max(position.units, 0)]
        return start + len(before.decode("utf-16-le", "ignore"))

    spans = set()
    for (label, _), (start, end) in sentence.spans.items():
        span = Span(in_code_points(start), in_code_points(end), label)
        if span.start < span.end:
            spans.add(span)
    return Located(f"line {sentence.line}", Example(text, tuple(sorted(spans)), document))


def _unescaped(written: str) -> str:
    return _ESCAPED.sub(lambda match: _CONTROLS.get(match[1], match[1]), written)
