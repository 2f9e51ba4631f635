"""The mentions that a model was trained on, as a feature of the span calibrator."""

import logging
from contextlib import suppress

from surespan.artifacts.manifest import Manifest
from surespan.confidence import Method
from surespan.confidence.features import mention_hash
from surespan.corpus import Corpus
from surespan.corpus.dev_set import hold_out
from surespan.errors import InputError

logger = logging.getLogger(__name__)


def seen_mentions(train: Corpus | None, manifest: Manifest, method: Method) -> frozenset[str]:
    """Return the hash of each mention in a model's training corpus.

    Args:
        train: That corpus, or None if the feature is not wanted.
        manifest: The model's, which says what it was trained on.
        method: The calibration method, which must be able to use the feature.
    """
    if train is None:
        return frozenset()
    if method not in ("auto", "span"):
        raise InputError(f"--seen-in is a feature of the span calibrator, not of {method!r}.")
    learnt = manifest.data.get("train")
    if learnt != train.fingerprint() and train.labels:
        # Given no dev set, `train` learnt from a part of this corpus.
        with suppress(InputError):
            train = hold_out(train)[0]
    if learnt != train.fingerprint():
        raise InputError(
            f"{train.name} is not the corpus that `surespan train` trained this model on. Give "
            "that file to --seen-in, or leave the option out."
        )
    logger.warning("Hashed mentions let anyone with the model test who is in its training data.")
    hashes = set()
    for example in train.examples:
        for span in example.entities:
            hashes.add(mention_hash(example.text[span.start : span.end], span.label))
    return frozenset(hashes)
