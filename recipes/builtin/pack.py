"""The steps of `make builtin` that no command of surespan does.

python -m recipes.builtin.pack blend FOLDER    # one of BLENDS, into models/FOLDER
python -m recipes.builtin.pack template NAME   # from the bundle models/NAME-bundle
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import yaml

from surespan.artifacts.adapter import ADAPTER
from surespan.artifacts.builtin import template_of
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.artifacts.locate import locate
from surespan.artifacts.stages import EXITS_FILE
from surespan.export.factors import round_runs
from surespan.export.template import write_template
from surespan.records import BaseCheckpoint
from surespan.text.case import CaseRule

MODELS = Path("models")
# An entity adds to F1 if its probability is over half that F1, which is about 0.85 on dev.
LOWEST_CONFIDENCE = 0.4
# Restoring case gains on text in capitals, and knows no language but English.
CASE_RULES: dict[str, CaseRule | None] = {"default": "vocabulary/1", "multilingual": None}


@dataclass(frozen=True)
class Blend:
    """A weighted mean of models.

    Attributes:
        shares: By the model's folder. The base has the rest.
        rank: That of the mean's change from the base.
        keeps_exits: XLM-R's save little on other languages, and in int8 their doubts fail the gate.
    """

    shares: dict[str, float]
    rank: int
    keeps_exits: bool = True


BLENDS = {
    "default-first": Blend({"default-wide-trained": 0.5, "default-trained": 0.5}, 48),
    "default-second": Blend({"default-further-trained": 0.45, "default-first": 0.45}, 64),
    "default-third": Blend({"default-tags-trained": 0.5, "default-second": 0.5}, 80),
    "default-rounded": Blend({"default-last-trained": 0.7, "default-third": 0.3}, 88),
    "multilingual-first": Blend({"multilingual-trained": 1}, 32, keeps_exits=False),
    "multilingual-rounded": Blend({"multilingual-further-trained": 0.75}, 48),
}


def base_of(name: str) -> BaseCheckpoint:
    """Return the checkpoint that a built-in model's first round starts from."""
    recipe = yaml.safe_load(Path(__file__).with_name(f"{name}.yaml").read_bytes())
    repository, revision = recipe["model"].split("@")
    return BaseCheckpoint(name=repository, revision=revision)


def folder_of(base: BaseCheckpoint) -> Path:
    return locate(f"{base.name}@{base.revision}").folder


def blend(result: str) -> None:
    name, _, step = result.partition("-")
    settings = BLENDS[result]
    base = base_of(name)
    out = MODELS / result
    adapter = out.with_suffix(".safetensors")
    if step == "rounded":
        adapter = template_of(name) / ADAPTER
    shares = {MODELS / folder: share for folder, share in settings.shares.items()}
    round_runs(shares, folder_of(base), adapter, out, settings.rank)

    manifest = read_manifest(out)
    if not settings.keeps_exits:
        (out / EXITS_FILE).unlink()
        manifest = manifest.last_stage_alone()
    manifest = manifest.changed(
        base_model=base,
        case_rule=CASE_RULES[name],
        context_rule="mentions/1",
        lowest_confidence=dict.fromkeys(manifest.labels, LOWEST_CONFIDENCE),
    )
    write_manifest(out, manifest)


def template(name: str) -> None:
    write_template(MODELS / f"{name}-bundle", folder_of(base_of(name)), template_of(name))


if __name__ == "__main__":
    steps = {"blend": blend, "template": template}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("name")
    options = parser.parse_args()
    steps[options.step](options.name)
