"""What decides a run, so that stored work is resumed or reused only for the same one."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from surespan.artifacts.locate import locate
from surespan.corpus import Corpus
from surespan.files import sha256_of
from surespan.records import digest
from surespan.training.config import TrainConfig

_MODEL_FILES = {".json", ".txt", ".model", ".codes", ".safetensors", ".bin"}


def training_identity(config: TrainConfig, train: Corpus, dev: Corpus) -> dict[str, Any]:
    """The settings as JSON values, with hashes in place of paths and names."""
    data = {"train": train.sha256(), "dev": dev.sha256()}
    return config.identity() | data | source_hashes(config)


def source_hashes(config: TrainConfig) -> dict[str, str]:
    """Of the files of each model and word list. A loaded model's new head differs by CPU."""
    hashes = {}
    for setting in ("model", "melm_model", "melm_filter"):
        if name := getattr(config, setting):
            files = locate(name).folder.iterdir()
            hashes[setting] = _hash(path for path in files if path.suffix in _MODEL_FILES)
    if config.wordnet:
        hashes["wordnet"] = _hash([config.wordnet, *config.wordnet.glob("*")])
    return hashes


def _hash(paths: Iterable[Path]) -> str:
    return digest({path.name: sha256_of(path) for path in paths if path.is_file()})
