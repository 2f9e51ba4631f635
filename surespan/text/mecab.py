"""MeCab, which Japanese BERT models run on NFKC text before their own tokenizer."""

import importlib
import threading
from itertools import pairwise
from pathlib import Path
from typing import Literal

from surespan.extras import require

Segmenter = Literal["mecab-unidic-lite/1", "mecab-ipadic/1"]

# By the name of each dictionary's package.
SEGMENTERS: dict[str, Segmenter] = {
    "unidic_lite": "mecab-unidic-lite/1",
    "ipadic": "mecab-ipadic/1",
}
# MeCab takes quadratic time over a run of one script, and gives up on a very long input.
_LONGEST_INPUT = 1_000


def require_mecab(dictionary: str) -> None:
    """Raise InputError unless MeCab and the package of this dictionary are installed."""
    purpose = "a model with a MeCab tokenizer"
    require("fugashi", extra="ja", purpose=purpose)
    require(dictionary, extra="ja" if dictionary == "unidic_lite" else None, purpose=purpose)


class Mecab:
    def __init__(self, segmenter: Segmenter) -> None:
        [dictionary] = [package for package, name in SEGMENTERS.items() if name == segmenter]
        require_mecab(dictionary)
        import fugashi  # It comes with the extra [ja].

        folder = Path(importlib.import_module(dictionary).DICDIR)
        self._tagger = fugashi.GenericTagger(f'-d "{folder}" -r "{folder / "mecabrc"}"')
        # A tagger has one lattice, which each call overwrites.
        self._lock = threading.Lock()

    def cut(self, text: str) -> list[str]:
        """Cut a text into morphemes that add up to it. White space joins the one after it."""
        cuts = [0]
        for offset in range(0, len(text), _LONGEST_INPUT):
            chunk = text[offset : offset + _LONGEST_INPUT]
            with self._lock:
                found = [node.surface for node in self._tagger(chunk)]
            for morpheme in found:
                offset = text.index(morpheme, offset) + len(morpheme)
                cuts.append(offset)
        cuts.append(len(text))
        return [text[start:end] for start, end in pairwise(cuts) if end > start]
