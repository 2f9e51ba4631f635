"""Corpora to their counts and problems."""

from collections.abc import Sequence

from surespan.artifacts.locate import ModelName
from surespan.corpus import read_corpus
from surespan.corpus.audit import Audit, audit
from surespan.files import PathName


def inspect(sources: Sequence[PathName], *, model: ModelName | None = None) -> Audit:
    """Several sources are the splits of one corpus, with train first."""
    return audit(*map(read_corpus, sources))
