"""Label Studio's JSON and JSON-MIN exports. Only what a person submitted is gold."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from pydantic import AliasChoices, Field

from surespan.corpus.formats.fields import document_of, fields_of, listed
from surespan.corpus.formats.marks import (
    Mark,
    Offset,
    Strict,
    best_fitting,
    checked,
    refuse_doubtful_units,
    spans_of,
)
from surespan.corpus.formats.span_records import holds_spans
from surespan.corpus.source import Source
from surespan.spans import Example, Span

_validated = partial(
    checked, remedy="Export a project of <Text> and <Labels> from Label Studio as JSON."
)
_UNANNOTATED = "left out a task that nobody has annotated (a prediction is not an annotation)"
_SKIPPED = "left out a task that every annotator skipped"


class _Region(Strict):
    start: Offset
    end: Offset
    labels: list[str] = Field(min_length=1)
    text: str | None = None


class _Result(Strict):
    type: str = "labels"
    to_name: str | None = None
    value: dict[str, Any] = Field(default_factory=dict)


class _Annotation(Strict):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(Strict):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(
        default=[], validation_alias=AliasChoices("annotations", "completions")
    )


def is_task(record: Mapping[str, Any]) -> bool:
    """Tell whether a record is from the full JSON export."""
    is_flat = "entities" in record or ("text" in record and "annotations" not in record)
    return isinstance(record.get("data"), Mapping) and not is_flat


def is_minimal_task(record: Mapping[str, Any]) -> bool:
    """Tell whether a record is from JSON-MIN beyond doubt."""
    is_signed = "annotation_id" in record and "annotator" in record
    return could_be_minimal(record) and (is_signed or _has_regions(record))


def could_be_minimal(record: Mapping[str, Any]) -> bool:
    """Tell whether a record may be from JSON-MIN, which one with another tool's spans is not."""
    if _has_regions(record):
        return True
    has_other_spans = any(holds_spans(record.get(key)) for key in ("spans", "label", "labels"))
    return not has_other_spans and "entities" not in record


def task_example(record: Mapping[str, Any], source: Source, place: str) -> Example | None:
    """Read a task. Return None if nobody annotated it, which is unlike having no entity."""
    task = _validated(_Task, record, source, place)
    annotations = _deciding_annotations(task, source)
    if not annotations:
        source.note(place, _SKIPPED if task.annotations else _UNANNOTATED)
        return None
    targets = set()
    regions_by_annotation = []
    for annotation in annotations:
        regions = []
        for result in _span_results(annotation, source, place):
            targets.add(result.to_name)
            regions.append(result.value)
        regions_by_annotation.append(regions)
    key = _text_key(task.data, targets, source, place)
    text = task.data[key]
    versions = {_spans(regions, text, source, place) for regions in regions_by_annotation}
    if len(versions) > 1:
        raise source.error(
            place,
            f"the task's {len(annotations)} annotations disagree. Mark one as the ground truth, or "
            f"take the newest: {source.hint('annotation=latest')}",
        )
    document = document_of(task.data, source, place)
    return Example(text, versions.pop(), document, fields_of(task.data, without=[key]))


def _deciding_annotations(task: _Task, source: Source) -> list[_Annotation]:
    """Return those marked as ground truth, or else all that were submitted, oldest first."""
    submitted = []
    ground_truth = []
    for annotation in task.annotations:
        if annotation.was_cancelled:
            continue
        submitted.append(annotation)
        if annotation.ground_truth:
            ground_truth.append(annotation)
    annotations = ground_truth or submitted
    annotations.sort(key=lambda annotation: annotation.updated_at or "")
    if source.options.annotation == "latest":
        return annotations[-1:]
    return annotations


def minimal_example(record: Mapping[str, Any], source: Source, place: str) -> Example | None:
    """Read a JSON-MIN record. Each annotation has one, with no field if it has no spans."""
    if record.get("was_cancelled"):
        source.note(place, _SKIPPED)
        return None
    if not record.get("annotation_id") and not _has_regions(record):
        source.note(place, _UNANNOTATED)
        return None
    key = _text_key(record, set(), source, place)
    regions = []
    for name, value in record.items():
        is_chosen = name == source.options.spans and holds_spans(value)
        if is_chosen or (not source.options.spans and _holds_regions(value)):
            regions += value
    # A CSV file's cells may have had their line ends changed with those of its rows.
    versions = (record[key], record[key].replace("\r\n", "\n"))
    text = best_fitting(versions, _marks(regions, source, place), ("codepoint", "utf16"))
    spans = _spans(regions, text, source, place)
    document = document_of(record, source, place)
    return Example(text, spans, document, fields_of(record, without=[key]))


def superseded(records: Sequence[tuple[str, Mapping[str, Any]]]) -> set[str]:
    """Return the places of JSON-MIN records whose task has a newer annotation."""
    oldest_first = sorted(records, key=lambda item: str(item[1].get("updated_at") or ""))
    submitted = set()
    newest_by_task = {}
    for place, record in oldest_first:
        if "id" in record and not record.get("was_cancelled"):
            submitted.add(place)
            newest_by_task[str(record["id"])] = place
    return submitted - set(newest_by_task.values())


def _has_regions(record: Mapping[str, Any]) -> bool:
    return any(_holds_regions(value) for value in record.values())


def _holds_regions(value: Any) -> bool:
    if not isinstance(value, list):
        return False
    for item in value:
        match item:
            case {"start": _, "labels": _}:
                return True
    return False


def _span_results(annotation: _Annotation, source: Source, place: str) -> list[_Result]:
    """Select the results that are spans, and not choices, ratings or relations."""
    spans = []
    starts = []
    for result in annotation.result:
        if result.type == "labels" or "labels" in result.value:
            spans.append(result)
            starts.append(result.value.get("start"))
    for result in annotation.result:
        if "start" in result.value and result.value["start"] not in starts:
            raise source.error(
                place,
                f"the task has a span of type {result.type!r:.40}, which is not read. Label plain "
                "<Text> with <Labels>.",
            )
    return spans


def _text_key(data: Mapping[str, Any], targets: set[str | None], source: Source, place: str) -> str:
    if len(targets) > 1:
        raise source.error(place, "the task has spans in several texts. Give each its own task.")
    strings = [key for key, value in data.items() if isinstance(value, str)]
    keys = [*targets, "text"]
    if len(strings) == 1:
        keys += strings
    if source.options.text:
        keys = [source.options.text]
    for key in keys:
        if key is not None and key in strings:
            return key
    raise source.error(
        place,
        f"cannot tell which field of the task is its text. {listed(data)} Name it: "
        f"{source.hint('text=FIELD')}",
    )


def _marks(values: Sequence[Any], source: Source, place: str) -> list[Mark]:
    marks = []
    for value in values:
        region = _validated(_Region, value, source, place)
        for label in region.labels:
            marks.append(_validated(Mark, {**region.model_dump(), "label": label}, source, place))
    return marks


def _spans(values: Sequence[Any], text: str, source: Source, place: str) -> tuple[Span, ...]:
    marks = _marks(values, source, place)
    # The editor counts code points, but a span that a program wrote in UTF-16 units comes back as
    # it went in. A region's own copy of its text settles which it is.
    if all(mark.text is not None for mark in marks):
        return spans_of(marks, text, source, place, units=("codepoint", "utf16"))
    refuse_doubtful_units(marks, text, source, place)
    return spans_of(marks, text, source, place, units=("codepoint",))
