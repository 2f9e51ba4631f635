"""A corpus from its name, with its format told from its content."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from surespan.corpus.corpus import PREDICTED_BY, Corpus
from surespan.corpus.formats import (
    brat,
    hugging_face,
    i2b2,
    ontonotes,
    pubtator,
    spacy_files,
    webanno,
    webanno_folders,
)
from surespan.corpus.formats.columns import COLUMN_OPTIONS, column_examples, could_be_columns
from surespan.corpus.formats.list_cells import list_records, list_table
from surespan.corpus.formats.records import (
    RECORD_OPTIONS,
    json_examples,
    looks_like_json,
    record_examples,
)
from surespan.corpus.formats.text_files import decoded, unknown_format
from surespan.corpus.source import Located, Source
from surespan.errors import InputError
from surespan.io.files import PathName, check_readable
from surespan.io.limits import CORPUS
from surespan.io.text import open_input, split_lines
from surespan.spans import Example, Span

logger = logging.getLogger(__name__)


def read_corpus(
    path: PathName,
    *,
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
    may_lack: bool = False,
) -> Corpus:
    """Read labelled text in any format, and log a warning for what was repaired or left out.

    Args:
        path: A file, a folder or a hub name. It may end in options, as `::word=2,tag=3`.
        labels, label_map: As `Corpus.relabelled` takes them, unless `path` has such an option.
        may_lack: Whether `labels` may name one that no entity has.

    Raises:
        InputError: The corpus is missing, empty, wrong or ambiguous.
    """
    source = Source.named(path)
    found = []
    for item in _examples(source):
        if source.options.corrected:
            item = _as_gold(item)
        found.append(_trimmed(item, source))
    notes = [note_text(remark, places) for remark, places in source.notes.items()]
    if not found:
        why = f"At {'; at '.join(notes)}." if notes else "Give a file with labelled text."
        raise InputError(f"{source.path} has no examples. {why}")
    for note in notes:
        logger.warning("%s, %s.", source.path, note)
    corpus = _corpus(found, source)
    if source.options.labels:
        labels = source.options.labels.split("+")
    if source.options.label_map:
        label_map = label_pairs(source.options.label_map.split("+"), "label_map", "+")
    if labels is None and not label_map:
        return corpus
    return corpus.relabelled(label_map=label_map, labels=labels, may_lack=may_lack)


def _corpus(found: Sequence[Located], source: Source) -> Corpus:
    name = str(source.path)
    if source.options.split:
        name += f"::split={source.options.split}"
    examples = []
    places: dict[Example, str] = {}
    file_words = {}
    for item in found:
        examples.append(item.example)
        places.setdefault(item.example, item.place)
        if item.words is not None:
            file_words[item.example.text] = item.words
    corpus = Corpus(
        name,
        examples,
        weight=source.options.weight or 1,
        files=_files(source),
        notes=source.notes,
        places=places,
        file_words=file_words,
        own_words=file_words,
    )
    scopes = set(map(corpus.scope_of, examples))
    if None in scopes:
        return corpus
    return replace(corpus, scope=frozenset().union(*filter(None, scopes)))


def label_pairs(items: Iterable[str], option: str, separator: str) -> dict[str, str]:
    """Read a label map.

    Args:
        items: Its pairs, each as DATA=MODEL.
        option, separator: The option that gave them and what stood between them, for messages.
    """
    pairs: dict[str, str] = {}
    for item in items:
        old, _, new = item.partition("=")
        old, new = old.strip(), new.strip()
        if not old or not new or old in pairs:
            raise InputError(
                f"{option} has {item!r}. Name each of the data's labels once, as DATA=MODEL: "
                f"person=PER{separator}city=LOC."
            )
        pairs[old] = new
    return pairs


def note_text(remark: str, places: Sequence[str]) -> str:
    """Write one of a reader's notes with its first place, and a count of the others."""
    text = f"{places[0]}: {remark}"
    if len(places) > 1:
        text += f", and {len(places) - 1} more like it"
    return text


def _examples(source: Source) -> Iterator[Located]:
    path = source.path
    chosen = source.options.format
    if chosen is None and path.exists() and brat.brat_files(path):
        return brat.brat_examples(source)
    if hugging_face.is_dataset(source):
        return hugging_face.dataset_examples(source)
    if not path.exists() and not path.suffix and len(path.parts) == 2 and not path.parent.exists():
        raise InputError(
            f"{path} does not exist. Check the path; if it is a data set on the hub, name its "
            f"split: {source.hint('split=train')}"
        )
    if path.is_dir():
        if chosen is None and webanno_folders.tsv_files(path):
            return webanno_folders.folder_examples(source)
        if chosen is None and i2b2.xml_files(path):
            return i2b2.folder_examples(source)
        raise InputError(
            f"{path} is a folder, with no data set, none of brat's .ann files, none of "
            "WebAnno's .tsv files and none of i2b2's .xml files. Give the name of a file."
        )
    check_readable(path)
    with open_input(path) as file:
        is_arrow = chosen is None and file.head.startswith(hugging_face.FILE_STARTS)
        if chosen == "datasets" or is_arrow:
            return hugging_face.file_examples(file.read_bytes(CORPUS), source)
        if chosen is None and file.head.startswith(spacy_files.DOC_BIN_START):
            return spacy_files.doc_bin_examples(file.read_bytes(CORPUS), source)
        text = decoded(file, source)
    if chosen is None and i2b2.is_i2b2(text):
        return i2b2.file_examples(text, source, path.name)
    return _text_examples(text, source)


def _text_examples(text: str, source: Source) -> Iterator[Located]:
    lines = split_lines(text)
    chosen = source.options.format
    if chosen == "json" or (chosen is None and looks_like_json(lines)):
        source.allow_only(["encoding", *RECORD_OPTIONS], "JSON")
        return json_examples(lines, source)
    if chosen is None:
        if webanno.is_webanno(lines):
            return webanno.webanno_examples(lines, source)
        if pubtator.is_pubtator(lines):
            return pubtator.pubtator_examples(lines, source)
        if ontonotes.is_ontonotes(lines):
            return ontonotes.ontonotes_examples(lines, source)
        if spacy_files.is_iob_lines(lines):
            return spacy_files.iob_line_examples(lines, source)
    if chosen != "conll" and (dialect := list_table(text)):
        source.allow_only(["encoding", *RECORD_OPTIONS], "a table of lists")
        return record_examples(list_records(text, dialect, source), source)
    source.allow_only(["encoding", *COLUMN_OPTIONS], "columns")
    options_say_columns = source.options.model_fields_set & {"format", *COLUMN_OPTIONS}
    if not options_say_columns and not could_be_columns(lines):
        raise unknown_format(source)
    return column_examples(lines, source)


def _files(source: Source) -> tuple[Path, ...]:
    if source.path.suffix == ".ann" and source.path.is_file():
        return source.path, source.path.with_suffix(".txt")
    if source.path.exists() and not source.path.is_dir():
        return (source.path,)
    return hugging_face.dataset_files(source)


def _as_gold(item: Located) -> Located:
    fields = dict(item.example.fields)
    fields.pop(PREDICTED_BY, None)
    return replace(item, example=replace(item.example, fields=fields))


def _trimmed(item: Located, source: Source) -> Located:
    """Trim white space from spans. No model returns any, so each would count as a miss."""
    text = item.example.text
    spans = []
    for span in item.example.entities:
        covered = text[span.start : span.end]
        if covered.isspace():
            source.note(item.place, "left out a span of white space alone")
            continue
        if covered != covered.strip():
            source.note(item.place, "trimmed white space from the edge of a span")
        start = span.end - len(covered.lstrip())
        spans.append(Span(start, start + len(covered.strip()), span.label))
    if tuple(spans) == item.example.entities:
        return item
    return replace(item, example=replace(item.example, entities=tuple(sorted(set(spans)))))
