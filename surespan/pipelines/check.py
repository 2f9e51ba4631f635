"""Unlabelled text to whether it is like the text that a model was calibrated on."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from surespan.artifacts.locate import ModelName
from surespan.backends.base import Device
from surespan.bulk.counted_rows import CountedRows
from surespan.bulk.folders import open_source
from surespan.bulk.reading import InputFormat, ReadOptions
from surespan.bulk.sampling import sample_texts, texts_of
from surespan.confidence.drift import Drift, compare
from surespan.confidence.efforts import Effort
from surespan.confidence.profile import profile_of
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import PathName
from surespan.io.text import input_name

# About 1,000 sentences. More would hardly change a share.
_SAMPLE_SIZE = 200_000
# Of long texts, the sample has a stretch from each of many.
_LONGEST = 5_000


def check(
    model: ModelName,
    source: PathName,
    *,
    format: InputFormat = "auto",
    text_field: str = "text",
    encoding: str | None = None,
    effort: Effort = "balanced",
    precision: str = "auto",
    device: Device = "auto",
    progress: bool = False,
) -> Drift:
    """Compare a seeded sample of an input with the model's calibration data.

    Args:
        model: As `Extractor.load` takes it, with `effort`, `precision` and `device`.
        source, format, text_field, encoding: As `predict` takes them.
        progress: Whether to show a bar on a terminal.
    """
    options = ReadOptions(format=format, text_field=text_field, encoding=encoding)
    with open_source(Path(source), options) as opened:
        extractor = Extractor.load(model, device=device, precision=precision, effort=effort)
        manifest = extractor.manifest
        if not manifest.profiles:
            cause = "from an earlier release" if manifest.is_calibrated else "uncalibrated"
            raise InputError(
                f"{model} has no summary of calibration data to compare with, as it is {cause}. "
                "`surespan calibrate` stores one: give it labelled text with --data, or answers "
                "from `surespan review` with --verdicts."
            )
        rows = CountedRows(opened.rows)
        stretches = _stretches(texts_of(rows, input_name(Path(source))))
        texts = sample_texts(stretches, size=_SAMPLE_SIZE, random=Random(0))
    entities = extractor.extract(texts, threshold=0, progress=progress)
    profile = profile_of(extractor.encoder.tokenizer, texts, entities)
    drift = compare(profile, manifest.profiles)
    return replace(drift, calibrated=manifest.is_calibrated, bad_rows=rows.bad)


def _stretches(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        for start in range(0, len(text), _LONGEST):
            yield text[start : start + _LONGEST]
