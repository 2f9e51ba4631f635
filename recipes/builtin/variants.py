"""Train default.yaml for a short while with one thing changed, and print its F1 on the dev sets.

    python -m recipes.builtin.variants [NAME...]

Each variant takes the same number of updates. A cell gives the first exit, then the last layer.
"""

import statistics
import sys
from pathlib import Path
from typing import Any

from recipes.builtin.corpora import FOLDER
from surespan import Extractor
from surespan.calibration.scorer import Scorer
from surespan.corpus import read_corpus
from surespan.formatting import markdown_table
from surespan.pipelines.train import training_inputs
from surespan.training.config import read_config
from surespan.training.trainer import fine_tune

RECIPE = Path(__file__).with_name("default.yaml")
UPDATES = 1_200
DEV_SETS = ("conll", "conll-lower", "ewt", "wnut", "tweebank", "samples")
_FOUR = [
    f"{FOLDER}/conll-train.jsonl",
    f"{FOLDER}/tweebank-train.jsonl::weight=2",
    f"{FOLDER}/ewt-train.jsonl",
    f"{FOLDER}/wnut-train.jsonl",
]
_FIVE = [*_FOUR, f"{FOLDER}/everyday-train.jsonl"]
_COMMON = {"train": _FIVE, "augment": "mr,case", "augment_size": 2.5}
VARIANTS: dict[str, dict[str, Any]] = {
    "base": {},
    "another-seed": {"seed": 1},
    "mom": {"loss": "mom"},
    "no-augmenter": {"augment": "none", "augment_size": 1.5},
    "case": {"augment": "case", "augment_size": 1.75},
    "lwtr": {"augment": "lwtr,case"},
    "sr": {"augment": "sr,case"},
    "melm": {"augment": "melm,case", "melm_epochs": 1},
    "no-everyday": {"train": _FOUR},
    "multiconer": {"train": [*_FIVE, f"{FOLDER}/multiconer-train.jsonl::weight=0.5"]},
    "courts": {"train": [*_FIVE, f"{FOLDER}/courts-train.jsonl"]},
}


def trained(name: str) -> Extractor:
    short = {"steps_per_epoch": UPDATES, "checkpoint_minutes": None, "out": f"models/{name}"}
    config = read_config(RECIPE, _COMMON | short | VARIANTS[name])
    return fine_tune(*training_inputs(config), config, choose_rules=False)


def dev_scores(model: Extractor) -> list[tuple[float, float]]:
    """Return each dev set's F1 at the first exit and the last layer, and then their means."""
    scorer = Scorer()
    scores = []
    for name in DEV_SETS:
        dev = [read_corpus(FOLDER / f"{name}-dev.jsonl")]
        first, last = (100 * scorer.f1(model.at(effort), dev) for effort in ("fast", "best"))
        scores.append((first, last))
    firsts, lasts = zip(*scores, strict=True)
    return [*scores, (statistics.fmean(firsts), statistics.fmean(lasts))]


if __name__ == "__main__":
    rows = [["variant", *DEV_SETS, "mean"]]
    for variant in sys.argv[1:] or VARIANTS:
        cells = [f"{first:.1f}, {last:.1f}" for first, last in dev_scores(trained(variant))]
        rows.append([variant, *cells])
    print(markdown_table(rows))
