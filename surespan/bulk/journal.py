"""Resuming. Only answers are kept: the next run reads the input and writes the output afresh.

So no row can be lost or repeated, and an answer is used only for the texts that it was given for.
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path

from surespan.artifacts.builtin import name_with_id
from surespan.bulk.answers import AnswerChunks, pack, unpack
from surespan.bulk.rows import Answer, Chunk
from surespan.decoder import ENTITIES, Query
from surespan.io.files import exclusive_lock
from surespan.records import digest

logger = logging.getLogger(__name__)

_SUFFIX = ".answers"


@contextmanager
def work_folder(out: Path) -> Iterator[Path]:
    """Make and lock a private folder beside `out`. It stays only if a run fails with answers."""
    target = out.resolve()
    folder = target.with_name(f".{target.name}.partial")
    busy = f"another command is writing {out}. Wait for it, or choose another --out."
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with exclusive_lock(folder / "lock", busy=busy):
        folder.chmod(0o700)  # An earlier run may have left it open.
        try:
            yield folder
        except BaseException:
            if any(path.stat().st_size for path in folder.glob(f"*{_SUFFIX}")):
                logger.info("The answers so far are in %s. Run the command again to go on.", folder)
            else:
                shutil.rmtree(folder, ignore_errors=True)
            raise
        shutil.rmtree(folder, ignore_errors=True)


class Journal:
    """A line for each chunk with texts: a hash of its texts and answers, then the answers.

    The hash also finds a line that a kill cut short.

    Args:
        folder: From `work_folder`.
        model_id, query: What gives the answers. Each pair of them has a separate file.
    """

    def __init__(self, folder: Path, model_id: str, query: Query = ENTITIES) -> None:
        name = model_id
        if query != ENTITIES:
            name += f"-{digest(asdict(query))[:16]}"
        self._path = folder / f"{name}{_SUFFIX}"
        # The rows that were answered from the file.
        self.resumed = 0
        for path in folder.glob(f"*{_SUFFIX}"):
            other_id = path.stem.partition("-")[0]
            if other_id != model_id and path.stat().st_size and not self._path.exists():
                logger.warning(
                    "Starting from the first row, as the stopped run's answers are those of the "
                    "model %s. To go on from them, stop now and name that model.",
                    name_with_id(other_id) or other_id,
                )

    def answered(
        self, chunks: Iterator[Chunk], engine: AnswerChunks
    ) -> Iterator[tuple[Chunk, list[Answer]]]:
        """Answer chunks from the journal while it matches the input, and then from `engine`."""
        self._path.touch()
        with self._path.open("rb+") as stream:
            for chunk in chunks:
                if not chunk.texts:
                    yield chunk, []
                    continue
                line_start = stream.tell()
                line = stream.readline()
                packed = line.partition(b" ")[2].rstrip(b"\n")
                if line != _entry(chunk, packed):
                    break
                self.resumed += len(chunk.rows)
                yield chunk, unpack(packed, chunk.texts)
            else:
                return
            if self.resumed:
                logger.info("Resuming after row %d.", self.resumed)
            if line.endswith(b"\n"):
                logger.warning("The stopped run's answers do not match the input from here on.")
            stream.truncate(stream.seek(line_start))
            for fresh, answers in engine(chain([chunk], chunks)):
                if answers:
                    stream.write(_entry(fresh, pack(answers)))
                    stream.flush()
                    os.fsync(stream.fileno())
                yield fresh, answers


def _entry(chunk: Chunk, packed: bytes) -> bytes:
    hashed = hashlib.sha256(json.dumps(chunk.texts).encode() + packed).hexdigest()
    return b"%b %b\n" % (hashed.encode(), packed)
