"""A labelled file, read whole, with its format told from its content."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from surespan.corpus.conll import parse_conll
from surespan.corpus.jsonl import parse_jsonl
from surespan.corpus.lines import read_lines
from surespan.errors import InputError
from surespan.spans import Example

_JSON_START = re.compile(r'\s*(\{\s*["\'].*:|\[\s*\{|[\[{]\s*$)')


@dataclass(frozen=True)
class Corpus:
    """Examples, and a name for them in messages."""

    name: str
    examples: list[Example]

    @property
    def texts(self) -> list[str]:
        return [example.text for example in self.examples]

    @property
    def labels(self) -> Counter[str]:
        return Counter(span.label for example in self.examples for span in example.entities)

    def sha256(self) -> str:
        """A hash of the texts and spans, whatever format they came in."""
        digest = hashlib.sha256()
        for example in self.examples:
            spans = [(span.start, span.end, span.label) for span in example.entities]
            digest.update(json.dumps([example.text, spans]).encode())
        return digest.hexdigest()

    def require_entities(self) -> None:
        if not self.labels:
            raise InputError(f"{self.name} has no entities. Give a file with labelled spans.")

    def require_labels_within(self, known: Collection[str], owner: str = "the model") -> None:
        if unknown := sorted(set(self.labels) - set(known)):
            raise InputError(
                f"{self.name} uses labels that {owner} does not have: "
                f"{', '.join(map(repr, unknown[:10]))}. Its labels are {', '.join(sorted(known))}. "
                "Rename or remove the others in the file, or train a model that has them."
            )


def read_corpus(path: str | os.PathLike[str]) -> Corpus:
    """Read the native JSON Lines or CoNLL columns."""
    path = Path(path)
    lines = list(read_lines(path))
    first = next((line for _, line in lines if line.strip()), "")
    parse = parse_jsonl if _JSON_START.match(first) else parse_conll
    examples = list(parse(lines, path))
    if not examples:
        raise InputError(f"{path} has no examples. Give a CoNLL or JSON Lines file with some.")
    return Corpus(str(path), examples)
