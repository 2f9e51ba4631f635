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

from surespan.bulk.reading import ReadOptions, open_file, open_parquet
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
    """Open a file, a folder, or "-" for standard input."""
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
    """Refuse a target that would replace the input or a file to `keep`, or be read as input."""
    inputs = [*keep, source] if source.is_file() else list(keep)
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
        rows = (row for name in in_turn() for row in _file_rows(folder, name, options))
        source = BulkInput(rows=rows, columns=("file",))
    return replace(source, share=lambda _: done / len(names))


def _walk(folder: Path, prefix: str, above: set[Path], hidden: Counter[str]) -> Iterator[str]:
    for name in sorted(os.listdir(folder)):  # noqa: PTH208 (a Path takes ten times the memory)
        path = folder / name
        if name.startswith(_LITTER_STARTS) or name in _LITTER:
            continue
        if name.startswith("."):
            hidden["folder" if path.is_dir() else "file"] += 1
        elif not path.is_dir():
            yield prefix + name
        elif (real := path.resolve()) not in above:
            yield from _walk(path, f"{prefix}{name}/", above | {real}, hidden)


def _file_rows(folder: Path, name: str, options: ReadOptions) -> Iterator[InputRow]:
    """A file that cannot be read is one bad row."""
    try:
        if (folder / name).exists() and not (folder / name).is_file():
            raise InputError(f"{folder / name} is a pipe or a device. Remove it from the folder.")
        with open_file(folder / name, options, in_folder=True) as source:
            for row in source.rows:
                # A record's own "file" wins.
                fields = {"file": name, **row.fields}
                yield replace(row, place=f"{name}, {row.place}", fields=fields, file=name)
    except (InputError, OSError) as error:
        message = str(error.strerror if isinstance(error, OSError) else error)
        problem = RowError("unreadable", message.replace(str(folder / name), "the file"))
        yield InputRow(f"{name}, whole file", {"file": name}, problem, len(name), file=name)


def _open_part(folder: Path, name: str, options: ReadOptions) -> BulkInput:
    """Open one Parquet file, with the columns that Spark and Hive keep in names like year=2024/."""
    pairs = (unquote(part).partition("=") for part in name.split("/")[:-1])
    constants = {key: value for key, equals, value in pairs if equals}
    return open_parquet(folder / name, str(folder / name), options, constants)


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
        yield from (replace(row, place=f"{name}, {row.place}", file=name) for row in part.rows)
