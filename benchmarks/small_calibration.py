"""Measure the prior of surespan/calibration/prior.py, and what it does for 100 sentences.

    python benchmarks/small_calibration.py CORPORA WORK [--cased] [--corpus NAME] [--seeds 3]

The prior is fitted to models that learnt from 100 sentences of several corpora, on dev text. Other
models are then trained with no options, and scored on each corpus that has a test set. Models are
kept in the folder WORK, and are not trained twice.
"""

import argparse
import json
import statistics
from collections.abc import Mapping
from itertools import product
from pathlib import Path

import numpy as np
from draws import ENCODER, NAMES, Source, trained

from surespan import Extractor
from surespan.calibration.labels import fit_labels
from surespan.calibration.logistic import fit_logistic
from surespan.calibration.methods import adjust, fit_method
from surespan.calibration.prior import BIAS_PENALTY, TEMPERATURE, as_calibration, is_person_or_place
from surespan.calibration.sample import Sample, make_sample
from surespan.confidence import Calibration
from surespan.confidence.features import plain_log_odds, span_features
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import outcomes_of
from surespan.formatting import points, table
from surespan.pipelines.train import held_out_file

# Each was added for as long as it lowered the log loss on corpora that were left out in turn.
FEATURES = (
    "person_or_place",
    "span",
    "not_span",
    "not_both",
    "neighbours",
    "outside",
    "log_words",
    "log_pieces_per_word",
    "starts_lower",
    "capital_beside",
)
CASED_ENCODER = "distilbert/distilbert-base-cased"
# It takes four times as long as the uncased one, and so gets one model for each of these.
CASED_CORPORA = ("conll", "ewt", "multiconer", "tweebank")
HEADS = ["corpus", "F1", "raw ECE", "no prior", "prior left out", "as trained"]


def sample_of(model: Extractor, corpus: Corpus) -> Sample:
    return make_sample(model, model.score(corpus.texts), corpus, corpus.document_numbers())


def fit_prior(samples: list[Sample]) -> dict[str, float]:
    """Fit one calibrator to all models' entities, with each model counting as 500 of them."""
    columns, offsets, importance = [], [], []
    for sample in samples:
        features = span_features(sample.candidates, TEMPERATURE)
        features["person_or_place"] = np.array([*map(is_person_or_place, sample.labels)], float)
        count = len(sample.correct)
        columns.append(np.column_stack([np.ones(count), *(features[name] for name in FEATURES)]))
        offsets.append(plain_log_odds(features))
        importance.append(np.full(count, 500 / count))
    weights = fit_logistic(
        np.vstack(columns),
        np.concatenate([sample.correct for sample in samples]),
        offset=np.concatenate(offsets),
        importance=np.concatenate(importance),
        ridge=np.array([0.01] + [3.0] * len(FEATURES)),
    )
    return dict(zip(("bias", *FEATURES), weights.round(2).tolist(), strict=True))


def test_figures(run: Path, test: Corpus, left_out: Mapping[str, float]) -> list[float]:
    """Return a run's figures under each of HEADS but the first."""
    model = Extractor.load(run)
    held_out_text = read_corpus(held_out_file(run))
    held_out = sample_of(model, held_out_text)
    # As `train` does, and anew, since WORK may hold a run from before the prior last changed.
    as_trained = fit_labels(model.changed(calibration=Calibration()), held_out_text).extractor
    calibrations = [
        Calibration(),
        fit_method(held_out, "auto", fallback=Calibration()).calibration,
        adjust(
            held_out, as_calibration(left_out, model.labels), bias_penalty=BIAS_PENALTY
        ).calibration,
        as_trained.manifest.calibration,
    ]
    scored = model.score(test.texts)
    scores = [
        outcomes_of(model.changed(calibration=c), scored, test).scores() for c in calibrations
    ]
    return [scores[0].f1 or 0, *(each.ece or 0 for each in scores)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cased", action="store_true", help="Measure the cased encoders' prior.")
    parser.add_argument("--corpus", action="append", choices=NAMES, help="Test only these.")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    sources = [Source(options.corpora, name) for name in NAMES]

    encoder, prefix, names, seeds = ENCODER, "prior", NAMES, [0, 1]
    if options.cased:
        encoder, prefix, names, seeds = CASED_ENCODER, "prior-cased", CASED_CORPORA, [0]
    samples: list[tuple[str, Sample]] = []
    for name, seed in product(names, seeds):
        source = Source(options.corpora, name)
        out = options.work / f"{prefix}-{name}-{seed}"
        run = trained(source.shuffled(100 + seed)[:100], out, seed=seed, model=encoder)
        model = Extractor.load(run, warn=False)
        samples.append((name, sample_of(model, source.tuning(100 + seed))))
    print(json.dumps(fit_prior([sample for _, sample in samples]), indent=4), flush=True)

    rows = [HEADS]
    for source in sources:
        test = source.test()
        if test is None or source.name not in (options.corpus or NAMES):
            continue
        others = [sample for name, sample in samples if name != source.name]
        left_out = fit_prior(others)
        by_seed = []
        for seed in range(options.seeds):
            out = options.work / f"{Path(encoder).name}-{source.name}-{seed}"
            run = trained(source.shuffled(seed)[:100], out, seed=seed, model=encoder)
            by_seed.append(test_figures(run, test, left_out))
            rows.append([f"{source.name}, seed {seed}", *map(points, by_seed[-1])])
        means = map(statistics.fmean, zip(*by_seed, strict=True))
        rows.append([f"{source.name}, mean", *map(points, means)])
    print(table(rows))


if __name__ == "__main__":
    main()
