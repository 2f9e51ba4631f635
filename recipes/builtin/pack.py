"""The steps of `make builtin` that no command of surespan does.

python -m recipes.builtin.pack adapter NAME    # models/NAME*-trained to models/NAME-rounded
python -m recipes.builtin.pack no-exits NAME   # takes them out of models/NAME-run
python -m recipes.builtin.pack template NAME   # from the bundle models/NAME-bundle
"""

import argparse
from pathlib import Path

from safetensors.numpy import load_file, save_file

from surespan.artifacts.adapter import ADAPTER, EXITS
from surespan.artifacts.builtin import template_of
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import MANIFEST, Manifest
from surespan.artifacts.stages import EXITS_FILE
from surespan.export.factors import round_runs
from surespan.export.template import write_template

MODELS = Path("models")
# The recipes whose runs are averaged, and the rank that is shipped.
ADAPTERS = {"default": (["default-wide", "default"], 48), "multilingual": (["multilingual"], 32)}
# Restoring case gains on text in capitals, and knows no language but English.
CASE_RULES = {"default": "vocabulary/1", "multilingual": None}


def base_of(model: Path) -> Path:
    base = Manifest.read(model / MANIFEST).base_model
    return locate(f"{base.name}@{base.revision}").folder


def adapter(name: str) -> None:
    recipes, rank = ADAPTERS[name]
    runs = [MODELS / f"{recipe}-trained" for recipe in recipes]
    rounded = MODELS / f"{name}-rounded"
    round_runs(runs, base_of(runs[0]), template_of(name) / ADAPTER, rounded, rank)
    write_manifest(rounded, read_manifest(rounded).changed(case_rule=CASE_RULES[name]))


def no_exits(name: str) -> None:
    """XLM-R's exits save little on other languages, and in int8 their doubts fail the gate."""
    run = MODELS / f"{name}-run"
    manifest = read_manifest(run)
    (run / EXITS_FILE).unlink()
    write_manifest(run, manifest.last_stage_alone())
    path = template_of(name) / ADAPTER
    save_file({key: part for key, part in load_file(path).items() if EXITS not in key}, path)


def template(name: str) -> None:
    bundle = MODELS / f"{name}-bundle"
    write_template(bundle, base_of(bundle), template_of(name))


if __name__ == "__main__":
    steps = {"adapter": adapter, "no-exits": no_exits, "template": template}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("name", choices=ADAPTERS)
    options = parser.parse_args()
    steps[options.step](options.name)
