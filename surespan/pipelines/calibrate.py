"""A model and labelled text, verdicts or a preset, to a calibrated run or bundle."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from surespan.artifacts.folder import check_target, stored_manifest
from surespan.artifacts.lineage import same_weights
from surespan.artifacts.locate import Location, ModelName, locate
from surespan.artifacts.manifest import Manifest
from surespan.backends.base import Device
from surespan.confidence import Method
from surespan.confidence.preset import PRESET, Preset
from surespan.corpus import read_corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.io.files import PathName
from surespan.io.outputs import check_output
from surespan.pipelines.save import save_artifact
from surespan.review.verdicts import read_verdicts

if TYPE_CHECKING:
    from surespan.calibration.labels import Fit
    from surespan.calibration.thresholds import Goal
    from surespan.calibration.verdicts import VerdictFit

logger = logging.getLogger(__name__)


def calibrate(
    model: ModelName,
    *,
    data: PathName | Sequence[PathName],
    out: PathName,
    method: Method = "auto",
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
    target_precision: float | None = None,
    per_label: bool = False,
    target_recall: float | None = None,
    max_f1_loss: float | None = None,
    teacher_share: float | None = None,
    seen_in: PathName | None = None,
    save_preset: PathName | None = None,
    upgrade: bool = False,
    precision: str = "auto",
    device: Device = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> "Fit":
    """Fit a model's confidence. A bundle gives a bundle, and anything else a run.

    Args:
        model: As `Extractor.load` takes it, with `precision` and `device`.
        data: A corpus that the model was not trained on, or several, which count equally.
        out: The folder to write.
        method: "auto" chooses by cross-validation.
        labels, label_map: The only labels that the data has, and its labels as the model's. A
            corpus's name can carry its own, as `web.conll::labels=PER+LOC`.
        target_precision, per_label: A goal to store thresholds for, overall or for each label.
        target_recall: The share of the mentions that `redact` is to mask.
        max_f1_loss, teacher_share: For a cascade, a goal for its rule, as `distill` takes them.
        seen_in: The run's training corpus, whose mentions become a feature.
        save_preset: A file to write the fitted numbers to as well.
        upgrade: Move the model to the newest rules for text, which changes its entities.
        overwrite: Let `out` replace another model, and `save_preset` a file that is no preset.
    """
    require("optuna", "scipy", extra="eval", purpose="calibrating")
    from surespan.calibration.labels import fit_labels
    from surespan.eval.calibration.routing import RoutingGoal, choose_routing

    goal, routing = _goal(target_precision, per_label), RoutingGoal(max_f1_loss, teacher_share)
    names = [data] if isinstance(data, str | os.PathLike) else list(data)
    if not names:
        raise InputError("data is empty. Name at least one labelled file.")
    corpora = [read_corpus(name, labels=labels, label_map=label_map) for name in names]
    for corpus in corpora:
        corpus.require_gold()
    train = read_corpus(seen_in) if seen_in else None
    inputs = [file for corpus in [*corpora, train] if corpus for file in corpus.files]
    source, extractor = _open(
        model, out, device, precision, overwrite, sets_goal=target_recall is not None
    )
    _check_preset_target(save_preset, out, [*inputs, *source.own_files()], overwrite)
    old = extractor.manifest
    for corpus in corpora:
        if corpus.fingerprint() == old.data.get("train"):
            logger.warning(
                "The model was trained on %s, so a fit to it is too sure on any other text. "
                "Calibrate on text that the model has not seen.",
                corpus.name,
            )
    # Rules stay once they were trained with, calibrated under or passed a gate.
    is_settled = old.training or old.cascade or old.calibration.method != "none"
    choose_rules, curve = old.kind == "run" and not is_settled, None
    if routing != RoutingGoal():
        if len(corpora) > 1:
            raise InputError(
                f"a cascade's rule is for one kind of text, and --data names {len(corpora)} files. "
                "Give one."
            )
        extractor, curve = choose_routing(extractor, corpora[0], routing, progress=progress)
    fit = fit_labels(
        extractor,
        corpora,
        method=method,
        goal=goal,
        target_recall=target_recall,
        seen_in=train,
        choose_rules=choose_rules,
        upgrade=upgrade,
        progress=progress,
    )
    _save(old, fit.extractor, source, out, save_preset, overwrite=overwrite)
    if fit.extractor.manifest.sentence_rule == "prose/1":
        logger.info("--upgrade would move this model to newer rules for case, tables and mail.")
    return replace(fit, curve=curve)


def apply_verdicts(
    model: ModelName,
    *,
    verdicts: PathName,
    out: PathName,
    target_precision: float | None = None,
    per_label: bool = False,
    save_preset: PathName | None = None,
    precision: str = "auto",
    device: Device = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> "VerdictFit":
    """Adjust a model's confidence to yes-or-no answers on its entities.

    Args:
        verdicts: A verdict file on a random sample of them, as `review` writes one.
        model, out, target_precision, per_label, save_preset, overwrite: As `calibrate` takes them.
    """
    require("scipy", extra="eval", purpose="calibrating")
    from surespan.calibration.verdicts import fit_verdicts

    goal = _goal(target_precision, per_label)
    records = read_verdicts(Path(verdicts))
    source, extractor = _open(model, out, device, precision, overwrite)
    _check_preset_target(save_preset, out, [Path(verdicts), *source.own_files()], overwrite)
    if Path(verdicts).resolve().is_relative_to(Path(out).resolve()):
        raise InputError(f"{verdicts} lies in --out, which is replaced whole. Move it elsewhere.")
    fit = fit_verdicts(extractor, records, name=str(verdicts), goal=goal, progress=progress)
    _save(extractor.manifest, fit.extractor, source, out, save_preset, overwrite=overwrite)
    return fit


def apply_preset(
    model: ModelName,
    *,
    preset: PathName,
    out: PathName,
    precision: str = "auto",
    device: Device = "auto",
    overwrite: bool = False,
) -> Manifest:
    """Give a model the calibration that `calibrate` once fitted to the same weights.

    Args:
        model: As `Extractor.load` takes it, with `precision` and `device`.
        preset: A file from `save_preset`.
        out, overwrite: The folder to write, and whether it may replace another model.
    """
    stored = Preset.read(Path(preset))
    source, extractor = _open(model, out, device, precision, overwrite)
    old = extractor.manifest
    new = old.with_preset(stored)
    if old.kind == "bundle" and new.window != old.window:
        raise InputError(
            f"{preset} has another window than {source.name} was exported with. Apply it to the "
            "run, and export that."
        )
    calibrated = Extractor(new, extractor.encoder.tokenizer, extractor.backend)
    return _save(old, calibrated, source, out, overwrite=overwrite)


def _goal(target_precision: float | None, per_label: bool) -> "Goal | None":
    from surespan.calibration.thresholds import Goal

    if per_label and target_precision is None:
        raise InputError("--per-label applies to a goal. Add --target-precision.")
    return None if target_precision is None else Goal(target_precision, per_label)


def _check_preset_target(
    preset: PathName | None, out: PathName, inputs: list[Path], overwrite: bool
) -> None:
    if preset:
        check_output(preset, PRESET, inputs=inputs, overwrite=overwrite)
        if Path(preset).resolve().is_relative_to(Path(out).resolve()):
            raise InputError(f"--save-preset {preset} lies in --out. Put it elsewhere.")


def _open(
    model: ModelName,
    out: PathName,
    device: Device,
    precision: str,
    overwrite: bool,
    *,
    sets_goal: bool = False,
) -> tuple[Location, Extractor]:
    source = locate(model)
    extractor = Extractor.load(source, device=device, precision=precision, warn=False)
    manifest = extractor.manifest
    check_target(Path(out), manifest.kind, replaces=same_weights(manifest), overwrite=overwrite)
    replaced = stored_manifest(Path(out))
    if replaced and _has_goal(replaced) and not (overwrite or sets_goal or _has_goal(manifest)):
        raise InputError(
            f"{out} has a recall goal, which this calibration would lose. Calibrate {out} itself, "
            "choose another --out, or add --overwrite."
        )
    return source, extractor


def _has_goal(manifest: Manifest) -> bool:
    return bool(manifest.masking and manifest.masking.goal)


def _save(
    old: Manifest,
    calibrated: Extractor,
    source: Location,
    out: PathName,
    save_preset: PathName | None = None,
    *,
    overwrite: bool,
) -> Manifest:
    preset = calibrated.manifest.preset() if save_preset else None
    if old.kind == "bundle":
        exported_with = old.refitted_from or old.calibration.without_mentions()
        calibrated = calibrated.changed(refitted_from=exported_with)
        if calibrated.manifest.rules() != old.rules():
            calibrated = calibrated.changed(upgraded_from=old.upgraded_from or old.rules())
    saved = save_artifact(
        calibrated, source, Path(out), replaces=same_weights(old), overwrite=overwrite
    )
    if preset and save_preset:
        preset.write(Path(save_preset))
    return saved
