"""Any corpus to JSON Lines or CoNLL, whole or in a seeded split."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.corpus.splits import split_corpus
from surespan.corpus.writing import OutputFormat, output_format
from surespan.errors import InputError
from surespan.io.files import PathName, atomic_directory, check_file_target

_PARTS = ("train", "dev", "test")
_PART_FILES = {f"{part}.{suffix}" for part in _PARTS for suffix in ("jsonl", "conll")}


def convert(
    source: PathName,
    *,
    out: PathName,
    to: OutputFormat | None = None,
    split: Sequence[float] | None = None,
    seed: int = 0,
) -> dict[Path, Corpus]:
    """Write a corpus as JSON Lines or CoNLL, and return what each file holds.

    Args:
        source: The corpus.
        out: A file, or with `split` a folder for train, dev and test.
        to: The format; by default, that of the name `out`.
        split, seed: Shares such as (8, 1, 1), and the seed that shuffles the documents.
    """
    out = Path(out)
    if split is not None:
        return _write_split(read_corpus(source), out, to or "jsonl", split, seed)
    to = output_format(out, to)
    corpus = read_corpus(source)
    check_file_target(out, inputs=corpus.files)
    write_corpus(corpus, out, format=to)
    return {out: corpus}


def _write_split(
    corpus: Corpus, out: Path, to: OutputFormat, shares: Sequence[float], seed: int
) -> dict[Path, Corpus]:
    if len(shares) not in (2, 3):
        raise InputError(
            f"--split has {len(shares)} shares. Give two for train and dev, as 9:1, or three for "
            "train, dev and test, as 8:1:1."
        )
    _check_folder(out, corpus)
    parts = {
        out / f"{name}.{to}": replace(corpus, examples=examples)
        for name, examples in zip(_PARTS, split_corpus(corpus, shares, seed=seed), strict=False)
    }
    # The parts are replaced together, since the train of one seed overlaps the test of another.
    with atomic_directory(out) as draft:
        for path, part in parts.items():
            write_corpus(part, draft / path.name)
    return parts


def _check_folder(out: Path, corpus: Corpus) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. With --split, give --out a folder.")
    for path in sorted(out.glob("*")):
        if path.name not in _PART_FILES:
            raise InputError(
                f"writing the split to {out} would delete {path.name}, which is not part of one. "
                "Give --out a new folder."
            )
        check_file_target(path, inputs=corpus.files)
