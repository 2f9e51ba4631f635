"""Any corpus to JSON or CoNLL, whole or in a seeded split."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from surespan.corpus import Corpus, read_corpus
from surespan.corpus.corpus import PREDICTED_BY
from surespan.corpus.saving import check_name, check_replaceable, save_corpus
from surespan.corpus.splits import split_corpus
from surespan.corpus.writing import OutputFormat, corpus_lines
from surespan.errors import InputError
from surespan.formatting import counted
from surespan.io.files import PathName, atomic_directory, check_file_target, write_text

logger = logging.getLogger(__name__)

_PARTS = ("train", "dev", "test")


def convert(
    source: PathName,
    *,
    out: PathName,
    to: OutputFormat | None = None,
    split: Sequence[float] | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[Path, Corpus]:
    """Write a corpus as JSON Lines or CoNLL, and return what each file holds.

    Args:
        source: The corpus.
        out: A file, or with `split` a folder for train, dev and test.
        to: The format; by default, that of the name `out`.
        split, seed: Shares such as (8, 1, 1), and the seed that shuffles the documents.
        overwrite: Whether to replace files that hold anything else than the result.
    """
    corpus = read_corpus(source)
    if split is None:
        check_name(out, to, inputs=corpus.files)
        save_corpus(corpus, Path(out), to, overwrite=overwrite)
        parts = {Path(out): corpus}
    else:
        parts = _parts(corpus, Path(out), to or "jsonl", split, seed)
        _save_parts(parts, Path(out), corpus.files, overwrite=overwrite)
    if corpus.predicted:
        logger.warning(
            "%s has %s that `predict` labelled. They keep the field `%s`, and so can train a model "
            "but never judge one. If a person has corrected them, add the option corrected=true.",
            corpus.name,
            counted(len(corpus.predicted), "example"),
            PREDICTED_BY,
        )
    return parts


def _parts(
    corpus: Corpus, out: Path, to: OutputFormat, shares: Sequence[float], seed: int
) -> dict[Path, Corpus]:
    if len(shares) not in (2, 3):
        raise InputError(
            f"--split has {len(shares)} shares. Give two for train and dev, as 9:1, or three for "
            "train, dev and test, as 8:1:1."
        )
    parts = {}
    for name, examples in zip(_PARTS, split_corpus(corpus, shares, seed=seed), strict=False):
        parts[out / f"{name}.{to}"] = replace(corpus, examples=examples)
    return parts


def _save_parts(
    parts: dict[Path, Corpus], out: Path, inputs: Sequence[Path], *, overwrite: bool
) -> None:
    _check_folder(out, inputs)
    contents = {}
    for path, part in parts.items():
        contents[path] = "".join(corpus_lines(part, path, None))
    for path in sorted(out.glob("*")):
        check_replaceable(path, contents.get(path, ""), overwrite=overwrite)
    # The parts are replaced together, since the train of one seed overlaps the test of another.
    with atomic_directory(out, sources=inputs) as draft:
        for path, content in contents.items():
            write_text(draft / path.name, content, sources=inputs)


def _check_folder(out: Path, inputs: Sequence[Path]) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. With --split, give --out a folder.")
    for path in sorted(out.glob("*")):
        if path.stem not in _PARTS or path.suffix not in (".jsonl", ".conll"):
            raise InputError(
                f"writing the split to {out} would delete {path.name}, which is not part of one. "
                "Give --out a new folder."
            )
        check_file_target(path, inputs=inputs)
