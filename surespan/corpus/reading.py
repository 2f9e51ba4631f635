"""A corpus from its name, with its format told from its content."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from surespan.corpus.corpus import Corpus
from surespan.corpus.formats import hugging_face
from surespan.corpus.formats.columns import COLUMN_OPTIONS, column_examples
from surespan.corpus.formats.records import RECORD_OPTIONS, json_examples, looks_like_json
from surespan.corpus.source import Located, Source
from surespan.errors import InputError
from surespan.io.files import PathName, check_readable
from surespan.io.text import InputFile, Line, open_input, read_lines

logger = logging.getLogger(__name__)


def read_corpus(
    path: PathName,
    *,
    labels: Collection[str] | None = None,
    label_map: Mapping[str, str] | None = None,
) -> Corpus:
    """Read labelled text in any format of docs/data.md.

    Args:
        path: A file, a folder or a hub name. It may end in options, as `::word=2,tag=3`.
        labels, label_map: As `Corpus.relabelled` takes them, unless `path` has such an option.
    """
    source = Source.named(path)
    found = list(_examples(source))
    notes = [note_text(remark, places) for remark, places in source.notes.items()]
    if not found:
        why = f"At {'; at '.join(notes)}." if notes else "Give a file with labelled text."
        raise InputError(f"{source.path} has no examples. {why}")
    for note in notes:
        logger.warning("%s, %s.", source.path, note)
    split = source.options.split
    corpus = Corpus(
        f"{source.path}::split={split}" if split else str(source.path),
        [item.example for item in found],
        files=(source.path,) if source.path.is_file() else hugging_face.dataset_files(source),
        notes=source.notes,
        places={item.example: item.place for item in reversed(found)},
        own_words={item.example.text: item.words for item in found if item.words is not None},
    )
    if source.options.labels:
        labels = source.options.labels.split("+")
    if source.options.label_map:
        label_map = label_pairs(source.options.label_map.split("+"), "label_map", "+")
    if labels is None and not label_map:
        return corpus
    return corpus.relabelled(label_map=label_map, labels=labels)


def label_pairs(items: Iterable[str], option: str, separator: str) -> dict[str, str]:
    """Read the items of a label map, which an `option` gave with a `separator` between them."""
    pairs: dict[str, str] = {}
    for item in items:
        old, _, new = (part.strip() for part in item.partition("="))
        if not old or not new or old in pairs:
            raise InputError(
                f"{option} has {item!r}. Name each of the data's labels once, as DATA=MODEL: "
                f"person=PER{separator}city=LOC."
            )
        pairs[old] = new
    return pairs


def note_text(remark: str, places: Sequence[str]) -> str:
    more = f", and {len(places) - 1} more like it" if len(places) > 1 else ""
    return f"{places[0]}: {remark}{more}"


def _examples(source: Source) -> Iterator[Located]:
    path, chosen = source.path, source.options.format
    if hugging_face.is_dataset(source):
        return hugging_face.dataset_examples(source)
    if not path.exists() and not path.suffix and len(path.parts) == 2 and not path.parent.exists():
        raise InputError(
            f"{path} does not exist. Check the path; if it is a data set on the hub, name its "
            f"split: {source.hint('split=train')}"
        )
    check_readable(path)
    with open_input(path) as file:
        is_arrow = chosen is None and file.head.startswith(hugging_face.FILE_STARTS)
        if chosen == "datasets" or is_arrow:
            return hugging_face.file_examples(file.stream.read(), source)
        lines = _lines(file, source)
    if chosen == "json" or (chosen is None and looks_like_json(lines)):
        source.allow_only(["encoding", *RECORD_OPTIONS], "JSON")
        return json_examples(lines, source)
    source.allow_only(["encoding", *COLUMN_OPTIONS], "columns")
    return column_examples(lines, source)


def _lines(file: InputFile, source: Source) -> list[Line]:
    remedy = f"Save the file as UTF-8, or name its encoding: {source.hint('encoding=cp1252')}"
    lines, guess = read_lines(file, source.options.encoding, remedy)
    for number, line in lines:
        if "\0" in line:
            raise source.error(
                number,
                "a NUL character, which is not text. If the file is UTF-16 with no byte order "
                f"mark, read {source.hint('encoding=utf-16-le')}",
            )
    if guess:
        first = next(number for number, line in lines if not line.isascii())
        source.note(first, guess)
    return lines
