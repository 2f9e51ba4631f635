"""Corpora to their counts and problems."""

from collections.abc import Sequence

from surespan.artifacts.locate import ModelName
from surespan.corpus import read_corpus
from surespan.corpus.audit import Audit, audit
from surespan.extractor import Extractor
from surespan.io.files import PathName


def inspect(sources: Sequence[PathName], *, model: ModelName | None = None) -> Audit:
    """Count corpora, and find what in them would mislead a model or its scores.

    Args:
        sources: One corpus, or its splits with train first.
        model: Also find the entities that this model's words cannot express.
    """
    corpora = [read_corpus(source) for source in sources]
    if model is None:
        return audit(*corpora)
    extractor = Extractor.load(model, device="cpu", warn=False)
    return audit(*corpora, inexpressible=extractor.inexpressible)
