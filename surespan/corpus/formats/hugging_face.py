"""Hugging Face data sets: a Parquet or Arrow file, a folder, or a name on the hub."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from surespan.corpus.formats.records import RECORD_OPTIONS, record_examples
from surespan.corpus.source import Located, Source
from surespan.errors import InputError, whole_message
from surespan.extras import require
from surespan.io.limits import CORPUS

FILE_STARTS = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")

_SAVED_MARKS = ("dataset_dict.json", "state.json")


def is_dataset(source: Source) -> bool:
    """Tell whether this is a data set. Without a split, no mistyped path goes to the hub."""
    path, options = source.path, source.options
    if path.exists() and not path.is_dir():
        return False
    if options.format == "datasets" or options.split or options.config:
        return True
    return _is_saved(path) or any(path.glob("*.parquet")) or any(path.glob("data/*.parquet"))


def dataset_files(source: Source) -> tuple[Path, ...]:
    return tuple(path for path in source.path.rglob("*") if path.is_file())


def file_examples(content: bytes, source: Source) -> Iterator[Located]:
    """Read the bytes of a Parquet or Arrow file."""
    require("pyarrow", extra="train", purpose=f"reading {source.path}")
    # pyarrow is an extra.
    from surespan.io.parquet import arrow_errors, read_table

    source.allow_only(RECORD_OPTIONS, "a Parquet or Arrow file")
    with arrow_errors(str(source.path)):
        table = read_table(content, str(source.path))
        stored = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
        names = _tag_names(stored.get("info", {}).get("features") or {})
        rows = table.to_pylist()
    return _examples(rows, names, source)


def dataset_examples(source: Source) -> Iterator[Located]:
    """Read one split of a folder or of a name on the hub."""
    require("datasets", extra="train", purpose=f"reading the data set {source.path}")
    # datasets is an extra.
    import datasets

    options = source.options
    name = str(source.path)
    saved = _is_saved(source.path)
    allowed = ["split"]
    if not saved:
        allowed += ["config", "revision"]
    source.allow_only([*allowed, *RECORD_OPTIONS], "a data set")
    try:
        if saved:
            loaded = datasets.load_from_disk(name)
        else:
            loaded = datasets.load_dataset(
                name, options.config, split=options.split, revision=options.revision
            )
    # The library passes on the errors of Arrow, HTTP and every file format that it reads.
    except Exception as error:  # noqa: BLE001
        where = "in this folder" if source.path.is_dir() else "on the hub, and it is no folder here"
        raise InputError(
            f"cannot load the data set {name} {where}: {whole_message(error)}\nCheck the name, and "
            "its split= and config=."
        ) from None
    if isinstance(loaded, Mapping):
        loaded = _one_split(loaded, source)
    elif saved and options.split:
        raise InputError(f"{name} is a single split. Remove split={options.split}.")
    CORPUS.check(loaded.data.nbytes, name)
    return _examples(loaded.to_list(), _tag_names(loaded.features.to_dict()), source)


def _is_saved(path: Path) -> bool:
    return any((path / mark).is_file() for mark in _SAVED_MARKS)


def _one_split(splits: Mapping[str, Any], source: Source) -> Any:
    chosen = source.options.split
    if chosen is None and len(splits) == 1:
        [chosen] = splits
    if chosen is None or chosen not in splits:
        raise InputError(
            f"{source.path} has the splits {', '.join(splits)}. Name one: "
            f"{source.hint(f'split={next(iter(splits), None)}')}"
        )
    return splits[chosen]


def _tag_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the names of each column that lists class labels, in any version's spelling."""
    names = {}
    for column, feature in features.items():
        match feature:
            case {"feature": {"names": list(listed)}} | [{"names": list(listed)}]:
                names[column] = list(map(str, listed))
    return names


def _examples(rows: list[Any], names: Mapping[str, list[str]], source: Source) -> Iterator[Located]:
    placed = ((f"row {number}", row) for number, row in enumerate(rows, start=1))
    return record_examples(placed, source, names)
