"""Records of a text and its spans: ours, and those of tools that differ mainly in their names."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from surespan.corpus.formats.fields import document_of, fields_of, listed
from surespan.corpus.formats.marks import Mark, refuse_doubtful_units, spans_of
from surespan.corpus.formats.text_files import FORMATS
from surespan.corpus.source import Source
from surespan.errors import explain
from surespan.spans import Example

SHAPE = '{"text": "...", "entities": [{"start": 0, "end": 5, "label": "PER"}]}'

_TEXT_KEYS = ("text", "data", "content", "full_text")
_SPAN_KEYS = ("entities", "spans", "ents", "label", "labels", "annotations")
# Other tools' names for a span's fields, by the field that gives the tool away.
_SPAN_FIELDS = {
    # Presidio's samples, and its results.
    "entity_type": {
        "label": "entity_type",
        "start": "start_position",
        "end": "end_position",
        "text": "entity_value",
    },
    # LightTag's two exports.
    "tag_name": {"label": "tag_name", "text": "value"},
    "tag": {"label": "tag", "text": "value"},
}
_MARKS = TypeAdapter(dict[str, list[Mark]])


def span_example(
    record: Mapping[str, Any], source: Source, place: str, label_names: Mapping[str, str]
) -> Example | None:
    """Read a text and its spans. Return None for a record that its annotator turned down."""
    text_key = source.options.text or next((k for k in _TEXT_KEYS if k in record), "text")
    text = record.get(text_key)
    if not isinstance(text, str):
        raise source.error(
            place,
            f'expected an object with a string "{text_key}": {SHAPE}. {listed(record)} To use '
            f"another, read {source.hint('text=FIELD')}; lists of words and tags take "
            f"word=FIELD,tag=FIELD.\n{FORMATS}",
        )
    answer = _prodigy_answer(record, source, place)
    if answer in ("reject", "ignore"):
        source.note(place, f"left out a task that Prodigy's annotator chose to {answer}")
        return None
    if record.get("seen_by") == [] and record.get("annotations") == []:
        source.note(place, "left out a text that nobody has annotated")
        return None
    key = _span_key(record, source, place)
    if key is None and answer is None:
        raise source.error(
            place,
            f'the record has no "entities": {SHAPE}. {listed(record)} Write [] if the text has '
            f"none, or read {source.hint('spans=FIELD')}",
        )
    rows = _without_rejected(_as_rows(record[key]), source, place) if key else []
    if holds_spans(rows) and any(map(_is_verdict, rows)):
        raise source.error(
            place,
            'an entity has "correct", so this is a verdict file. It says nothing of the entities '
            "that were missed, and is no corpus. Give it to `surespan calibrate --verdicts`.",
        )
    rows = _with_label_names(rows, label_names, source, place)
    if isinstance(rows, list):
        rows = [_renamed(row, source, place) for row in rows]
    try:
        [marks] = _MARKS.validate_python({key or "": rows}).values()
    except ValidationError as error:
        problem = f"{explain(error)}. Expected {SHAPE}"
        if any(complaint["type"] == "missing" for complaint in error.errors()):
            hint = source.hint("start=FIELD,end=FIELD,label=FIELD")
            problem += f". If a span's fields have other names, give them: {hint}"
        raise source.error(place, problem) from None
    if marks and _is_doccano(rows[0]):
        refuse_doubtful_units(marks, text, source, place)
        if len({str(row.get("user")) for row in rows if isinstance(row, Mapping)}) > 1:
            source.note(place, "read the spans of several Doccano users as one annotation")
    spans = spans_of(marks, text, source, place, units=("codepoint",))
    fields = fields_of(record, without=[text_key])
    return Example(text, spans, document_of(record, source, place), fields)


def holds_spans(value: Any) -> bool:
    """Whether this is a list of spans, and not of a text's classes or its words' tags."""
    return isinstance(value, list) and any(isinstance(item, list | Mapping) for item in value)


def _prodigy_answer(record: Mapping[str, Any], source: Source, place: str) -> str | None:
    if "entities" in record and "spans" not in record:
        return None
    if record.get("_view_id") == "ner":
        raise source.error(
            place,
            "this Prodigy task is a yes or no to one span, so its text may hold others that "
            "nobody marked. Complete it with ner.correct or ner.silver-to-gold.",
        )
    answer = record.get("answer")
    return answer if answer in ("accept", "reject", "ignore") else None


def _span_key(record: Mapping[str, Any], source: Source, place: str) -> str | None:
    if chosen := source.options.spans:
        return chosen if chosen in record else None
    filled = [key for key in _SPAN_KEYS if holds_spans(record.get(key))]
    if "entities" in record and "entities" not in filled:
        filled.insert(0, "entities")
    if len(filled) > 1:
        raise source.error(
            place,
            f"both {filled[0]!r} and {filled[1]!r} could hold the spans. Say which: "
            f"{source.hint(f'spans={filled[1]}')}",
        )
    others = [k for k in _SPAN_KEYS if record.get(k) == [] or (k == "spans" and record.get(k))]
    return next(iter(filled + others), None)


def _as_rows(spans: Any) -> Any:
    """Turn an object of lists, as `datasets` stored before version 4, into a list of objects."""
    columns = list(spans.values()) if isinstance(spans, Mapping) else []
    if columns and all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns):
        return [dict(zip(spans, row, strict=True)) for row in zip(*columns, strict=True)]
    return spans


def _without_rejected(spans: Any, source: Source, place: str) -> Any:
    """Drop rejected spans. Where Prodigy has merged a text's answers, each span has its own."""
    if not isinstance(spans, list):
        return spans
    kept = []
    for span in spans:
        if isinstance(span, Mapping) and span.get("answer") in ("reject", "ignore"):
            source.note(place, f"left out a span whose answer is {span['answer']!r}")
        elif _is_lighttag(span) and span.get("correct") is False:
            source.note(place, "left out a span that LightTag's reviewer turned down")
        elif _is_lighttag(span) and span.get("start", 0) is None:
            source.note(place, "left out a tag that marks no text")
        elif isinstance(span, Mapping) and span.get("entity_type") == "O":
            source.note(place, "left out a span of the type 'O', which is no entity to Presidio")
        else:
            kept.append(span)
    return kept


def _with_label_names(spans: Any, names: Mapping[str, str], source: Source, place: str) -> Any:
    """Name the labels that an older Doccano gives by their ids."""
    if not isinstance(spans, list):
        return spans
    named = []
    for span in spans:
        match span:
            case {"label": int(number), "start_offset": _}:
                name = names.get(str(number))
                if name is None:
                    hint = source.hint("tag_names=label_config.json")
                    source.note(place, f"took a label's id for its name; {hint} names them")
                elif "0" in names:
                    source.note(place, "counted tag_names from 0, though Doccano's ids start at 1")
                named.append({**span, "label": name or str(number)})
            case _:
                named.append(span)
    return named


def _renamed(span: Any, source: Source, place: str) -> Any:
    """Give a span our names for its fields, from the user's options or from its tool's."""
    if not isinstance(span, Mapping):
        return span
    ours = dict(span)
    tool = next((key for key in _SPAN_FIELDS if key in span), None)
    if tool and not {"label", "type"} & span.keys():
        ours |= {new: span[old] for new, old in _SPAN_FIELDS[tool].items() if old in span}
    for new in ("start", "end", "label"):
        if old := getattr(source.options, new):
            if old not in span:
                raise source.error(place, f"{new}={old} names no field of a span. {listed(span)}")
            ours[new] = span[old]
    return ours


def _is_lighttag(span: Any) -> bool:
    return (
        isinstance(span, Mapping)
        and "label" not in span
        and bool({"tag", "tag_name"} & span.keys())
    )


def _is_verdict(span: Any) -> bool:
    return isinstance(span, Mapping) and "correct" in span and not _is_lighttag(span)


def _is_doccano(span: Any) -> bool:
    return isinstance(span, list) or "start_offset" in span
