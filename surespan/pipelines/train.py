"""Labelled text to a calibrated run."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from surespan.artifacts.folder import check_target
from surespan.artifacts.lineage import same_training
from surespan.artifacts.manifest import Manifest
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.corpus.audit import audit
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.io.outputs import OutputKind, check_output
from surespan.pipelines.save import save_artifact
from surespan.records import Fingerprint
from surespan.spans import Example
from surespan.training.config import TrainConfig, working_folder
from surespan.training.corpora import train_and_dev
from surespan.training.defaults import with_defaults
from surespan.training.identity import model_hash
from surespan.training.start import Start
from surespan.training.tracking import Tracked, tracking

logger = logging.getLogger(__name__)


def train(
    config: TrainConfig,
    *,
    calibrated: bool = True,
    on_augmented: Callable[[list[Example]], object] | None = None,
    tracked: Tracked | None = None,
    copied_from: Mapping[str, Fingerprint] | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Manifest:
    """Fine-tune, keep the best epoch by dev F1, calibrate on dev, and write the run.

    Args:
        config: The recipe. Under a launcher every process calls this, and the main one writes.
        calibrated: False leaves the run uncalibrated.
        on_augmented: Is given the augmenters' new examples.
        tracked: An MLflow run that is open, to log to in place of a new one.
        copied_from: Where the recipe names copies, the corpora behind them, to record by role.
        overwrite: Replace a model in `out` that is not from the same checkpoint and corpus.
        progress: Show progress bars.

    Returns:
        The run's manifest.
    """
    check_target(config.out, "run", replaces=None, overwrite=overwrite)
    start, corpus, dev = training_inputs(config)
    base = start.location
    earlier = same_training(base.origin, model_hash(base), corpus.fingerprint())
    check_target(config.out, "run", replaces=earlier, overwrite=overwrite)
    if config.dev is None:
        _check_held_out_file(config.out, dev, overwrite=overwrite)

    # These need the extra that `training_inputs` asked for, or would slow start-up.
    from surespan.calibration.labels import fit_labels
    from surespan.calibration.routing import choose_exits
    from surespan.calibration.scorer import Scorer
    from surespan.eval.evaluate import outcomes_of
    from surespan.training.assessment import log_assessment, with_growth
    from surespan.training.engine import processes
    from surespan.training.engine.checkpoints import clear_checkpoints, started_with, working_on
    from surespan.training.trainer import fine_tune

    scorer = Scorer(progress=progress)

    def calibrate_and_save(trained: Extractor, record: Tracked) -> Manifest:
        extractor = trained.changed(data={**(copied_from or {}), **trained.manifest.data})
        if start.taught_labels(corpus):
            scored = scorer.score(trained, dev)
            extractor = with_growth(extractor, scored, start, dev, config.device)
        if extractor.manifest.exits:
            extractor = choose_exits(extractor, dev, config.max_f1_loss, scorer)
        if calibrated:
            try:
                fit = fit_labels(extractor, dev, method=config.calibration, scorer=scorer)
                extractor = fit.extractor
                if fit.shows_a_change:
                    record.metrics({"dev_ece": fit.after.ece})
            except InputError as error:
                # The training is worth keeping, and `calibrate` can finish the job.
                logger.warning("The run is not calibrated: %s", error)
        manifest = save_artifact(extractor, base, config.out, replaces=earlier, overwrite=overwrite)
        clear_checkpoints(config.out)
        if config.dev is None:
            write_corpus(dev, held_out_file(config.out))
            logger.info("%s has the held-out text, for `export --data`.", held_out_file(config.out))
        outcomes = outcomes_of(extractor, scorer.score(extractor, dev), dev)
        log_assessment(outcomes, corpus, dev)
        record.model(manifest)
        return manifest

    run = nullcontext(tracked) if tracked else tracking(config, config.out.resolve().name)
    with working_on(config.out), run as record:
        recipe = with_defaults(config, start, corpus, started=started_with(config.out))
        trained = fine_tune(
            start, corpus, dev, recipe, on_augmented=on_augmented, scorer=scorer, progress=progress
        )
        return processes.from_main(lambda: calibrate_and_save(trained, record))


def held_out_file(out: Path) -> Path:
    """Return the file for the dev set that `train` holds out. A run holds no user's text."""
    return working_folder(out).with_suffix(".held-out.jsonl")


def _check_held_out_file(out: Path, dev: Corpus, *, overwrite: bool) -> None:
    """Refuse to replace a file, unless it is just what this run holds out."""

    def is_held_out(file: Path) -> bool:
        try:
            return read_corpus(file).fingerprint() == dev.fingerprint()
        except InputError:
            return False

    kind = OutputKind("the text that training holds out when it has no --dev", is_held_out)
    check_output(held_out_file(out), kind, inputs=dev.files, overwrite=overwrite)


def require_one_process(command: str, remedy: str) -> None:
    """Refuse to run under a launcher such as torchrun.

    Args:
        command: The command's name, for the message.
        remedy: A sentence on what to do in its place.
    """
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise InputError(f"`surespan {command}` trains in one process, with no launcher. {remedy}")


def check_training(config: TrainConfig) -> None:
    """Raise InputError if this environment lacks a library or the device that a recipe needs."""
    require("torch", "transformers", "accelerate", "optuna", extra="train", purpose="training")
    require(*config.report_to, extra=None, purpose="report_to")
    if config.lora_rank:
        require("peft", extra="train", purpose="lora_rank")

    # Here, since it needs the extra.
    from surespan.backends.pytorch import choose_device

    choose_device(config.device)


def training_inputs(config: TrainConfig) -> tuple[Start, Corpus, Corpus]:
    """Return the model, the train and the dev corpus, after each check that loads no weights."""
    check_training(config)
    start = Start.of(config)
    corpus, dev = train_and_dev(config, start.labels)
    # The trainer speaks of overlaps itself, as they matter to one head only.
    report = audit(corpus, dev, known=start.labels)
    problems = [problem for problem in report.problems if problem.kind != "overlapping_spans"]
    replace(report, problems=problems).log()
    return start, corpus, dev
