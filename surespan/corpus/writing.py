"""Writing a corpus as JSON Lines or CoNLL, such that reading it gives the same examples."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal

from surespan.corpus.corpus import Corpus
from surespan.corpus.formats.tagged import GAP, TaggedSentence, is_unspaced, joined
from surespan.corpus.source import Bounds
from surespan.corpus.words import corpus_words
from surespan.errors import InputError
from surespan.formatting import counted
from surespan.io.files import PathName, atomic_file
from surespan.io.json_rows import to_json
from surespan.io.text import BOM
from surespan.spans import Example

logger = logging.getLogger(__name__)

OutputFormat = Literal["jsonl", "conll"]

_CONLL_SUFFIXES = (".conll", ".txt", ".tsv", ".iob", ".iob2", ".bio")
_JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_UNWRITTEN_SUFFIXES = (
    ".csv", ".parquet", ".pq", ".arrow", ".xlsx", ".xls", ".ods", ".xml", ".html", ".conllu",
    ".spacy", ".ann", ".yaml", ".yml", ".gz", ".zip", ".zst", ".xz", ".bz2",
)  # fmt: skip
_VISIBLE = re.compile(f"[^{GAP}]+")
# Words that a reader would take for a document's start, or for a spreadsheet's quoting.
_MISLEADING = re.compile(r'-DOCSTART-|".*"')
_FIELD_NAME = re.compile(r"(?!(text|newdoc|newpar)$)\w+(?<!_json)")


def write_corpus(
    examples: Corpus | Iterable[Example],
    path: PathName,
    *,
    format: OutputFormat | None = None,
    sources: Iterable[PathName] = (),
) -> None:
    """Write labelled text, replacing the file whole or not at all.

    Args:
        examples: A corpus, or its examples.
        path, format: The file. By default it is CoNLL if so named, and otherwise JSON Lines, or
            under a name in .json a list of the same records.
        sources: Files that it is never more open than, besides those that a corpus was read from.
    """
    corpus = examples if isinstance(examples, Corpus) else Corpus("the corpus", list(examples))
    lines = corpus_lines(corpus, path, format)
    with atomic_file(Path(path), sources=[*corpus.files, *sources]) as stream:
        stream.writelines(lines)


def corpus_lines(corpus: Corpus, path: PathName, format: OutputFormat | None) -> Iterator[str]:
    """Yield the lines that a file of this name gets, each with its line end."""
    if output_format(path, format) == "conll":
        lines = _conll_lines(corpus)
    elif format is None and Path(path).suffix.lower() == ".json":
        lines = _json_list(corpus)
    else:
        lines = _json_lines(corpus)
    return (f"{line}\n" for line in lines)


def output_format(path: PathName, chosen: OutputFormat | None = None) -> OutputFormat:
    """Return the format of a file, and refuse a name that says another than it would hold."""
    suffix = Path(path).suffix.lower()
    if suffix in _UNWRITTEN_SUFFIXES:
        raise InputError(f"cannot write a corpus as {suffix}. Name {path} .jsonl, .json or .conll.")
    named: OutputFormat = "conll" if suffix in _CONLL_SUFFIXES else "jsonl"
    if chosen is None:
        return named
    says_which = suffix in (*_CONLL_SUFFIXES, *_JSON_LINES_SUFFIXES) and suffix != ".txt"
    if suffix == ".json" or (says_which and chosen != named):
        raise InputError(f"{path} would hold {chosen}, which its name denies. End it in .{chosen}.")
    return chosen


def _json_list(corpus: Corpus) -> Iterator[str]:
    yield "["
    for number, record in enumerate(_json_lines(corpus), start=1):
        yield f"{record}," if number < len(corpus.examples) else record
    yield "]"


def _json_lines(corpus: Corpus) -> Iterator[str]:
    for example in corpus.examples:
        record = {"text": example.text, "entities": list(map(asdict, example.entities))}
        if example.document is not None:
            record["document"] = example.document
        for key, value in example.fields.items():
            record.setdefault(key, value)
        yield to_json(record)


def _conll_lines(corpus: Corpus) -> Iterator[str]:
    """Write each word and its IOB2 tag, with comments only for what the words cannot hold."""
    examples, sentences = _tagged_sentences(corpus)
    unfit_fields = _unfit_fields(examples)
    unspaced = is_unspaced([sentence.words for sentence in sentences])
    are_numbered = _documents_count_from_1(examples)
    document = None
    for example, sentence in zip(examples, sentences, strict=True):
        if example.document != document:
            document = example.document
            if are_numbered:
                yield "-DOCSTART-\tO\n"
            else:
                yield _comment("newdoc id", document or "")
        for key, value in example.fields.items():
            if key not in unfit_fields:
                yield _comment(key, value)
        text, _ = joined(sentence.words, unspaced=unspaced)
        if text != example.text:
            yield _comment("text", example.text)
        for word, tag in zip(sentence.words, sentence.tags, strict=True):
            # At the very start of a line, U+FEFF would be taken for a byte order mark.
            if word.startswith(BOM):
                word = f" {word}"
            yield f"{word}\t{tag}"
        yield ""


def _tagged_sentences(corpus: Corpus) -> tuple[list[Example], list[TaggedSentence]]:
    """Return the examples that are not blank, and the words and tags of each."""
    examples = []
    sentences = []
    words = corpus_words(corpus)
    for index, example in enumerate(corpus.examples):
        if problem := _inexpressible(example):
            raise InputError(
                f"{corpus.name}, {corpus.place(index)}: {problem}, which CoNLL cannot hold. Mend "
                "it, or write JSON Lines."
            )
        sentence = _tagged_sentence(example, words[index])
        if sentence.words:
            examples.append(example)
            sentences.append(sentence)
    if blank := len(corpus.examples) - len(examples):
        logger.warning("Leaving out %s, which CoNLL cannot hold.", counted(blank, "blank text"))
    return examples, sentences


def _unfit_fields(examples: Sequence[Example]) -> list[str]:
    """Return the fields whose names a comment cannot hold, and warn of them."""
    keys: set[str] = set()
    for example in examples:
        keys.update(example.fields)
    unfit = sorted(key for key in keys if not _FIELD_NAME.fullmatch(key))
    if unfit:
        logger.warning("Leaving out the fields %s, whose names CoNLL cannot hold.", unfit)
    return unfit


def _documents_count_from_1(examples: Sequence[Example]) -> bool:
    """Tell whether -DOCSTART- lines would give the documents their very names back."""
    number = 0
    for number, (name, _) in enumerate(groupby(e.document for e in examples), start=1):
        if name != str(number):
            return False
    return number > 1


def _comment(key: str, value: str) -> str:
    if _is_plain(value):
        return f"# {key} = {value}".rstrip()
    return f"# {key}_json = {to_json(value)}"


def _is_plain(value: str) -> bool:
    return value == value.strip() and not re.search(f"[{GAP}]", value.replace(" ", ""))


def _inexpressible(example: Example) -> str | None:
    for span in example.entities:
        covered = example.text[span.start : span.end]
        if not _VISIBLE.fullmatch(covered[:1] + covered[-1:]):
            return f"the entity {covered[:60]!r} has white space or a broken character at an edge"
        if not _is_plain(span.label):
            return f"the label {span.label[:60]!r} has white space at an edge or a line break"
    for first, second in pairwise(sorted(example.entities)):
        if second.start < first.end:
            return f"spans {first.start}..{first.end} and {second.start}..{second.end} overlap"
    return None


def _tagged_sentence(example: Example, words: Sequence[Bounds]) -> TaggedSentence:
    """Tag every visible character, cut at the edges of the words and of the entities."""
    sentence = TaggedSentence()
    spans_ahead = sorted(example.entities, reverse=True)
    for start, end in pairwise(_cuts(example, words)):
        while spans_ahead and spans_ahead[-1].end <= start:
            spans_ahead.pop()
        if not _VISIBLE.match(example.text, start):
            continue
        if not spans_ahead or start < spans_ahead[-1].start:
            tag = "O"
        elif start == spans_ahead[-1].start:
            tag = f"B-{spans_ahead[-1].label}"
        else:
            tag = f"I-{spans_ahead[-1].label}"
        sentence.words.append(example.text[start:end])
        sentence.tags.append(tag)
    return sentence


def _cuts(example: Example, words: Sequence[Bounds]) -> list[int]:
    """Return the offsets at which a line's word may start or end, in order."""
    cuts: set[int] = set()
    for match in _VISIBLE.finditer(example.text):
        cuts.update(match.span())
    for bounds in words:
        cuts.update(bounds)
    for span in example.entities:
        cuts.update((span.start, span.end))
    for start, end in pairwise(sorted(cuts)):
        if _MISLEADING.fullmatch(example.text, start, end):
            cuts.add(start + 1)
    return sorted(cuts)
