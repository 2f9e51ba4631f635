"""Splitting a corpus by document, and checking that a held-out part really is."""

import logging
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from surespan.corpus.checks import folded
from surespan.corpus.corpus import Corpus
from surespan.errors import InputError
from surespan.formatting import counted
from surespan.spans import Example

logger = logging.getLogger(__name__)


def parse_shares(written: str) -> list[float]:
    """Read the value of --split, such as "8:1:1"."""
    try:
        return [float(share) for share in written.split(":")]
    except ValueError:
        raise InputError(f"--split is {written!r}. Give numbers with colons, as 8:1:1.") from None


def split_corpus(corpus: Corpus, shares: Sequence[float], *, seed: int) -> list[list[Example]]:
    """Split a corpus by whole documents. Each part keeps the corpus's order.

    Args:
        corpus: What to split.
        shares: Each part's share of the examples, such as (8, 1, 1).
        seed: Shuffles the documents.
    """
    written = ":".join(f"{share:g}" for share in shares)
    if not all(share > 0 for share in shares) or not math.isfinite(sum(shares)):
        raise InputError(f"the split is {written}. Give each part a share above 0, as 8:1:1.")
    document = corpus.document_numbers()
    sizes = np.bincount(document)
    order = list(range(len(sizes)))
    random.Random(seed).shuffle(order)
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    borders = np.cumsum(shares) / sum(shares) * len(document)
    part = np.empty(len(sizes), dtype=np.intp)
    part[order] = np.searchsorted(borders, middles)
    if len(np.unique(part)) < len(shares):
        raise InputError(
            f"splitting {corpus.name} {written} leaves a part empty: it has "
            f"{counted(len(document), 'example')} in {counted(len(sizes), 'document')}, and each "
            "document stays whole. Give more documents, or more even shares."
        )
    parts: list[list[Example]] = [[] for _ in shares]
    for example, number in zip(corpus.examples, part[document], strict=True):
        parts[number].append(example)
    return parts


def without_overlap(held_out: Corpus, seen: Iterable[Corpus], *, drop: bool) -> Corpus:
    """Return a held-out corpus that shares no text or document with those a model has seen.

    Args:
        held_out: The corpus that is to judge the model.
        seen: What the model was trained or calibrated on.
        drop: Whether to leave out the shared examples, which are otherwise an InputError.
    """
    shared: dict[int, str] = {}
    for corpus in seen:
        shared = dict(_overlap(held_out, corpus)) | shared
    if not shared:
        return held_out
    first = min(shared)
    found = (
        f"{len(shared)} of the {len(held_out.examples)} examples in {held_out.name} are not held "
        f"out (first, {held_out.place(first)}: {shared[first]})"
    )
    if len(shared) == len(held_out.examples):
        raise InputError(f"{found}. Give text that the model is not trained or calibrated on.")
    if not drop:
        raise InputError(
            f"{found}. They would flatter the new model: remove them, or set `drop_overlap: true` "
            "to judge without them."
        )
    logger.warning("%s, and are left out.", found)
    kept = []
    for index, example in enumerate(held_out.examples):
        if index not in shared:
            kept.append(example)
    return replace(held_out, examples=kept)


def _overlap(held_out: Corpus, other: Corpus) -> Iterator[tuple[int, str]]:
    texts = set()
    documents = set()
    for example in other.examples:
        texts.add(folded(example.text))
        # Numbers are no evidence: each CoNLL file counts its documents from 1.
        if example.document and not example.document.isdecimal():
            documents.add(example.document)
    texts.discard("")
    for index, example in enumerate(held_out.examples):
        if folded(example.text) in texts:
            yield index, f"the text {example.text[:60]!r} is also in {other.name}"
        elif example.document in documents:
            yield index, f"the document {example.document!r:.60} is also in {other.name}"
