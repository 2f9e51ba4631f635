"""Where training starts: the encoder under a new head, and the gold examples as its rows."""

import logging
from typing import Any

import torch

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import Manifest
from surespan.backends import pytorch
from surespan.calibration.kept import taken_over
from surespan.corpus import Corpus
from surespan.corpus.joining import annotated_labels
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.heads.mrc import LONGEST_ENTITY, OUTPUTS
from surespan.tags import iob2_names
from surespan.text.windows import WindowShape
from surespan.text.words import FINE, TREEBANK
from surespan.training.config import TrainConfig
from surespan.training.descriptions import describe_labels
from surespan.training.new_head import grown_tags, load_with_head
from surespan.training.rows import TrainingRow, make_rows
from surespan.training.start import Start
from surespan.training.steadying import freeze_lower_half, turn_off_dropout

logger = logging.getLogger(__name__)

_LARGE_TABLE = 5_000_000
_ADAPTER_LR = 7e-4


def default_lr(weights: Location, *, is_short: bool = False, is_adapted: bool = False) -> float:
    """Choose a learning rate by the encoder's width. Narrow ones need larger steps than BERT-base.

    Args:
        weights: The encoder.
        is_short: Whether the run has only a few hundred updates, which leave less room for a
            rate that is too low.
        is_adapted: Whether it trains low-rank adapters.
    """
    if is_adapted:
        return _ADAPTER_LR
    width = getattr(pytorch.load_config(weights), "hidden_size", 768)
    if width > 768:
        return 2e-5
    if is_short:
        return float(f"{1e-4 * 768 / width:.1g}")
    if width > 512:
        return 5e-5
    return 2e-4


def untrained(
    start: Start, train: Corpus, config: TrainConfig, device: torch.device
) -> tuple[Extractor, pytorch.Model]:
    """Load the model that training starts from.

    Args:
        start: One that already has the outputs keeps its head. A run also gives the defaults for
            the descriptions and the window. One that teaches keeps its rules and calibration too.
        train: Gives the other labels.
        config: The recipe.
        device: Where to put the model.

    Returns:
        An extractor that runs the model as it learns, and the model itself.
    """
    labels = {*start.labels, *annotated_labels(train)}
    taught = start.taught_labels(train)
    teacher = None
    if taught:
        teacher = _teacher_manifest(start, config)
    if start.manifest:
        _warn_of_lost_stages(start.manifest, config)
    descriptions = None
    if config.head == "mrc":
        descriptions = _descriptions(labels, config, start.manifest)
        outputs = OUTPUTS
    elif teacher and teacher.scheme:
        outputs = grown_tags(teacher.tags, teacher.scheme, labels)
    else:
        outputs = iob2_names(labels)
    model = load_with_head(start.weights, outputs, is_mrc=config.head == "mrc")
    table = model.get_input_embeddings().weight
    table.requires_grad_(_trains_embeddings(config, table.numel()))
    if teacher:
        turn_off_dropout(model)
        if not config.train_embeddings:
            freeze_lower_half(model)

    manifest, tokenizer = pytorch.describe(
        start.location, model, word_rule=FINE, descriptions=descriptions
    )
    if teacher:
        manifest = manifest.changed(**teacher.rules(), **_kept_confidence(teacher, taught))
    if start.manifest:
        lowest = start.manifest.lowest_confidence
        kept = {label: lowest[label] for label in manifest.labels if label in lowest}
        manifest = manifest.changed(lowest_confidence=kept)
    window = config.window
    if window is None and start.manifest:
        window = start.manifest.window.size
    if window:
        if manifest.longest_input and window > manifest.longest_input:
            raise InputError(
                f"window {window} is more than the {manifest.longest_input} pieces that "
                f"{start.location.name} takes. Choose a smaller one: long sentences get several "
                "windows."
            )
        manifest = manifest.changed(window=WindowShape.of_size(window))
    return Extractor(manifest, tokenizer, pytorch.backend_of(model.to(device))), model


def _warn_of_lost_stages(earlier: Manifest, config: TrainConfig) -> None:
    if earlier.cascade:
        logger.warning("The new model has no student. `surespan distill` trains one for it.")
    elif earlier.exits and config.exits is None:
        logger.warning("The new model has no exits. `surespan distill --exits auto` adds them.")


def _teacher_manifest(start: Start, config: TrainConfig) -> Manifest:
    """Describe a model whose labels are to be kept, or raise InputError if they cannot be."""
    remedy = f"To train without its labels ({', '.join(start.labels)}), add --replace-labels."
    if start.head != config.head:
        raise InputError(
            f"{start.location.name} has the {start.head} head, and can keep its labels only under "
            f"that one. Leave out --head {config.head}. {remedy}"
        )
    if start.manifest:
        return start.manifest.last_stage_alone()
    try:
        model = pytorch.load_model(start.weights)
    except InputError as error:
        raise InputError(f"{error} {remedy}") from None
    return pytorch.describe(start.weights, model, word_rule=TREEBANK)[0]


def _kept_confidence(teacher: Manifest, labels: list[str]) -> dict[str, Any]:
    """Return the manifest's fields that give the teacher's labels their confidence."""
    if teacher.calibration.threshold or teacher.masking:
        logger.warning(
            "The new model has no precision or recall goal. `surespan calibrate` sets them anew."
        )
    return {
        "calibration": taken_over(teacher, labels),
        "near_misses": teacher.near_misses,
        "profiles": teacher.profiles,
    }


def _descriptions(
    labels: set[str], config: TrainConfig, earlier: Manifest | None
) -> dict[str, str]:
    """Take each label's description from the recipe, or else the earlier run, or else a default."""
    given = {}
    if earlier:
        for label, description in earlier.descriptions.items():
            if label in labels:
                given[label] = description
    given.update(config.descriptions or {})
    return describe_labels(labels, given)


def _trains_embeddings(config: TrainConfig, table_size: int) -> bool:
    if config.train_embeddings is not None:
        return config.train_embeddings
    if config.lora_rank:
        return False
    # A short run meets few of the rows, and updating all would be much of each step's time.
    return not config.steps_per_epoch or table_size < _LARGE_TABLE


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
    rows, inexpressible = make_rows(extractor, train)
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
