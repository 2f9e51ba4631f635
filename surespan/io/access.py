"""The permissions of an output that holds users' text: never more open than its sources."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

# What a new file or folder asks for, before the umask.
FILE_MODE, FOLDER_MODE = 0o666, 0o777


def allowed_mode(target: Path, sources: Iterable[str | os.PathLike[str]]) -> int:
    """Return the permission bits that `target` may have. Its owner's are all among them.

    Args:
        target: A file or folder in a folder that exists.
        sources: Files, folders with all that is in them, or "-" for standard input.
    """
    mode = 0o777
    if sys.platform == "win32":
        return mode
    target = target.resolve()
    group = _group_of_new_file(target.parent)
    for source in map(Path, sources):
        for status in _guards(source, target):
            mode &= _opened_by(status, group)
    return mode


def _guards(source: Path, target: Path) -> Iterator[os.stat_result]:
    """Yield the status of everything that keeps a reader from `source` and not from `target`."""
    if str(source) == "-":
        # A pipe is for its owner alone, and so is what is made from one.
        yield os.stat(0)
        return
    if not source.exists():
        return
    yield source.stat()
    for folder in source.resolve().parents:
        if not target.is_relative_to(folder):
            yield folder.stat()
    for inside in source.rglob("*"):
        if inside.exists():
            yield inside.stat()


def _opened_by(status: os.stat_result, group: int) -> int:
    """Return the bits of an output, of the group `group`, that let in no more than `status`."""
    others = status.st_mode & 0o7
    members = others
    if status.st_gid == group:
        members = (status.st_mode >> 3) & 0o7
    return 0o700 | _passed_on(members, status) << 3 | _passed_on(others, status)


def _passed_on(bits: int, status: os.stat_result) -> int:
    """Return the three bits that users may have on an output, given their `bits` on a source."""
    if stat.S_ISDIR(status.st_mode):
        can_enter = bits & stat.S_IXOTH
        return 0o7 if can_enter else 0
    can_read = bits & stat.S_IROTH
    return bits | stat.S_IXOTH if can_read else 0


def _group_of_new_file(folder: Path) -> int:
    status = folder.stat()
    if status.st_mode & stat.S_ISGID or sys.platform == "darwin":
        return status.st_gid
    return os.getegid()
