"""Print a model's figures on the test sets, at each effort and with no other option.

python -m recipes.builtin.figures default conll conll-lower ewt wnut
python -m recipes.builtin.figures multilingual german japanese ewt
"""

import operator
import re
import sys

import numpy as np

from recipes.builtin.corpora import FOLDER
from recipes.builtin.everyday.grammar import Writer
from recipes.builtin.everyday.names import CASES, ORIGINS
from surespan import Extractor
from surespan.backends.routing import answers_under
from surespan.calibration.scorer import Scorer
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import outcomes_of
from surespan.eval.masking import measure_masking
from surespan.formatting import markdown_table, points

TEXTS_FOR_AN_ORIGIN = 200
# Sentences that the grammar lacks, so that neither the names nor their places were trained on.
FRAMES = (
    "The keys were left with {plain_person} after the inspection.",
    "Nobody had told {plain_person} about the change.",
    "According to the file, {PER:{last}} never replied.",
    "Could {PER:{first}} take the late shift?",
    "{lower:i think {plain_person} has the tickets}",
)


def efforts_of(model: Extractor) -> dict[str, Extractor]:
    if not model.manifest.exits:
        return {"balanced": model}
    return {effort: model.at(effort) for effort in ("fast", "balanced", "best")}


def mean_layers(model: Extractor, corpus: Corpus, scorer: Scorer) -> str:
    rows = model.encode(corpus.texts).rows
    answers = answers_under(scorer.trace(model, rows), model.manifest.routing.threshold)
    layers = [model.manifest.stages[stage].layers or 12 for stage in answers.stages]
    return f"{np.average(layers, weights=list(map(len, rows))):.1f}"


def score_table(model: Extractor, names: list[str]) -> str:
    rows = [["test set", "effort", "F1", "ECE", "claimed", "right", "layers", "names unmasked"]]
    for name in names:
        corpus = read_corpus(FOLDER / f"{name}-test.jsonl")
        scorer = Scorer()
        for effort, at_effort in efforts_of(model).items():
            scored = scorer.score(at_effort, corpus)
            outcomes = outcomes_of(at_effort, scored, corpus).at(at_effort.thresholds())
            scores = outcomes.scores()
            shares = [scores.f1, scores.ece, outcomes.confidence.mean(), scores.precision]
            masking = measure_masking(at_effort, scored, corpus, sorted(corpus.labels))
            unmasked = f"{len(masking.leaks)} of {masking.mentions}"
            layers = mean_layers(at_effort, corpus, scorer)
            rows.append([name, effort, *map(points, shares), layers, unmasked])
    return markdown_table(rows)


def tag_table(model: Extractor) -> str:
    """Score WNUT-17's texts with and without a handle or a hashtag. Its dev set has few."""
    corpus = read_corpus(FOLDER / "wnut-test.jsonl")
    outcomes = outcomes_of(model, model.score(corpus.texts), corpus).at(model.thresholds())
    has_tag = np.array([bool(re.search("[@#]", text)) for text in corpus.texts])
    rows = [["WNUT-17", "entities", "F1", "ECE", "claimed", "right"]]
    for name, chosen in {"with @ or #": has_tag, "without": ~has_tag}.items():
        part = outcomes.of_examples(chosen)
        scores = part.scores()
        shares = [scores.f1, scores.ece, part.confidence.mean(), scores.precision]
        rows.append([name, str(scores.gold), *map(points, shares)])
    return markdown_table(rows)


def exact_share(model: Extractor, corpus: Corpus) -> str:
    found = model.extract(corpus.texts)
    spans = [tuple(entity.span for entity in entities) for entities in found]
    exact = sum(map(operator.eq, spans, (example.entities for example in corpus.examples)))
    return f"{exact} of {len(found)}"


def origin_table(model: Extractor) -> str:
    rows = [["origin of the name", "exactly right"]]
    for origin in ORIGINS:
        writer = Writer(seed=0, held_out=True, origin=origin)
        frames = FRAMES * (TEXTS_FOR_AN_ORIGIN // len(FRAMES))
        rows.append([origin, exact_share(model, Corpus(origin, list(map(writer.example, frames))))])
    return markdown_table(rows)


if __name__ == "__main__":
    extractor = Extractor.load(sys.argv[1])
    print(f"{sys.argv[1]}, {extractor.model_id}, {extractor.backend.precision}\n", flush=True)
    for path in sorted(CASES.glob("*.jsonl")):
        print(f"{path.stem}: {exact_share(extractor, read_corpus(path))} exactly right")
    print(f"\n{origin_table(extractor)}\n", flush=True)
    print(score_table(extractor, sys.argv[2:]))
    if "wnut" in sys.argv[2:]:
        print(f"\n{tag_table(extractor)}")
