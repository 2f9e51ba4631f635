"""A folder as one input: texts, or the parts of a table."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from surespan.bulk.reading import Reading, format_by_name, open_file, open_parquet
from surespan.bulk.rows import Problem, Row, Source
from surespan.errors import InputError

# What Spark, Windows and archives made on a Mac leave among the data.
_LITTER = {"_SUCCESS", "_metadata", "_common_metadata", "Thumbs.db", "desktop.ini", "__MACOSX"}
_LITTER_STARTS = (".", "_committed_", "_started_")


def open_folder(folder: Path, reading: Reading) -> Source:
    """Every file below it, in order of name, but for hidden ones. Their names are held whole."""
    names = list(_walk(folder, "", {folder.resolve()}))
    done = 0

    def counted() -> Iterator[str]:
        nonlocal done
        for name in names:
            yield name
            done += 1

    if names and all(_is_parquet(name, reading) for name in names):
        first = _open_part(folder, names[0], reading)
        source = replace(first, rows=_table_rows(folder, counted(), reading, first))
    else:
        rows = (row for name in counted() for row in _file_rows(folder, name, reading))
        source = Source(rows=rows, columns=("file",))
    return replace(source, share=lambda: done / len(names))


def _walk(folder: Path, prefix: str, above: set[Path]) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):  # noqa: PTH208 (a Path takes ten times the memory)
        path = folder / name
        if name.startswith(_LITTER_STARTS) or name in _LITTER:
            continue
        if not path.is_dir():
            yield prefix + name
        elif (real := path.resolve()) not in above:
            yield from _walk(path, f"{prefix}{name}/", above | {real})


def _is_parquet(name: str, reading: Reading) -> bool:
    return reading.format == "parquet" or format_by_name(Path(name)) == "parquet"


def _file_rows(folder: Path, name: str, reading: Reading) -> Iterator[Row]:
    """A file that cannot be read is one bad row."""
    try:
        if (folder / name).exists() and not (folder / name).is_file():
            raise InputError(f"{folder / name} is a pipe or a device. Remove it from the folder.")
        with open_file(folder / name, reading, in_folder=True) as source:
            for row in source.rows:
                # A record's own "file" wins.
                yield replace(
                    row, place=f"{name}, {row.place}", fields={"file": name, **row.fields}
                )
    except (InputError, OSError) as error:
        yield Row(name, {"file": name}, Problem("unreadable", str(error)), len(name))


def _open_part(folder: Path, name: str, reading: Reading) -> Source:
    """Spark and Hive keep some columns in the names of folders, as year=2024/."""
    pairs = (unquote(part).partition("=") for part in name.split("/")[:-1])
    constants = {key: value for key, equals, value in pairs if equals}
    return open_parquet(folder / name, str(folder / name), reading, constants)


def _table_rows(
    folder: Path, names: Iterator[str], reading: Reading, first: Source
) -> Iterator[Row]:
    for name in names:
        part = _open_part(folder, name, reading)
        if not part.arrow_schema.equals(first.arrow_schema):
            raise InputError(
                f"the columns of {folder / name} are not those of the files before it, or not of "
                "the same types. Give each kind of file a folder of its own."
            )
        yield from (replace(row, place=f"{name}, {row.place}") for row in part.rows)
