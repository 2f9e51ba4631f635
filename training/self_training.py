"""Self-training: a first model labels the user's other text, and a second learns from that too."""

import logging
from collections.abc import Sequence
from pathlib import Path
from random import Random

from surespan.bulk.folders import open_source
from surespan.bulk.reading import ReadOptions
from surespan.bulk.sampling import sample_texts, texts_of
from surespan.corpus import Corpus
from surespan.corpus.checks import folded
from surespan.corpus.joining import labelled_for
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import is_stream
from surespan.spans import Example
from surespan.text.sentences import split_sentences

logger = logging.getLogger(__name__)

# Of the input, as `sample_texts` counts them: some 20,000 sentences.
_MOST_BYTES = 4_000_000


def unlabelled_sentences(path: Path, *, without: Sequence[Corpus] = ()) -> list[str]:
    """Sample the distinct sentences of an input, in a fixed random order.

    Args:
        path: A file or folder that `predict` reads.
        without: Corpora whose sentences are left out.
    """
    if str(path) == "-" or is_stream(path):
        raise InputError(f"--unlabelled is {path}, which can be read only once. Save it to a file.")
    random = Random(0)
    with open_source(path, ReadOptions()) as opened:
        texts = sample_texts(texts_of(opened.rows, str(path)), size=_MOST_BYTES, random=random)
    labelled = set()
    for corpus in without:
        for sentence in _sentences(corpus.texts):
            labelled.add(folded(sentence))
    sentences = [sentence for sentence in _sentences(texts) if folded(sentence) not in labelled]
    if not sentences:
        raise InputError(
            f"each sentence of {path} is in the train or the dev set. Give other text as "
            "--unlabelled, or leave it out."
        )
    random.shuffle(sentences)
    return sentences


def _sentences(texts: Sequence[str]) -> list[str]:
    """List the texts' distinct sentences, in order."""
    sentences = []
    for text in texts:
        for segment in split_sentences(text):
            sentence = text[segment.start : segment.end].strip()
            if sentence:
                sentences.append(sentence)
    return list(dict.fromkeys(sentences))


def model_labelled(model: Extractor, sentences: Sequence[str], *, progress: bool) -> list[Example]:
    """Return the sentences as examples, with the spans that `model` finds as their gold.

    They are silent on the labels that it was taught, which its teacher then teaches here too.
    """
    own = set(model.labels) - set(model.manifest.taught_labels)
    found = model.decode_all(model.score(sentences, progress=progress))
    logger.info("It found %d entities in %d sentences.", sum(map(len, found)), len(sentences))
    examples = []
    for sentence, entities in zip(sentences, found, strict=True):
        example = Example(
            sentence, tuple(entity.span for entity in entities if entity.label in own)
        )
        examples.append(labelled_for(example, own) if model.manifest.taught_labels else example)
    return examples
