"""Taking a calibration from a preset, with no fit."""

from surespan.artifacts.builtin import BUILT_IN, manifest_of
from surespan.confidence.preset import Preset
from surespan.errors import InputError
from surespan.extractor import Extractor


def with_preset(extractor: Extractor, preset: Preset) -> Extractor:
    """Return the extractor with the rules and the fitted numbers of a preset.

    Args:
        extractor: A model with the weights that the preset was fitted to.
        preset: What `Manifest.preset` gave for a calibrated copy of that model.

    Raises:
        InputError: If the weights or the tags differ, or a bundle's window does.
    """
    old = extractor.manifest
    if old.logits_sha256() != preset.weights_sha256:
        for name in BUILT_IN:
            if manifest_of(name).logits_sha256() == preset.weights_sha256:
                raise InputError(
                    f"the preset was fitted to the built-in model {name}, and holds for no other. "
                    "Name that model, or fit this one with --data."
                )
    new = old.with_preset(preset)
    if old.kind == "bundle" and new.window != old.window:
        raise InputError(
            "the preset has another window than this bundle was exported with. Apply it to the "
            "run, and export that."
        )
    return extractor.changed(**dict(new))
