"""Records of a text and its spans: ours, and those of tools that differ mainly in their names."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from surespan.corpus.formats.fields import document_of, fields_of, first_key, listed
from surespan.corpus.formats.marks import Mark, refuse_doubtful_units, spans_of
from surespan.corpus.formats.text_files import FORMATS
from surespan.corpus.source import Source
from surespan.errors import explain
from surespan.spans import Example, Span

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
    text_key = source.options.text or first_key(_TEXT_KEYS, record) or "text"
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
    spans: tuple[Span, ...] = ()
    if key is not None:
        rows = _as_rows(record[key])
        if isinstance(rows, list):
            rows = _in_our_terms(rows, label_names, source, place)
        marks = _validated(key, rows, source, place)
        if marks and _is_doccano(rows[0]):
            refuse_doubtful_units(marks, text, source, place)
            _note_several_users(rows, source, place)
        spans = spans_of(marks, text, source, place, units=("codepoint",))
    fields = fields_of(record, without=[text_key])
    return Example(text, spans, document_of(record, source, place), fields)


def _in_our_terms(
    rows: list[Any], label_names: Mapping[str, str], source: Source, place: str
) -> list[Any]:
    """Leave out the rejected spans, and give the others our names for labels and fields."""
    kept = []
    for span in rows:
        if reason := _rejection(span):
            source.note(place, reason)
        elif _is_verdict(span):
            raise source.error(
                place,
                'an entity has "correct", so this is a verdict file. It says nothing of the '
                "entities that were missed, and is no corpus. Give it to "
                "`surespan calibrate --verdicts`.",
            )
        else:
            span = _with_label_name(span, label_names, source, place)
            kept.append(_renamed(span, source, place))
    return kept


def _validated(key: str, rows: Any, source: Source, place: str) -> list[Mark]:
    try:
        # Under its key, so that an error names the field.
        return _MARKS.validate_python({key: rows})[key]
    except ValidationError as error:
        problem = f"{explain(error)}. Expected {SHAPE}"
        if any(complaint["type"] == "missing" for complaint in error.errors()):
            hint = source.hint("start=FIELD,end=FIELD,label=FIELD")
            problem += f". If a span's fields have other names, give them: {hint}"
        raise source.error(place, problem) from None


def _note_several_users(rows: list[Any], source: Source, place: str) -> None:
    users = set()
    for span in rows:
        if isinstance(span, Mapping):
            users.add(str(span.get("user")))
    if len(users) > 1:
        source.note(place, "read the spans of several Doccano users as one annotation")


def holds_spans(value: Any) -> bool:
    """Tell whether this is a list of spans, and not of a text's classes or its words' tags."""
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
    if answer in ("accept", "reject", "ignore"):
        return str(answer)
    return None


def _span_key(record: Mapping[str, Any], source: Source, place: str) -> str | None:
    """Return the field that holds the record's spans, or None if it has none."""
    if source.options.spans:
        return first_key([source.options.spans], record)
    filled = [key for key in _SPAN_KEYS if holds_spans(record.get(key))]
    if "entities" in record and "entities" not in filled:
        filled.insert(0, "entities")
    if len(filled) > 1:
        raise source.error(
            place,
            f"both {filled[0]!r} and {filled[1]!r} could hold the spans. Say which: "
            f"{source.hint(f'spans={filled[1]}')}",
        )
    if filled:
        return filled[0]
    for key in _SPAN_KEYS:
        if record.get(key) == [] or (key == "spans" and record.get(key)):
            return key
    return None


def _as_rows(spans: Any) -> Any:
    """Turn an object of lists, as `datasets` stored before version 4, into a list of objects."""
    if not isinstance(spans, Mapping) or not spans:
        return spans
    columns = list(spans.values())
    for column in columns:
        if not isinstance(column, list) or len(column) != len(columns[0]):
            return spans
    return [dict(zip(spans, row, strict=True)) for row in zip(*columns, strict=True)]


def _rejection(span: Any) -> str | None:
    """Say why a span is left out. Where Prodigy has merged a text's answers, each span has one."""
    if not isinstance(span, Mapping):
        return None
    if span.get("answer") in ("reject", "ignore"):
        return f"left out a span whose answer is {span['answer']!r}"
    if _is_lighttag(span) and span.get("correct") is False:
        return "left out a span that LightTag's reviewer turned down"
    if _is_lighttag(span) and span.get("start", 0) is None:
        return "left out a tag that marks no text"
    if span.get("entity_type") == "O":
        return "left out a span of the type 'O', which is no entity to Presidio"
    return None


def _with_label_name(span: Any, names: Mapping[str, str], source: Source, place: str) -> Any:
    """Name a label that an older Doccano gives by its id."""
    match span:
        case {"label": int(number), "start_offset": _}:
            name = names.get(str(number))
            if name is None:
                hint = source.hint("tag_names=label_config.json")
                source.note(place, f"took a label's id for its name; {hint} names them")
            elif "0" in names:
                source.note(place, "counted tag_names from 0, though Doccano's ids start at 1")
            return {**span, "label": name or str(number)}
    return span


def _renamed(span: Any, source: Source, place: str) -> Any:
    """Give a span our names for its fields, from the user's options or from its tool's."""
    if not isinstance(span, Mapping):
        return span
    ours = dict(span)
    tool = first_key(_SPAN_FIELDS, span)
    if tool and not {"label", "type"} & span.keys():
        for new, old in _SPAN_FIELDS[tool].items():
            if old in span:
                ours[new] = span[old]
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
