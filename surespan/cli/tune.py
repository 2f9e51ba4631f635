import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.options import JsonOption, OverwriteOption, SetOption
from surespan.config import parse_overrides
from surespan.formatting import points, table
from surespan.pipelines import tune as pipeline


def tune(
    recipe: Annotated[Path, typer.Argument(help="A training recipe, with a `tune` section.")],
    train: Annotated[Path | None, typer.Option(help="[default: the recipe's]")] = None,
    dev: Annotated[Path | None, typer.Option(help="[default: the recipe's]")] = None,
    model: Annotated[str | None, typer.Option(help="[default: the recipe's]")] = None,
    out: Annotated[Path | None, typer.Option(help="The search's folder.")] = None,
    trials: Annotated[int | None, typer.Option(help="In all, with those already run.")] = None,
    as_json: JsonOption = False,
    other: SetOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Search for the settings with the best dev F1 or ECE. Run it again to resume or to help."""
    flags = {"train": train, "dev": dev, "model": model, "out": out, "tune.trials": trials}
    config, search = pipeline.read_search(recipe, parse_overrides(other, **flags))
    tuned = pipeline.tune(config, search, overwrite=overwrite, progress=True)
    if as_json:
        print(json.dumps({"best": tuned.best, "trials": tuned.trials}, default=asdict))
        return
    print(_trial_table(tuned))
    print(f"Train the best with: surespan train --config {config.out / pipeline.BEST}")


def _trial_table(tuned: pipeline.Tuned) -> str:
    names = list(tuned.best.values)
    rows = [["trial", *names, "dev F1", "dev ECE", ""]]
    for trial in tuned.trials:
        values = [f"{trial.values[name]:.3g}" for name in names]
        note = ""
        if trial == tuned.best:
            note = "best"
        elif trial.stopped:
            note = "stopped"
        rows.append([str(trial.number), *values, points(trial.dev_f1), points(trial.dev_ece), note])
    return table(rows)
