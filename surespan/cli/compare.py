import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.options import JsonOption, OverwriteOption, SetOption
from surespan.config import parse_overrides
from surespan.errors import InputError
from surespan.extras import require
from surespan.formatting import as_text, printable


def compare(
    study: Annotated[
        Path, typer.Argument(help="A study's YAML, or its results.json to draw them again.")
    ],
    out: Annotated[Path | None, typer.Option(help="The study's folder.")] = None,
    as_json: JsonOption = False,
    other: SetOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Compare methods over seeds and test sets. Run it again to resume or to help."""
    require("matplotlib", "optuna", extra="eval", purpose="comparing")
    # Here, since they need the extra.
    from surespan.eval.study.render import tables
    from surespan.eval.study.results import StudyResults, summaries
    from surespan.pipelines import compare as pipeline

    if study.suffix == ".json":
        if other:
            raise InputError(f"{study} holds results, which --set cannot change. Give the YAML.")
        results = StudyResults.read(study)
        folder = out or study.parent
        pipeline.write_summary(results, folder, sources=[study], overwrite=overwrite)
    else:
        plan = pipeline.read_plan(study, parse_overrides(other, out=out))
        results = pipeline.compare(plan, overwrite=overwrite, progress=True)
        folder = plan.out
    if as_json:
        summary = {"baseline": results.baseline, "tests": summaries(results)}
        print(json.dumps(summary, default=asdict))
    else:
        # A terminal shows names as they are, and a pipe gets valid Markdown.
        escape = printable if sys.stdout.isatty() else as_text
        print(tables(results, escape), end="")
    typer.echo(f"The tables and the plot are in {folder}.", err=True)
