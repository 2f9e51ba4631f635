"""What exits cost the last head, and how good each is, on dev text over some seeds.

    python benchmarks/exit_cost.py CORPORA WORK [--seeds 3] [--exits none] [--exits 4,6,8]

Each model is a MiniLM of twelve layers, after one pass over 5,000 sentences of CoNLL-2003. Models
are kept in the folder WORK, and are not trained twice.
"""

import argparse
import statistics
from pathlib import Path

from draws import Source

from surespan import Extractor
from surespan.backends.routing import answers_at
from surespan.corpus import Corpus, write_corpus
from surespan.eval.evaluate import outcomes_of
from surespan.formatting import points, table
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig

ENCODER = "sentence-transformers/all-MiniLM-L12-v2"
SENTENCES = 5_000


def f1_by_stage(run: Path, dev: Corpus) -> list[float]:
    """Return the F1 of the last head, and then that of each exit."""
    model = Extractor.load(run, warn=False)
    encoded = model.encode(dev.texts)
    traced = model.backend.trace(encoded.rows)
    scores = []
    for stage in range(model.backend.stage_count):
        scored = encoded.scored(*answers_at(traced, [stage] * len(traced)))
        scores.append(outcomes_of(model, scored, dev).scores().f1 or 0)
    return [scores[-1], *scores[:-1]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--exits", action="append")
    options = parser.parse_args()
    source = Source(options.corpora, "conll")
    dev = source.tuning(0)
    options.work.mkdir(exist_ok=True)
    files = {"train": options.work / "train.jsonl", "dev": options.work / "dev.jsonl"}
    write_corpus(source.shuffled(0)[:SENTENCES], files["train"])
    # With one epoch, the dev set decides nothing.
    write_corpus(dev.examples[:50], files["dev"])

    for exits in options.exits or ["none", "4,6,8"]:
        by_seed = []
        for seed in range(options.seeds):
            out = options.work / f"exits-{exits}-{seed}"
            settings = {"model": ENCODER, "epochs": 1, "batch_size": 16, "train_embeddings": False}
            if not out.exists():
                config = TrainConfig(out=out, exits=exits, seed=seed, **files, **settings)
                train(config, calibrated=False)
            by_seed.append(f1_by_stage(out, dev))
        rows = [[f"exits {exits}", "last head", *exits.split(",")][: 1 + len(by_seed[0])]]
        rows += [[f"seed {seed}", *map(points, scores)] for seed, scores in enumerate(by_seed)]
        rows.append(["mean", *map(points, map(statistics.fmean, zip(*by_seed, strict=True)))])
        print(table(rows), flush=True)


if __name__ == "__main__":
    main()
