"""A corpus's file as text, and what to say of one that is in no known format."""

import codecs
from pathlib import Path

from surespan.corpus.source import Source
from surespan.errors import InputError
from surespan.io.limits import CORPUS
from surespan.io.text import InputFile, open_input, read_text

FORMATS = (
    "The formats are: a word and its tag on each line (CoNLL, CSV, OntoNotes), JSON with spans or "
    "with lists of words, such lists in CSV cells, Hugging Face data sets, and the exports of "
    "brat, DataTurks, doccano, DyGIE, GLiNER, i2b2, INCEpTION (WebAnno TSV 3), Label Studio, "
    "LightTag, NER Annotator, Presidio, Prodigy, PubTator and spaCy."
)
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def unknown_format(source: Source) -> InputError:
    return InputError(f"{source.path} is in no known format of labelled text. {FORMATS}")


def read_source(source: Source) -> str:
    """Open a corpus's file and return its text."""
    with open_input(source.path) as file:
        return decoded(file, source)


def guessed_encoding(path: Path) -> str | None:
    """Return the code page that a file is taken to be in, or None for Unicode."""
    with open_input(path) as file:
        opened = file.decode(None)
        if opened.guess is None:
            return None
        return opened.stream.encoding


def decoded(file: InputFile, source: Source) -> str:
    """Return the whole text, with its line ends as they are."""
    head = file.head
    is_named = bool(source.options.encoding) or head.startswith(_WIDE_MARKS)
    fewer_nuls, more_nuls = sorted([head[0::2].count(0), head[1::2].count(0)])
    if not is_named and more_nuls > max(2, len(head) / 8, 10 * fewer_nuls):
        raise source.error(
            1,
            "a NUL character in every other byte. If the file is UTF-16 with no byte order "
            f"mark, read {source.hint('encoding=utf-16-le')}",
        )
    remedy = f"Save the file as UTF-8, or name its encoding: {source.hint('encoding=cp1252')}"
    try:
        text, guess = read_text(file, source.options.encoding, remedy, CORPUS)
    except InputError as error:
        if remedy in str(error) and b"\0" in head and not is_named:
            raise unknown_format(source) from None
        raise
    if guess:
        first = next(character for character in text if not character.isascii())
        source.note(_line_of(text, first), guess)
    if "\0" in text:
        source.note(_line_of(text, "\0"), "read a NUL character, which is not text, as U+FFFD")
    return text.replace("\0", "\ufffd")


def _line_of(text: str, character: str) -> int:
    return text.count("\n", 0, text.index(character)) + 1
