"""brat's standoff format: a folder in which each NAME.txt has its spans in NAME.ann."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

from surespan.corpus.formats.marks import Mark, best_fitting, spans_of
from surespan.corpus.formats.text_files import guessed_encoding, read_source
from surespan.corpus.source import Located, Source
from surespan.io.text import split_lines
from surespan.spans import Example, Offsets

_SPAN = re.compile(r"T\S*\t(?P<label>\S+) (?P<bounds>\d+ \d+(?:;\d+ \d+)*)(?:\t(?P<text>.*))?")
# Relations, events, attributes, normalisations and notes.
_OTHER = re.compile(r"[REAMN#*]\S*\t")
_UNITS: tuple[Offsets, ...] = ("codepoint", "utf16")


def brat_files(path: Path) -> list[Path]:
    """List the .ann files of a folder, or the one that `path` is."""
    if path.is_dir():
        return sorted(path.rglob("[!.]*.ann"))
    if path.match("[!.]*.ann"):
        return [path]
    return []


def brat_examples(source: Source) -> Iterator[Located]:
    """Read each text that has an .ann file as one example."""
    source.allow_only(["encoding", "offsets"], "brat")
    folder = source.path if source.path.is_dir() else source.path.parent
    for text_file in sorted(source.path.rglob("[!.]*.txt")):
        if not text_file.with_suffix(".ann").exists():
            source.note(str(text_file.relative_to(folder)), "left out a text with no .ann file")
    for path in brat_files(source.path):
        name = path.relative_to(folder).as_posix()
        yield Located(name, _example(path, name, source))


def _example(path: Path, name: str, source: Source) -> Example:
    if not path.with_suffix(".txt").is_file():
        raise source.error(name, f"its text, {path.stem}.txt, is missing. Put it beside it.")
    text = read_source(replace(source, path=path.with_suffix(".txt")))
    marks_by_place = _marks_by_place(_read_annotations(path, source), name, source)
    # Offsets count the line ends and any byte order mark that the text was annotated with.
    plain = text.replace("\r\n", "\n")
    versions = (text, plain, plain.replace("\n", "\r\n"), f"\ufeff{text}")
    text = best_fitting(versions, list(chain.from_iterable(marks_by_place.values())), _UNITS)
    entities = set()
    for place, marks in marks_by_place.items():
        fragments = spans_of(marks, text, source, place, units=_UNITS)
        if any(text[a.end : b.start].strip() for a, b in pairwise(fragments)):
            source.note(place, "read a discontinuous span as one, with what lies between")
        entities.add(replace(fragments[0], end=fragments[-1].end))
    return Example(text, tuple(sorted(entities)), name.removesuffix(".ann"))


def _read_annotations(path: Path, source: Source) -> str:
    """Read an .ann file. For a code page, its text is far better evidence than its few spans."""
    options = source.options
    if not options.encoding and guessed_encoding(path):
        encoding = guessed_encoding(path.with_suffix(".txt"))
        options = options.model_copy(update={"encoding": encoding})
    return read_source(replace(source, path=path, options=options))


def _marks_by_place(content: str, name: str, source: Source) -> dict[str, list[Mark]]:
    """Return the fragments of each span in an .ann file."""
    marks = {}
    for number, line in split_lines(content):
        place = f"{name}, line {number}"
        if match := _SPAN.fullmatch(line):
            marks[place] = _fragments(match)
        elif line.strip() and not _OTHER.match(line):
            shape = "T1, a tab, 'PER 0 12', a tab and the span's text"
            raise source.error(place, f"{line[:60]!r} is no annotation. brat writes {shape}.")
    return marks


def _fragments(span: re.Match[str]) -> list[Mark]:
    """Return a span's fragments, whose texts brat has joined by spaces."""
    pairs = span["bounds"].split(";")
    rest = span["text"] or ""
    fragments = []
    for pair in pairs:
        start, end = map(int, pair.split())
        text = rest
        if len(pairs) > 1:
            text = rest[: end - start]
            rest = rest[end - start + 1 :]
        fragments.append(Mark(start=start, end=end, label=span["label"], text=text or None))
    return sorted(fragments, key=lambda mark: mark.start)
