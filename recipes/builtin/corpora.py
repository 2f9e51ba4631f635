"""Write the text that the built-in models learn from and are judged on, into models/corpora.

    python -m recipes.builtin.corpora CORPORA

CORPORA has the public corpora, laid out as docs/results.md describes.
"""

import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from recipes.builtin.everyday.grammar import Writer
from surespan import Example
from surespan.corpus import read_corpus, write_corpus
from surespan.corpus.joining import labelled_for
from tools.natural_text import natural_text

FOLDER = Path("models/corpora")
EVERYDAY_TEXTS = 8_000
_NAMES = ("PER", "ORG", "LOC")
_ONLY_NAMES = "::labels=PER+ORG+LOC"
_WNUT = f"{_ONLY_NAMES},label_map=person=PER+location=LOC+corporation=ORG+group=ORG"
_MULTICONER = f"{_ONLY_NAMES},label_map=CORP=ORG+GRP=ORG"
_STOCKMARK = (
    f"{_ONLY_NAMES},label_map=人名=PER+法人名=ORG+政治的組織名=ORG+その他の組織名=ORG"
    "+地名=LOC+施設名=LOC"
)
_TITLE = re.compile(r"(?:(?:Mr|Mrs|Ms|Miss|Dr|Sir|Lord|Judge|Justice|Professor)\.? )*")


def corpora(source: Path) -> Iterator[tuple[str, list[Example]]]:
    """Yield each file's name and its examples, which say what they were labelled for."""

    def names_in(file: str) -> list[Example]:
        return [labelled_for(example, _NAMES) for example in read_corpus(source / file).examples]

    for split, file in {"train": "train.txt", "dev": "valid.txt", "test": "test.txt"}.items():
        path = str(source / "conll2003" / file)
        yield f"conll-{split}", natural_text(path)
        if split != "train":
            yield f"conll-lower-{split}", natural_text(path, case="lower")

    # News would otherwise take most of the time of calibrating and exporting.
    news = str(source / "conll2003/valid.txt")
    yield "conll-dev-part", natural_text(news)[::4]
    for case in ("lower", "upper"):
        yield f"conll-{case}-dev-part", natural_text(news, case=case)[::4]

    ewt_dev = names_in(f"uner/en_ewt-ud-dev.iob2{_ONLY_NAMES}")
    ewt_test = names_in(f"uner/en_ewt-ud-test.iob2{_ONLY_NAMES}")
    judged_on = {example.text for example in ewt_dev + ewt_test}
    ewt_train = names_in(f"uner/en_ewt-ud-train.early.iob2{_ONLY_NAMES}")
    yield "ewt-train", [example for example in ewt_train if example.text not in judged_on]
    yield "ewt-dev", ewt_dev
    yield "ewt-test", ewt_test
    yield "german-test", names_in(f"uner/de_pud-ud-test.iob2{_ONLY_NAMES}")

    yield "wnut-train", names_in(f"wnut17/wnut17train.conll{_WNUT}")
    yield "wnut-dev", names_in(f"wnut17/emerging.dev.conll{_WNUT}")
    yield "wnut-test", names_in(f"wnut17/emerging.test.annotated{_WNUT}")

    for split in ("train", "dev"):
        yield f"tweebank-{split}", read_corpus(source / f"tweebank/{split}.bio").examples
        yield f"multiconer-{split}", names_in(f"multiconer/en_{split}.conll{_MULTICONER}")
        cases = read_corpus(source / f"tab/{split}.jsonl::labels=PER,label_map=PERSON=PER")
        yield f"courts-{split}", [_without_titles(example) for example in cases.examples]
    for language in ("de", "es", "hi"):
        yield f"multiconer-{language}", names_in(f"multiconer/{language}_dev.conll{_MULTICONER}")

    # It has no split of its own.
    japanese = names_in(f"stockmark/ner.json{_STOCKMARK}")
    for split, tenths in {"train": range(8), "dev": [8], "test": [9]}.items():
        yield f"japanese-{split}", [each for each in japanese if _tenth_of(each) in tenths]

    samples = [read_corpus(f"samples/{split}.jsonl").examples for split in ("train", "dev")]
    yield "samples-dev", samples[0] + samples[1]
    yield "gate", samples[0] + samples[1] + natural_text(news)[::3]
    writer = Writer(seed=0)
    yield "everyday-train", [writer.example() for _ in range(EVERYDAY_TEXTS)]


def _without_titles(example: Example) -> Example:
    """The court cases count "Mr" as part of a name, and the other corpora do not."""
    spans = []
    for span in example.entities:
        title = _TITLE.match(example.text, span.start, span.end)
        assert title is not None
        spans.append(replace(span, start=title.end()))
    return labelled_for(replace(example, entities=tuple(spans)), ["PER"])


def _tenth_of(example: Example) -> int:
    return zlib.crc32(example.text.encode()) % 10


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, examples in corpora(Path(sys.argv[1])):
        write_corpus(examples, FOLDER / f"{name}.jsonl")
        entities = sum(len(example.entities) for example in examples)
        print(f"{name}: {len(examples)} texts, {entities} entities")
