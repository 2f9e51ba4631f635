"""A second try for an int8 graph that failed its gate, fitted to data and partly left in fp32."""

import logging
import random
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from surespan.artifacts.manifest import FileName
from surespan.corpus import Corpus
from surespan.corpus.checks import folded
from surespan.corpus.dev_set import by_sentence
from surespan.export.precisions import write_int8
from surespan.export.precisions.int8 import Fitting
from surespan.export.precisions.sensitivity import input_moments, measure_layers
from surespan.extractor import Extractor
from surespan.text.encoder import Window

logger = logging.getLogger(__name__)

# Each piece gives an error for each tag, so few are needed. Each layer costs a pass over them.
_PIECES = 800
_MOST_OF_THE_DATA = 0.2


def split_for_choosing(model: Extractor, corpus: Corpus) -> tuple[list[Window], Corpus]:
    """Draw rows to choose the layers on. The rest has none of their texts, and is for the gate."""
    if len(set(corpus.texts)) * _MOST_OF_THE_DATA < 1:
        corpus = by_sentence(corpus)
    texts = list(dict.fromkeys(corpus.texts))
    drawn = random.Random(0).sample(texts, int(_MOST_OF_THE_DATA * len(texts)))
    rows: list[Window] = []
    used = set()
    pieces = 0
    for text, row in _rows_of(model, drawn):
        if pieces >= _PIECES:
            break
        rows.append(row)
        used.add(folded(text))
        pieces += len(row.pieces)
    rest = [example for example in corpus.examples if folded(example.text) not in used]
    return rows, replace(corpus, examples=rest)


def _rows_of(model: Extractor, texts: list[str]) -> Iterator[tuple[str, Window]]:
    for text in texts:
        for sentence in model.encoder.encode(text):
            for row in sentence.windows:
                yield text, row


def write_mixed(
    folder: Path, graphs: Mapping[str, Mapping[str, FileName]], names: list[str], rows: list[Window]
) -> dict[str, list[int]]:
    """Write int8 graphs again, fitted to data.

    Args:
        folder, graphs: A bundle's folder, and the `graphs` of its manifest.
        names: The graphs to write, each of which is a whole network.
        rows: What the layers are measured on.

    Returns:
        By the name of each graph, the numbers of the layers that it keeps in fp32.
    """
    kept = {}
    for name in names:
        fp32 = folder / graphs["fp32"][name]
        moments = input_moments(fp32, [row.pieces for row in rows])
        measured = measure_layers(fp32, rows, moments)
        kept[name] = layers = measured.worst()
        logger.info(
            "Keeping %d of the %s's %d layers in fp32: %.0f%% of its arithmetic, and %.0f%% of the "
            "squared error.",
            len(layers),
            name,
            len(measured.costs),
            100 * measured.costs[layers].sum(),
            100 * measured.errors[layers].sum(),
        )
        write_int8(fp32, folder / graphs["int8"][name], Fitting(moments, layers))
    return kept
