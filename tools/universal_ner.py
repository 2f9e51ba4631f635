"""Rewrite a Universal NER file as the native JSON Lines, with its own raw text.

python tools/universal_ner.py en_ewt-ud-dev.iob2 > ewt-dev.jsonl

Each record gets a `genre`: the part of its sentence id before the first hyphen.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surespan.tagger.tags import OUTSIDE, chunks, parse_tag


def records(path: Path) -> Iterator[dict[str, Any]]:
    notes: dict[str, str] = {}
    for block in path.read_text(encoding="utf-8").strip().split("\n\n"):
        lines = block.split("\n")
        notes |= dict(
            line[2:].split(" = ", 1) for line in lines if line[0] == "#" and " = " in line
        )
        rows = [line.split("\t") for line in lines if line[0] != "#"]
        places = [(0, 0)]
        for _, word, *_ in rows:
            start = notes["text"].index(word, places[-1][1])
            places.append((start, start + len(word)))
        yield {
            "text": notes["text"],
            "entities": [
                {"start": places[first + 1][0], "end": places[stop][1], "label": label}
                for first, stop, label in chunks([parse_tag(row[2]) or OUTSIDE for row in rows])
            ],
            "document": notes["newdoc id"],
            "genre": notes["sent_id"].split("-")[0],
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    for record in records(parser.parse_args().file):
        print(json.dumps(record))
