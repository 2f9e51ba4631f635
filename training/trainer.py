"""Fine-tuning an encoder as a tagger on `transformers.Trainer`."""

import logging
import sys
import tempfile
from typing import Any

import torch
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm
from transformers import PrinterCallback, Trainer, TrainingArguments, set_seed

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import Training
from surespan.backends import pytorch
from surespan.backends.references import make_references
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.calibrate import fingerprint
from surespan.eval.evaluate import outcomes_of
from surespan.extractor import Extractor
from surespan.tagger.tags import iob2_names
from surespan.text.windows import WindowShape
from surespan.training.augment import replace_mentions
from surespan.training.callbacks import BestEpoch, ProgressBar
from surespan.training.config import TrainConfig
from surespan.training.losses import TaggerLoss
from surespan.training.rows import Row, collate, make_rows

logger = logging.getLogger(__name__)


def fine_tune(
    base: Location, train: Corpus, dev: Corpus, config: TrainConfig, *, progress: bool = False
) -> Extractor:
    """The model at its best epoch by dev F1, not yet calibrated or saved."""
    device = pytorch.choose_device(config.device)
    set_seed(config.seed)
    model = pytorch.load_model(base, tags=_tags(base, train)).to(device)
    extractor = _untrained(base, model, config.window)
    config = config.model_copy(
        update={"lr": config.lr or _default_lr(model), "window": extractor.manifest.window.size}
    )
    rows, inexpressible = _rows(extractor, train, config)

    def dev_f1() -> float:
        return outcomes_of(extractor, extractor.score(dev.texts), dev).scores().f1 or 0.0

    best = BestEpoch(model, dev_f1, patience=config.patience)
    _run_trainer(model, rows, config, best, progress)
    if not best.best.dev_f1:
        logger.warning("The model finds no dev entity. Train for more --epochs or on more data.")
    return extractor.changed(
        weights_sha256=pytorch.weights_sha256(model),
        references=make_references(extractor.encoder, extractor.backend),
        data={"train": fingerprint(train), "dev": fingerprint(dev)},
        training=Training(
            config=config.model_dump(exclude={"train", "dev", "model", "out"}),
            epochs=best.epochs,
            best_epoch=best.best.epoch,
            inexpressible_entities=inexpressible,
        ),
    )


def training_arguments(config: TrainConfig, scratch: str) -> TrainingArguments:
    on_gpu = pytorch.choose_device(config.device) == "cuda"
    mixed = on_gpu and config.mixed_precision
    bf16 = mixed and torch.cuda.is_bf16_supported(including_emulation=False)
    assert config.lr is not None
    return TrainingArguments(
        output_dir=scratch,
        num_train_epochs=config.epochs,
        per_device_train_batch_size=config.batch_size,
        learning_rate=config.lr,
        warmup_steps=config.warmup,
        weight_decay=config.weight_decay,
        seed=config.seed,
        use_cpu=not on_gpu,
        bf16=bf16,
        fp16=mixed and not bf16,
        dataloader_pin_memory=on_gpu,
        train_sampling_strategy="group_by_length",
        remove_unused_columns=False,
        save_strategy="no",
        logging_steps=20,
        report_to="none",
        disable_tqdm=True,
    )


def _run_trainer(
    model: pytorch.Model, rows: list[Row], config: TrainConfig, best: BestEpoch, progress: bool
) -> None:
    loss = TaggerLoss(
        outside=model.config.label2id["O"],
        mom_lambda=config.mom_lambda if config.loss == "mom" else 1.0,
    )

    def compute_loss(output: Any, tags: torch.Tensor, num_items_in_batch: Any) -> torch.Tensor:
        return loss(output["logits"], tags, num_items_in_batch)

    # A log file gets the bar once a minute, not ten times a second.
    interval = 0.1 if sys.stderr.isatty() else 60
    with (
        tempfile.TemporaryDirectory() as scratch,
        tqdm(desc="Training", unit="step", disable=not progress, mininterval=interval) as bar,
        logging_redirect_tqdm([logging.getLogger("surespan")] if progress else []),
    ):
        trainer = Trainer(
            model=model,
            args=training_arguments(config, scratch),
            train_dataset=rows,
            data_collator=collate,
            compute_loss_func=compute_loss,
            callbacks=[best, ProgressBar(bar)],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    # Mixed precision wraps the model's forward; references and calibration need plain fp32.
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)


def _tags(base: Location, train: Corpus) -> list[str]:
    """A base that already has these tags keeps their order, so that its head stays of use."""
    wanted = iob2_names(train.labels)
    present = pytorch.tag_names(pytorch.load_config(base))
    return present if sorted(present) == sorted(wanted) else wanted


def _untrained(base: Location, model: pytorch.Model, window: int | None) -> Extractor:
    manifest, tokenizer = pytorch.describe(base, model, word_rule="fine/1")
    if window:
        if window > (manifest.longest_input or window):
            raise InputError(
                f"window {window} is more than the {manifest.longest_input} pieces that "
                f"{base.name} takes. Choose a smaller one: long sentences get several windows."
            )
        manifest = manifest.changed(window=WindowShape.of_size(window))
    return Extractor(manifest, tokenizer, pytorch.TorchBackend(model))


def _default_lr(model: pytorch.Model) -> float:
    """Narrow encoders need larger steps than BERT-base, and wide ones smaller."""
    width = model.config.hidden_size
    return 2e-4 if width <= 512 else 5e-5 if width <= 768 else 2e-5


def _rows(extractor: Extractor, train: Corpus, config: TrainConfig) -> tuple[list[Row], int]:
    rows, inexpressible = make_rows(extractor, train.examples)
    total = train.labels.total()
    if len(inexpressible) == total:
        raise InputError(
            f"no entity in {train.name} starts and ends on the edge of a word (the first is "
            f"{inexpressible[0]!r:.60}). Check that offsets count code points from 0, with the "
            "end excluded."
        )
    if inexpressible:
        logger.warning(
            "%d of the %d entities in %s cannot be learnt, as they cut a word, cross a sentence "
            "or overlap another: %s. Their words take no part in the loss.",
            len(inexpressible),
            total,
            train.name,
            ", ".join(f"{text!r:.40}" for text in inexpressible[:3]),
        )
    if config.augment == "mr":
        grown = replace_mentions(
            train.examples, rate=config.augment_rate, size=config.augment_size, seed=config.seed
        )
        rows += make_rows(extractor, grown[len(train.examples) :])[0]
    return rows, len(inexpressible)
