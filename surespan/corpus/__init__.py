"""Reading and writing labelled text."""

from surespan.corpus.corpus import Corpus
from surespan.corpus.reading import read_corpus
from surespan.corpus.writing import write_corpus

__all__ = ["Corpus", "read_corpus", "write_corpus"]
