"""Telling an earlier run's output, which may be replaced, from a file that a person has made."""

import csv
import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from surespan.bulk.rows import MODEL_ID, ends_as_ours
from surespan.errors import InputError
from surespan.extras import require
from surespan.io.csv_lines import SEPARATORS
from surespan.io.files import cache_folder, sha256_of
from surespan.io.json_rows import PLAIN, read_json_document
from surespan.io.outputs import OutputKind
from surespan.io.text import open_input

# The keys that an item of each list must have, and those that it may have besides.
_ITEM_KEYS = {
    "entities": ({"text", "label", "start", "end", "confidence"}, {"near_miss", "source"}),
    "redactions": ({"start", "end", "label"}, {"field"}),
}
_JSON_START = re.compile(r'\s*(\[\s*)?(\{\s*"|\]\s*$)')


def output_of(list_name: str) -> OutputKind:
    """Describe a file that a job wrote, in any format, and that nobody has changed.

    Args:
        list_name: "entities" for `predict`, or "redactions" for `redact`.
    """

    def matches(path: Path) -> bool:
        try:
            return _receipt(path).read_text(encoding="ascii") == f"{list_name} {sha256_of(path)}"
        except OSError:
            return _has_our_rows(path, list_name)

    command = "predict" if list_name == "entities" else "redact"
    return OutputKind(f"an unchanged output of `{command}`", matches)


def keep_receipt(path: Path, list_name: str) -> None:
    """Store an output's hash, if the cache takes it. Only that shows a label changed in place."""
    with suppress(OSError):
        receipt = _receipt(path)
        receipt.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        receipt.write_text(f"{list_name} {sha256_of(path)}", encoding="ascii")


def _receipt(path: Path) -> Path:
    return cache_folder() / "outputs" / hashlib.sha256(bytes(path.resolve())).hexdigest()


def _are_open_tasks(path: Path) -> bool:
    """Tell our tasks from Label Studio's export, which has more keys and a person's labels."""
    try:
        with open_input(path) as file:
            rows = read_json_document(file.decode("utf-8").stream, PLAIN, name=file.name)
            return all(_is_open_task(row.value) for row in rows)
    except InputError:
        return False


def _is_open_task(task: Any) -> bool:
    return isinstance(task, dict) and task.keys() == {"data", "predictions"}


TASKS = OutputKind("a file of unanswered tasks", _are_open_tasks)


def _has_our_rows(path: Path, list_name: str) -> bool:
    try:
        with open_input(path) as file:
            if file.head.startswith(b"PAR1"):
                require("pyarrow", extra="parquet", purpose=f"Reading {path}")
                # Imported here, as it needs the [parquet] extra.
                from surespan.io.parquet import read_parquet

                schema, _, _ = read_parquet(path, name=file.name, constants={})
                return ends_as_ours(schema.names, list_name)
            text = file.decode("utf-8")
            if _JSON_START.match(text.head):
                rows = read_json_document(text.stream, PLAIN, name=file.name)
                return all(_is_our_row(row.value, list_name) for row in rows)
            return _is_our_header(text.head.partition("\r\n")[0], list_name)
    except (InputError, csv.Error):
        return False


def _is_our_header(line: str, list_name: str) -> bool:
    for separator in SEPARATORS:
        header = next(csv.reader([line], delimiter=separator), [])
        if ends_as_ours(header, list_name):
            return True
    return False


def _is_our_row(row: Any, list_name: str) -> bool:
    """Tell our row from one to which a person has added an entity, a verdict or a field."""
    if not isinstance(row, dict) or not MODEL_ID.fullmatch(str(row.get("model"))):
        return False
    # In JSON, only a bad row has an `error`.
    names = [name for name in row if name != "error"]
    if not ends_as_ours([*names, "error"], list_name):
        return False
    items = row[list_name] or []
    if not isinstance(items, list):
        return False
    required, optional = _ITEM_KEYS[list_name]
    return all(isinstance(item, dict) and item.keys() - optional == required for item in items)
