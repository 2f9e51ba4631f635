"""spaCy's own formats: DocBin, the JSON of version 2, and IOB with a sentence on each line."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from surespan.corpus.formats.marks import Strict, checked
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.formats.tagged import TaggedSentence, tagged_examples
from surespan.corpus.formats.text_files import unknown_format
from surespan.corpus.source import Located, Source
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
    require("spacy", extra="spacy", purpose=f"reading {source.path}")
    from spacy.tokens import DocBin
    from spacy.vocab import Vocab

    source.allow_only(["spans"], "spaCy's DocBin")
    _check_unpacked_size(content, source)
    try:
        docs = list(DocBin().from_bytes(content).get_docs(Vocab()))
    except (ValueError, KeyError, TypeError):
        raise unknown_format(source) from None
    groups, key = sorted({key for doc in docs for key in doc.spans}), source.options.spans
    if groups and key not in groups and (key or not any(doc.ents for doc in docs)):
        hint = source.hint(f"spans={groups[0]}")
        raise source.error("text 1", f"its spans are in the groups {groups}. Name one: {hint}")
    for number, doc in enumerate(docs, start=1):
        if key in groups or doc.has_annotation("ENT_IOB", require_complete=True):
            found = doc.spans.get(key, ()) if key in groups else doc.ents
            spans = {Span(own.start_char, own.end_char, own.label_) for own in found}
            yield Located(f"text {number}", Example(doc.text, tuple(sorted(spans))))
        else:
            source.note(f"text {number}", _UNLABELLED)


def _check_unpacked_size(content: bytes, source: Source) -> None:
    """Measure a DocBin a block at a time, since spaCy unpacks it with no limit."""
    unpacker, size = zlib.decompressobj(), 0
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


def from_version_2(record: Mapping[str, Any], source: Source, place: str) -> Iterator[Any]:
    """Yield a record of words and tags for each sentence, or each paragraph that has its text."""
    for paragraph in checked(_Document, record, source, place).paragraphs:
        units = [sentence.tokens for sentence in paragraph.sentences]
        if paragraph.raw:
            units = [[token for tokens in units for token in tokens]]
        for tokens in filter(None, units):
            tags = [token.ner for token in tokens]
            if {None, "", "-"} & set(tags):
                source.note(place, _UNLABELLED)
                continue
            text = {"text": paragraph.raw} if paragraph.raw else {}
            yield {"tokens": [token.orth for token in tokens], "ner_tags": tags, **text}


def is_iob_lines(lines: Sequence[Line]) -> bool:
    rows = [line.split() for _, line in lines[:_SAMPLE]]
    tagged = [sum("|" in item and is_tag(item.rpartition("|")[2]) for item in row) for row in rows]
    paired = sum("|" in item for row in rows for item in row)
    # One tag on each line is a table with pipes between its columns.
    return max(tagged, default=0) > 1 and paired > 0.9 * sum(map(len, rows))


def iob_line_examples(lines: Sequence[Line], source: Source) -> Iterator[Located]:
    """Each item is word|tag, with any other fields between the two."""
    source.allow_only(["encoding", "join"], "IOB with a sentence on each line")
    rows = [(number, line.split()) for number, line in lines if line.strip()]
    sentences, document = [], None
    for number, row in rows:
        if row[0].startswith("-DOCSTART-"):
            document = f"line {number}"
            continue
        if bare := [item for item in row if "|" not in item]:
            raise source.error(number, f"{bare[0][:40]!r} has no tag. Write each as word|tag.")
        words = [item[0] + item[1:].partition("|")[0] for item in row]
        tags = [item.rpartition("|")[2] for item in row]
        sentences.append(TaggedSentence(words, tags, [number], document=document))
    return tagged_examples(sentences, source)
