"""Saving a corpus for a command. A file that differs may be a person's labels, and is kept."""

from collections.abc import Iterable
from pathlib import Path

from surespan.corpus.corpus import Corpus
from surespan.corpus.writing import OutputFormat, corpus_lines, output_format
from surespan.io.files import PathName, write_text
from surespan.io.outputs import OutputKind, check_output

_ANY_FILE = OutputKind("a file", lambda _: True)


def check_name(out: PathName, format: OutputFormat | None, *, inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a name that is wrong whatever the result will be.

    Args:
        out, format: As `write_corpus` takes them.
        inputs: Files that are never replaced.
    """
    check_output(out, _ANY_FILE, inputs=inputs)
    output_format(out, format)


def check_replaceable(path: Path, content: str, *, overwrite: bool) -> None:
    """Refuse to replace a file that holds anything but `content`.

    Args:
        path: The file, which need not exist.
        content: What would be written.
        overwrite: Whether any file may be replaced.
    """
    new = content.encode()

    def is_identical(old: Path) -> bool:
        return old.stat().st_size == len(new) and old.read_bytes() == new

    kind = OutputKind("what would be written, so it may be a person's labels", is_identical)
    check_output(path, kind, overwrite=overwrite)


def save_corpus(corpus: Corpus, out: Path, format: OutputFormat | None, *, overwrite: bool) -> None:
    """Write a corpus to a file that is no more open than those it was read from.

    Args:
        corpus, out, format: As `write_corpus` takes them.
        overwrite: Whether to replace a file that holds anything else than the result.
    """
    content = "".join(corpus_lines(corpus, out, format))
    check_replaceable(out, content, overwrite=overwrite)
    write_text(out, content, sources=corpus.files)
