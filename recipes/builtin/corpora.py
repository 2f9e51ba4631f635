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
from tools.natural_text import as_written, natural_text

FOLDER = Path("models/corpora")
EVERYDAY_TEXTS = 8_000
FURTHER_TEXTS = 1_500
FOOTNOTED_TEXTS = 500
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
# A handle or a hashtag. "#1" is neither.
_TAG = re.compile(r"(?<![\w&])([@#])(?!\d+\b)\w+")
_SYMBOL_OF_SIGN = {"@": "{handle}", "#": "{hashtag}"}


def corpora(source: Path) -> Iterator[tuple[str, list[Example]]]:
    """Yield each file's name and its examples, which say what they were labelled for."""

    def names_in(file: str) -> list[Example]:
        return [labelled_for(example, _NAMES) for example in read_corpus(source / file).examples]

    def tweets_in(file: str) -> list[Example]:
        return list(map(as_written, names_in(f"wnut17/{file}{_WNUT}")))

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

    yield "wnut-dev", tweets_in("emerging.dev.conll")
    yield "wnut-test", tweets_in("emerging.test.annotated")
    yield "tweebank-dev", natural_text(str(source / "tweebank/dev.bio"))
    training_tweets = {
        "wnut": tweets_in("wnut17train.conll"),
        "tweebank": natural_text(str(source / "tweebank/train.bio")),
    }
    tags = Writer(seed=2)
    for name, tweets in training_tweets.items():
        yield f"{name}-train", tweets
        yield f"{name}-tags-train", [with_labelled_tags(tweet, tags) for tweet in tweets * 2]

    for split in ("train", "dev"):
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
    yield "footnotes-train", [writer.example("{footnoted_text}") for _ in range(FOOTNOTED_TEXTS)]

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


def with_labelled_tags(tweet: Example, writer: Writer) -> Example:
    """Put made-up handles and hashtags in a tweet, whose corpus leaves even #Oslo unmarked.

    The few that it does mark stay, and their entities lose the sign.
    """
    edits = []
    signs = set()
    for match in _TAG.finditer(tweet.text):
        signs.add(match.start())
        if _is_outside_entities(match, tweet):
            tag = writer.example(_SYMBOL_OF_SIGN[match[1]])
            edits.append(Edit(match.end(1), match.end(), tag.text, tag.entities))
    spans = [replace(span, start=span.start + (span.start in signs)) for span in tweet.entities]
    return apply_edits(replace(tweet, entities=tuple(spans)), edits)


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
