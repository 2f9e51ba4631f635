"""A labelled corpus to its likely mistakes."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surespan.artifacts.locate import is_built_in
from surespan.bulk.earlier_output import TASKS
from surespan.bulk.label_studio import region, write_tasks
from surespan.corpus import Corpus, read_corpus
from surespan.corpus.dev_set import FEWEST_DOCUMENTS, by_sentence
from surespan.corpus.joining import annotated_labels, join
from surespan.errors import InputError
from surespan.io.csv_rows import escape_cell, write_csv
from surespan.io.files import PathName, atomic_binary_file, write_text
from surespan.io.json_rows import to_json
from surespan.io.outputs import check_output, marked
from surespan.io.text import encodable
from surespan.pipelines.train import check_training, require_one_process
from surespan.training.config import overridden
from surespan.training.start import Start

if TYPE_CHECKING:
    from surespan.calibration.suspects import Suspect

logger = logging.getLogger(__name__)

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_ROWS = marked("an audit's rows", rb'\A(\xef\xbb\xbf)?(\{"file": ?".*"suggested"|"file","line",)')
_OUTPUTS = {".jsonl": _ROWS, ".csv": _ROWS, ".json": TASKS}
_NOT_SETTINGS = {
    "train",
    "dev",
    "unlabelled",
    "model",
    "out",
    "calibration",
    "resume",
    "report_to",
    "epochs",
    "patience",
}
_LINE = re.compile(r"\bline (\d+)")


@dataclass(frozen=True)
class Finding:
    """A likely mistake; the manual describes each field. `text[start:end]` is the `span`."""

    file: str
    line: int | None
    place: str
    kind: str
    span: str
    start: int
    end: int
    label: str | None
    suggested: str | None
    suggested_span: str | None
    suggested_start: int | None
    suggested_end: int | None
    score: float
    text: str

    def advice(self) -> str:
        """Say in a few words what may be wrong."""
        if self.label is None:
            return f"{self.span!r} may be a missed {self.suggested}"
        if self.suggested is None:
            return f"{self.label} {self.span!r} may be no entity"
        if self.kind == "label":
            return f"{self.label} {self.span!r} may be {self.suggested}"
        return f"{self.label} {self.span!r} may be {self.suggested} {self.suggested_span!r}"


def audit(
    data: PathName,
    *,
    out: PathName | None = None,
    model: str | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> list[Finding]:
    """Train a model for each fifth of a corpus on the rest, and list where it disputes the gold.

    Args:
        data: The corpus.
        out: A .jsonl or .csv file for the findings, or a .json file for Label Studio tasks.
        model: What those models start from. It must not have learnt from this corpus.
        settings: Any other keys of a training recipe, such as `device` or `head`.
        overwrite: Whether `out` may replace a file of another kind.
        progress: Show progress bars.

    Returns:
        The findings, the likeliest first.
    """
    require_one_process("audit", "Start it by itself.")
    settings = dict(settings or {})
    if fixed := sorted(settings.keys() & _NOT_SETTINGS):
        raise InputError(f"an audit has no setting {fixed[0]!r}. Leave it out.")
    paths = {"train": data, "model": model or DEFAULT_ENCODER, "out": "."}
    config = overridden(paths, settings)
    corpus = read_corpus(data)
    corpus.require_entities()
    if out is not None:
        _check_out(out, corpus, overwrite=overwrite)
    check_training(config)
    start = _unlearnt(Start.of(config), corpus)
    if corpus.document_numbers().max() + 1 < FEWEST_DOCUMENTS:
        corpus = by_sentence(corpus)
    corpus = join([corpus], start.labels)
    corpus = replace(corpus, scope=annotated_labels(corpus))

    # These need the extra that `check_training` asked for.
    from surespan.calibration.suspects import find_suspects
    from surespan.training.folds import score_out_of_fold

    decoder, scored = score_out_of_fold(start, corpus, settings, progress=progress)
    suspects = find_suspects(decoder, scored, corpus)
    findings = [_finding(suspect, corpus) for suspect in suspects]
    if out is not None and Path(out).suffix.lower() == ".json":
        _write_tasks(Path(out), suspects, findings, corpus)
    elif out is not None:
        _write_rows(Path(out), findings, corpus.files)
    return findings


def _check_out(out: PathName, corpus: Corpus, *, overwrite: bool) -> None:
    kind = _OUTPUTS.get(Path(out).suffix.lower())
    if kind is None:
        raise InputError(
            f"cannot write an audit to {out}. End the name in .jsonl or .csv, or in .json for "
            "Label Studio tasks."
        )
    check_output(out, kind, inputs=corpus.files, overwrite=overwrite)


def _unlearnt(start: Start, corpus: Corpus) -> Start:
    """Go back from a run to its encoder. A model repeats the mistakes that it has learnt."""
    manifest = start.manifest
    if manifest is None or manifest.training is None or is_built_in(start.location.name):
        return start
    base = manifest.base_model
    if base.revision:
        logger.info("%s may know these texts, so %s is used.", start.location.name, base.name)
        return Start.named(f"{base.name}@{base.revision}")
    logger.warning(
        "If %s has learnt from %s, it hides the mistakes. In that case, give --model the encoder "
        "that it was trained from.",
        start.location.name,
        corpus.name,
    )
    return start


def _finding(suspect: "Suspect", corpus: Corpus) -> Finding:
    text = corpus.examples[suspect.example].text
    place = corpus.place(suspect.example)
    line = _LINE.search(place)
    span = suspect.span
    finding = Finding(
        file=corpus.name,
        line=int(line[1]) if line else None,
        place=place,
        kind=suspect.kind,
        span=text[span.start : span.end],
        start=span.start,
        end=span.end,
        label=suspect.gold.label if suspect.gold else None,
        suggested=None,
        suggested_span=None,
        suggested_start=None,
        suggested_end=None,
        score=round(suspect.score, 4),
        text=text,
    )
    new = suspect.suggested
    if new is None:
        return finding
    return replace(
        finding,
        suggested=new.label,
        suggested_span=text[new.start : new.end],
        suggested_start=new.start,
        suggested_end=new.end,
    )


def _write_rows(out: Path, findings: Sequence[Finding], sources: Sequence[Path]) -> None:
    if out.suffix.lower() == ".jsonl":
        lines = [f"{to_json(asdict(finding))}\n" for finding in findings]
        write_text(out, "".join(lines), sources=sources)
        return
    rows = [[field.name for field in fields(Finding)]]
    for finding in findings:
        rows.append(list(map(_cell, astuple(finding))))
    with atomic_binary_file(out, sources=sources) as stream:
        write_csv(rows, stream, separator=",", byte_order_mark=True)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return escape_cell(encodable(value), is_text=True)
    return "" if value is None else json.dumps(value)


def _write_tasks(
    out: Path, suspects: Sequence["Suspect"], findings: Sequence[Finding], corpus: Corpus
) -> None:
    """Write a task for each text, with its present labels, so that submitting it loses none."""
    by_example = defaultdict(list)
    for suspect, finding in zip(suspects, findings, strict=True):
        by_example[suspect.example].append(finding)
    tasks = []
    for index, found in by_example.items():
        example = corpus.examples[index]
        data = {**example.fields, "text": example.text, "place": found[0].place}
        data["hint"] = "; ".join(finding.advice() for finding in found)
        if example.document:
            data["document"] = example.document
        regions = []
        for number, span in enumerate(example.entities):
            regions.append(region(number, span, example.text[span.start : span.end]))
        marked_now = {"model_version": "as labelled", "score": found[0].score, "result": regions}
        tasks.append({"data": data, "predictions": [marked_now]})
    write_tasks(out, tasks, sorted(corpus.labels), sources=corpus.files, shown="hint")
