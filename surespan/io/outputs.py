"""The one rule for output files: a command replaces only the kind that it writes, by default.

`artifacts/folder.py` has the same rule for the folders of models.
"""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from surespan.errors import InputError
from surespan.io.files import PathName, check_file_target, is_stream

_HEAD_BYTES = 2**16


class OutputKind(NamedTuple):
    """What a command writes: a name such as "a report", and a test of a file that exists."""

    name: str
    matches: Callable[[Path], bool]


def marked(name: str, marker: bytes) -> OutputKind:
    """Describe the files that have the regular expression `marker` near their start."""

    def matches(path: Path) -> bool:
        with path.open("rb") as stream:
            return bool(re.search(marker, stream.read(_HEAD_BYTES)))

    return OutputKind(name, matches)


def check_output(
    target: PathName, kind: OutputKind, *, inputs: Iterable[PathName] = (), overwrite: bool = False
) -> None:
    """Raise InputError, before any long work, unless the file `target` may be written.

    Args:
        target: The name as the user gave it, since a Path drops a closing slash.
        kind: What may be replaced. An empty file always may.
        inputs: Files that are never replaced, even with `overwrite`.
        overwrite: Whether a file of another kind may be replaced.
    """
    name = os.fspath(target)
    if name.endswith(("/", os.sep, "/.")):
        raise InputError(f"{name} names a folder, and the output is one file. Add a file's name.")
    path = Path(name)
    check_file_target(path, inputs=inputs)
    if not overwrite and has_content(path) and not kind.matches(path):
        raise InputError(
            f"{name} exists, and is not {kind.name}. Choose another name, or replace it with "
            "--overwrite."
        )


def has_content(path: Path) -> bool:
    """Tell whether writing to `path` would replace anything."""
    return path.is_file() and not is_stream(path) and path.stat().st_size > 0
