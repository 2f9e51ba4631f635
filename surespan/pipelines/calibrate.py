"""A model and labelled text, or a preset, to a calibrated run or bundle."""

from pathlib import Path
from typing import TYPE_CHECKING

from surespan.artifacts.folder import check_target
from surespan.artifacts.locate import Location, ModelName, locate
from surespan.artifacts.manifest import Manifest
from surespan.artifacts.preset import Preset
from surespan.backends.base import Device
from surespan.confidence import Method
from surespan.corpus import read_corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.files import check_file_target
from surespan.pipelines.save import save_artifact

if TYPE_CHECKING:
    from surespan.eval.calibrate import Fit


def calibrate(
    model: ModelName,
    *,
    data: Path,
    out: Path,
    method: Method = "temperature",
    save_preset: Path | None = None,
    device: Device = "auto",
    progress: bool = False,
) -> "Fit":
    """Fit confidence on `data`. A bundle gives a bundle, and anything else a run."""
    require("optuna", "sklearn", extra="eval", purpose="calibrating")
    from surespan.eval.calibrate import fit_calibration

    corpus = read_corpus(data)
    if save_preset:
        check_file_target(save_preset)
    source, extractor = _open(model, out, device)
    old = extractor.manifest
    # A run trained here knows its rules, and a bundle's are the ones that passed its gate.
    choose_rules = old.kind == "run" and old.training is None
    fit = fit_calibration(
        extractor, corpus, method=method, choose_rules=choose_rules, progress=progress
    )
    manifest = _save(old, fit.extractor, source, out)
    if save_preset:
        Preset.of(manifest).write(save_preset)
    return fit


def apply_preset(model: ModelName, *, preset: Path, out: Path, device: Device = "auto") -> Manifest:
    """Give a model the calibration that `calibrate` once fitted to the same weights."""
    stored = Preset.read(preset)
    source, extractor = _open(model, out, device)
    old = extractor.manifest
    new = stored.applied_to(old)
    if old.kind == "bundle" and new.changed(calibration=old.calibration).settings() != (
        old.settings()
    ):
        raise InputError(
            f"{preset} cuts text by other rules than {source.name} was exported with. Apply it "
            "to the run, and export that."
        )
    return _save(old, Extractor(new, extractor.encoder.tokenizer, extractor.backend), source, out)


def _open(model: ModelName, out: Path, device: Device) -> tuple[Location, Extractor]:
    source = locate(model)
    extractor = Extractor.load(source, device=device, precision="fp32")
    check_target(out, extractor.manifest.kind)
    return source, extractor


def _save(old: Manifest, calibrated: Extractor, source: Location, out: Path) -> Manifest:
    if old.kind == "bundle":
        calibrated = calibrated.changed(refitted_from=old.refitted_from or old.calibration)
    return save_artifact(calibrated, source, out)
