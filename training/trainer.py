"""Fine-tuning an encoder under one of the heads."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from transformers import TrainerCallback, set_seed

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import Epoch, Training
from surespan.backends import pytorch
from surespan.backends.references import make_references
from surespan.calibration.rules import Scorer, choose_case_and_context
from surespan.corpus import Corpus
from surespan.corpus.dev_set import epoch_sample
from surespan.errors import DivergedError
from surespan.eval.evaluate import outcomes_of
from surespan.extractor import Extractor, ScoredText
from surespan.spans import Example
from surespan.training.augment import new_examples
from surespan.training.config import TrainConfig
from surespan.training.defaults import count_sentences
from surespan.training.engine import checkpoints, processes
from surespan.training.engine.arguments import training_arguments
from surespan.training.engine.callbacks import BestEpoch, ProgressBar, training_bar
from surespan.training.engine.loop import Loop
from surespan.training.estimate import TimeEstimate, scoring_seconds
from surespan.training.identity import training_identity
from surespan.training.objective import make_objective
from surespan.training.rows import make_rows
from surespan.training.self_training import model_labelled, unlabelled_sentences
from surespan.training.untrained import default_lr, gold_rows, untrained

logger = logging.getLogger(__name__)

_ENOUGH_ENTITIES = 200


def fine_tune(
    base: Location,
    train: Corpus,
    dev: Corpus,
    config: TrainConfig,
    *,
    on_augmented: Callable[[list[Example]], object] | None = None,
    on_epoch: Callable[[Epoch], None] | None = None,
    scorer: Scorer | None = None,
    progress: bool = False,
) -> Extractor:
    """Train a model, and return it at its best epoch by dev F1, not yet calibrated or saved.

    Its checkpoints stay, for the caller to clear once it is saved.

    Args:
        base: The encoder, or a tagger or run to train further.
        train: The corpus to learn from.
        dev: The corpus that picks the epoch, and the rules for case and context.
        config: The recipe, with its defaults filled in by `with_defaults`.
        on_augmented: Is given the augmenters' new examples.
        on_epoch: Is given each epoch's scores. It may raise, to stop the training.
        scorer: Is left with the model's logits for `dev`, so that calibrating can reuse them.
        progress: Show progress bars.

    Raises:
        DivergedError: If the loss or a weight becomes NaN or infinite.
    """
    started = time.monotonic()
    has_short_epochs = config.steps_per_epoch is not None
    lr = config.lr or default_lr(base, is_short=has_short_epochs)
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
    extractor, model = untrained(base, train, config, arguments.device)
    config = config.model_copy(update={"lr": lr, "window": extractor.manifest.window.size})
    rows, inexpressible = gold_rows(extractor, train)

    settings = training_identity(config, train, dev)
    checkpoint = processes.from_main(
        lambda: checkpoints.find_checkpoint(config.out, settings, resume=config.resume)
    )
    if checkpoint:
        added = processes.from_main(lambda: checkpoints.stored_examples(checkpoint))
    else:
        added = processes.from_main(
            lambda: new_examples(train, config, encoder=base, progress=progress)
        )
    if on_augmented:
        on_augmented(added)
    if config.unlabelled and not checkpoint:
        # More would crowd out the labelled text and its augmented copies.
        most = 2 * count_sentences(train.examples + added)
        added = added + _self_labelled(base, train, dev, config, most, progress=progress)
    added_rows, _ = make_rows(extractor, added)
    rows += added_rows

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

    best = BestEpoch(model, score_epoch, patience=config.patience, margin=margin)
    if checkpoint:
        checkpoints.restore_best(checkpoint, best)
    _log_schedule(config, len(rows))
    estimate = TimeEstimate(scoring_seconds(extractor, rows, dev, epoch_dev, config.epochs))
    with training_bar(shown=progress) as bar:
        callbacks: list[TrainerCallback] = [best, ProgressBar(bar), estimate]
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
            make_objective(model, rows, config),
            arguments,
            rows,
            config.batch_size,
            callbacks,
            steps_per_epoch=config.steps_per_epoch,
        )
        try:
            loop.run(checkpoint)
        except DivergedError as error:
            raise DivergedError(f"{error}{checkpoints.how_to_restart(config.out)}") from None

    rules, kept = processes.from_main(
        lambda: _choose_rules(extractor, dev, best.best, scorer or Scorer(progress=progress))
    )
    epochs = list(best.epochs)
    epochs[kept.epoch - 1] = kept
    return extractor.changed(
        **rules,
        weights_sha256=pytorch.weights_sha256(model),
        references=make_references(extractor.encoder, extractor.backend),
        data={"train": train.fingerprint(), "dev": dev.fingerprint()},
        training=Training(
            config=_recorded_settings(config, model_sha256=settings["model"]),
            epochs=epochs,
            best_epoch=kept.epoch,
            inexpressible_entities=inexpressible,
        ),
    )


def _self_labelled(
    base: Location, train: Corpus, dev: Corpus, config: TrainConfig, most: int, *, progress: bool
) -> list[Example]:
    """Train a first model on the labelled text alone, and let it label `most` other sentences."""
    assert config.unlabelled is not None
    sentences = unlabelled_sentences(config.unlabelled, without=[train, dev])
    logger.info("Self-training has two rounds. The first learns from the labelled text alone.")
    first_round = config.model_copy(
        update={"unlabelled": None, "checkpoint_minutes": None, "report_to": (), "resume": False}
    )
    first = fine_tune(base, train, epoch_sample(dev), first_round, progress=progress)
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
    scores = outcomes_of(extractor, scored, dev).scores()
    return Epoch(epoch=number, dev_f1=scores.f1 or 0.0, dev_ece=scores.ece)


def _tracked_scores(epoch: Epoch) -> dict[str, float]:
    scores = {"eval_f1": epoch.dev_f1}
    if epoch.dev_ece is not None:
        scores["eval_ece"] = epoch.dev_ece
    return scores


def _choose_rules(
    extractor: Extractor, dev: Corpus, best: Epoch, scorer: Scorer
) -> tuple[dict[str, Any], Epoch]:
    """Choose the rules for case and context, and score the epoch as a client will find it."""
    rules = choose_case_and_context(extractor, [dev], scorer)
    with_rules = extractor.changed(**rules)
    return rules, _scored_epoch(best.epoch, with_rules, scorer.score(with_rules, dev), dev)


def _recorded_settings(config: TrainConfig, *, model_sha256: str) -> dict[str, Any]:
    settings = config.recorded_settings()
    settings["model_sha256"] = model_sha256
    if config.unlabelled:
        settings["self_trained"] = True
    return settings


def _log_schedule(config: TrainConfig, rows: int) -> None:
    steps = config.steps_per_epoch or math.ceil(rows / config.batch_size)
    logger.info(
        "Up to %d updates, in %d epochs: batches of %d, and a learning rate of %g.",
        steps * config.epochs,
        config.epochs,
        config.batch_size,
        config.lr,
    )
