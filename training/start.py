"""The model that training starts from: where its weights are, and which labels it brings."""

from dataclasses import dataclass
from typing import Self

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import Location, locate, weights_of
from surespan.artifacts.manifest import Manifest
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.heads.base import HeadName
from surespan.tags import model_labels
from surespan.training.config import TrainConfig


@dataclass(frozen=True)
class Start:
    """An encoder, a tagger, a run or a built-in model.

    Attributes:
        location: The model as the user named it.
        weights: Its PyTorch checkpoint, which for a bundle is elsewhere.
        manifest: That of a run or a bundle.
        labels: Its labels, which the new model keeps. An encoder has none, and `replace_labels`
            leaves none.
    """

    location: Location
    weights: Location
    manifest: Manifest | None
    labels: tuple[str, ...]

    @classmethod
    def of(cls, config: TrainConfig) -> Self:
        """Find a recipe's model. No weights are loaded."""
        return cls.named(config.model, replace_labels=config.replace_labels)

    @classmethod
    def named(cls, model: str, *, replace_labels: bool = False) -> Self:
        location = locate(model)
        manifest = read_manifest(location.folder) if location.is_artifact else None
        labels: list[str] = []
        if not replace_labels:
            labels = manifest.labels if manifest else _checkpoint_labels(location)
        return cls(location, weights_of(location), manifest, tuple(labels))

    @property
    def head(self) -> HeadName:
        return self.manifest.head if self.manifest else "tagger"

    def taught_labels(self, train: Corpus) -> list[str]:
        """Return its labels that some example is silent on. There it teaches the new model."""
        return sorted(train.ever_silent_on(self.labels))


def _checkpoint_labels(location: Location) -> list[str]:
    # Here, since it needs the [train] extra.
    from surespan.backends import pytorch

    config = pytorch.load_config(location)
    # An encoder that was saved from a tagger keeps its tags' names, and has no head.
    if not any(name.endswith("ForTokenClassification") for name in config.architectures or ()):
        return []
    try:
        return model_labels(pytorch.tag_names(config))
    except InputError:
        # Its outputs are not the tags of entities.
        return []
