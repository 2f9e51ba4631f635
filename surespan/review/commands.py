"""The parts of a suggested command, chosen so that it works when it is run as printed."""

import os
import shlex
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from surespan.io.files import PathName, is_stream
from surespan.io.text import STANDARD


def command_line(*words: str) -> str:
    return shlex.join(["surespan", *words])


def as_argument(name: PathName) -> str:
    """Spell a path or a model's name so that it is not taken for an option."""
    spelt = os.fspath(name)
    if spelt.startswith("-") and spelt != "-":
        return f"./{spelt}"
    return spelt


def input_argument(source: Path) -> str:
    """Spell an input. A pipe's name dies with the command, and standard input takes its place."""
    if source == STANDARD or is_stream(source):
        return "-"
    return as_argument(source)


def unused_name(folder: Path, stem: str, suffix: str = "") -> str:
    """Spell a path in `folder` that nothing has yet, with a number after `stem` if need be."""
    numbers = count(2)
    path = folder / f"{stem}{suffix}"
    while os.path.lexists(path):
        path = folder / f"{stem}-{next(numbers)}{suffix}"
    return as_argument(path)


def model_flags(precision: str, device: str, effort: str) -> list[str]:
    """Return the options that open a model in the same way again."""
    flags = []
    if precision != "auto":
        flags.append(f"--precision={precision}")
    if device != "auto":
        flags.append(f"--device={device}")
    if effort != "balanced":
        flags.append(f"--effort={effort}")
    return flags


def review_arguments(model: str, source: Path, flags: Iterable[str]) -> list[str]:
    """Return the arguments of a new review of `source`, whose verdict file lies outside it."""
    folder = Path()
    if source.is_dir() and Path.cwd().is_relative_to(source.resolve()):
        folder = source.resolve().parent
    out = unused_name(folder, "verdicts", ".jsonl")
    return [as_argument(model), input_argument(source), "--out", out, *flags]
