"""Saving a corpus for a command. It looks like a person's labels, so only its twin is replaced."""

from collections.abc import Iterable
from pathlib import Path

from surespan.corpus.corpus import Corpus
from surespan.corpus.writing import OutputFormat, corpus_lines, output_format
from surespan.io.files import PathName, write_text
from surespan.io.outputs import OutputKind, check_output

_ANY_FILE = OutputKind("a file", lambda _: True)


def check_name(out: PathName, format: OutputFormat | None, *, inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a name that is wrong whatever the result will be."""
    check_output(out, _ANY_FILE, inputs=inputs)
    output_format(out, format)


def check_replaceable(path: Path, content: str, *, overwrite: bool) -> None:
    """Refuse a file that holds anything but `content`, unless told to `overwrite` it."""
    new = content.encode()

    def is_twin(old: Path) -> bool:
        return old.stat().st_size == len(new) and old.read_bytes() == new

    kind = OutputKind("what would be written, so it may be a person's labels", is_twin)
    check_output(path, kind, overwrite=overwrite)


def save_corpus(corpus: Corpus, out: Path, format: OutputFormat | None, *, overwrite: bool) -> None:
    """Write a corpus to a file that is no more open than those it was read from."""
    content = "".join(corpus_lines(corpus, out, format))
    check_replaceable(out, content, overwrite=overwrite)
    write_text(out, content, sources=corpus.files)
