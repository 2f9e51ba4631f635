"""What decides a run, so that stored work is resumed or reused only for the same one."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from surespan.artifacts.locate import Location, locate
from surespan.corpus import Corpus
from surespan.corpus.joining import silence_and_weights
from surespan.io.files import sha256_of
from surespan.records import digest
from surespan.training.augment.wordnet import locate_wordnet
from surespan.training.config import TrainConfig
from surespan.training.self_training import unlabelled_sentences
from surespan.training.start import Start

_MODEL_FILES = {".json", ".txt", ".model", ".codes", ".safetensors", ".bin"}


def training_identity(
    config: TrainConfig, start: Start, train: Corpus, dev: Corpus
) -> dict[str, Any]:
    """Return all that decides a run, as JSON values, with hashes in place of paths and names.

    Args:
        config: The recipe.
        start: Its model.
        train, dev: The corpora, as they were read.
    """
    data = {"train": train.sha256(), "dev": dev.sha256()}
    return config.identity() | data | label_settings(start, train, dev) | source_hashes(config)


def label_settings(start: Start, train: Corpus, dev: Corpus) -> dict[str, Any]:
    """Return what the corpora's silence and weights add to a run's identity; often nothing."""
    labels = {*start.labels, *train.labels}
    settings = {
        "taught_labels": start.taught_labels(train),
        "train_options": silence_and_weights(train, labels),
        "dev_options": silence_and_weights(dev, labels),
    }
    return {name: value for name, value in settings.items() if value}


def source_hashes(config: TrainConfig) -> dict[str, str]:
    """Hash the models, the word list and the unlabelled text that a recipe names, by setting."""
    hashes = {}
    for setting in ("model", "melm_model", "melm_filter"):
        name = getattr(config, setting)
        if name:
            hashes[setting] = model_hash(locate(name))
    if "sr" in config.augmenters:
        wordnet = locate_wordnet(config.wordnet)
        hashes["wordnet"] = _hash([wordnet, *wordnet.glob("*")])
    if config.unlabelled:
        hashes["unlabelled"] = digest(unlabelled_sentences(config.unlabelled))
    return hashes


def model_hash(model: Location) -> str:
    """Hash a model by its files. Once it is loaded, its new head would differ by CPU."""
    return _hash(path for path in model.folder.iterdir() if path.suffix in _MODEL_FILES)


def _hash(paths: Iterable[Path]) -> str:
    hashes = {}
    for path in paths:
        if path.is_file():
            hashes[path.name] = sha256_of(path)
    return digest(hashes)
