"""Print a model's dev F1 with and without each rule for reading text.

    python -m recipes.builtin.rules default

"everyday" is generated text with names that training never saw. The layout rules have no switch,
so each is patched out here.
"""

import sys
from collections.abc import Iterator
from itertools import groupby
from unittest.mock import patch

import regex

from recipes.builtin.corpora import FOLDER
from recipes.builtin.everyday.grammar import Writer
from surespan import Extractor
from surespan.calibration.scorer import Scorer
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import outcomes_of
from surespan.formatting import markdown_table, points
from surespan.text import layout
from tools.natural_text import joined

NOTHING = regex.compile(r"(?!)")
DOCUMENTS = 50
EVERYDAY_TEXTS = 500


def dev_sets() -> Iterator[Corpus]:
    news = read_corpus(FOLDER / "conll-dev.jsonl").examples
    documents = [joined(group) for _, group in groupby(news, lambda example: example.document)]
    yield Corpus("news documents", documents[:DOCUMENTS])
    for name in ("conll-lower-dev-part", "conll-upper-dev-part", "wnut-dev"):
        yield read_corpus(FOLDER / f"{name}.jsonl")
    writer = Writer(seed=1, held_out=True)
    yield Corpus("everyday", [writer.example() for _ in range(EVERYDAY_TEXTS)])


def variants(model: Extractor) -> Iterator[tuple[str, Extractor]]:
    """Yield the model under each change of its rules, which lasts until the next is asked for."""
    yield "as shipped", model
    yield "without restoring case", model.changed(case_rule=None)
    yield "without context", model.changed(context_rule=None)
    yield "without the lowest confidence", model.changed(lowest_confidence={})
    with patch.multiple(layout, _RULED=NOTHING, _WIDE_GAP=NOTHING):
        yield "without the borders of cells", model
    with patch.object(layout, "_GREETING", NOTHING):
        yield "without the stop after a greeting", model
    with patch.object(layout, "_is_wrapped", return_value=True):
        yield "without cuts at line ends", model


def f1_as_served(model: Extractor, corpus: Corpus, scorer: Scorer) -> str:
    outcomes = outcomes_of(model, scorer.score(model, corpus), corpus)
    return points(outcomes.at(model.thresholds()).scores().f1)


if __name__ == "__main__":
    corpora = list(dev_sets())
    scorer = Scorer()
    rows = [["F1", *(corpus.name.rpartition("/")[2].partition(".")[0] for corpus in corpora)]]
    for change, variant in variants(Extractor.load(sys.argv[1])):
        rows.append([change, *(f1_as_served(variant, corpus, scorer) for corpus in corpora)])
    print(markdown_table(rows))
