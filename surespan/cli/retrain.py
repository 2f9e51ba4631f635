import json
from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.options import JsonOption, SetOption
from surespan.config import parse_overrides
from surespan.errors import GateError
from surespan.formatting import table
from surespan.pipelines import retrain as pipeline

_PathOption = Annotated[Path | None, typer.Option(help="[default: the recipe's]")]
_PathsOption = Annotated[
    list[Path] | None, typer.Option(help="Repeatable. [default: the recipe's]")
]
_NameOption = Annotated[str | None, typer.Option(help="[default: the recipe's]")]


def retrain(
    recipe: Annotated[
        Path, typer.Argument(help="A training recipe, with `held_out`, `store` and `gates`.")
    ],
    train: _PathsOption = None,
    dev: _PathsOption = None,
    held_out: _PathOption = None,
    model: _NameOption = None,
    out: _PathOption = None,
    store: _NameOption = None,
    as_json: JsonOption = False,
    other: SetOption = None,
) -> None:
    """Train and export a model, and store it as `latest` if it passes the gates. Else exit 1."""
    paths = {"train": train, "dev": dev, "held_out": held_out, "out": out}
    overrides = parse_overrides(other, **paths, model=model, store=store)
    summary = pipeline.retrain(pipeline.read_pipeline(recipe, overrides), progress=True)
    if as_json:
        print(json.dumps(summary.model_dump()))
    else:
        print(f"{table(summary.figure_rows())}\n\n{table(summary.gate_rows())}\n")
    if summary.failures:
        raise GateError(summary.verdict())
    if not as_json:
        print(summary.verdict())
