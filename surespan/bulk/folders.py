"""An input of any kind, and a folder as one: texts, or the parts of a table."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from surespan.bulk.from_parquet import open_parquet
from surespan.bulk.reading import ReadOptions, open_file
from surespan.bulk.rows import BulkInput, InputRow
from surespan.errors import InputError
from surespan.formatting import counted
from surespan.io.files import check_file_target, check_readable
from surespan.io.rows import RowError
from surespan.io.text import STANDARD

logger = logging.getLogger(__name__)

# What Spark, Windows and archives made on a Mac leave among the data.
_LITTER = {"_SUCCESS", "_metadata", "_common_metadata", "Thumbs.db", "desktop.ini", "__MACOSX"}
_LITTER_STARTS = (".DS_Store", "._", "_committed_", "_started_")


@contextmanager
def open_source(source: Path, options: ReadOptions) -> Iterator[BulkInput]:
    """Open an input as rows, which are read as they are asked for.

    Args:
        source: A file, a folder, or "-" for standard input.
        options: How to read it.
    """
    if source == STANDARD:
        if sys.stdin.isatty():
            logger.info("Reading standard input. End it with Ctrl-D.")
    elif source.is_dir():
        yield open_folder(source, options)
        return
    elif " " in str(source) and not os.path.lexists(source):
        raise InputError(
            f"{str(source)!r:.80} does not exist. Check the path. For a text that is given as it "
            "is, use `surespan extract`."
        )
    else:
        check_readable(source)
    with open_file(source, options) as opened:
        yield opened


def check_outputs(source: Path, targets: Iterable[Path], *, keep: Iterable[Path]) -> None:
    """Refuse an output that would replace an input, or be read as one.

    Args:
        source: The input, as `open_source` takes it.
        targets: The files to be written.
        keep: The other files that are read, such as the model's.
    """
    inputs = list(keep)
    if source.is_file():
        inputs.append(source)
    for target in targets:
        check_file_target(target, inputs=inputs)
        if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
            raise InputError(
                f"{target} is in the input folder, and would be read. Write elsewhere."
            )


def open_folder(folder: Path, options: ReadOptions) -> BulkInput:
    """Read every file below a folder that is not hidden, in order of name."""
    hidden: Counter[str] = Counter()
    names = list(_walk(folder, "", {folder.resolve()}, hidden))
    if hidden:
        skipped = " and ".join(counted(count, f"hidden {kind}") for kind, count in hidden.items())
        logger.warning("Skipped %s in %s. Name one as the input to read it.", skipped, folder)
    done = 0

    def in_turn() -> Iterator[str]:
        nonlocal done
        for name in names:
            yield name
            done += 1

    if names and all(options.format_of(Path(name)) == "parquet" for name in names):
        first = _open_part(folder, names[0], options)
        source = replace(first, rows=_table_rows(folder, in_turn(), options, first))
    else:
        source = BulkInput(rows=_rows_of_files(folder, in_turn(), options), columns=("file",))
    return replace(source, share=lambda _: done / len(names))


def _walk(folder: Path, prefix: str, above: set[Path], hidden: Counter[str]) -> Iterator[str]:
    """Yield each file's path from the input folder. `above` stops a loop of links."""
    for name in sorted(os.listdir(folder)):  # noqa: PTH208 (a Path takes ten times the memory)
        path = folder / name
        if name.startswith(_LITTER_STARTS) or name in _LITTER:
            continue
        if name.startswith("."):
            kind = "folder" if path.is_dir() else "file"
            hidden[kind] += 1
        elif not path.is_dir():
            yield prefix + name
        elif (real := path.resolve()) not in above:
            yield from _walk(path, f"{prefix}{name}/", above | {real}, hidden)


def _rows_of_files(folder: Path, names: Iterator[str], options: ReadOptions) -> Iterator[InputRow]:
    """Yield the rows of each file. One that cannot be read is one bad row."""
    for name in names:
        try:
            yield from _file_rows(folder, name, options)
        except OSError as error:
            yield _unreadable(name, str(error.strerror))
        except InputError as error:
            yield _unreadable(name, str(error).replace(str(folder / name), "the file"))


def _file_rows(folder: Path, name: str, options: ReadOptions) -> Iterator[InputRow]:
    path = folder / name
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Remove it from the folder.")
    with open_file(path, options, in_folder=True) as source:
        for row in source.rows:
            # If the record has a "file", that wins.
            fields = {"file": name, **row.fields}
            yield replace(row, place=f"{name}, {row.place}", fields=fields, file=name)


def _unreadable(name: str, message: str) -> InputRow:
    problem = RowError("unreadable", message)
    return InputRow(f"{name}, whole file", {"file": name}, problem, len(name), file=name)


def _open_part(folder: Path, name: str, options: ReadOptions) -> BulkInput:
    """Open one Parquet file, with the columns that Spark and Hive keep in names like year=2024/."""
    constants = {}
    for subfolder in name.split("/")[:-1]:
        column, equals, value = unquote(subfolder).partition("=")
        if equals:
            constants[column] = value
    return open_parquet(
        folder / name,
        str(folder / name),
        text_field=options.text_field,
        needs_text=options.needs_text,
        constants=constants,
    )


def _table_rows(
    folder: Path, names: Iterator[str], options: ReadOptions, first: BulkInput
) -> Iterator[InputRow]:
    for name in names:
        part = _open_part(folder, name, options)
        if not part.arrow_schema.equals(first.arrow_schema):
            raise InputError(
                f"the columns of {folder / name} are not those of the files before it, or not of "
                "the same types. Give each kind of file a folder of its own."
            )
        for row in part.rows:
            yield replace(row, place=f"{name}, {row.place}", file=name)
