"""Unlabelled text to whether it is like the text that a model was calibrated on."""

from pathlib import Path
from random import Random

from surespan.artifacts.locate import ModelName
from surespan.backends.base import Device
from surespan.bulk.folders import open_source
from surespan.bulk.reading import InputFormat, ReadOptions
from surespan.bulk.sampling import sample_texts, texts_of
from surespan.confidence.drift import Drift, compare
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
    precision: str = "auto",
    device: Device = "auto",
    progress: bool = False,
) -> Drift:
    """Compare a seeded sample of an input with the model's calibration data.

    Args:
        model: As `Extractor.load` takes it, with `precision` and `device`.
        source, format, text_field, encoding: As `predict` takes them.
    """
    options = ReadOptions(format=format, text_field=text_field, encoding=encoding)
    with open_source(Path(source), options) as opened:
        extractor = Extractor.load(model, device=device, precision=precision)
        if not extractor.manifest.profiles:
            raise InputError(
                f"{model} has no summary of its calibration data to compare with, as it is from an "
                "earlier release or was never calibrated. `surespan calibrate` stores one: give it "
                "the labelled text again with --data, or answers from `surespan review` with "
                "--verdicts."
            )
        stretches = (
            text[start : start + _LONGEST]
            for text in texts_of(opened.rows, input_name(Path(source)))
            for start in range(0, len(text), _LONGEST)
        )
        texts = sample_texts(stretches, size=_SAMPLE_SIZE, random=Random(0))
    entities = extractor.extract(texts, threshold=0, progress=progress)
    profile = profile_of(extractor.encoder.tokenizer, texts, entities)
    return compare(profile, extractor.manifest.profiles)
