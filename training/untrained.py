"""Where training starts: the encoder under a new head, and the gold examples as its rows."""

import logging
from collections.abc import Sequence

import torch

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import Manifest
from surespan.backends import pytorch
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.heads.mrc import LONGEST_ENTITY, OUTPUTS
from surespan.tags import OUTSIDE, Tag, iob2_names, parse_tag
from surespan.text.windows import WindowShape
from surespan.text.words import FINE
from surespan.training.config import TrainConfig
from surespan.training.descriptions import describe_labels
from surespan.training.objective import start_mrc_head
from surespan.training.rows import TrainingRow, make_rows

logger = logging.getLogger(__name__)

_LARGE_TABLE = 5_000_000


def default_lr(base: Location, *, is_short: bool = False) -> float:
    """Choose a learning rate by the encoder's width. Narrow ones need larger steps than BERT-base.

    Args:
        base: The encoder.
        is_short: Whether the run has only a few hundred updates, which leave less room for a
            rate that is too low.
    """
    width = getattr(pytorch.load_config(base), "hidden_size", 768)
    if width > 768:
        return 2e-5
    if is_short:
        return float(f"{1e-4 * 768 / width:.1g}")
    if width > 512:
        return 5e-5
    return 2e-4


def untrained(
    base: Location, train: Corpus, config: TrainConfig, device: torch.device
) -> tuple[Extractor, pytorch.Model]:
    """Load the model that training starts from.

    Args:
        base: An encoder, a tagger or a run. One that already has the outputs keeps its head. A
            run also gives the defaults for the descriptions and the window.
        train: Gives the labels.
        config: The recipe.
        device: Where to put the model.

    Returns:
        An extractor that runs the model as it learns, and the model itself.
    """
    earlier = read_manifest(base.folder) if base.is_artifact else None
    if config.head == "mrc":
        descriptions = _descriptions(train, config, earlier)
        model = _load_with_head(base, OUTPUTS, is_mrc=True)
    else:
        descriptions = None
        model = _load_with_head(base, iob2_names(train.labels), is_mrc=False)
    table = model.get_input_embeddings().weight
    table.requires_grad_(_trains_embeddings(config, table.numel()))

    manifest, tokenizer = pytorch.describe(base, model, word_rule=FINE, descriptions=descriptions)
    window = config.window
    if window is None and earlier:
        window = earlier.window.size
    if window:
        if manifest.longest_input and window > manifest.longest_input:
            raise InputError(
                f"window {window} is more than the {manifest.longest_input} pieces that "
                f"{base.name} takes. Choose a smaller one: long sentences get several windows."
            )
        manifest = manifest.changed(window=WindowShape.of_size(window))
    return Extractor(manifest, tokenizer, pytorch.backend_of(model.to(device))), model


def _descriptions(train: Corpus, config: TrainConfig, earlier: Manifest | None) -> dict[str, str]:
    """Take each label's description from the recipe, or else the earlier run, or else a default."""
    given = {}
    if earlier:
        for label, description in earlier.descriptions.items():
            if label in train.labels:
                given[label] = description
    given.update(config.descriptions or {})
    return describe_labels(train.labels, given)


def _load_with_head(base: Location, outputs: Sequence[str], *, is_mrc: bool) -> pytorch.Model:
    present = pytorch.tag_names(pytorch.load_config(base))
    if sorted(present) == sorted(outputs):
        # In their stored order, so that the head stays of use.
        return pytorch.load_model(base, tags=present)
    model = pytorch.load_model(base, tags=list(outputs))
    if is_mrc:
        start_mrc_head(model)
    else:
        _start_from_old_head(model, base, present)
    return model


def _trains_embeddings(config: TrainConfig, table_size: int) -> bool:
    if config.train_embeddings is not None:
        return config.train_embeddings
    # A short run meets few of the rows, and updating all would be much of each step's time.
    return not config.steps_per_epoch or table_size < _LARGE_TABLE


def _start_from_old_head(model: pytorch.Model, base: Location, old_names: list[str]) -> None:
    """If `base` is a tagger, give each tag its old output, or else the mean of those like it.

    So a new label starts out knowing where names begin and end.
    """
    old_tags = [parse_tag(name) for name in old_names]
    if OUTSIDE not in old_tags or not hasattr(model, "classifier"):
        return
    try:
        old_head = pytorch.load_model(base).classifier
    except InputError:
        # An encoder that was saved from a tagger keeps its tags' names, and has no head.
        return
    for index, name in enumerate(pytorch.tag_names(model.config)):
        alike = _similar_tags(parse_tag(name), old_tags)
        if not alike:
            continue
        for new, old in zip(model.classifier.parameters(), old_head.parameters(), strict=True):
            new.data[index] = old.data[alike].mean(dim=0)


def _similar_tags(tag: Tag | None, old_tags: Sequence[Tag | None]) -> list[int]:
    """Return the index of the same old tag, or else of those with its role, such as B-."""
    same = []
    same_role = []
    for index, old in enumerate(old_tags):
        if old == tag:
            same.append(index)
        elif old and tag and old.role == tag.role:
            same_role.append(index)
    return same or same_role


def gold_rows(extractor: Extractor, train: Corpus) -> tuple[list[TrainingRow], int]:
    """Make a corpus's training rows, and warn of the entities that they cannot teach.

    Args:
        extractor: From `untrained`.
        train: The corpus.

    Returns:
        The rows, and the number of those entities.

    Raises:
        InputError: If no entity can be taught.
    """
    rows, inexpressible = make_rows(extractor, train.examples)
    total = train.labels.total()
    is_mrc = extractor.manifest.head == "mrc"
    if len(inexpressible) == total:
        raise InputError(
            f"no entity in {train.name} starts and ends on the edge of a word (the first is "
            f"{inexpressible[0]!r:.60}). Check that offsets count code points from 0, with the "
            "end excluded."
        )
    if inexpressible:
        logger.warning(
            "%d of the %d entities in %s cannot be learnt, as they cut a word, cross a sentence "
            "or %s: %s. Their words take no part in the loss.",
            len(inexpressible),
            total,
            train.name,
            f"have over {LONGEST_ENTITY} words" if is_mrc else "overlap another",
            ", ".join(f"{text!r:.40}" for text in inexpressible[:3]),
        )
    if not is_mrc:
        _warn_of_overlaps(train)
    return rows, len(inexpressible)


def _warn_of_overlaps(train: Corpus) -> None:
    overlapping = 0
    for example in train.examples:
        overlapping += len(list(example.overlapping()))
    if overlapping:
        logger.warning(
            "%d entities overlap another, and the tagger learns only the outer or first one. "
            "--head mrc learns and returns nested entities.",
            overlapping,
        )
