"""The steps of `make builtin` that no command of surespan does.

python -m recipes.builtin.pack first NAME      # the first round's runs to models/NAME-first
python -m recipes.builtin.pack adapter NAME    # both rounds to models/NAME-rounded
python -m recipes.builtin.pack template NAME   # from the bundle models/NAME-bundle
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from surespan.artifacts.adapter import ADAPTER
from surespan.artifacts.builtin import template_of
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import MANIFEST, Manifest
from surespan.artifacts.stages import EXITS_FILE
from surespan.export.factors import round_runs
from surespan.export.template import write_template

MODELS = Path("models")
FURTHER_RANK = 16


@dataclass(frozen=True)
class Blend:
    """How a model is put together from its runs.

    Attributes:
        first_round: The recipes whose runs are averaged.
        shares: Those of the second round's model and of the first's. The base has the rest.
        rank: That of the first round's change. The second adds FURTHER_RANK.
        case_rule: Restoring case gains on text in capitals, and knows no language but English.
        keeps_exits: XLM-R's save little on other languages, and in int8 their doubts fail the gate.
    """

    first_round: list[str]
    shares: tuple[float, float]
    rank: int
    case_rule: str | None
    keeps_exits: bool


BLENDS = {
    "default": Blend(
        ["default-wide", "default"], (0.45, 0.45), 48, "vocabulary/1", keeps_exits=True
    ),
    "multilingual": Blend(["multilingual"], (0.75, 0), 32, None, keeps_exits=False),
}


def base_of(model: Path) -> Path:
    base = Manifest.read(model / MANIFEST).base_model
    return locate(f"{base.name}@{base.revision}").folder


def first(name: str) -> None:
    blend = BLENDS[name]
    runs = [MODELS / f"{recipe}-trained" for recipe in blend.first_round]
    mean = MODELS / f"{name}-first"
    shares = dict.fromkeys(runs, 1 / len(runs))
    round_runs(shares, base_of(runs[0]), mean.with_suffix(".safetensors"), mean, blend.rank)
    if not blend.keeps_exits:
        manifest = read_manifest(mean)
        (mean / EXITS_FILE).unlink()
        write_manifest(mean, manifest.last_stage_alone())


def adapter(name: str) -> None:
    blend = BLENDS[name]
    earlier = MODELS / f"{name}-first"
    shares = dict(zip([MODELS / f"{name}-further-trained", earlier], blend.shares, strict=True))
    rounded = MODELS / f"{name}-rounded"
    rank = blend.rank + FURTHER_RANK
    round_runs(shares, base_of(earlier), template_of(name) / ADAPTER, rounded, rank)
    manifest = read_manifest(rounded).changed(
        base_model=read_manifest(earlier).base_model,
        case_rule=blend.case_rule,
        context_rule="mentions/1",
    )
    write_manifest(rounded, manifest)


def template(name: str) -> None:
    bundle = MODELS / f"{name}-bundle"
    write_template(bundle, base_of(bundle), template_of(name))


if __name__ == "__main__":
    steps = {"first": first, "adapter": adapter, "template": template}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("name", choices=BLENDS)
    options = parser.parse_args()
    steps[options.step](options.name)
