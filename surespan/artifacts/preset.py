"""A model's calibration as a small file, for those who do not hold the data behind it."""

from pathlib import Path
from typing import Self

from surespan.artifacts.manifest import (
    FORMAT_VERSION,
    BaseCheckpoint,
    Fingerprint,
    Manifest,
    read_record,
)
from surespan.confidence import Calibration
from surespan.errors import InputError
from surespan.files import check_readable, replacing_file
from surespan.records import Record
from surespan.tagger.tags import Scheme
from surespan.text.sentences import SentenceRule
from surespan.text.windows import WindowShape
from surespan.text.words import WordRule

_SETTINGS = ("scheme", "sentence_rule", "word_rule", "window", "calibration")


class Preset(Record):
    """The fitted numbers, the rules that they hold under, and the weights that they belong to."""

    format_version: int = FORMAT_VERSION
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

    @classmethod
    def read(cls, path: Path) -> Self:
        check_readable(path)
        return read_record(path, cls, remedy="Write it again with `calibrate --save-preset`.")

    def write(self, path: Path) -> None:
        with replacing_file(path) as stream:
            stream.write(self.model_dump_json(indent=2) + "\n")

    def applied_to(self, manifest: Manifest) -> Manifest:
        if (manifest.weights_sha256, manifest.tags) != (self.weights_sha256, self.tags):
            made_for = "@".join(filter(None, [self.base_model.name, self.base_model.revision]))
            raise InputError(
                f"the preset was fitted to other weights or tags (those of {made_for}), and holds "
                "for no others. Use that model, or fit this one with --data."
            )
        settings = {name: getattr(self, name) for name in _SETTINGS}
        return manifest.changed(data={**manifest.data, "calibration": self.data}, **settings)
