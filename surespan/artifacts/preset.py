"""A model's calibration as a small file, for those who do not hold the data behind it."""

from typing import Self

from surespan.artifacts.manifest import BaseCheckpoint, Manifest
from surespan.artifacts.stored import Stored
from surespan.confidence import Calibration
from surespan.errors import InputError
from surespan.records import Fingerprint
from surespan.tagger.tags import Scheme
from surespan.text.sentences import SentenceRule
from surespan.text.windows import WindowShape
from surespan.text.words import WordRule

_SETTINGS = ("scheme", "sentence_rule", "word_rule", "window", "calibration")


class Preset(Stored):
    """The fitted numbers, the rules that they hold under, and the weights that they belong to."""

    remedy = "Write it again with `calibrate --save-preset`."

    base_model: BaseCheckpoint
    weights_sha256: str
    tags: list[str]
    scheme: Scheme | None
    sentence_rule: SentenceRule
    word_rule: WordRule
    window: WindowShape
    calibration: Calibration
    data: Fingerprint

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        if "calibration" not in manifest.data:
            raise InputError("nothing was fitted, so there is no preset to save. Give more data.")
        names = ("base_model", "weights_sha256", "tags", *_SETTINGS)
        return cls(data=manifest.data["calibration"], **{n: getattr(manifest, n) for n in names})

    def applied_to(self, manifest: Manifest) -> Manifest:
        if (manifest.weights_sha256, manifest.tags) != (self.weights_sha256, self.tags):
            made_for = "@".join(filter(None, [self.base_model.name, self.base_model.revision]))
            raise InputError(
                f"the preset was fitted to other weights or tags (those of {made_for}), and holds "
                "for no others. Use that model, or fit this one with --data."
            )
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return manifest.changed(data={**manifest.data, "calibration": self.data}, **settings)
