"""spaCy's own formats: DocBin, the JSON of version 2, and IOB with a sentence on each line."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from surespan.corpus.formats.marks import Strict, checked
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.formats.tagged import TaggedSentence, tagged_examples
from surespan.corpus.formats.text_files import unknown_format
from surespan.corpus.source import Located, Placed, Source
from surespan.extras import require
from surespan.io.limits import CORPUS
from surespan.io.text import Line
from surespan.spans import Example, Span

# What zlib starts with.
DOC_BIN_START = b"\x78\x9c"
_SAMPLE = 100
_BLOCK_BYTES = 2**14
_UNLABELLED = "left out a text in which spaCy has words whose tag is unknown"


def doc_bin_examples(content: bytes, source: Source) -> Iterator[Located]:
    """Read the bytes of a .spacy file."""
    require("spacy", extra="spacy", purpose=f"reading {source.path}")
    # spaCy is an extra.
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    source.allow_only(["spans"], "spaCy's DocBin")
    _check_unpacked_size(content, source)
    try:
        docs = list(DocBin().from_bytes(content).get_docs(Vocab()))
    except (ValueError, KeyError, TypeError):
        raise unknown_format(source) from None
    group = _span_group(docs, source)
    for number, doc in enumerate(docs, start=1):
        if group is not None:
            found = doc.spans.get(group, ())
        elif doc.has_annotation("ENT_IOB", require_complete=True):
            found = doc.ents
        else:
            source.note(f"text {number}", _UNLABELLED)
            continue
        spans = {Span(span.start_char, span.end_char, span.label_) for span in found}
        yield Located(f"text {number}", Example(doc.text, tuple(sorted(spans))))


def _span_group(docs: Sequence[Any], source: Source) -> str | None:
    """Return the group of spans that the option `spans` names, or None for the `ents`."""
    groups: set[str] = set()
    for doc in docs:
        groups.update(doc.spans)
    chosen = source.options.spans
    if chosen in groups:
        return chosen
    if groups and (chosen or not any(doc.ents for doc in docs)):
        hint = source.hint(f"spans={min(groups)}")
        problem = f"its spans are in the groups {sorted(groups)}"
        raise source.error("text 1", f"{problem}. Name one: {hint}")
    return None


def _check_unpacked_size(content: bytes, source: Source) -> None:
    """Measure a DocBin a block at a time, since spaCy unpacks it with no limit."""
    unpacker = zlib.decompressobj()
    size = 0
    for start in range(0, len(content), _BLOCK_BYTES):
        try:
            size += len(unpacker.decompress(content[start : start + _BLOCK_BYTES]))
        except zlib.error:
            raise unknown_format(source) from None
        CORPUS.check(size, str(source.path))


class _Token(Strict):
    orth: str
    ner: str | None = None


class _Sentence(Strict):
    tokens: list[_Token]


class _Paragraph(Strict):
    raw: str | None = None
    sentences: list[_Sentence]


class _Document(Strict):
    paragraphs: list[_Paragraph]


def from_version_2(record: Mapping[str, Any], source: Source, place: str) -> Iterator[Placed]:
    """Yield a record of words and tags for each sentence, or each paragraph that has its text."""
    for paragraph in checked(_Document, record, source, place).paragraphs:
        units = [sentence.tokens for sentence in paragraph.sentences]
        if paragraph.raw:
            units = [list(chain.from_iterable(units))]
        for tokens in units:
            tags = [token.ner for token in tokens]
            if {None, "", "-"} & set(tags):
                source.note(place, _UNLABELLED)
            elif tokens:
                words = [token.orth for token in tokens]
                yield place, {"tokens": words, "ner_tags": tags, "text": paragraph.raw or None}


def is_iob_lines(lines: Sequence[Line]) -> bool:
    items = items_with_pipe = most_tags_on_a_line = 0
    for _, line in lines[:_SAMPLE]:
        tags = 0
        for item in line.split():
            items += 1
            if "|" in item:
                items_with_pipe += 1
                tags += is_tag(item.rpartition("|")[2])
        most_tags_on_a_line = max(most_tags_on_a_line, tags)
    # One tag on each line is a table with pipes between its columns.
    return most_tags_on_a_line > 1 and items_with_pipe > 0.9 * items


def iob_line_examples(lines: Sequence[Line], source: Source) -> Iterator[Located]:
    """Read lines whose items are word|tag, with any other fields between the two."""
    source.allow_only(["encoding", "join"], "IOB with a sentence on each line")
    sentences = []
    document = None
    for number, line in lines:
        items = line.split()
        if not items:
            continue
        if items[0].startswith("-DOCSTART-"):
            document = f"line {number}"
            continue
        sentence = TaggedSentence(places=[number], document=document)
        for item in items:
            if "|" not in item:
                raise source.error(number, f"{item[:40]!r} has no tag. Write each as word|tag.")
            # The word may itself be a pipe.
            sentence.words.append(item[0] + item[1:].partition("|")[0])
            sentence.tags.append(item.rpartition("|")[2])
        sentences.append(sentence)
    return tagged_examples(sentences, source)
