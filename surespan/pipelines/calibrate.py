"""A model and labelled text, verdicts or a preset, to a calibrated run or bundle."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from surespan.artifacts.folder import check_target, stored_manifest
from surespan.artifacts.lineage import same_weights
from surespan.artifacts.locate import Location, ModelName, locate
from surespan.artifacts.manifest import Manifest
from surespan.backends.base import Device
from surespan.calibration.labels import Fit, fit_labels
from surespan.calibration.preset import with_preset
from surespan.calibration.routing import Curve, RoutingGoal, choose_routing
from surespan.calibration.scorer import Scorer
from surespan.calibration.thresholds import Goal
from surespan.calibration.verdicts import VerdictFit, fit_verdicts
from surespan.confidence import Method
from surespan.confidence.efforts import Effort
from surespan.confidence.preset import PRESET, Preset
from surespan.corpus import Corpus, read_corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.io.files import PathName
from surespan.io.outputs import check_output
from surespan.pipelines.save import save_artifact
from surespan.review.verdicts import read_verdicts
from surespan.text.sentences import PROSE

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
) -> Fit:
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
        max_f1_loss, teacher_share: For a model with exits or a student, as `distill` takes them.
        seen_in: The run's training corpus, whose mentions become a feature.
        save_preset: A file to write the fitted numbers to as well.
        upgrade: Move the model to the newest rules for text, which changes its entities.
        overwrite: Let `out` replace another model, and `save_preset` a file that is no preset.
        progress: Whether to show a bar on a terminal.

    Raises:
        GateError: If the data cannot show that a goal is reached. Nothing is then written.
    """
    require("optuna", extra="eval", purpose="calibrating on labelled text")
    goal = _goal(target_precision, per_label)
    routing = RoutingGoal(max_f1_loss, teacher_share)
    corpora = _read_corpora(data, labels, label_map)
    inputs: list[Path] = []
    for corpus in corpora:
        inputs += corpus.files
    train = None
    if seen_in:
        train = read_corpus(seen_in)
        inputs += train.files

    source, extractor = _open(
        model, out, device, precision, overwrite, sets_goal=target_recall is not None
    )
    _check_preset_target(save_preset, out, [*inputs, *source.model_files()], overwrite)
    old = extractor.manifest
    _warn_if_trained_on(old, corpora)
    scorer = Scorer(progress=progress)
    extractor, curve = _route(extractor, corpora, routing, scorer)
    fit = fit_labels(
        extractor,
        corpora,
        method=method,
        goal=goal,
        target_recall=target_recall,
        seen_in=train,
        choose_rules=not _has_settled_rules(old),
        upgrade=upgrade,
        scorer=scorer,
    )
    _save(old, fit.extractor, source, out, save_preset, overwrite=overwrite)
    if fit.extractor.manifest.sentence_rule != PROSE:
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
    effort: Effort = "balanced",
    precision: str = "auto",
    device: Device = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> VerdictFit:
    """Adjust a model's confidence to yes-or-no answers on its entities.

    Args:
        model: As `Extractor.load` takes it, with `precision` and `device`.
        verdicts: A verdict file on a random sample of them, as `review` writes one.
        effort: The one whose entities were reviewed. The others keep their calibration.
        out, target_precision, per_label, save_preset, overwrite, progress: As `calibrate` takes
            them.
    """
    goal = _goal(target_precision, per_label)
    records = read_verdicts(Path(verdicts))
    source, extractor = _open(model, out, device, precision, overwrite)
    _check_preset_target(save_preset, out, [Path(verdicts), *source.model_files()], overwrite)
    if Path(verdicts).resolve().is_relative_to(Path(out).resolve()):
        raise InputError(f"{verdicts} lies in --out, which is replaced whole. Move it elsewhere.")
    fit = fit_verdicts(
        extractor.at(effort), records, name=str(verdicts), goal=goal, progress=progress
    )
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
    return _save(
        extractor.manifest, with_preset(extractor, stored), source, out, overwrite=overwrite
    )


def _goal(target_precision: float | None, per_label: bool) -> Goal | None:
    if target_precision is not None:
        return Goal(target_precision, per_label)
    if per_label:
        raise InputError("--per-label applies to a goal. Add --target-precision.")
    return None


def _read_corpora(
    data: PathName | Sequence[PathName],
    labels: Collection[str] | None,
    label_map: Mapping[str, str] | None,
) -> list[Corpus]:
    if isinstance(data, str | os.PathLike):
        data = [data]
    corpora = [read_corpus(name, labels=labels, label_map=label_map) for name in data]
    if not corpora:
        raise InputError("data is empty. Name at least one labelled file.")
    for corpus in corpora:
        corpus.require_gold()
    return corpora


def _warn_if_trained_on(manifest: Manifest, corpora: list[Corpus]) -> None:
    for corpus in corpora:
        if corpus.fingerprint() == manifest.data.get("train"):
            logger.warning(
                "The model was trained on %s, so a fit to it is too sure on any other text. "
                "Calibrate on text that the model has not seen.",
                corpus.name,
            )


def _has_settled_rules(manifest: Manifest) -> bool:
    """Tell whether the model was trained with its rules, calibrated under them or passed a gate."""
    if manifest.kind == "bundle" or manifest.training or len(manifest.stages) > 1:
        return True
    return manifest.calibration.method != "none"


def _route(
    extractor: Extractor, corpora: list[Corpus], goal: RoutingGoal, scorer: Scorer
) -> tuple[Extractor, Curve | None]:
    """Choose anew when a sentence goes on to the next stage, if there is a goal for it."""
    if goal == RoutingGoal():
        return extractor, None
    return choose_routing(extractor, corpora, goal, scorer)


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
    """Load the model, and check before any fit that its calibrated copy may replace `out`."""
    source = locate(model)
    extractor = Extractor.load(source, device=device, precision=precision, warn=False)
    manifest = extractor.manifest
    check_target(Path(out), manifest.kind, replaces=same_weights(manifest), overwrite=overwrite)
    replaced = stored_manifest(Path(out))
    keeps_goal = sets_goal or _has_recall_goal(manifest)
    if replaced and _has_recall_goal(replaced) and not keeps_goal and not overwrite:
        raise InputError(
            f"{out} has a recall goal, which this calibration would lose. Calibrate {out} itself, "
            "choose another --out, or add --overwrite."
        )
    return source, extractor


def _has_recall_goal(manifest: Manifest) -> bool:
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
    # A model that has no preset to give is refused before anything is written.
    preset = calibrated.manifest.preset() if save_preset else None
    if old.kind == "bundle":
        # `parity` compares a bundle with its run under the settings that it was exported with.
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
