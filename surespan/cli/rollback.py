import json
from dataclasses import asdict
from typing import Annotated

import typer

from surespan.cli.options import JsonOption
from surespan.pipelines import retrain as pipeline


def rollback(
    name: Annotated[str, typer.Argument(help="A name in BentoML's model store, such as ner.")],
    to: Annotated[
        str | None, typer.Option(help="A version or tag. [default: the one that latest replaced]")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Point NAME:latest at an earlier version. Every version is kept, and --to undoes it."""
    done = pipeline.rollback(name, to=to)
    if as_json:
        print(json.dumps(asdict(done)))
    else:
        was = done.was or "unreadable"
        print(f"{name}:latest is {done.latest}, and was {was}. Restart servers to load it.")
