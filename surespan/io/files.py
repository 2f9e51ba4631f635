"""Writing beside a target and renaming into place, so that a failure leaves the old one whole."""

import ctypes
import glob
import hashlib
import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, TextIO

from filelock import FileLock, Timeout

from surespan.errors import InputError, whole_message
from surespan.io.access import FILE_MODE, FOLDER_MODE, allowed_mode

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2
_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))

PathName = str | os.PathLike[str]


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def cache_folder() -> Path:
    """Return the folder for what can be made again. It may not exist yet."""
    home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(os.environ.get("SURESPAN_CACHE") or f"{home}/surespan"))  # noqa: PTH111


def check_readable(path: Path) -> None:
    """Raise InputError if `path` is missing or a folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")


def check_writable(target: Path) -> None:
    """Fail now, before any long work, if nothing could be written beside `target`."""
    try:
        parents = target.resolve().parents
    except RuntimeError:
        raise InputError(f"cannot write {target}: its links form a loop. Mend them.") from None
    parent = next((folder for folder in parents if folder.exists()), None)
    if parent is None or not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(
            f"cannot write {target}: {parent} is not a folder that you may write to. "
            "Choose another path."
        )


def check_file_target(target: Path, *, inputs: Iterable[PathName] = ()) -> None:
    """Raise InputError, before any long work, unless a file can be written.

    Args:
        target: The file, device or pipe.
        inputs: Files that it must not be.
    """
    if target.is_file() and any(target.samefile(path) for path in inputs):
        raise InputError(f"{target} is the input file. Write to another, so that it is kept.")
    if target.is_dir():
        raise InputError(f"cannot write {target}: it is a folder. Give the name of a file.")
    if not is_stream(target):
        check_writable(target)


@contextmanager
def atomic_file(target: Path, *, sources: Iterable[PathName] = ()) -> Iterator[TextIO]:
    """Open a UTF-8 stream that becomes `target` if the block ends without an error.

    Args:
        target: The file. A device or a pipe is written to directly.
        sources: The files whose text it will hold. It is never more open than they are.
    """
    with (
        atomic_binary_file(target, sources=sources) as raw,
        io.TextIOWrapper(raw, "utf-8", newline="\n") as stream,
    ):
        yield stream


def write_text(target: Path, text: str, *, sources: Iterable[PathName] = ()) -> None:
    """Replace a file by UTF-8 text, whole or not at all.

    Args:
        target, sources: As `atomic_file` takes them.
        text: The new content.
    """
    with atomic_file(target, sources=sources) as stream:
        stream.write(text)


@contextmanager
def atomic_binary_file(
    target: Path, *, sources: Iterable[PathName] = (), draft: Path | None = None
) -> Iterator[BinaryIO]:
    """Open a stream of bytes that becomes `target` if the block ends without an error.

    Args:
        target, sources: As `atomic_file` takes them.
        draft: The temporary file's name, for a caller that must find it after a kill.
    """
    check_file_target(target)
    if is_stream(target):
        with target.open("ab") as stream:
            yield stream
        return
    target = target.resolve()
    draft = draft or _beside(target, "draft")
    draft.unlink(missing_ok=True)
    replaces = target.exists()
    wanted_mode = target.stat().st_mode if replaces else FILE_MODE
    mode = wanted_mode & allowed_mode(target, sources)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as stream:
            if replaces:
                draft.chmod(mode)  # The umask has no say in a file that is replaced.
            yield stream
        _flush(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_directory(
    target: Path, *, sources: Iterable[PathName] = (), durable: bool = True
) -> Iterator[Path]:
    """Make an empty folder that becomes `target` if the block ends without an error.

    Args:
        target: The folder, which is replaced whole if it exists.
        sources: The files whose text it will hold. It is never more open than they are.
        durable: Whether to wait until its files would outlast a loss of power.
    """
    check_writable(target)
    target = target.resolve()
    remove_abandoned(target.parent.glob(f".{glob.escape(target.name)}.draft-????????"))
    draft = _beside(target, "draft")
    try:
        with lock_of(draft):
            draft.mkdir(mode=FOLDER_MODE & allowed_mode(target, sources))
            yield draft
            for path in draft.iterdir():
                if durable and path.is_file():
                    _flush(path)
            if target.exists():
                _swap(draft, target)
            else:
                draft.rename(target)
    finally:
        remove_with_lock(draft)


def lock_of(folder: Path) -> FileLock:
    """Return the lock that its maker holds for as long as a temporary folder is in use."""
    return FileLock(folder.with_name(f"{folder.name}.lock"))


def remove_abandoned(folders: Iterable[Path]) -> None:
    """Remove the temporary folders of killed processes, whose locks the system has freed."""
    for folder in list(folders):
        with suppress(OSError):
            lock_of(folder).acquire(blocking=False).lock.release()
            remove_with_lock(folder)


def remove_with_lock(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    Path(lock_of(folder).lock_file).unlink(missing_ok=True)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Raise OSError for a failed write, where safetensors, torch and tokenizers raise others."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(f"cannot write {target}: {whole_message(error)}") from error


@contextmanager
def exclusive_lock(path: Path, *, busy: str) -> Iterator[None]:
    """Hold a lock file for a `with` block. The system frees a dead process's lock.

    Args:
        path: The lock file.
        busy: The message of the InputError if another process holds it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise InputError(busy) from None
    with held:
        yield


def remove(path: Path) -> None:
    """Delete a file or a folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def is_stream(target: Path) -> bool:
    """Tell whether this is a device, a pipe or /dev/stdout, which are never replaced."""
    descriptor = target.exists() and target.absolute().parent in _DESCRIPTOR_FOLDERS
    return descriptor or target.is_char_device() or target.is_fifo()


def _beside(target: Path, role: str) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.{role}-{secrets.token_hex(4)}")


def _flush(path: Path) -> None:
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


def _swap(draft: Path, target: Path) -> None:
    if _exchange(draft, target):
        return
    old = _beside(target, "old")
    target.rename(old)
    try:
        draft.rename(target)
    except BaseException:
        old.rename(target)
        raise
    old.rename(draft)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system can. Python has no binding for it."""
    if sys.platform != "linux":
        return False
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 is None:
        return False
    return not renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
