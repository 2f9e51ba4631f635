"""PubTator: an article's title and abstract, and then a line for each of its spans."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from surespan.corpus.formats.marks import Mark, spans_of
from surespan.corpus.source import Located, Source
from surespan.io.text import Line
from surespan.spans import Example, Span

_PASSAGE = re.compile(r"(?P<id>[^|\s]+)\|(?P<kind>[ta])\|(?P<text>.*)")
_SPAN = re.compile(
    r"(?P<id>\S+)\t(?P<start>\d+)\t(?P<end>\d+)\t(?P<text>[^\t]*)\t(?P<label>[^\t]+).*"
)
_RELATION = re.compile(r"\S+\t[^\d\s][^\t]*\t")


@dataclass
class _Article:
    line: int
    id: str
    text: str
    spans: set[Span] = field(default_factory=set)


def is_pubtator(lines: Sequence[Line]) -> bool:
    for _, line in lines:
        if line.strip():
            match = _PASSAGE.match(line)
            return match is not None and match["kind"] == "t"
    return False


def pubtator_examples(lines: Sequence[Line], source: Source) -> Iterator[Located]:
    source.allow_only(["encoding", "offsets"], "PubTator")
    # An article that is given twice is two examples.
    articles = []
    article = _Article(0, "", "")
    for number, line in lines:
        passage = _PASSAGE.fullmatch(line)
        span = _SPAN.fullmatch(line)
        if passage and passage["kind"] == "t":
            article = _Article(number, passage["id"], passage["text"].rstrip("\t"))
            articles.append(article)
        elif passage and passage["id"] == article.id:
            article.text += " " + passage["text"].rstrip("\t")
        elif span and span["id"] == article.id:
            article.spans.update(_span(span, article.text, source, f"line {number}"))
        elif line.strip() and not _RELATION.match(line):
            raise source.error(
                number,
                f"{line[:60]!r} is no abstract or span of the article {article.id}. A span is the "
                "article's id, a start, an end, the text and a label, with tabs between.",
            )
    for article in articles:
        example = Example(article.text, tuple(sorted(article.spans)), article.id)
        yield Located(f"line {article.line}", example)


def _span(match: re.Match[str], text: str, source: Source, place: str) -> tuple[Span, ...]:
    start, end = int(match["start"]), int(match["end"])
    copy = match["text"]
    # The NCBI corpus writes spaces for the quotes in a span's copy of its text.
    if copy == text[start:end].replace('"', " "):
        copy = text[start:end]
    mark = Mark(start=start, end=end, label=match["label"].strip() or "-", text=copy)
    return spans_of([mark], text, source, place, units=("codepoint", "utf8"))
