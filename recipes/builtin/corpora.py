"""Write the text that the built-in models learn from and are judged on, into models/corpora.

    python -m recipes.builtin.corpora CORPORA

CORPORA has the public corpora, in the folders that README.md here names.
"""

import random
import re
import sys
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from recipes.builtin.everyday.grammar import Writer
from recipes.builtin.written import written_texts
from surespan import Example, Span
from surespan.corpus import read_corpus, write_corpus
from surespan.corpus.joining import labelled_for
from surespan.training.augment.edits import Edit, apply_edits
from tools.natural_text import natural_text

FOLDER = Path("models/corpora")
EVERYDAY_TEXTS = 8_000
FURTHER_TEXTS = 1_500
CAPITALISED_SHARE = 0.4
_NAMES = ("PER", "ORG", "LOC")
_ONLY_NAMES = "::labels=PER+ORG+LOC"
_WNUT = f"{_ONLY_NAMES},label_map=person=PER+location=LOC+corporation=ORG+group=ORG"
_MULTICONER = f"{_ONLY_NAMES},label_map=CORP=ORG+GRP=ORG"
_STOCKMARK = (
    f"{_ONLY_NAMES},label_map=人名=PER+法人名=ORG+政治的組織名=ORG+その他の組織名=ORG"
    "+地名=LOC+施設名=LOC"
)
_TITLE = re.compile(r"(?:(?:Mr|Mrs|Ms|Miss|Dr|Sir|Lord|Judge|Justice|Professor)\.? )*")
_LONG_WORD = re.compile(r"\b\w{4,}")
_HANDLE = re.compile(r"(?<=(?<!\w)@)\w+")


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

    tweets = names_in(f"wnut17/wnut17train.conll{_WNUT}")
    yield "wnut-train", tweets
    handles = Writer(seed=2)
    yield "wnut-handles-train", [with_labelled_handles(tweet, handles) for tweet in tweets]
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
    yield "further-train", [writer.example("{further_text}") for _ in range(FURTHER_TEXTS)]

    written = written_texts()
    # It only helps to choose, so that the figures for German are of a language with no labels.
    yield "german-dev", written.pop("de")
    english = written.pop("en")
    others = [example for examples in written.values() for example in examples]
    rng = random.Random(0)
    for name, examples in {"written": english, "languages": others}.items():
        trained_on = [each for each in examples if _tenth_of(each) > 0]
        yield f"{name}-train", trained_on
        yield f"{name}-capitals-train", [with_more_capitals(each, rng) for each in trained_on]
        yield f"{name}-dev", [each for each in examples if _tenth_of(each) == 0]


def with_more_capitals(example: Example, rng: random.Random) -> Example:
    """Capitalise some of the words that are no name, as headlines, contracts and German do."""
    letters = list(example.text)
    for match in _LONG_WORD.finditer(example.text):
        capital = letters[match.start()].upper()
        is_changed = rng.random() < CAPITALISED_SHARE and len(capital) == 1
        if is_changed and _is_outside_entities(match, example):
            letters[match.start()] = capital
    return replace(example, text="".join(letters))


def with_labelled_handles(tweet: Example, writer: Writer) -> Example:
    """Put made-up handles in a tweet. WNUT-17's training set leaves even @MariaKeller unmarked."""
    edits = []
    for match in _HANDLE.finditer(tweet.text):
        if _is_outside_entities(match, tweet):
            handle = writer.example("{handle}")
            edits.append(Edit(match.start(), match.end(), handle.text, handle.entities))
    return apply_edits(tweet, edits)


def _is_outside_entities(match: re.Match[str], example: Example) -> bool:
    matched = Span(match.start(), match.end(), label="")
    return not any(matched.overlaps(span) for span in example.entities)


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
