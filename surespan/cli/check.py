import json

from surespan.bulk.reading import ReadOptions
from surespan.cli.options import (
    DeviceOption,
    EffortOption,
    EncodingOption,
    FormatOption,
    InputArgument,
    JsonOption,
    ModelArgument,
    PrecisionOption,
    TextFieldOption,
)
from surespan.pipelines import check as pipeline
from surespan.review.commands import model_flags, review_arguments


def check(
    model: ModelArgument,
    source: InputArgument,
    as_json: JsonOption = False,
    format: FormatOption = "auto",
    text_field: TextFieldOption = "text",
    encoding: EncodingOption = None,
    effort: EffortOption = "balanced",
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
) -> None:
    """Say, with no labels, whether text looks like the model's calibration data."""
    drift = pipeline.check(
        model,
        source,
        format=format,
        text_field=text_field,
        encoding=encoding,
        effort=effort,
        precision=precision,
        device=device,
        progress=True,
    )
    if as_json:
        print(json.dumps(drift.as_dict()))
    else:
        options = ReadOptions(format=format, text_field=text_field, encoding=encoding)
        flags = [*options.flags(), *model_flags(precision, device, effort)]
        print(drift.message(review_arguments(model, source, flags)))
