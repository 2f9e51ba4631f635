"""A folder of WebAnno TSV files, since INCEpTION exports one for each document."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from surespan.corpus.formats.text_files import read_source
from surespan.corpus.formats.webanno import is_webanno, webanno_examples
from surespan.corpus.source import Located, Source
from surespan.io.text import split_lines
from surespan.spans import Span

# A project's export holds each document under this name too, as it was before anybody's work.
_UNANNOTATED = "INITIAL_CAS"


def tsv_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("[!.]*.tsv") if path.is_file())


def folder_examples(source: Source) -> Iterator[Located]:
    # By a document's sentences, the first file that holds it and that file's entities.
    seen: dict[tuple[str, ...], tuple[str, list[tuple[Span, ...]]]] = {}
    for path in tsv_files(source.path):
        name = path.relative_to(source.path).as_posix()
        if path.stem == _UNANNOTATED:
            if len(tsv_files(path.parent)) == 1:
                source.note(name, "left out a document that nobody has worked on")
            continue
        items = _file_examples(name, source)
        entities = [item.example.entities for item in items]
        texts = tuple(item.example.text for item in items)
        first, first_entities = seen.setdefault(texts, (name, entities))
        if first == name or not items:
            yield from items
        elif first_entities == entities:
            source.note(name, "left out a second copy of a document")
        else:
            raise source.error(
                name,
                f"{first} is the same document with other entities. Give a folder with one file "
                "for each document, such as the curation folder of INCEpTION's export.",
            )


def _file_examples(name: str, folder: Source) -> list[Located]:
    file = Source(folder.path / name, folder.options)
    lines = split_lines(read_source(file))
    if not is_webanno(lines):
        raise folder.error(
            name,
            "this is not WebAnno TSV 3, and other .tsv files are read one at a time. Give the "
            "name of a file, or move this one out of the folder.",
        )
    examples = []
    for item in webanno_examples(lines, file):
        examples.append(Located(f"{name}, {item.place}", replace(item.example, document=name)))
    for remark, places in file.notes.items():
        for place in places:
            folder.note(f"{name}, {place}", remark)
    return examples
