"""Fine-tuning an encoder under one of the heads."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import nn
from transformers import TrainerCallback, set_seed

from surespan.artifacts.history import Epoch, Training
from surespan.backends import pytorch
from surespan.backends.references import make_references
from surespan.calibration.rules import choose_case_and_context
from surespan.calibration.scorer import Scorer
from surespan.confidence import Calibration
from surespan.corpus import Corpus
from surespan.corpus.dev_set import epoch_sample
from surespan.errors import DivergedError
from surespan.eval.evaluate import outcomes_of
from surespan.extractor import Extractor, ScoredText
from surespan.spans import Example
from surespan.tags import tag_labels
from surespan.training.adapters import adapted
from surespan.training.augment import new_examples
from surespan.training.config import TrainConfig
from surespan.training.defaults import count_sentences
from surespan.training.engine import checkpoints, processes
from surespan.training.engine.arguments import training_arguments
from surespan.training.engine.callbacks import BestEpoch, Curves, ProgressBar, training_bar
from surespan.training.engine.loop import Loop
from surespan.training.estimate import TimeEstimate, scoring_seconds
from surespan.training.exits import starting_exits, with_exits
from surespan.training.identity import training_identity
from surespan.training.objective import make_objective
from surespan.training.rows import make_rows
from surespan.training.self_training import model_labelled, unlabelled_sentences
from surespan.training.start import Start
from surespan.training.steadying import quickened
from surespan.training.teaching import taught_rows
from surespan.training.tracking import open_run
from surespan.training.untrained import default_lr, gold_rows, untrained

logger = logging.getLogger(__name__)

_ENOUGH_ENTITIES = 200


def fine_tune(
    start: Start,
    train: Corpus,
    dev: Corpus,
    config: TrainConfig,
    *,
    on_augmented: Callable[[list[Example]], object] | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
    scorer: Scorer | None = None,
    choose_rules: bool = True,
    progress: bool = False,
) -> Extractor:
    """Train a model, and return it at its best epoch by dev F1, not yet calibrated or saved.

    No row stops at any exits yet. Its checkpoints stay, for the caller to clear once it is saved.

    Args:
        start: The encoder, or a tagger or run to train further.
        train: The corpus to learn from.
        dev: The corpus that picks the epoch, and the rules for case and context.
        config: The recipe, with its defaults filled in by `with_defaults`.
        on_augmented: Is given the augmenters' new examples.
        on_epoch: Is given each epoch's scores. It may raise, to stop the training.
        scorer: Is left with the model's logits for `dev`, so that calibrating can reuse them.
        choose_rules: False leaves the rules for case and context off.
        progress: Show progress bars.

    Raises:
        DivergedError: If the loss or a weight becomes NaN or infinite.
    """
    started = time.monotonic()
    taught = start.taught_labels(train)
    has_short_epochs = config.steps_per_epoch is not None
    lr = config.lr or default_lr(
        start.weights, is_short=has_short_epochs and not taught, is_adapted=bool(config.lora_rank)
    )
    arguments = training_arguments(
        config.out,
        epochs=config.epochs,
        lr=lr,
        warmup=config.warmup,
        weight_decay=config.weight_decay,
        seed=config.seed,
        device=config.device,
        accumulation=config.accumulation,
        mixed_precision=config.mixed_precision,
        report_to=config.report_to,
    )
    progress = progress and processes.is_main()
    set_seed(config.seed)
    extractor, model = untrained(start, train, config, arguments.device)
    exits = None
    if config.exits:
        exits = starting_exits(start, model, config.exits, is_mrc=config.head == "mrc")
    config = config.model_copy(update={"lr": lr, "window": extractor.manifest.window.size})
    rows, inexpressible = gold_rows(extractor, train)

    settings = training_identity(config, start, train, dev)
    checkpoint = processes.from_main(
        lambda: checkpoints.find_checkpoint(config.out, settings, resume=config.resume)
    )
    if checkpoint:
        added = processes.from_main(lambda: checkpoints.stored_examples(checkpoint))
    else:
        added = processes.from_main(
            lambda: new_examples(train, config, encoder=start.weights, progress=progress)
        )
    if on_augmented:
        on_augmented(added)
    if config.unlabelled and not checkpoint:
        # More would crowd out the labelled text and its augmented copies.
        most = 2 * count_sentences(train.examples + added)
        added = added + _self_labelled(start, train, dev, config, most, progress=progress)
    rows += make_rows(extractor, Corpus("the new examples", added))[0]
    if taught:
        logger.info("%s teaches %s, where the data is silent.", config.model, ", ".join(taught))
        rows = taught_rows(extractor, rows, start.labels, seed=config.seed, progress=progress)
    # The MRC head has nothing to learn from a question that no one answers.
    rows = [row for row in rows if row.labelled_words or not row.silent]

    epoch_dev = dev
    margin = 0.0
    if has_short_epochs:
        epoch_dev = epoch_sample(dev)
        margin = _noise_margin(epoch_dev)

    def score_epoch(number: int) -> Epoch:
        epoch = processes.from_main(
            lambda: _scored_epoch(number, extractor, extractor.score(epoch_dev.texts), epoch_dev)
        )
        loop.log(_tracked_scores(epoch))
        if on_epoch:
            on_epoch(epoch)
        return epoch

    trained = nn.ModuleList([model, exits]) if exits else model
    best = BestEpoch(trained, score_epoch, patience=config.patience, margin=margin)
    if checkpoint:
        checkpoints.restore_best(checkpoint, best)
    estimate = TimeEstimate(scoring_seconds(extractor, rows, dev, epoch_dev, config.epochs))
    new_tags = [bool(label) and label not in start.labels for label in _tag_labels(extractor)]
    with (
        training_bar(shown=progress) as bar,
        adapted(model, config.lora_rank),
        quickened(model, new_tags if taught else []),
    ):
        callbacks: list[TrainerCallback] = [best, ProgressBar(bar), estimate]
        callbacks.append(Curves(open_run(config)))
        if config.checkpoint_minutes is not None:
            saver = checkpoints.Checkpoints(
                config.out,
                minutes=config.checkpoint_minutes,
                settings=settings,
                examples=added,
                best=best,
                since=started,
            )
            callbacks.append(saver)
        loop = Loop(
            make_objective(model, rows, config, exits),
            arguments,
            rows,
            config.batch_size,
            callbacks,
            steps_per_epoch=config.steps_per_epoch,
            tag_labels=_tag_labels(extractor),
        )
        _log_schedule(config, loop.steps_per_epoch)
        try:
            loop.run(checkpoint)
        except DivergedError as error:
            raise DivergedError(f"{error}{checkpoints.how_to_restart(config.out)}") from None

    if exits:
        extractor = with_exits(extractor, exits)
    dev_scorer = scorer or Scorer(progress=progress)
    rules: dict[str, Any] = {}
    # A teacher's labels keep the rules that their calibration was fitted under.
    if choose_rules and not taught:
        rules = processes.from_main(lambda: choose_case_and_context(extractor, [dev], dev_scorer))
    served = extractor.changed(**rules)
    kept = processes.from_main(
        lambda: _scored_epoch(best.best.epoch, served, dev_scorer.score(served, dev), dev)
    )
    epochs = list(best.epochs)
    epochs[kept.epoch - 1] = kept
    return served.changed(
        weights_sha256=pytorch.weights_sha256(model),
        references=make_references(extractor.encoder, extractor.backend),
        data=train.fingerprints("train") | dev.fingerprints("dev"),
        training=Training(
            config=_recorded_settings(config, model_sha256=settings["model"]),
            epochs=epochs,
            best_epoch=kept.epoch,
            inexpressible_entities=inexpressible,
            taught_labels=taught,
        ),
    )


def _self_labelled(
    start: Start, train: Corpus, dev: Corpus, config: TrainConfig, most: int, *, progress: bool
) -> list[Example]:
    """Train a first model on the labelled text alone, and let it label `most` other sentences."""
    assert config.unlabelled is not None
    sentences = unlabelled_sentences(config.unlabelled, without=[train, dev])
    logger.info("Self-training has two rounds. The first learns from the labelled text alone.")
    left_out = dict.fromkeys(["unlabelled", "exits", "checkpoint_minutes"])
    first_round = config.model_copy(update={**left_out, "report_to": (), "resume": False})
    first = fine_tune(start, train, epoch_sample(dev), first_round, progress=progress)
    return processes.from_main(lambda: model_labelled(first, sentences[:most], progress=progress))


def _noise_margin(dev: Corpus) -> float:
    """Return the F1 by which an early epoch must win. On few entities, one often wins by luck."""
    entities = dev.labels.total()
    if entities >= _ENOUGH_ENTITIES:
        return 0
    # The largest standard error of a share.
    return 0.5 / math.sqrt(entities)


def _scored_epoch(
    number: int, extractor: Extractor, scored: list[ScoredText], dev: Corpus
) -> Epoch:
    plain = extractor.changed(calibration=Calibration())
    outcomes = outcomes_of(plain, scored, dev)
    weights = np.array([dev.weight_of(example) for example in dev.examples])
    hits = weights[outcomes.example[outcomes.correct]].sum()
    total = weights[outcomes.example].sum() + weights[outcomes.gold_example].sum()
    return Epoch(epoch=number, dev_f1=2 * hits / total, dev_ece=outcomes.scores().ece)


def _tracked_scores(epoch: Epoch) -> dict[str, float]:
    scores = {"eval_f1": epoch.dev_f1}
    if epoch.dev_ece is not None:
        scores["eval_ece"] = epoch.dev_ece
    return scores


def _recorded_settings(config: TrainConfig, *, model_sha256: str) -> dict[str, Any]:
    settings = config.recorded_settings()
    settings["model_sha256"] = model_sha256
    if config.unlabelled:
        settings["self_trained"] = True
    return settings


def _tag_labels(extractor: Extractor) -> list[str]:
    if extractor.manifest.head == "mrc":
        return []
    return tag_labels(extractor.manifest.tags)


def _log_schedule(config: TrainConfig, steps: int) -> None:
    logger.info(
        "Up to %d updates, in %d epochs: batches of %d, and a learning rate of %g.",
        steps * config.epochs,
        config.epochs,
        config.batch_size,
        config.lr,
    )
