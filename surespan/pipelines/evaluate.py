"""A model and labelled text to figures, and to a report."""

from collections.abc import Collection, Mapping
from pathlib import Path

from surespan.artifacts.locate import ModelName, locate
from surespan.backends.base import Device
from surespan.confidence.efforts import Effort
from surespan.corpus import read_corpus
from surespan.errors import InputError
from surespan.eval.evaluate import Evaluation
from surespan.eval.evaluate import evaluate as measure
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.io.files import PathName, write_text
from surespan.io.outputs import check_output


def evaluate(
    model: ModelName,
    *,
    data: PathName,
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
    threshold: float | None = None,
    by: str | None = None,
    mc_dropout: int | None = None,
    seed: int = 0,
    masking: bool = False,
    only_shown: bool = False,
    report: PathName | None = None,
    diagram: PathName | None = None,
    effort: Effort = "balanced",
    precision: str = "auto",
    device: Device = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> Evaluation:
    """Measure a model's F1 and calibration.

    Args:
        model: As `Extractor.load` takes it, with `effort`, `precision` and `device`.
        data: The corpus.
        labels, label_map: The only labels that the data has, and its labels as the model's.
        threshold: Also report at this one; by default, at the model's own.
        by: A field of the records to slice by.
        mc_dropout, seed: A number of passes with dropout to average, and their seed.
        masking: Whether the report shows what `redact` masks, for a model with no recall goal.
        only_shown: Measure masking only if it is shown. With exits, it takes every layer.
        report, diagram: Files for the HTML page, and for its reliability diagram as SVG.
        overwrite: Whether those may replace files of another kind.
        progress: Whether to show a bar on a terminal.
    """
    require("matplotlib", extra="eval", purpose="evaluating")
    corpus = read_corpus(data, labels=labels, label_map=label_map)
    source = locate(model)
    if report or diagram:
        _check_outputs(report, diagram, [*corpus.files, *source.model_files()], overwrite)
    extractor = Extractor.load(source, device=device, precision=precision, effort=effort)
    result = measure(
        extractor,
        corpus,
        threshold=threshold,
        by=by,
        mc_dropout=mc_dropout,
        seed=seed,
        masking=masking,
        only_shown=only_shown,
        progress=progress,
    )
    if report or diagram:
        _write_outputs(result, report, diagram)
    return result


def _check_outputs(
    report: PathName | None, diagram: PathName | None, inputs: list[Path], overwrite: bool
) -> None:
    from surespan.eval.report import DIAGRAM, REPORT  # Needs the [eval] extra.

    if report and diagram and Path(report).resolve() == Path(diagram).resolve():
        raise InputError(f"--report and --diagram are both {report}. Give each its own file.")
    if report:
        check_output(report, REPORT, inputs=inputs, overwrite=overwrite)
    if diagram:
        check_output(diagram, DIAGRAM, inputs=inputs, overwrite=overwrite)


def _write_outputs(result: Evaluation, report: PathName | None, diagram: PathName | None) -> None:
    from surespan.eval.report import reliability_diagram, render_report  # Needs the [eval] extra.

    sources: list[PathName] = [result.corpus.name, *result.corpus.files]
    if report:
        write_text(Path(report), render_report(result), sources=sources)
    if diagram:
        write_text(Path(diagram), reliability_diagram(result), sources=sources)
