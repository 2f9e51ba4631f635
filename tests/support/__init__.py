"""What the tests share: tiny models, a real server, and paths."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]
TRAIN = ROOT / "samples" / "train.jsonl"
DEV = ROOT / "samples" / "dev.jsonl"
RELEASED = ROOT / "tests" / "release" / "v1"


def short(value):
    """A test's id."""
    return ascii(value)[:40]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def edit_json(path, change):
    content = json.loads(path.read_text(encoding="utf-8"))
    change(content)
    path.write_text(json.dumps(content), encoding="utf-8")


def contents(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def spans(found):
    return [[entity.span for entity in entities] for entities in found]


def confidences(found):
    return [entity.confidence for entities in found for entity in entities]


def mode(path):
    return path.stat().st_mode & 0o777
