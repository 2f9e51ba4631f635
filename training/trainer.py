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
from surespan.corpus import Corpus
from surespan.corpus.dev_set import epoch_sample
from surespan.errors import DivergedError
from surespan.eval.calibration.rules import Scorer, choose_case_and_context
from surespan.eval.evaluate import outcomes_of
from surespan.extractor import Extractor
from surespan.spans import Example
from surespan.text.sentences import split_sentences
from surespan.training.augment import new_examples
from surespan.training.config import TrainConfig
from surespan.training.engine import checkpoints, processes
from surespan.training.engine.callbacks import BestEpoch, ProgressBar, training_bar
from surespan.training.engine.loop import Loop, training_arguments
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
    """The model at its best epoch by dev F1, not yet calibrated or saved.

    Its checkpoints stay, for the caller to clear once it is saved. `scorer` is left with its
    logits for the dev set.
    """
    started = time.monotonic()
    is_short = config.steps_per_epoch is not None
    config = config.model_copy(update={"lr": config.lr or default_lr(base, is_short=is_short)})
    arguments = training_arguments(config)
    progress = progress and processes.is_main()
    set_seed(config.seed)
    extractor, model = untrained(base, train, config, arguments.device)
    config = config.model_copy(update={"window": extractor.manifest.window.size})
    rows, inexpressible = gold_rows(extractor, train)

    settings = training_identity(config, train, dev)
    checkpoint = processes.from_main(
        lambda: checkpoints.find_checkpoint(config.out, settings, resume=config.resume)
    )
    if checkpoint:
        new = processes.from_main(lambda: checkpoints.stored_examples(checkpoint))
    else:
        new = processes.from_main(
            lambda: new_examples(train, config, encoder=base, progress=progress)
        )
    if on_augmented:
        on_augmented(new)
    if config.unlabelled and not checkpoint:
        # More would crowd out the labelled text and its augmented copies.
        most = 2 * sum(1 for own in (*train.examples, *new) for _ in split_sentences(own.text))
        new = new + _self_labelled(base, train, dev, config, most, progress=progress)
    rows += make_rows(extractor, new)[0]
    judge = epoch_sample(dev) if is_short else dev

    def score(number: int) -> Epoch:
        scores = processes.from_main(
            lambda: outcomes_of(extractor, extractor.score(judge.texts), judge).scores()
        )
        epoch = Epoch(epoch=number, dev_f1=scores.f1 or 0.0, dev_ece=scores.ece)
        logs = {"eval_f1": epoch.dev_f1, "eval_ece": epoch.dev_ece}
        loop.log({name: value for name, value in logs.items() if value is not None})
        if on_epoch:
            on_epoch(epoch)
        return epoch

    # On few entities, an early epoch often wins by luck. This is the largest standard error.
    is_noisy = is_short and judge.labels.total() < _ENOUGH_ENTITIES
    margin = 0.5 / math.sqrt(judge.labels.total()) if is_noisy else 0
    best = BestEpoch(model, score, patience=config.patience, margin=margin)
    if checkpoint:
        checkpoints.restore_best(checkpoint, best)
    _log_schedule(config, len(rows))
    estimate = TimeEstimate(scoring_seconds(extractor, rows, dev, judge, config.epochs))
    with training_bar(shown=progress) as bar:
        callbacks: list[TrainerCallback] = [best, ProgressBar(bar), estimate]
        if config.checkpoint_minutes is not None:
            saver = checkpoints.Checkpoints(
                config.out,
                minutes=config.checkpoint_minutes,
                settings=settings,
                examples=new,
                best=best,
                since=started,
            )
            callbacks.append(saver)
        objective, steps = make_objective(model, rows, config), config.steps_per_epoch
        loop = Loop(objective, arguments, rows, config.batch_size, callbacks, steps_per_epoch=steps)
        try:
            loop.run(checkpoint)
        except DivergedError as error:
            raise DivergedError(f"{error}{checkpoints.how_to_restart(config.out)}") from None
        finally:
            loop.end_tracking()

    # The kept epoch is scored again, so that its F1 is the one that a client gets.
    rules, kept = processes.from_main(
        lambda: _choose_rules(extractor, dev, best.best, scorer or Scorer(progress=progress))
    )
    method = config.method() | {"model_sha256": settings["model"]}
    if config.unlabelled:
        method["self_trained"] = True
    return extractor.changed(
        **rules,
        weights_sha256=pytorch.weights_sha256(model),
        references=make_references(extractor.encoder, extractor.backend),
        data={"train": train.fingerprint(), "dev": dev.fingerprint()},
        training=Training(
            config=method,
            epochs=[kept if epoch.epoch == kept.epoch else epoch for epoch in best.epochs],
            best_epoch=best.best.epoch,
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
    alone = {"unlabelled": None, "checkpoint_minutes": None, "report_to": (), "resume": False}
    first = fine_tune(
        base, train, epoch_sample(dev), config.model_copy(update=alone), progress=progress
    )
    return processes.from_main(lambda: model_labelled(first, sentences[:most], progress=progress))


def _choose_rules(
    extractor: Extractor, dev: Corpus, best: Epoch, scorer: Scorer
) -> tuple[dict[str, Any], Epoch]:
    rules = choose_case_and_context(extractor, [dev], scorer)
    ruled = extractor.changed(**rules)
    scores = outcomes_of(ruled, scorer.score(ruled, dev), dev).scores()
    return rules, Epoch(epoch=best.epoch, dev_f1=scores.f1 or 0.0, dev_ece=scores.ece)


def _log_schedule(config: TrainConfig, rows: int) -> None:
    steps = config.steps_per_epoch or math.ceil(rows / config.batch_size)
    logger.info(
        "Up to %d updates, in %d epochs: batches of %d, and a learning rate of %g.",
        steps * config.epochs,
        config.epochs,
        config.batch_size,
        config.lr,
    )
