"""Reading labelled text."""

from surespan.corpus.corpus import Corpus, read_corpus

__all__ = ["Corpus", "read_corpus"]
