"""Labelled text to a calibrated run."""

import logging

from surespan.artifacts.folder import check_target, read_manifest
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import Manifest
from surespan.corpus import read_corpus
from surespan.errors import InputError
from surespan.extras import require
from surespan.pipelines.save import save_artifact
from surespan.training.config import TrainConfig

logger = logging.getLogger(__name__)


def train(config: TrainConfig, *, progress: bool = False) -> Manifest:
    """Fine-tune, keep the best epoch by dev F1, calibrate on dev, and write the run."""
    require("torch", "transformers", "accelerate", "optuna", extra="train", purpose="training")
    check_target(config.out, "run")
    corpus, dev = read_corpus(config.train), read_corpus(config.dev)
    corpus.require_entities()
    dev.require_entities()
    dev.require_labels_within(corpus.labels, owner=corpus.name)
    base = locate(config.model)
    if base.is_artifact and read_manifest(base.folder).kind == "bundle":
        raise InputError(f"{base.name} is a bundle. Train from the run that it was made from.")

    from surespan.eval.calibrate import fit_calibration
    from surespan.training.trainer import fine_tune

    extractor = fine_tune(base, corpus, dev, config, progress=progress)
    try:
        extractor = fit_calibration(extractor, dev, progress=progress).extractor
    except InputError as error:
        # The training is worth keeping, and `calibrate` can finish the job.
        logger.warning("The run is not calibrated: %s", error)
    return save_artifact(extractor, base, config.out)
