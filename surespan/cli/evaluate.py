import json

from surespan.cli.options import (
    DataOption,
    DeviceOption,
    JsonOption,
    ModelArgument,
    PrecisionOption,
)
from surespan.cli.tables import points, table
from surespan.corpus import read_corpus
from surespan.extractor import Extractor
from surespan.extras import require

_METRICS = ("f1", "precision", "recall", "ece", "mce", "auprc", "brier")


def evaluate(
    model: ModelArgument,
    data: DataOption,
    as_json: JsonOption = False,
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
) -> None:
    """Measure F1 and calibration on labelled text, overall and for each label."""
    require("sklearn", extra="eval", purpose="evaluating")
    from surespan.eval.evaluate import evaluate as run

    corpus = read_corpus(data)
    result = run(Extractor.load(model, device=device, precision=precision), corpus, progress=True)
    if as_json:
        print(json.dumps(result.as_dict()))
        return
    rows = [
        [name, *(points(getattr(scores, metric)) for metric in _METRICS), str(scores.gold)]
        for name, scores in [*result.labels.items(), ("all", result.overall)]
    ]
    print(table([["label", *_METRICS, "gold"], *rows]))
    if result.inexpressible:
        print(f"Gold entities that the model's words cannot express: {result.inexpressible}.")
